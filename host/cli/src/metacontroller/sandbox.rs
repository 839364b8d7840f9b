//! What a hook's source shows that it will miss in the sandbox.

use std::collections::BTreeSet;

use super::hook::{Hook, imports, resolve};
use crate::language::Language;

const NETWORK: &str = "a plugin has no network or processes, so a call that needs them fails";
const TLS: &str = "it cannot be built with that, and is called in memory; take out its TLS and any \
                   check of credentials";
const FILES: &str = "a plugin has no files; require a .json file instead";

#[rustfmt::skip]
const PYTHON_NETWORK: &[&str] = &[
    "aiohttp", "asyncio", "boto3", "http.client", "httpx", "kubernetes", "multiprocessing",
    "requests", "subprocess", "urllib.request", "urllib3",
];
const PYTHON_SERVERS: &[&str] = &["bottle", "fastapi", "flask", "tornado", "uvicorn"];
const NODE_NETWORK: &[&str] = &["child_process", "dgram", "dns", "http2", "https", "net", "tls"];
/// Those that the bundler supplies.
#[rustfmt::skip]
const NODE_BUILT_IN: &[&str] = &[
    "assert", "buffer", "crypto", "events", "http", "path", "querystring", "url", "util",
];

pub fn obstacles(hook: &Hook) -> BTreeSet<String> {
    let is_python = hook.language == Language::Python;
    let mut notes = BTreeSet::new();
    for (file, text) in hook.sources() {
        for module in imports(file, &text) {
            let why = if is_python { in_python(module) } else { in_javascript(file, module) };
            notes.extend(why.map(|why| format!("hooks/{file} imports {module}: {why}")));
        }
        if is_python && ["open(", ".read_text(", ".read_bytes("].iter().any(|it| text.contains(it))
        {
            notes.insert(format!(
                "hooks/{file} opens a file: that works only as the script starts, and for a file in \
                 hooks/ named by a relative path"
            ));
        }
        if !is_python && ["md5", "sha384", "sha512"].iter().any(|it| text.contains(it)) {
            notes.insert(format!("hooks/{file} names a digest that `crypto` lacks; use sha256"));
        }
        if !is_python && text.contains("fetch(") {
            notes.insert(format!("hooks/{file} calls fetch: {NETWORK}"));
        }
    }
    if is_python && hook.files.contains_key("requirements.txt") {
        notes.insert(
            "libraries are not copied, and must be pure Python; in the project, run `python3 -m venv \
             .venv && .venv/bin/pip install -r hooks/requirements.txt`"
                .into(),
        );
    }
    notes
}

fn in_python(module: &str) -> Option<&'static str> {
    let is_in = |names: &[&str]| {
        let is_within = |rest: &str| rest.is_empty() || rest.starts_with('.');
        names.iter().any(|name| module.strip_prefix(name).is_some_and(is_within))
    };
    let server = "only the standard library's http.server and wsgiref are stood in for";
    let reasons = [(PYTHON_NETWORK, NETWORK), (PYTHON_SERVERS, server), (&["ssl"], TLS)];
    reasons.into_iter().find(|(names, _)| is_in(names)).map(|(_, why)| why)
}

fn in_javascript(file: &str, module: &str) -> Option<&'static str> {
    if module.starts_with(['.', '/']) {
        let outside = "that is outside the hook's folder, and is not copied";
        return resolve(file, module).is_none().then_some(outside);
    }
    match module.trim_start_matches("node:").split('/').next().unwrap_or_default() {
        "fs" => Some(FILES),
        "express" | "fastify" | "koa" => Some("only http.createServer is stood in for"),
        name if NODE_NETWORK.contains(&name) => Some(NETWORK),
        name if NODE_BUILT_IN.contains(&name) => None,
        _ => Some("libraries are not copied; run `npm install` in hooks/ before you build"),
    }
}
