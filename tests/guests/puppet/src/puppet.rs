//! Picks the script for `describe`, `reconcile` and `report-failure`.

use windlass_sdk::host::{Host, RawPlugin};
use windlass_sdk::{Result, Value, WriteFailure, json};

use crate::manifest;
use crate::script::Script;

pub struct Puppet;

impl RawPlugin for Puppet {
    fn describe(host: &dyn Host, settings: &str) -> Result<String> {
        let settings: Value = serde_json::from_str(settings)?;
        Script::new(host, &settings, &Value::Null).run(&settings["describe"])?;
        Ok(manifest::from_settings(&settings).to_string())
    }

    fn call(
        host: &dyn Host,
        settings: &str,
        primary: Option<&str>,
        failures: Option<&[WriteFailure]>,
    ) -> Result {
        let settings: Value = serde_json::from_str(settings)?;
        let primary: Value = serde_json::from_str(primary.unwrap_or("null"))?;
        let mut script = Script::new(host, &settings, &primary);
        let key = match failures {
            Some(failures) => {
                script.set("failures", failures.iter().map(describe_failure).collect());
                "onFailure"
            }
            None => "script",
        };
        let for_this_primary = primary["metadata"]["name"]
            .as_str()
            .and_then(|name| settings["scriptFor"].get(name))
            .filter(|_| failures.is_none());
        script.run(&primary["spec"][key])?;
        script.run(for_this_primary.unwrap_or(&settings[key]))
    }
}

fn describe_failure(WriteFailure { target, reason, message }: &WriteFailure) -> Value {
    json!({
        "kind": target.kind,
        "namespace": target.namespace,
        "name": target.name,
        "reason": reason,
        "message": message,
    })
}
