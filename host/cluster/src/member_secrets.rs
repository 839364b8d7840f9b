//! Which members some Secrets stand for.

use base64::{Engine, prelude::BASE64_STANDARD};
use smol_str::SmolStr;
use std::collections::BTreeMap;
use windlass_model::Object;

/// Cluster API's, Flux's, and the one that people choose.
const KEYS: [&str; 3] = ["value", "value.yaml", "kubeconfig"];
const NAME_LABEL: &str = "cluster.x-k8s.io/cluster-name";
const SUFFIX: &str = "-kubeconfig";

#[derive(Clone, PartialEq, Eq)]
pub struct MemberSecret {
    pub labels: BTreeMap<SmolStr, SmolStr>,
    /// Or why there is none.
    pub kubeconfig: Result<Vec<u8>, String>,
}

fn name_of(secret: &Object) -> &str {
    let labelled = secret.label(NAME_LABEL).filter(|name| !name.is_empty());
    labelled.or(secret.key.name.strip_suffix(SUFFIX)).unwrap_or(&secret.key.name)
}

fn kubeconfig_in(secret: &Object) -> Option<Vec<u8>> {
    let secret = secret.value();
    BASE64_STANDARD.decode(KEYS.iter().find_map(|key| secret["data"][key].as_str())?).ok()
}

/// Cluster API gives one name to several Secrets: the cluster's authorities, and a user's kubeconfig.
fn choose(mut namesakes: Vec<&Object>) -> MemberSecret {
    let first = namesakes[0];
    namesakes.retain(|secret| kubeconfig_in(secret).is_some());
    let is_usual = |it: &&Object| it.key.name.strip_suffix(SUFFIX) == Some(name_of(it));
    if namesakes.iter().any(is_usual) {
        namesakes.retain(is_usual);
    }
    let kubeconfig = match namesakes[..] {
        [secret] => Ok(kubeconfig_in(secret).unwrap_or_default()),
        [] => {
            Err(format!("Secret {} has none of the keys {}; add one", first.key, KEYS.join(", ")))
        }
        [one, other, ..] => Err(format!(
            "the Secrets {} and {} both give this name; take the selected labels off one",
            one.key, other.key
        )),
    };
    let labels = namesakes.first().unwrap_or(&first).labels();
    MemberSecret {
        labels: labels.map(|(key, value)| (key.into(), value.into())).collect(),
        kubeconfig,
    }
}

/// By name, which outside the host's namespace is `namespace/name`.
pub fn member_secrets<'a>(
    secrets: impl IntoIterator<Item = &'a Object>,
    host_namespace: &str,
) -> BTreeMap<SmolStr, MemberSecret> {
    let mut by_name: BTreeMap<SmolStr, Vec<&Object>> = BTreeMap::new();
    for secret in secrets {
        let name = match &secret.key.namespace {
            namespace if namespace == host_namespace => name_of(secret).into(),
            namespace => format!("{namespace}/{}", name_of(secret)).into(),
        };
        by_name.entry(name).or_default().push(secret);
    }
    by_name.into_iter().map(|(name, namesakes)| (name, choose(namesakes))).collect()
}
