//! Runs a script's steps.

use std::hint::black_box;
use std::time::Duration;

use windlass_sdk::host::{Event, Host, IndexSearch, Step};
use windlass_sdk::{Error, LabelTest, Level, Member, ObjectRef, Query, Result, Severity};
use windlass_sdk::{Value, json};

use crate::variables::{expand, is_true, merge, text};
use crate::{manifest, mischief, services};

/// The keys of a step that are not its verb.
const MODIFIERS: [&str; 6] = ["as", "with", "equals", "then", "else", "do"];

pub struct Script<'a> {
    host: &'a dyn Host,
    manifest: Value,
    pub variables: Value,
    /// The member that steps are aimed at.
    member: Option<String>,
}

impl<'a> Script<'a> {
    pub fn new(host: &'a dyn Host, settings: &Value, primary: &Value) -> Self {
        let metadata = &primary["metadata"];
        let variables = json!({
            "primary": primary,
            "kind": primary["kind"],
            "name": metadata["name"],
            "namespace": metadata["namespace"],
            "uid": metadata["uid"],
            "generation": metadata["generation"],
            "terminating": !metadata["deletionTimestamp"].is_null(),
            "spec": primary["spec"],
            "status": primary["status"],
            "settings": settings,
        });
        Self { host, manifest: manifest::from_settings(settings), variables, member: None }
    }

    pub fn set(&mut self, name: &str, value: Value) {
        self.variables[name] = value;
    }

    pub fn run(&mut self, steps: &Value) -> Result {
        match steps {
            Value::Null => Ok(()),
            Value::Array(steps) => steps.iter().try_for_each(|step| self.run(step)),
            step => self.step(step),
        }
    }

    fn step(&mut self, step: &Value) -> Result {
        let keys = step.as_object().into_iter().flat_map(|step| step.keys());
        let [verb] = keys.filter(|key| !MODIFIERS.contains(&key.as_str())).collect::<Vec<_>>()[..]
        else {
            return Err(Error::permanent(format!("puppet: a step needs one verb: {step}")));
        };
        // Reading the clock on every call would hide whether the host notices who reads it.
        if step.to_string().contains("${now") {
            let now = self.host.now();
            self.set("now", now.to_string().into());
            self.set("nowMillis", now.millis().into());
        }
        let argument = expand(&step[verb], &self.variables);
        match verb.as_str() {
            "if" => {
                let holds = match step.get("equals") {
                    Some(other) => argument == expand(other, &self.variables),
                    None => is_true(&argument),
                };
                self.run(&step[if holds { "then" } else { "else" }])
            }
            "each" => argument.as_array().into_iter().flatten().try_for_each(|item| {
                self.set(step["as"].as_str().unwrap_or("item"), item.clone());
                self.run(&step["do"])
            }),
            "repeat" => (0..amount(&argument)).try_for_each(|index| {
                self.set(step["as"].as_str().unwrap_or("index"), index.into());
                self.run(&step["do"])
            }),
            "in" => self.run_in(text(&argument), step),
            "deny" | "warn" | "merge" if self.variables.get("object").is_some() => {
                self.answer(verb, argument);
                Ok(())
            }
            verb => {
                match self.read(verb, &argument)? {
                    Some(answer) => self.set(step["as"].as_str().unwrap_or("it"), answer),
                    None => self.act(verb, argument, &expand(&step["with"], &self.variables))?,
                }
                Ok(())
            }
        }
    }

    /// A step of a webhook, which `puppet-hooks` then finds in the variables.
    fn answer(&mut self, verb: &str, argument: Value) {
        match (verb, &mut self.variables[verb]) {
            ("merge", _) => merge(&mut self.variables["object"], argument),
            (_, Value::Array(earlier)) => earlier.push(argument),
            (_, none) => *none = json!([argument]),
        }
    }

