//! Keeps a ConfigMap for each Greeting.

use serde::{Deserialize, Serialize};
use windlass_sdk::{Access, Condition, Context, Manifest, Metadata, Plugin, Result, StringMap};
use windlass_sdk::{export, resource};

const NAME: &str = "{{name}}";

// A type needs only the fields that the plugin uses.
#[derive(Deserialize)]
pub struct Greeting {
    metadata: Metadata,
    spec: GreetingSpec,
    #[serde(default)]
    status: GreetingStatus,
}
resource!(Greeting, "example.com/v1", "Greeting", "greetings");

#[derive(Deserialize)]
struct GreetingSpec {
    who: String,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct GreetingStatus {
    conditions: Vec<Condition>,
}

#[derive(Serialize)]
struct ConfigMap {
    metadata: Metadata,
    data: StringMap,
}
resource!(ConfigMap, "v1", "ConfigMap", "configmaps");

/// The plugin. Its fields are the `settings` in `plugin.yaml`.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Greeter {
    salutation: Option<String>,
}

impl Plugin for Greeter {
    type Primary = Greeting;

    fn manifest(&self) -> Result<Manifest> {
        let manifest = Manifest::new(NAME, env!("CARGO_PKG_VERSION"))
            .primary::<Greeting>(&[Access::Status])
            .uses::<ConfigMap>(&[Access::Own]);
        Ok(manifest)
    }

    // Say what should exist. The host works out what to write, and retries what fails.
    fn reconcile(&self, cx: &Context, greeting: Greeting) -> Result {
        let salutation = self.salutation.as_deref().unwrap_or("Hello");
        let message = format!("{salutation}, {}!", greeting.spec.who);
        cx.apply(&ConfigMap {
            metadata: cx.child(greeting.metadata.name),
            data: [("message".into(), message)].into(),
        });

        let mut status = greeting.status;
        let ready = Condition::new("Ready", true, "Greeted", "");
        cx.set_condition(&mut status.conditions, ready);
        cx.set_status(&status);
        Ok(())
    }
}

export!(Greeter);

#[cfg(test)]
mod tests {
    use windlass_sdk::json;
    use windlass_sdk::testing::FakeCluster;

    use super::Greeter;

    #[test]
    fn a_greeting_gets_a_config_map_before_it_is_ready() {
        let greeting = json!({
            "apiVersion": "example.com/v1",
            "kind": "Greeting",
            "metadata": {"namespace": "default", "name": "hello"},
            "spec": {"who": "world"},
        });

        let cluster = FakeCluster::new();
        let plan = cluster.reconcile(&Greeter::default(), &greeting).unwrap();

        assert_eq!(plan.summary(), ["apply ConfigMap/hello", "status"]);
        assert_eq!(plan.objects()[0]["data"]["message"], "Hello, world!");
    }
}
