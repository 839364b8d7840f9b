//! The script that a new machine runs, as root, to start the containers.

use crate::spec::{Container, Port};

const INSTALL_DOCKER: &str = "\
#!/bin/bash
set -euo pipefail
yum -y install yum-utils
yum-config-manager --add-repo=https://download.docker.com/linux/centos/docker-ce.repo
yum -y install docker-ce
systemctl enable --now docker
";

pub fn render(containers: &[Container]) -> String {
    let mut script = String::from(INSTALL_DOCKER);
    for Container { name, image, ports, process } in containers {
        script += &format!("docker run --detach --restart always --name {}", quote(name));
        for Port { host, container, protocol } in ports {
            script += &format!(" --publish {host}:{container}/{protocol}");
        }
        for (name, value) in &process.env {
            script += &format!(" --env {}", quote(&format!("{name}={value}")));
        }
        if !process.working_dir.is_empty() {
            script += &format!(" --workdir {}", quote(&process.working_dir));
        }
        // Like a pod's command, an entrypoint also drops the image's own arguments.
        let mut command = process.command.iter();
        if let Some(program) = command.next() {
            script += &format!(" --entrypoint {}", quote(program));
        }
        script += &format!(" {}", quote(image));
        for word in command.chain(&process.args) {
            script += &format!(" {}", quote(word));
        }
        script.push('\n');
    }
    script
}

/// One shell word, whatever the text: safety does not rest on validation alone.
fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

#[cfg(test)]
mod tests;
