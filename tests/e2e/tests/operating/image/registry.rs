//! Puts images into a registry with the scripts, and reads them with crane.

use std::path::Path;
use std::process::Command;

use windlass_e2e::*;

pub fn repository(registry: &Registry) -> String {
    format!("{}/acme/windlass", registry.address)
}

pub fn crane(registry: &Registry, args: &[&str]) -> Output {
    registry.signed_in(tool("crane")).args(args).run()
}

pub fn publish(registry: &Registry, archives: &[&Path]) -> Output {
    let mut script = registry.signed_in(Command::new(repo("scripts/publish-oci")));
    script.arg(repository(registry)).args(archives).run()
}
