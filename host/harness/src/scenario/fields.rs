//! Holds what a scenario says of a custom object against its CRD. A misspelt field would otherwise
//! be reported without its line, or, where the scenario rules the field out, never.

use serde_json::Value;
use windlass_input::{Error, Node};

use super::{Names, Target};
use crate::memory::{TYPE_AND_METADATA, entry_schema, spelling_advice};
use crate::pattern::{Captures, Pattern, is_operator};

#[derive(Clone, Copy, PartialEq)]
pub enum Written {
    /// An object, or a patch of one.
    Object,
    /// A patch of an object's status.
    Status,
    Pattern,
    /// A pattern inside `$not`.
    Negated,
}

pub fn check(node: Node, written: Written, target: &Target, names: &Names) -> Result<(), Error> {
    let kind = &target.served.resource.kind;
    let Some(schema) = names.schema(kind) else { return Ok(()) };
    let walk = Walk { kind: &kind.kind, written };
    match written {
        Written::Status => {
            entry_schema(schema, "status").map_or(Ok(()), |status| walk.value(node, status, false))
        }
        _ => walk.value(node, schema, true),
    }
}

#[derive(Clone, Copy)]
struct Walk<'a> {
    kind: &'a str,
    written: Written,
}

impl Walk<'_> {
    fn value(self, node: Node, schema: &Value, is_root: bool) -> Result<(), Error> {
        if schema["type"] == "array" && schema["x-kubernetes-preserve-unknown-fields"] != true {
            node.items().try_for_each(|item| self.value(item, &schema["items"], false))?;
        }
        let is_pattern = matches!(self.written, Written::Pattern | Written::Negated);
        let is_resource = is_root || schema["x-kubernetes-embedded-resource"] == true;
        let is_closed =
            schema["type"] == "object" && schema["x-kubernetes-preserve-unknown-fields"] != true;
        for (key, entry) in node.entries() {
            if is_pattern && is_operator(key) {
                let written = if key == "$not" { Written::Negated } else { self.written };
                Self { written, ..self }.value(entry, schema, is_root)?;
                continue;
            }
            let key = key.strip_prefix('$').filter(|_| is_pattern).unwrap_or(key);
            match entry_schema(schema, key) {
                _ if is_resource && TYPE_AND_METADATA.contains(&key) => {}
                Some(inner) => self.value(entry, inner, false)?,
                None if is_closed && !self.fails_when_run(entry) => {
                    let (kind, advice) = (self.kind, spelling_advice(schema, key));
                    return Err(entry.error(format!("the CRD of {kind} has no such field{advice}")));
                }
                None => {}
            }
        }
        Ok(())
    }

    /// Such a pattern is left to the run, which also shows whether the plugin writes the field.
    fn fails_when_run(self, entry: Node) -> bool {
        self.written == Written::Pattern
            && Pattern::parse(entry).is_ok_and(|pattern| {
                !pattern.check(&Value::Null, &Captures::new(), &mut Captures::new()).is_empty()
            })
    }
}
