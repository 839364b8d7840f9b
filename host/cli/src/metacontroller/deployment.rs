//! What the hook's Deployment gave its process.

use std::collections::BTreeMap;

use serde_json::Value;
use windlass_input::{Document, Node};

use super::controllers::Controller;

const READS_ENVIRONMENT: [&str; 4] = ["os.environ", "import environ", "getenv", "process.env"];

#[derive(Default)]
pub struct Deployment {
    /// The container's `command` and `args`.
    pub words: Vec<String>,
    pub env: BTreeMap<String, String>,
}

impl Deployment {
    /// That behind the hook's Service, or else the file's only one. Empty if there is neither.
    pub fn find(
        documents: &[&Document],
        controllers: &[Controller],
        notes: &mut Vec<String>,
    ) -> Self {
        let of_kind = |kinds: &'static [&str]| {
            let is_one = move |it: &&Document| kinds.iter().any(|kind| it.value()["kind"] == *kind);
            documents.iter().copied().filter(is_one)
        };
        let hook = controllers.iter().flat_map(|it| &it.hooks).next();
        let service = of_kind(&["Service"])
            .find(|it| hook.is_some_and(|hook| it.value()["metadata"]["name"] == hook.service));
        let selector = service.and_then(|it| it.value()["spec"]["selector"].as_object());
        let is_selected = |it: &&Document| {
            let labels = &it.value()["spec"]["template"]["metadata"]["labels"];
            selector.into_iter().flatten().all(|(key, value)| labels[key] == *value)
        };
        match Vec::from_iter(of_kind(&["Deployment", "StatefulSet"]).filter(is_selected))[..] {
            [only] => Self::read(only.root().closest("spec.template.spec.containers[0]"), notes),
            _ => Self::default(),
        }
    }

    /// A hook with defaults for its variables would run, and make other children than before.
    pub fn missing_environment(&self, mut sources: impl Iterator<Item = String>) -> Option<String> {
        let reads = |text: String| READS_ENVIRONMENT.iter().any(|it| text.contains(it));
        let note = "the hook reads environment variables, and no Deployment in these files gives \
                    it any; put their values under hook.env in controller.json";
        (self.env.is_empty() && sources.any(reads)).then(|| note.into())
    }

    fn read(container: Node<'_>, notes: &mut Vec<String>) -> Self {
        let items = |key| container.get(key).into_iter().flat_map(Node::items);
        let words = items("command").chain(items("args")).map(|it| text(it.value())).collect();
        let mut env = BTreeMap::new();
        let mut lose = |node: Node<'_>, what: &str| {
            let fix = "put the value under hook.env in controller.json, unless it is secret";
            notes.push(node.error(format!("{what} not carried over; {fix}")).to_string());
        };
        for variable in items("env") {
            let name = text(&variable.value()["name"]);
            match variable.get("valueFrom") {
                Some(source) => lose(source, &format!("{name} is")),
                None => drop(env.insert(name, text(&variable.value()["value"]))),
            }
        }
        items("envFrom").for_each(|source| lose(source, "these variables are"));
        Self { words, env }
    }
}

fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}
