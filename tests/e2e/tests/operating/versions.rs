//! The range of Kubernetes versions that Windlass claims, and the one that the tests run on.

use std::fs;

use windlass_e2e::*;

const VARIABLE: &str = "WINDLASS_KUBERNETES_VERSION";

#[test]
fn the_readme_and_the_chart_claim_the_oldest_version_that_the_makefile_tests() {
    let makefile = repo_text("Makefile");
    let oldest = makefile.lines().find_map(|line| line.strip_prefix("OLDEST_KUBERNETES = "));
    let (minor, _patch) = oldest.unwrap().rsplit_once('.').unwrap();
    let chart = parse_yaml(&repo_text("deploy/chart/Chart.yaml")).remove(0);
    assert_eq!(chart["kubeVersion"], format!(">={minor}.0-0"));
    let readme =
        Vec::from_iter(repo_text("README.md").split_whitespace().map(str::to_owned)).join(" ");
    let claim = format!("Kubernetes {minor} or later");
    assert!(readme.contains(&claim), "README.md must say {claim:?}");
    assert!(repo_text(".github/workflows/ci.yaml").contains("make test-oldest"));
}

#[test]
fn the_server_is_of_the_version_that_is_asked_for_whatever_other_is_at_hand() {
    let running = cluster().request("GET", "/version", None).json()["gitVersion"].take();
    let running = running.as_str().unwrap();
    if let Some(asked) = std::env::var(VARIABLE).ok().filter(|it| !it.is_empty()) {
        assert!(running.starts_with(&format!("v{}", asked.trim_start_matches('v'))), "{running}");
    }

    let (assets, empty) = (scratch_dir(), scratch_dir());
    for program in ["etcd", "kube-apiserver", "kube-controller-manager"] {
        let script = assets.join(program);
        fs::write(&script, "#!/bin/sh\necho Kubernetes v1.31.14\nexit 3\n").unwrap();
        fs::set_permissions(script, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    }
    let start = |version: &str| {
        let mut command = windlass();
        command.arg("cluster").env("KUBEBUILDER_ASSETS", &assets).env(VARIABLE, version);
        command.env("PATH", &empty).env("XDG_CACHE_HOME", &empty).run().failure()
    };
    start("1.31").says("ended (exit status: 3)");
    start("1.31.1").says("kube-apiserver was not found").says("Kubernetes 1.31.1 ");
    start("../1.31").says("give a version such as 1.30");
}
