//! Follows docs/tutorial.md block by block.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use windlass_e2e::{Process, Run, TestCluster, binary, repo, scratch_dir, tool, windlass};

use crate::{replace_in_file, share_dependencies};

struct Reader {
    dir: PathBuf,
    kubectl_dir: PathBuf,
    last_output: String,
    // Dropped in this order.
    host: Option<Process>,
    cluster: Option<TestCluster>,
}

impl Reader {
    fn shell(&self, line: &str) -> Command {
        let mut shell = Command::new("/bin/sh");
        for (name, value) in windlass().get_envs() {
            match value {
                Some(value) => shell.env(name, value),
                None => shell.env_remove(name),
            };
        }
        if let Some(cluster) = &self.cluster {
            shell.env("KUBECONFIG", cluster.kubeconfig());
        }
        let inherited = env::var_os("PATH").unwrap();
        let ours = [binary().parent().unwrap().to_owned(), self.kubectl_dir.clone()];
        let path = env::join_paths(ours.into_iter().chain(env::split_paths(&inherited))).unwrap();
        shell.args(["-c", line]).env("PATH", path).env("KUBECACHEDIR", self.dir.join(".kube"));
        share_dependencies(&mut shell, &self.dir);
        shell
    }

    fn type_line(&mut self, line: &str) {
        if let Some(dir) = line.strip_prefix("cd ") {
            self.dir.push(dir);
        } else if line == "windlass cluster" {
            self.cluster = Some(TestCluster::start());
        } else if line.starts_with("windlass run") {
            self.host = Some(Process::spawn(&mut self.shell(&format!("exec {line}"))));
        } else {
            let output = self.shell(line).run();
            let output =
                if line.contains("# exits with 1") { output.failure() } else { output.success() };
            self.last_output = output.stdout + &output.stderr;
        }
    }

    fn edit(&self, diff: &str) {
        let (header, hunk) = diff.split_once('\n').unwrap();
        let side = |without: char| -> String {
            let lines = hunk.split_inclusive('\n').filter(|line| !line.starts_with(without));
            lines.map(|line| &line[1..]).collect()
        };
        replace_in_file(&self.dir.join(header.trim_start_matches("--- ")), &side('+'), &side('-'));
    }

    fn follow(&mut self, language: &str, block: &str) {
        match language {
            "sh" => block.lines().for_each(|line| self.type_line(line)),
            "diff" => self.edit(block),
            "yaml" => {
                let name = block.lines().next().unwrap().trim_start_matches("# ");
                fs::write(self.dir.join(name), block).unwrap();
            }
            "text" => {
                for line in block.lines().map(str::trim) {
                    assert!(
                        self.last_output.contains(line),
                        "no {line:?} in:\n{}",
                        self.last_output
                    );
                }
            }
            other => panic!("the tutorial has a block of {other:?}, which this test cannot follow"),
        }
    }
}

#[test]
fn the_tutorial_leads_from_new_to_a_plugin_swapped_in_a_cluster() {
    let kubectl = PathBuf::from(tool("kubectl").get_program());
    let mut reader = Reader {
        dir: scratch_dir(),
        kubectl_dir: kubectl.parent().unwrap().to_owned(),
        last_output: String::new(),
        host: None,
        cluster: None,
    };
    let tutorial = fs::read_to_string(repo("docs/tutorial.md")).unwrap();
    for fenced in tutorial.split("\n```").skip(1).step_by(2) {
        let (language, block) = fenced.split_once('\n').unwrap();
        reader.follow(language, &format!("{block}\n"));
    }

    let config_map =
        reader.cluster.as_ref().unwrap().objects("v1", "configmaps", "default").get("hello");
    assert_eq!(config_map["data"]["message"], "Hello again, world!");
    assert!(reader.host.as_mut().unwrap().is_running());
}
