//! The hook's files, and which of them answers a request.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use regex::Regex;
use serde_json::{Value, json};
use walkdir::WalkDir;
use windlass_input::Document;

use super::config_map;
use super::controllers::Controller;
use super::deployment::Deployment;
use crate::language::Language;

/// A hook usually fits one ConfigMap. Far more means that the wrong folder was named.
const MAX_FILES: usize = 1000;
const MAX_BYTES: usize = 64 << 20;
const JAVASCRIPT: [&str; 3] = ["js", "cjs", "mjs"];
/// What package managers read, which no source names.
const LIBRARY_LISTS: [&str; 3] = ["requirements.txt", "package.json", "package-lock.json"];

pub fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the patterns are constants")
}

pub static QUOTED: LazyLock<Regex> = LazyLock::new(|| pattern(r#"["'`]([\w./@:-]+)["'`]"#));
static PYTHON_IMPORT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^[ \t]*(?:from[ \t]+([\w.]+)[ \t]+import|import[ \t]+(.+))"));
static JAVASCRIPT_IMPORT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"\b(?:require\s*\(|from|import)\s*["']([\w./@:-]+)["']"#));

pub struct Hook {
    pub language: Language,
    /// By their paths below the hook's folder.
    pub files: BTreeMap<String, Vec<u8>>,
    /// Python's script.
    main: String,
    /// JavaScript's file for the first segment of each hook's path.
    routes: BTreeMap<String, String>,
    folder: PathBuf,
}

impl Hook {
    /// `path` is a folder to take whole, a file of `objects` with a ConfigMap to take whole, or a
    /// source file to take with those beside it that it names.
    pub fn read(
        path: &Path,
        objects: Option<&[Document]>,
        controllers: &[Controller],
        deployment: &Deployment,
    ) -> Result<Self> {
        let mount = |objects| config_map::mount(path, objects, |name| language_of(name).is_some());
        let mounted = objects.map(mount).transpose()?;
        let whole = mounted.as_ref().map(|it| it.path()).or(path.is_dir().then_some(path));
        let mut hook = if let Some(folder) = whole {
            let mut hook = Self::empty(folder, String::new());
            hook.add("")?;
            hook.main = hook.find_main(controllers, deployment).with_context(|| {
                format!(
                    "cannot tell which file in {} is the Python or JavaScript hook; give that \
                     source file as HOOK",
                    path.display()
                )
            })?;
            hook
        } else {
            path.metadata().with_context(|| format!("cannot read {}", path.display()))?;
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            Self::empty(path.parent().unwrap_or(path), name.into_owned())
        };
        hook.language = language_of(&hook.main).with_context(|| {
            format!(
                "{} is neither Python (.py) nor JavaScript (.js), which are all that can be \
                 imported; write it again as a plugin, starting from `windlass new`",
                path.display()
            )
        })?;
        hook.add(&hook.main.clone())?;
        if hook.language == Language::TypeScript {
            let routes = BTreeSet::from_iter(routes(controllers));
            for &route in &routes {
                // With one path, the file that was named is meant, whatever lies beside it.
                let file = hook.file_for(route).filter(|_| routes.len() > 1);
                let file = file.unwrap_or_else(|| hook.main.clone());
                hook.add(&file)?;
                hook.routes.insert(route.to_owned(), file);
            }
        }
        LIBRARY_LISTS.iter().try_for_each(|name| hook.add(name))?;
        Ok(hook)
    }

    fn empty(folder: &Path, main: String) -> Self {
        let (language, files, routes) = Default::default();
        Self { language, files, main, routes, folder: Path::new(".").join(folder) }
    }

    fn file_for(&self, route: &str) -> Option<String> {
        let mut names = JAVASCRIPT.iter().map(|ending| format!("{route}.{ending}"));
        names.find(|name| self.folder.join(name).is_file())
    }

    fn find_main(&self, controllers: &[Controller], deployment: &Deployment) -> Option<String> {
        let words = || deployment.words.iter().filter_map(|word| word.rsplit('/').next());
        let run = words().find(|name| self.files.contains_key(*name)).map(str::to_owned);
        let serves = |text: &str| text.contains("serve_forever") || text.contains("createServer");
        let servers = Vec::from_iter(self.sources().filter(|(_, text)| serves(text)));
        let candidates = if servers.is_empty() { self.sources().collect() } else { servers };
        let only = if let [(name, _)] = candidates[..] { Some(name.to_owned()) } else { None };
        run.or_else(|| routes(controllers).find_map(|it| self.file_for(it))).or(only)
    }

    /// Takes the file or folder of this name if there is one, and then what its code names.
    fn add(&mut self, name: &str) -> Result<()> {
        let mut wanted = vec![name.to_owned()];
        while let Some(name) = wanted.pop() {
            let root = self.folder.join(&name);
            if self.files.contains_key(&name) || !root.exists() {
                continue;
            }
            let walk = WalkDir::new(root).follow_links(true).into_iter();
            for entry in walk.filter_entry(|it| it.depth() == 0 || !is_noise(it.path())) {
                let entry = entry.context("cannot read the hook's files")?;
                let name = entry.path().strip_prefix(&self.folder)?.to_string_lossy().into_owned();
                if entry.file_type().is_file() && !self.files.contains_key(&name) {
                    let bytes = windlass_input::files::read(entry.path())?;
                    wanted.extend(self.named_by(&name, &String::from_utf8_lossy(&bytes)));
                    self.files.insert(name, bytes);
                    self.check_size()?;
                }
            }
        }
        Ok(())
    }

    fn check_size(&self) -> Result<()> {
        let bytes: usize = self.files.values().map(Vec::len).sum();
        ensure!(
            self.files.len() <= MAX_FILES && bytes <= MAX_BYTES,
            "the hook in {} has more than {MAX_FILES} files or {} MiB; give it a folder of its own",
            self.folder.display(),
            MAX_BYTES >> 20
        );
        Ok(())
    }

    /// What a file may import or open, within the hook's folder.
    fn named_by(&self, file: &str, text: &str) -> Vec<String> {
        let mut names = Vec::new();
        for module in imports(file, text) {
            if language_of(file) == Some(Language::Python) {
                let top = module.split('.').next().filter(|it| !it.is_empty());
                names.extend(top.into_iter().flat_map(|top| [format!("{top}.py"), top.into()]));
            } else if let Some(path) = resolve(file, module) {
                names.extend(JAVASCRIPT.iter().chain(&["json"]).map(|it| format!("{path}.{it}")));
                names.push(path);
            }
        }
        if language_of(file).is_some() {
            let quoted = QUOTED.captures_iter(text).map(|it| it.extract::<1>().1[0]);
            let last = quoted.filter_map(|path| path.rsplit('/').next());
            // A hidden file, such as .env, may hold credentials.
            let is_data = |it: &&str| !it.starts_with('.') && self.folder.join(it).is_file();
            names.extend(last.filter(is_data).map(str::to_owned));
        }
        names
    }

    /// The name and text of each file of code.
    pub fn sources(&self) -> impl Iterator<Item = (&str, String)> {
        let code = self.files.iter().filter(|(name, _)| language_of(name).is_some());
        code.map(|(name, bytes)| (name.as_str(), String::from_utf8_lossy(bytes).into_owned()))
    }

    /// What the adapter needs in order to start it.
    pub fn description(&self, deployment: &Deployment) -> Value {
        let after_script = deployment.words.iter().skip_while(|it| !it.ends_with(&self.main));
        let args = Vec::from_iter(after_script.skip(1));
        match self.language {
            Language::Python => json!({"file": self.main, "args": args, "env": deployment.env}),
            _ => json!({"routes": self.routes, "env": deployment.env}),
        }
    }
}

fn routes<'a>(controllers: &'a [Controller]) -> impl Iterator<Item = &'a str> {
    let paths = controllers.iter().flat_map(|it| &it.hooks).map(|hook| hook.path.as_str());
    paths.filter_map(|path| path.trim_start_matches('/').split(['/', '?']).next())
}