    fn run_in(&mut self, member: String, step: &Value) -> Result {
        let extended = self.host.extended();
        let is_ready = extended.switch_to(Some(&member)).is_none();
        if !is_ready && let Some(otherwise) = step.get("else") {
            extended.switch_to(self.member.as_deref());
            return self.run(otherwise);
        }
        let outer = self.member.replace(member);
        let outcome = self.run(&step["do"]);
        self.member = outer;
        extended.switch_to(self.member.as_deref());
        outcome
    }

    fn read(&self, verb: &str, argument: &Value) -> Result<Option<Value>> {
        Ok(Some(match verb {
            "get" => self.host.get(&self.target(argument)).as_deref().unwrap_or("null").parse()?,
            "find" | "count" | "owned" | "served" => self.read_kind(verb, argument)?,
            "members" => self.host.extended().members().iter().map(describe_member).collect(),
            "read" => services::read(self.host, argument),
            "outcome" => services::outcome(self.host, argument),
            "review" => services::review(self.host, argument),
            "random" => {
                let bytes = self.host.random_bytes(amount(argument).try_into().unwrap_or(u32::MAX));
                bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>().into()
            }
            "filler" => "x".repeat(amount(argument).try_into()?).into(),
            "let" => argument.clone(),
            _ => return Ok(None),
        }))
    }

    fn read_kind(&self, verb: &str, argument: &Value) -> Result<Value> {
        let parse_all = |texts: Vec<String>| -> serde_json::Result<Value> {
            texts.iter().map(|text| text.parse::<Value>()).collect()
        };
        let kind = &text(argument.get("kind").unwrap_or(argument));
        let api_version =
            &manifest::look_up(&self.manifest, kind, self.member.is_some()).api_version;
        let (query, value) = (&query(argument), &text(&argument["value"]));
        let by = |index| IndexSearch { api_version, kind, query, index, value };
        Ok(match (verb, argument["index"].as_str().map(by)) {
            ("find", None) => parse_all(self.host.find(api_version, kind, query))?,
            ("find", Some(search)) => parse_all(self.host.extended().find_by(&search))?,
            ("count", None) => self.host.count(api_version, kind, query).into(),
            ("count", Some(search)) => self.host.extended().count_by(&search).into(),
            ("served", _) => self.host.extended().is_served(api_version, kind).into(),
            _ => parse_all(self.host.owned(api_version, kind))?,
        })
    }

    fn act(&self, verb: &str, argument: Value, with: &Value) -> Result {
        let record = |step| self.host.record(step);
        let extended = self.host.extended();
        match verb {
            "apply" => record(Step::Apply(self.object(argument))),
            "create" => record(Step::Create(self.object(argument))),
            "keep" => record(Step::Keep(self.target(&argument))),
            "prune" => record(Step::Prune),
            "patch" => record(Step::Patch(self.target(&argument), json_text(with))),
            "delete" => record(Step::Delete(self.target(&argument))),
            "status" => record(Step::SetStatus(json_text(&argument))),
            "statusOf" => extended.set_status_of(self.target(&argument), &json_text(with)),
            "scale" => {
                extended.scale(self.target(&argument), amount(with).try_into().unwrap_or(u32::MAX));
            }
            "evict" => extended.evict(self.target(&argument)),
            "approve" => {
                let approved = with.is_null() || is_true(with);
                extended.set_approval(self.target(&argument), approved, "Puppet", "by the script");
            }
            "send" => services::send(self.host, &argument)?,
            "gauge" => self.gauge(&argument),
            "finalizer" => record(Step::SetFinalizer(is_true(&argument))),
            "requeue" => record(Step::RequeueAfter(Duration::from_millis(amount(&argument)))),
            "event" => record(Step::Event(Event {
                severity: match argument["type"].as_str() {
                    Some("Warning") => Severity::Warning,
                    _ => Severity::Normal,
                },
                reason: text(&argument["reason"]),
                note: text(&argument["note"]),
                regarding: argument.get("regarding").map(|target| self.target(target)),
            })),
            "log" => self.host.log(level(with), &text(&argument)),
            "flood" => {
                let line = "x".repeat(1000);
                (0..amount(&argument)).for_each(|_| self.host.log(Level::Info, &line));
            }
            "retry" => return Err(Error::retry(text(&argument))),
            "permanent" => return Err(Error::permanent(text(&argument))),
            "panic" => panic!("{}", text(&argument)),
            "spin" => mischief::spin(amount(&argument)),
            "allocate" => mischief::allocate(amount(&argument)),
            "recurse" => _ = black_box(mischief::recurse(amount(&argument))),
            _ => return Err(Error::permanent(format!("puppet: unknown verb {verb}"))),
        }
        Ok(())
    }

