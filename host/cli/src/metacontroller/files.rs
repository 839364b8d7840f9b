//! The files of an imported project, other than controller.json and schemas.json.

use std::collections::BTreeMap;

use serde_json::Value;
use windlass_input::{Document, to_yaml, to_yaml_stream};
use windlass_model::{Limits, SERVER_METADATA};

use super::controllers::Controller;
use super::hook::Hook;
use crate::language::Language;
use crate::language::toolkit::{Files, embed};
use crate::project::Project;

const PYTHON: Files = embed! {
    "host/cli/templates/metacontroller/python/" => "": ["plugin.py"];
    "host/cli/templates/metacontroller/python/hook_adapter/" => "hook_adapter/": [
        "__init__.py", "children.py", "last_applied.py", "matching.py", "project.py", "related.py",
        "schemas.py", "server.py", "sync.py", "updates.py",
    ];
};
const JAVASCRIPT: Files = embed! {
    "host/cli/templates/metacontroller/javascript/" => "": ["bundle.plugins.mjs", "src/plugin.ts"];
    "host/cli/templates/metacontroller/javascript/src/adapter/" => "src/adapter/": [
        "children.ts", "event-loop.ts", "http.ts", "last-applied.ts", "matching.ts", "modules.d.ts",
        "project.ts", "related.ts", "schemas.ts", "server.ts", "sync.ts", "types.ts",
        "updates.ts",
    ];
};
const README: &str = include_str!("../../templates/metacontroller/README.md");
const CONFIG: &str = include_str!("../../templates/metacontroller/plugin.yaml.in");
const WITH_EXAMPLES: &str = include_str!("../../templates/metacontroller/with-examples.yaml");
const WITHOUT_EXAMPLES: &str = include_str!("../../templates/metacontroller/without-examples.yaml");

/// Metacontroller's, for a webhook that names none.
const DEFAULT_TIMEOUT_MILLIS: u128 = 10_000;

pub fn add_code(project: &mut Project, hook: Hook) {
    let is_python = hook.language == Language::Python;
    for (path, text) in if is_python { PYTHON } else { JAVASCRIPT } {
        project.add(*path, *text);
    }
    if !is_python {
        // The project's own would make every .js file an ES module. The hook's replaces this one.
        project.add("hooks/package.json", "{ \"private\": true }\n");
    }
    for (name, bytes) in hook.files {
        project.add(format!("hooks/{name}"), bytes);
    }
}

/// The CRDs, the examples, and a scenario that tries those.
pub fn add_objects(
    project: &mut Project,
    crds: &BTreeMap<&str, &Document>,
    examples: &[&Document],
) {
    for (name, crd) in crds {
        project.add(format!("crds/{name}.yaml"), to_yaml(&as_written(crd)));
    }
    if examples.is_empty() {
        project.add("scenarios/first.yaml", WITHOUT_EXAMPLES);
    } else {
        let examples = Vec::from_iter(examples.iter().map(|it| as_written(it)));
        project.add("examples/objects.yaml", to_yaml_stream(&examples));
        project.add("scenarios/first.yaml", WITH_EXAMPLES);
    }
}

/// Less what `kubectl get` shows of the server's own.
fn as_written(document: &Document) -> Value {
    let mut object = document.value().clone();
    object.as_object_mut().map(|members| members.remove("status"));
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.retain(|key, _| !SERVER_METADATA.contains(&key.as_str()));
    }
    object
}

pub fn add_config(project: &mut Project, controllers: &[Controller]) {
    let timeouts = controllers.iter().flat_map(|it| &it.hooks).map(|hook| hook.timeout);
    let longest = timeouts.map(|it| it.map_or(DEFAULT_TIMEOUT_MILLIS, |it| it.as_millis())).max();
    let (least, most) = (Limits::default().time_millis, Limits::DEFAULT_CEILING.time_millis);
    let millis = longest.unwrap_or_default().clamp(least.into(), most.into());
    project.add("plugin.yaml", CONFIG.replace("{{timeout}}", &millis.to_string()));
}

pub fn add_readme(
    project: &mut Project,
    controllers: &[Controller],
    has_crds: bool,
    notes: &[String],
) {
    let names = controllers.iter().map(|it| format!("{}/{}", it.kind(), it.name));
    let notes = match notes {
        [] => "Nothing.".into(),
        _ => Vec::from_iter(notes.iter().map(|note| format!("- {note}"))).join("\n"),
    };
    let readme = README
        .replace("{{name}}", &project.name)
        .replace("{{controllers}}", &Vec::from_iter(names).join(" "))
        .replace("{{crds}}", if has_crds { " --crd crds" } else { "" })
        .replace("{{notes}}", &notes);
    project.add("README.md", readme);
}
