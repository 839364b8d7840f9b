//! A real OCI registry on loopback, which asks for a password.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;

use crate::command::tool;
use crate::scratch::{Process, scratch_dir};
use crate::wait::wait_for;

const SETTINGS: &str = "
version: 0.1
http: {addr: '127.0.0.1:0'}
storage: {filesystem: {rootdirectory: data}}
auth: {htpasswd: {realm: test, path: htpasswd}}
";
/// The password's bcrypt hash, the only kind that the registry reads.
const HASH: &str = "$2b$04$j4EoofbCM33YpT2zhN5II.4e83tbxjTMcVf/qyudkVAcKW3Bb6ROW";

pub struct Registry {
    pub process: Process,
    /// Host and port.
    pub address: String,
    /// Holds the `config.json` of a user who has signed in.
    pub docker_config: PathBuf,
}

impl Registry {
    pub const USER: &str = "builder";
    pub const PASSWORD: &str = "open-sesame";

    pub fn start() -> Self {
        let dir = scratch_dir();
        let write = |name, text: &str| fs::write(dir.join(name), text).expect("writing a file");
        write("registry.yaml", SETTINGS);
        write("htpasswd", &format!("{}:{HASH}\n", Self::USER));
        let process = Process::spawn(
            tool("docker-registry").args(["serve", "registry.yaml"]).current_dir(&dir),
        );
        let address = wait_for("the registry to listen", || {
            Some(process.logs().split_once("listening on ")?.1.split_once('"')?.0.to_owned())
        });
        let auth = BASE64_STANDARD.encode(format!("{}:{}", Self::USER, Self::PASSWORD));
        write("config.json", &json!({"auths": {&address: {"auth": auth}}}).to_string());
        Self { process, address, docker_config: dir }
    }

    /// The command, as that user.
    pub fn signed_in(&self, mut command: Command) -> Command {
        command.env("DOCKER_CONFIG", &self.docker_config);
        command.env("HELM_CONFIG_HOME", self.docker_config.join("helm"));
        command.env("HELM_CACHE_HOME", self.docker_config.join("helm"));
        command
    }
}
