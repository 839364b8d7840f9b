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
    for Container { name, image, ports } in containers {
        script += &format!("docker run --detach --restart always --name {}", quote(name));
        for Port { host, container, protocol } in ports {
            script += &format!(" --publish {host}:{container}/{protocol}");
        }
        script += &format!(" {}\n", quote(image));
    }
    script
}

/// One shell word, whatever the text: safety does not rest on validation alone.
fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

#[cfg(test)]
mod tests;
