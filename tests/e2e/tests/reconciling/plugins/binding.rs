//! Fifty requests for ten machines.

use std::collections::BTreeSet;
use std::thread;

use windlass_e2e::{AuditMark, TestCluster, Value, json, wait_for};

use super::{cluster_for, push_within};

const API: &str = "hobbyfarm.io/v1";
const REQUESTS: usize = 50;
const MACHINES: usize = 10;

struct Classroom {
    cluster: &'static TestCluster,
    namespace: String,
    start: AuditMark<'static>,
}

impl Classroom {
    fn new(prefix: &str) -> Self {
        let cluster = cluster_for("binding");
        let classroom =
            Self { cluster, namespace: cluster.namespace(prefix), start: cluster.audit() };
        classroom.create(
            "Environment",
            "lab",
            json!({"burst_capable": true, "burst_count_capacity": {"small": MACHINES}}),
        );
        let quota = json!({"environment": "lab", "base_name": "lab", "burst_count_capacity": {"small": REQUESTS}});
        classroom.create("DynamicBindConfiguration", "walk-in", quota);
        for learner in 0..REQUESTS {
            let spec = json!({"vm": {"node": {"template": "small"}}});
            classroom.create("VirtualMachineClaim", &format!("learner-{learner}"), spec);
        }
        classroom
    }

    fn create(&self, kind: &str, name: &str, spec: Value) {
        let metadata = json!({"name": name, "labels": {"restrictedbind": "false"}});
        let objects =
            self.cluster.objects(API, &format!("{}s", kind.to_lowercase()), &self.namespace);
        objects
            .create(json!({"apiVersion": API, "kind": kind, "metadata": metadata, "spec": spec}));
    }

    fn file_all_requests(&self) {
        thread::scope(|scope| {
            for first in 0..10 {
                scope.spawn(move || {
                    for name in (first..REQUESTS).step_by(10).map(|n| format!("learner-{n}")) {
                        self.create(
                            "DynamicBindRequest",
                            &name,
                            json!({"vm_claim": name, "attempts": 2}),
                        );
                    }
                });
            }
        });
    }

    fn list(&self, plural: &str) -> Vec<Value> {
        self.cluster.objects(API, plural, &self.namespace).list()
    }

    fn fulfilled(&self) -> Vec<Value> {
        let requests = self.list("dynamicbindrequests").into_iter();
        requests.filter(|request| request["status"]["fulfilled"] == true).collect()
    }

    fn assert_exactly_ten_are_bound(&self) {
        let fulfilled = wait_for("every request to be fulfilled or expired", || {
            let decided =
                |r: &Value| r["status"]["fulfilled"] == true || r["status"]["expired"] == true;
            self.list("dynamicbindrequests").iter().all(decided).then(|| self.fulfilled())
        });
        let pairs = |objects: &[Value], request: &str, machine: &str| -> BTreeSet<_> {
            let field = |object: &Value, path| object.pointer(path).unwrap().to_string();
            objects.iter().map(|object| (field(object, request), field(object, machine))).collect()
        };
        let granted = pairs(&fulfilled, "/metadata/uid", "/status/virtual_machines_id/node");
        let made = pairs(
            &self.list("virtualmachines"),
            "/metadata/ownerReferences/0/uid",
            "/metadata/name",
        );
        assert_eq!(granted.len(), MACHINES);
        assert_eq!(granted, made);

        // An eleventh that was made and then cleaned up would show only here.
        let writes =
            self.start.since().in_namespace(&self.namespace).on("virtualmachines").writes();
        let succeeded: Vec<_> = writes.iter().filter(|write| write.code < 300).collect();
        assert_eq!(succeeded.len(), MACHINES, "{succeeded:#?}");
    }
}

#[test]
fn fifty_requests_racing_for_ten_machines_get_exactly_ten() {
    let classroom = Classroom::new("race");
    let install = classroom.cluster.install("race");
    let _host = install.host().start();
    push_within(&install, "binding", &classroom.namespace);

    classroom.file_all_requests();
    classroom.assert_exactly_ten_are_bound();
}

#[test]
fn they_get_exactly_ten_when_the_host_is_killed_between_a_machine_and_its_status() {
    let classroom = Classroom::new("killed");
    let install = classroom.cluster.install("killed");
    let proxy = classroom.cluster.proxy();
    let mut host = install.host().through(&proxy).start();
    push_within(&install, "binding", &classroom.namespace);

    // Writes alternate between a machine and its request's status, so the ninth is a machine.
    proxy.pause_after_write(9);
    classroom.file_all_requests();
    proxy.wait_until_paused();
    host.kill();
    assert_eq!((classroom.list("virtualmachines").len(), classroom.fulfilled().len()), (5, 4));

    proxy.resume();
    host.restart();
    classroom.assert_exactly_ten_are_bound();
}
