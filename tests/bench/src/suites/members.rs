//! What one more member cluster costs in memory, apart from its objects.

use crate::contender::WINDLASS;
use crate::results::Results;
use crate::usage::wait_until_quiet;
use crate::{size, usage};
use serde_json::json;
use windlass_e2e::{MemberCluster, Run, TestCluster, guest, repo, scratch_file, wait_until};

pub const FURTHER: &str = "Memory of each further member cluster, up to 100 (MiB)";

/// Four watches in each member, and one write.
const CONFIG: &str = r#"
settings:
  manifest:
    uses: []
    memberUses:
    - {apiVersion: v1, kind: Node, plural: nodes, clusterScoped: true, access: [read]}
    - {apiVersion: v1, kind: Pod, plural: pods, access: [read]}
    - {apiVersion: apps/v1, kind: Deployment, plural: deployments, access: [read]}
    - {apiVersion: v1, kind: ConfigMap, plural: configmaps, access: [own]}
  script:
  - {members: true, as: members}
  - each: "${members}"
    do:
    - in: "${item.name}"
      do: [{count: Node}, {apply: {kind: ConfigMap, metadata: {name: "${item.name}"}}}]
      else: []
"#;

pub fn run(results: &mut Results, _round: usize) {
    let (hub, server) = (TestCluster::start_bare(), MemberCluster::start());
    hub.apply_path("", repo("tests/guests/puppet/crds"));
    hub.apply("default", "{apiVersion: test.windlass.dev/v1, kind: Puppet, metadata: {name: a}}");
    let install = hub.install("bench");
    let grants = scratch_file("grants.yaml", "members: {selector: windlass.dev/member=true}");
    let host = install.host().elect().start();
    let mut push = install.push_command(guest("puppet"), "puppet", CONFIG);
    push.arg("--grants").arg(grants).run().success();

    // With a credential of its own, a member shares no connection and no watch with another.
    let add = |number: usize| {
        let name = format!("member-{number}");
        let user =
            json!({"token": server.admin_token(), "as": name, "as-groups": ["system:masters"]});
        let kubeconfig = std::fs::read_to_string(server.write_kubeconfig(user, None));
        install.add_member(&name, &kubeconfig.expect("reading a kubeconfig"));
        server.objects("v1", "configmaps", "default").wait_exists(&name);
    };
    let resident_with = |members: usize| {
        let ready = || host.metrics().sum("windlass_member_ready", &[]);
        wait_until("every member to be ready", || ready() == members as f64);
        wait_until_quiet(&host);
        usage::resident_mib(host.pid())
    };
    add(0);
    let with_one = resident_with(1);
    let members = size::of(100, 3);
    (1..members).for_each(add);
    results.add(FURTHER, WINDLASS, (resident_with(members) - with_one) / (members - 1) as f64);
}
