//! What a container runs: its `command`, `args`, `env` and `workingDir`, read as a kubelet would.
//!
//! A flaw is a sentence that starts with the field's name.

use windlass_sdk::{StringMap, Value};

use crate::cpod::ContainerSpec;

/// Oracle Cloud's limit on a machine's metadata, which holds the boot script.
pub const MAX_METADATA_BYTES: usize = 32_000;

#[derive(Default)]
pub struct Process {
    pub command: Vec<String>,
    pub args: Vec<String>,
    pub env: StringMap,
    pub working_dir: String,
}

impl Process {
    /// `used` counts the text of all containers, since references can double it with each variable.
    pub fn read(spec: &ContainerSpec, used: &mut usize) -> Result<Self, String> {
        let mut env = StringMap::new();
        for (index, variable) in list("env", &spec.env)?.iter().enumerate() {
            let at = |flaw| format!("env[{index}].{flaw}");
            let Some(name) = variable["name"].as_str().filter(|name| is_variable_name(name)) else {
                return Err(at("name must be printable ASCII, with no =".into()));
            };
            if !variable["valueFrom"].is_null() {
                return Err(at("valueFrom is not supported on a Cpod; give a value".into()));
            }
            let value = text(&variable["value"]).and_then(|value| expand(value, &env, used));
            env.insert(name.into(), value.map_err(|flaw| at(format!("value {flaw}")))?);
        }
        let mut words = |field: &str, value| -> Result<Vec<String>, String> {
            let words = list(field, value)?.iter().enumerate().map(|(index, word)| {
                let word = text(word).and_then(|word| expand(word, &env, used));
                word.map_err(|flaw| format!("{field}[{index}] {flaw}"))
            });
            words.collect()
        };
        let (command, args) = (words("command", &spec.command)?, words("args", &spec.args)?);
        if command.first().is_some_and(String::is_empty) {
            return Err("command[0] must name a program".into());
        }
        // Docker takes only an absolute one.
        let working_dir = text(&spec.working_dir).ok().filter(|path| path.starts_with('/'));
        Ok(Self { command, args, env, working_dir: working_dir.unwrap_or_default().into() })
    }
}

fn list<'a>(field: &str, value: &'a Value) -> Result<&'a [Value], String> {
    match value {
        Value::Null => Ok(&[]),
        Value::Array(items) => Ok(items),
        _ => Err(format!("{field} must be a list")),
    }
}

fn text(value: &Value) -> Result<&str, &'static str> {
    match value {
        Value::Null => Ok(""),
        Value::String(text) if text.contains('\0') => Err("must have no NUL character"),
        Value::String(text) => Ok(text),
        _ => Err("must be a string; put it in quotes"),
    }
}

fn is_variable_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| (' '..='~').contains(&c) && c != '=')
}

/// `$(NAME)` is a variable's value, if it has one by now, and `$$` is `$`.
fn expand(mut rest: &str, env: &StringMap, used: &mut usize) -> Result<String, &'static str> {
    let mut expanded = String::new();
    while let Some(first) = rest.chars().next() {
        let (piece, length) = if rest.starts_with("$$") {
            ("$", 2)
        } else if let Some((name, _)) = rest.strip_prefix("$(").and_then(|it| it.split_once(')')) {
            let length = name.len() + "$()".len();
            (env.get(name).map_or(&rest[..length], String::as_str), length)
        } else {
            (&rest[..first.len_utf8()], first.len_utf8())
        };
        *used += piece.len();
        if rest.len().max(*used) > MAX_METADATA_BYTES {
            return Err("makes the boot script too long for a machine's metadata; shorten it");
        }
        expanded += piece;
        rest = &rest[length..];
    }
    Ok(expanded)
}
