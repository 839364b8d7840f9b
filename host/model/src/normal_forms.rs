//! The commonest defaults and normal forms of the built-in kinds, for when no server can be asked.

use crate::lists::counterparts;
use crate::{Kind, equivalence};
use serde_json::Value;

const CONTAINER: &[&str] = &["containers", "initContainers"];
const PROBE: &[&str] = &["livenessProbe", "readinessProbe", "startupProbe"];
const STRATEGY: &[&str] = &["strategy", "updateStrategy"];
const VOLUME: &[&str] = &["configMap", "secret", "projected", "downwardAPI"];
const SPEC: &[&str] = &["spec"];
/// The server allocates the value, and keeps it when an update leaves it out.
const ALLOCATED: &str = "*";

/// The names of the enclosing field, the field, and its default as JSON.
type FieldDefault = (&'static [&'static str], &'static str, &'static str);

/// They take the place of any value that is left out.
const DEFAULTS: &[FieldDefault] = &[
    (CONTAINER, "resources", "{}"),
    (CONTAINER, "terminationMessagePath", r#""/dev/termination-log""#),
    (CONTAINER, "terminationMessagePolicy", r#""File""#),
    (PROBE, "failureThreshold", "3"),
    (PROBE, "periodSeconds", "10"),
    (PROBE, "successThreshold", "1"),
    (PROBE, "timeoutSeconds", "1"),
    (&["httpGet"], "path", r#""/""#),
    (&["httpGet"], "scheme", r#""HTTP""#),
    (&["ports"], "protocol", r#""TCP""#),
    (&["fieldRef"], "apiVersion", r#""v1""#),
    (VOLUME, "defaultMode", "420"),
    (&["hostPath"], "type", r#""""#),
    (&["serviceAccountToken"], "expirationSeconds", "3600"),
    (SPEC, "dnsPolicy", r#""ClusterFirst""#),
    (SPEC, "schedulerName", r#""default-scheduler""#),
    (SPEC, "securityContext", "{}"),
    (SPEC, "terminationGracePeriodSeconds", "30"),
    (SPEC, "replicas", "1"),
    (SPEC, "progressDeadlineSeconds", "600"),
    (SPEC, "revisionHistoryLimit", "10"),
    (STRATEGY, "type", r#""RollingUpdate""#),
    (&["persistentVolumeClaimRetentionPolicy"], "whenDeleted", r#""Retain""#),
    (&["persistentVolumeClaimRetentionPolicy"], "whenScaled", r#""Retain""#),
    (SPEC, "backoffLimit", "6"),
    (SPEC, "concurrencyPolicy", r#""Allow""#),
    (SPEC, "minReplicas", "1"),
    (SPEC, "sessionAffinity", r#""None""#),
];

/// They depend on the kind or on other fields, so they count only where the object has them already.
const USUAL_DEFAULTS: &[FieldDefault] = &[
    (&[""], "type", r#""Opaque""#),
    (&["metadata"], "creationTimestamp", "null"),
    (&["template", "jobTemplate"], "metadata", r#"{"creationTimestamp":null}"#),
    (&["template", "jobTemplate"], "metadata", "{}"),
    (&["grpc"], "service", r#""""#),
    (&["ports"], "nodePort", ALLOCATED),
    (&["resourceFieldRef"], "divisor", r#""0""#),
    (SPEC, "enableServiceLinks", "true"),
    (SPEC, "restartPolicy", r#""Always""#),
    (SPEC, "podManagementPolicy", r#""OrderedReady""#),
    (&["rollingUpdate"], "maxSurge", r#""25%""#),
    (&["rollingUpdate"], "maxUnavailable", r#""25%""#),
    (&["rollingUpdate"], "partition", "0"),
    (&["volumeClaimTemplates"], "apiVersion", r#""v1""#),
    (&["volumeClaimTemplates"], "kind", r#""PersistentVolumeClaim""#),
    (&["volumeClaimTemplates"], "status", r#"{"phase":"Pending"}"#),
    (SPEC, "volumeMode", r#""Filesystem""#),
    (SPEC, "completionMode", r#""NonIndexed""#),
    (SPEC, "completions", "1"),
    (SPEC, "manualSelector", "false"),
    (SPEC, "parallelism", "1"),
    (SPEC, "podReplacementPolicy", r#""TerminatingOrFailed""#),
    (SPEC, "suspend", "false"),
    (SPEC, "failedJobsHistoryLimit", "1"),
    (SPEC, "successfulJobsHistoryLimit", "3"),
    (SPEC, "type", r#""ClusterIP""#),
    (SPEC, "allocateLoadBalancerNodePorts", "true"),
    (SPEC, "clusterIP", ALLOCATED),
    (SPEC, "clusterIPs", ALLOCATED),
    (SPEC, "externalTrafficPolicy", r#""Cluster""#),
    (SPEC, "internalTrafficPolicy", r#""Cluster""#),
    (SPEC, "ipFamilies", ALLOCATED),
    (SPEC, "ipFamilyPolicy", ALLOCATED),
    (&["subjects"], "apiGroup", r#""rbac.authorization.k8s.io""#),
];

/// Maps that the server makes, to put their defaults in.
const DEFAULTED_MAPS: &[&str] =
    &["strategy", "updateStrategy", "rollingUpdate", "persistentVolumeClaimRetentionPolicy"];

const MAPS_OF_QUANTITIES: &[&str] =
    &["limits", "requests", "hard", "capacity", "max", "min", "default", "defaultRequest"];
const QUANTITIES: &[&str] = &["sizeLimit", "divisor", "averageValue"];

/// Puts back into `after` the defaults and normal forms that `before` has.
pub fn restore(before: &Value, after: &mut Value) {
    if Kind::of(before).is_some_and(|kind| kind.may_be_built_in()) {
        walk("", before, after);
    }
}

fn walk(parent: &str, before: &Value, after: &mut Value) {
    if let (Value::Array(before), Value::Array(after)) = (before, &mut *after) {
        for (was, item) in counterparts(after, before).into_iter().zip(after) {
            was.into_iter().for_each(|was| walk(parent, &before[was], item));
        }
    }
    let (Value::Object(before), true) = (before, after.is_object()) else { return };
    for (name, was) in before {
        let is_quantity = MAPS_OF_QUANTITIES.contains(&parent) || QUANTITIES.contains(&&**name);
        match after.get_mut(name) {
            Some(now) if now == was => {}
            Some(now) if is_quantity && equivalence::is_same_quantity(now, was) => {
                *now = was.clone()
            }
            Some(now) => walk(name, was, now),
            None => {
                if let Some(default) = default_of(parent, name, was, after) {
                    after[name] = default;
                }
            }
        }
    }
    if let Value::Object(members) = after {
        let is_empty_list = |value: &Value| value.as_array().is_some_and(Vec::is_empty);
        members.retain(|name, value| before.contains_key(name) || !is_empty_list(value));
    }
}

/// What the server puts in the place of `was`, which an update leaves out of the map `siblings`.
fn default_of(parent: &str, name: &str, was: &Value, siblings: &Value) -> Option<Value> {
    let listed = |table: &'static [FieldDefault]| {
        let rows =
            table.iter().filter(|(parents, field, _)| *field == name && parents.contains(&parent));
        rows.filter_map(|(.., default)| match *default {
            ALLOCATED => Some(was.clone()),
            default => default.parse().ok(),
        })
    };
    match name {
        "imagePullPolicy" => Some(pull_policy(siblings["image"].as_str()?).into()),
        "targetPort" => siblings.get("port").cloned(),
        "serviceAccount" => siblings.get("serviceAccountName").cloned(),
        "rollingUpdate" if siblings.get("type").is_some_and(|it| it != "RollingUpdate") => None,
        _ if DEFAULTED_MAPS.contains(&name) => {
            let mut defaults = Value::Object(Default::default());
            walk(name, was, &mut defaults);
            Some(defaults).filter(|defaults| !equivalence::is_empty(defaults))
        }
        _ => listed(DEFAULTS).next().or_else(|| listed(USUAL_DEFAULTS).find(|it| it == was)),
    }
}

fn pull_policy(image: &str) -> &'static str {
    let name = image.rsplit('/').next().unwrap_or(image);
    let tagged = name.split('@').next().unwrap_or(name);
    if tagged.ends_with(":latest") || !name.contains(':') { "Always" } else { "IfNotPresent" }
}