fn language_of(file: &str) -> Option<Language> {
    match file.rsplit_once('.')?.1 {
        "py" => Some(Language::Python),
        ending => JAVASCRIPT.contains(&ending).then_some(Language::TypeScript),
    }
}

/// The modules that a file imports, as it spells them.
pub fn imports<'a>(file: &str, text: &'a str) -> Vec<&'a str> {
    let found =
        |regex: &Regex| Vec::from_iter(regex.captures_iter(text).map(|it| it.extract::<1>().1[0]));
    match language_of(file) {
        Some(Language::Python) => {
            let each = found(&PYTHON_IMPORT).into_iter().flat_map(|list| list.split(','));
            each.filter_map(|it| it.split_whitespace().next()).collect()
        }
        Some(_) => found(&JAVASCRIPT_IMPORT),
        None => Vec::new(),
    }
}

/// The path of a relative import, unless it leaves the hook's folder.
pub fn resolve(file: &str, module: &str) -> Option<String> {
    let mut parts = Vec::from_iter(file.split('/'));
    parts.pop();
    for part in module.split('/').filter(|it| !["", "."].contains(it)) {
        if part == ".." {
            parts.pop()?;
        } else {
            parts.push(part);
        }
    }
    (module.starts_with('.') && !parts.is_empty()).then(|| parts.join("/"))
}

fn is_noise(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with('.') || ["__pycache__", "node_modules", "venv"].contains(&&*name)
}