    fn gauge(&self, gauge: &Value) {
        let labels = gauge["labels"].as_object().into_iter().flatten();
        let labels: Vec<_> = labels.map(|(key, value)| (key.as_str(), text(value))).collect();
        let labels: Vec<_> = labels.iter().map(|(key, value)| (*key, value.as_str())).collect();
        let value = gauge["value"].as_f64().unwrap_or(f64::NAN);
        self.host.extended().gauge(&text(&gauge["name"]), &labels, value);
    }

    /// Fills in the API version and the namespace, where they are missing.
    fn object(&self, mut object: Value) -> String {
        if object["kind"].is_string() && object["metadata"].is_object() {
            let target = self.target(&object);
            object["apiVersion"] = target.api_version.into();
            if let Some(namespace) = target.namespace {
                object["metadata"]["namespace"] = namespace.into();
            }
        }
        json_text(&object)
    }

    /// From `Kind/name`, `Kind/namespace/name` or an object.
    fn target(&self, target: &Value) -> ObjectRef {
        let metadata = &target["metadata"];
        let (kind, namespace, name) =
            match target.as_str().unwrap_or_default().split('/').collect::<Vec<_>>()[..] {
                [kind, name] => (kind.into(), None, name.into()),
                [kind, namespace, name] => (kind.into(), Some(namespace), name.into()),
                _ => {
                    (text(&target["kind"]), metadata["namespace"].as_str(), text(&metadata["name"]))
                }
            };
        let known = manifest::look_up(&self.manifest, &kind, self.member.is_some());
        let own_namespace = self.variables["namespace"].as_str().filter(|_| !known.cluster_scoped);
        ObjectRef {
            api_version: target["apiVersion"].as_str().map_or(known.api_version, Into::into),
            kind,
            namespace: namespace.or(own_namespace).map(Into::into),
            name,
        }
    }
}

fn describe_member(Member { name, labels, state, message, since }: &Member) -> Value {
    let (state, since) = (state.as_str(), since.millis());
    json!({"name": name, "labels": labels, "state": state, "message": message, "since": since})
}

/// A number, or with anything else, no end.
fn amount(argument: &Value) -> u64 {
    argument.as_u64().unwrap_or(u64::MAX)
}

/// A string is passed as it is, so that a script can send broken JSON.
fn json_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

fn level(name: &Value) -> Level {
    match name.as_str() {
        Some("debug") => Level::Debug,
        Some("warn") => Level::Warn,
        Some("error") => Level::Error,
        _ => Level::Info,
    }
}

fn query(argument: &Value) -> Query {
    let texts = |values: &Value| match values {
        Value::Array(values) => values.iter().map(text).collect(),
        value => vec![text(value)],
    };
    let labels = argument["labels"].as_object().into_iter().flatten().map(|(key, test)| {
        let test = match test {
            Value::Bool(true) => LabelTest::Present,
            Value::Bool(false) => LabelTest::Absent,
            Value::Object(_) => LabelTest::NoneOf(texts(&test["not"])),
            values => LabelTest::OneOf(texts(values)),
        };
        (key.clone(), test)
    });
    Query { namespace: argument["namespace"].as_str().map(Into::into), labels: labels.collect() }
}
