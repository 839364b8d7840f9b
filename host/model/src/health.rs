//! Whether an object is healthy, by the kstatus rules of kubernetes-sigs/cli-utils, which Flux uses.

use serde_json::Value;

use crate::Kind;

/// Why the object is not `Current`. It names counts and reasons, and quotes no message.
pub fn trouble(kind: &Kind, object: &Value) -> Option<String> {
    let object = Fields(object);
    object.by_convention().or_else(|| match (kind.group(), &*kind.kind) {
        ("apps", "Deployment") => object.deployment(),
        ("apps", "StatefulSet") => object.stateful_set(),
        ("apps", "DaemonSet") => object.daemon_set(),
        ("apps", "ReplicaSet") => object.replica_set(),
        ("batch", "Job") => object.job(),
        ("", "Pod") => object.pod(),
        ("", "PersistentVolumeClaim") => {
            unless(object.0["status"]["phase"] == "Bound", "not bound")
        }
        ("", "Service") => object.service(),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => {
            object.is("NamesAccepted", "False").or_else(|| object.requires("Established"))
        }
        ("batch", "CronJob") | ("policy", "PodDisruptionBudget") => None,
        _ => object.is("Ready", "False").or_else(|| object.is("Ready", "Unknown")),
    })
}

fn unless(holds: bool, trouble: &str) -> Option<String> {
    (!holds).then(|| trouble.to_owned())
}

struct Fields<'a>(&'a Value);

impl Fields<'_> {
    fn condition(&self, name: &str) -> &Value {
        let mut conditions = self.0["status"]["conditions"].as_array().into_iter().flatten();
        conditions.find(|condition| condition["type"] == name).unwrap_or(&Value::Null)
    }

    fn is(&self, name: &str, status: &str) -> Option<String> {
        let condition = Some(self.condition(name)).filter(|it| it["status"] == status)?;
        let reason = condition["reason"].as_str().map(|reason| format!(" ({reason})"));
        Some(format!("{name} is {status}{}", reason.unwrap_or_default()))
    }

    fn requires(&self, name: &str) -> Option<String> {
        (self.condition(name)["status"] != "True").then(|| format!("{name} is not True"))
    }

    fn replicas(&self) -> i64 {
        self.0["spec"]["replicas"].as_i64().unwrap_or(1)
    }

    /// The first of these counts in the status that falls short.
    fn short_of(&self, wanted: i64, counts: &[&str]) -> Option<String> {
        counts.iter().find_map(|name| {
            let count = self.0["status"][name].as_i64().unwrap_or(0);
            (count < wanted).then(|| format!("{name} is {count} of {wanted}"))
        })
    }

    /// The same, or that old pods remain.
    fn not_exactly(&self, counts: &[&str]) -> Option<String> {
        let (wanted, present) = (self.replicas(), self.0["status"]["replicas"].as_i64());
        let surplus = present.filter(|present| *present > wanted);
        self.short_of(wanted, counts)
            .or_else(|| surplus.map(|pods| format!("it has {pods} pods, and should have {wanted}")))
    }

    fn by_convention(&self) -> Option<String> {
        let generation = self.0["metadata"]["generation"].as_i64();
        let observed = self.0["status"]["observedGeneration"].as_i64();
        let behind = generation.zip(observed).filter(|(now, observed)| now != observed);
        behind
            .map(|(now, _)| format!("its controller has not observed generation {now}"))
            .or_else(|| self.is("Stalled", "True"))
            .or_else(|| self.is("Reconciling", "True"))
    }

    fn deployment(&self) -> Option<String> {
        let reason = &self.condition("Progressing")["reason"];
        // Without a deadline, its controller sets no such condition.
        let deadline = self.0["spec"]["progressDeadlineSeconds"].as_i64();
        let is_through = reason == "NewReplicaSetAvailable"
            || deadline.is_none_or(|it| it == i64::from(i32::MAX));
        let counts = ["replicas", "updatedReplicas", "availableReplicas", "readyReplicas"];
        unless(reason != "ProgressDeadlineExceeded", "its progress deadline has passed")
            .or_else(|| self.not_exactly(&counts))
            .or_else(|| unless(is_through, "its new ReplicaSet is not available"))
            .or_else(|| self.requires("Available"))
    }

    fn stateful_set(&self) -> Option<String> {
        let (strategy, status) = (&self.0["spec"]["updateStrategy"], &self.0["status"]);
        if strategy["type"] == "OnDelete" {
            return None;
        }
        self.not_exactly(&["replicas", "readyReplicas"]).or_else(|| match strategy["rollingUpdate"]
            ["partition"]
            .as_i64()
        {
            Some(kept) => self.short_of(self.replicas().saturating_sub(kept), &["updatedReplicas"]),
            None => self.short_of(self.replicas(), &["currentReplicas"]).or_else(|| {
                let is_through = status["currentRevision"] == status["updateRevision"];
                unless(is_through, "its pods are not at the new revision")
            }),
        })
    }

    fn daemon_set(&self) -> Option<String> {
        let status = &self.0["status"];
        let counts =
            ["currentNumberScheduled", "updatedNumberScheduled", "numberAvailable", "numberReady"];
        match status["observedGeneration"].as_i64().and(status["desiredNumberScheduled"].as_i64()) {
            Some(wanted) => self.short_of(wanted, &counts),
            None => Some("its controller has not observed it".into()),
        }
    }

    fn replica_set(&self) -> Option<String> {
        let counts = ["fullyLabeledReplicas", "availableReplicas", "readyReplicas"];
        self.is("ReplicaFailure", "True").or_else(|| self.not_exactly(&counts))
    }

    fn job(&self) -> Option<String> {
        self.requires("Complete")?;
        let has_started = self.0["status"]["startTime"].is_string();
        self.is("Failed", "True").or_else(|| unless(has_started, "it has not started"))
    }

    fn pod(&self) -> Option<String> {
        match self.0["status"]["phase"].as_str() {
            Some("Succeeded" | "Failed") => None,
            Some("Running") => self.requires("Ready"),
            _ => Some("it is not running".into()),
        }
    }

    fn service(&self) -> Option<String> {
        let spec = &self.0["spec"];
        let has_address = spec["clusterIP"].as_str().is_some_and(|address| !address.is_empty());
        unless(spec["type"] != "LoadBalancer" || has_address, "it has no cluster IP")
    }
}
