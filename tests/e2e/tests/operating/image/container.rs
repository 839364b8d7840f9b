//! Stands in for a container runtime: unpacks an image, and runs a program with it as the root.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use windlass_e2e::*;

use super::registry::crane;

pub struct Container {
    pub root: PathBuf,
    /// The `config` of the image's configuration.
    pub config: Value,
}

impl Container {
    pub fn pull(registry: &Registry, image: &str, platform: &str) -> Self {
        let folder = scratch_dir();
        let layout = folder.join("layout").display().to_string();
        let pull =
            ["pull", "--platform", platform, "--format=oci", "--annotate-ref", image, &layout];
        crane(registry, &pull).success();
        // umoci takes a tag, and crane has written the whole reference.
        let index = folder.join("layout/index.json");
        fs::write(&index, fs::read_to_string(&index).unwrap().replace(image, "latest")).unwrap();
        let root = folder.join("root");
        tool("umoci")
            .args(["raw", "unpack", "--rootless", "--image", &layout])
            .arg(&root)
            .run()
            .success();
        let config = crane(registry, &["config", "--platform", platform, image]).success();
        let container = Self { root, config: config.json()["config"].take() };
        container.mount("/", 0o755);
        container
    }

    /// An empty folder, in the place of a volume.
    pub fn mount(&self, path: &str, mode: u32) -> PathBuf {
        let mut folder = self.root.clone();
        for part in path.split('/').filter(|part| !part.is_empty()) {
            folder.push(part);
            if fs::create_dir(&folder).is_ok() {
                fs::set_permissions(&folder, fs::Permissions::from_mode(0o755)).unwrap();
            }
        }
        fs::set_permissions(&folder, fs::Permissions::from_mode(mode)).unwrap();
        folder
    }

    /// A file that anyone may read, whatever the umask.
    pub fn write(&self, folder: &str, name: &str, contents: impl AsRef<[u8]>) {
        let file = self.mount(folder, 0o755).join(name);
        fs::write(&file, contents).unwrap();
        fs::set_permissions(file, fs::Permissions::from_mode(0o644)).unwrap();
    }

    /// The entry point, with the image's user and environment. It shares this machine's network.
    pub fn command(&self) -> Command {
        let (user, group) = self.config["User"].as_str().unwrap().split_once(':').unwrap();
        let (namespaces, as_user) = match rustix::process::geteuid().is_root() {
            true => ("--mount", format!("--setuid={user} --setgid={group}")),
            false => ("-rm", format!("--map-user={user} --map-group={group}")),
        };
        let allowed = Command::new("unshare").args([namespaces, "true"]).run();
        assert!(
            allowed.code == Some(0),
            "this test needs a mount namespace: in a container, add CAP_SYS_ADMIN; on Ubuntu, run \
             `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`. {allowed}"
        );

        // The host starts its compiler through /proc. Each step execs, so the process stays the same.
        self.mount("/proc", 0o755);
        let script = format!(
            r#"PATH=/usr/bin:/bin; mount --rbind /proc "$0/proc" &&
               PATH=$IMAGE_PATH exec "$(command -v unshare)" --root="$0" {as_user} "$@""#
        );
        let mut command = Command::new("/usr/bin/env");
        command.env_clear().args(["unshare", namespaces, "sh", "-c", &script]).arg(&self.root);
        for variable in strings(&self.config["Env"]) {
            let (name, value) = variable.split_once('=').unwrap();
            command.env(if name == "PATH" { "IMAGE_PATH" } else { name }, value);
        }
        command.args(strings(&self.config["Entrypoint"]));
        command
    }
}

pub fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().unwrap().iter().map(|item| item.as_str().unwrap())
}
