//! Reads the plan that `cluster-priority` writes on a Deployment.

use std::collections::BTreeMap;

use serde::Deserialize;

pub const PREFERENCES: &str = "federation.kubernetes.io/deployment-preferences";

/// Replicas by member, with no zeros.
pub type Planned = BTreeMap<String, u32>;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Preferences {
    clusters: BTreeMap<String, Bounds>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Bounds {
    min_replicas: i32,
    max_replicas: i32,
}

/// Federation also allowed ranges, weights and `*`, which leave the numbers to be guessed.
pub fn parse(text: &str) -> Result<Planned, String> {
    let Preferences { clusters } = serde_json::from_str(text).map_err(|error| error.to_string())?;
    let mut planned = Planned::new();
    for (name, Bounds { min_replicas, max_replicas }) in clusters {
        if name == "*" {
            return Err("name each cluster, in place of *".into());
        }
        if min_replicas != max_replicas || min_replicas < 0 {
            return Err(format!("give {name} equal MinReplicas and MaxReplicas, of 0 or more"));
        }
        if min_replicas > 0 {
            planned.insert(name, min_replicas.unsigned_abs());
        }
    }
    Ok(planned)
}

#[cfg(test)]
mod tests {
    use super::parse;

    fn one(name: &str, min: i64, max: i64) -> String {
        format!(r#"{{"Clusters":{{"{name}":{{"MinReplicas":{min},"MaxReplicas":{max}}}}}}}"#)
    }

    #[test]
    fn exact_numbers_are_a_plan_and_so_is_an_empty_map() {
        assert_eq!(parse(&one("eu", 4, 4)), Ok([("eu".into(), 4)].into()));
        assert_eq!(parse(&one("eu", 0, 0)), Ok([].into()));
        assert_eq!(parse(r#"{"Rebalance":true,"Clusters":{}}"#), Ok([].into()));
    }

    #[test]
    fn nothing_else_passes_for_a_plan() {
        let odd = [one("*", 1, 1), one("eu", 1, 2), one("eu", -1, -1), one("eu", 1 << 31, 1 << 31)];
        let broken = ["", "null", "{}", r#"{"Clusters":null}"#, r#"{"Clusters":{"eu":{}}}"#];
        for text in odd.iter().map(String::as_str).chain(broken) {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
