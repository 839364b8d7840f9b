//! The path, query and body of each request. Whatever a user named is escaped here.

use std::fmt::Write as _;

use bytes::Bytes;
use percent_encoding::utf8_percent_encode;
use serde_json::{Value, json};
use windlass_cluster::{ApiError, Collection, Permission, Request, Verb};
use windlass_model::names::is_path_segment;
use windlass_model::text::ESCAPED_IN_URL;
use windlass_model::{Key, Kind, Resource, WatchFilter, json_text};

const JSON: &str = "application/json";

/// A request, before it has a server or credentials.
pub(crate) struct Call {
    pub method: &'static str,
    pub path: Path,
    pub body: Option<(&'static str, Bytes)>,
    /// Whether it can change what the server stores.
    pub mutates: bool,
    /// Whether it waits for a request slot.
    pub queues: bool,
}

impl Call {
    pub fn get(path: Path) -> Self {
        Self { method: "GET", path, body: None, mutates: false, queues: true }
    }

    /// Other plugins may share the watch, so it must not wait behind its account's writes.
    pub fn watch(path: Path) -> Self {
        Self { queues: false, ..Self::get(path) }
    }

    pub fn access_review(permission: &Permission) -> Self {
        let spec = json!({"resourceAttributes": {
            "verb": permission.verb,
            "group": permission.resource.kind.group(),
            "resource": permission.resource.plural,
            "subresource": permission.subresource,
            "namespace": permission.namespace,
        }});
        Self::review("SelfSubjectAccessReview", "selfsubjectaccessreviews", &spec)
    }

    pub fn subject_access_review(spec: &Value) -> Self {
        Self::review("SubjectAccessReview", "subjectaccessreviews", spec)
    }

    fn review(kind: &str, plural: &str, spec: &Value) -> Self {
        const API_VERSION: &str = "authorization.k8s.io/v1";
        let review = json!({"apiVersion": API_VERSION, "kind": kind, "spec": spec});
        let path = Path::fixed(&format!("/apis/{API_VERSION}/{plural}"));
        Self { method: "POST", body: Some((JSON, review.to_string().into())), ..Self::get(path) }
    }

    pub fn write(request: &Request) -> Result<Self, ApiError> {
        let Request { resource, key, verb, .. } = request;
        let mut path = match verb {
            Verb::Create(_) if request.subresource.is_none() => {
                Path::of_kind(resource, key.namespace())?
            }
            _ => Path::of_object(resource, key)?,
        };
        if let Some(subresource) = request.subresource {
            path.segment(subresource.as_str())?;
        }
        let (method, content_type, body) = match verb {
            Verb::Create(object) => ("POST", JSON, json_text(object)),
            Verb::Replace(object) => ("PUT", JSON, json_text(object)),
            Verb::Apply(object) => {
                ("PATCH", "application/apply-patch+yaml", safe_as_yaml(json_text(object)))
            }
            Verb::MergePatch(patch) => ("PATCH", "application/merge-patch+json", json_text(patch)),
            Verb::JsonPatch(patch) => ("PATCH", "application/json-patch+json", json_text(patch)),
            Verb::Delete { uid, resource_version } => {
                let version = resource_version.map(|version| version.to_string());
                let options = json!({
                    "propagationPolicy": if request.foreground { "Foreground" } else { "Background" },
                    "preconditions": {"uid": uid, "resourceVersion": version},
                    // With a body, the server takes a delete's options from there alone.
                    "dryRun": request.dry_run.then_some(["All"]),
                });
                ("DELETE", JSON, json_text(&options))
            }
        };
        if !matches!(verb, Verb::Delete { .. }) {
            path.query("fieldManager", &request.manager);
            if request.strict {
                path.query("fieldValidation", "Strict");
            }
        }
        if matches!(verb, Verb::Apply(_)) {
            path.query("force", "true");
        }
        if request.dry_run {
            path.query("dryRun", "All");
        }
        let body = Some((content_type, Bytes::from(body)));
        Ok(Self { method, path, body, mutates: !request.dry_run, queues: true })
    }
}

/// The server reads an apply as YAML, which refuses some characters that JSON leaves bare and
/// takes others for line breaks. They can only be inside strings, where an escape means the same.
fn safe_as_yaml(json: String) -> String {
    let needs_escape = |c| {
        matches!(
            c,
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
    };
    if !json.contains(needs_escape) {
        return json;
    }
    let mut safe = String::with_capacity(json.len());
    for character in json.chars() {
        match needs_escape(character) {
            true => write!(safe, "\\u{:04x}", u32::from(character)).unwrap_or_default(),
            false => safe.push(character),
        }
    }
    safe
}

#[derive(Clone)]
pub(crate) struct Path(String);

impl Path {
    /// For text that no user wrote.
    pub fn fixed(path: &str) -> Self {
        Self(path.to_owned())
    }

    pub fn of_group(kind: &Kind) -> Result<Self, ApiError> {
        let mut path = Self(String::with_capacity(192));
        path.0.push_str(if kind.api_version.contains('/') { "/apis" } else { "/api" });
        kind.api_version.splitn(2, '/').try_for_each(|part| path.segment(part))?;
        Ok(path)
    }

    pub fn of_versions(group: &str) -> Result<Self, ApiError> {
        let mut path = Self("/apis".into());
        path.segment(group)?;
        Ok(path)
    }

    pub fn of_collection(collection: &Collection) -> Result<Self, ApiError> {
        let mut path = Self::of_kind(&collection.resource, collection.namespace.as_deref())?;
        let WatchFilter { labels, fields, .. } = &collection.filter;
        if !labels.is_empty() {
            path.query("labelSelector", &labels.to_string());
        }
        if !fields.is_empty() {
            path.query("fieldSelector", &fields.to_string());
        }
        Ok(path)
    }

    pub fn of_object(resource: &Resource, key: &Key) -> Result<Self, ApiError> {
        let mut path = Self::of_kind(resource, Some(&key.namespace))?;
        path.segment(&key.name)?;
        Ok(path)
    }

    fn of_kind(resource: &Resource, namespace: Option<&str>) -> Result<Self, ApiError> {
        let mut path = Self::of_group(&resource.kind)?;
        if let Some(namespace) = namespace.filter(|_| !resource.cluster_scoped) {
            path.segment("namespaces")?;
            path.segment(namespace)?;
        }
        path.segment(&resource.plural)?;
        Ok(path)
    }

    /// The server decodes a path before it splits it, so escaping alone would not keep `a/b` or
    /// `..` to one segment. An empty name would turn a delete into one of the whole collection.
    fn segment(&mut self, text: &str) -> Result<(), ApiError> {
        if !is_path_segment(text) {
            let rule = "a name or namespace has 1 to 253 characters, holds no '/' or '%', and is \
                        not '.' or '..'";
            let message = format!("{text:?} cannot name anything: {rule}");
            return Err(ApiError::new(400, "BadRequest", message));
        }
        self.0.push('/');
        self.0.extend(utf8_percent_encode(text, ESCAPED_IN_URL));
        Ok(())
    }

    pub fn query(&mut self, name: &str, value: &str) {
        self.0.push(if self.0.contains('?') { '&' } else { '?' });
        self.0.extend([name, "="]);
        self.0.extend(utf8_percent_encode(value, ESCAPED_IN_URL));
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}
