//! The binary, the built guests, and other programs.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use serde_json::Value;

use crate::scratch::{repo, scratch_dir};

/// One of the shipped plugins, built.
#[track_caller]
pub fn plugin(name: &str) -> PathBuf {
    built(repo(format!("dist/plugins/{name}.wasm")))
}

/// One of the test guests, built.
#[track_caller]
pub fn guest(name: &str) -> PathBuf {
    built(repo(format!("target/guests/{name}.wasm")))
}

#[track_caller]
fn built(path: PathBuf) -> PathBuf {
    assert!(path.exists(), "{} is missing: run scripts/build-guests", path.display());
    path
}

/// The `windlass` under test (`WINDLASS_BIN`, or cargo's), linked aside so that a rebuild during
/// the run changes nothing.
pub fn binary() -> &'static Path {
    static BINARY: LazyLock<PathBuf> = LazyLock::new(|| {
        let built = std::env::var_os("WINDLASS_BIN")
            .map_or_else(|| repo("target/release/windlass"), PathBuf::from);
        let ours = scratch_dir().join("windlass");
        if let Err(error) =
            fs::hard_link(&built, &ours).or_else(|_| fs::copy(&built, &ours).map(drop))
        {
            panic!("{}: {error}; run `make build`", built.display());
        }
        ours
    });
    &BINARY
}

/// `windlass`, with no cluster to reach.
pub fn windlass() -> Command {
    isolated(binary())
}

/// A program that `scripts/install-tools` knows, installed if it is missing.
#[track_caller]
pub fn tool(name: &str) -> Command {
    let installed = Command::new(repo("scripts/install-tools")).arg(name).run().success();
    let path = Path::new(installed.stdout.trim()).join(name);
    isolated(if path.exists() { &path } else { Path::new(name) })
}

/// Keeps a program away from the clusters of whoever runs the tests.
fn isolated(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.env("KUBECONFIG", "/dev/null").env("NO_COLOR", "1");
    let inherited =
        std::env::vars_os().map(|(name, _)| name).filter(|name| is_inherited_setting(name));
    for name in inherited {
        command.env_remove(name);
    }
    command
}

fn is_inherited_setting(name: &OsStr) -> bool {
    let name = name.to_string_lossy().to_ascii_uppercase();
    ["KUBERNETES_", "HELM_", "OTEL_", "WINDLASS_NAMESPACE", "HTTP_PROXY", "HTTPS_PROXY"]
        .iter()
        .any(|prefix| name.starts_with(prefix))
}

pub trait Run {
    /// Runs to the end, with no input.
    fn run(&mut self) -> Output;
}

impl Run for Command {
    #[track_caller]
    fn run(&mut self) -> Output {
        let command = format!("{:?} {:?}", self.get_program(), self.get_args().collect::<Vec<_>>());
        let output = match self.stdin(Stdio::null()).output() {
            Ok(output) => output,
            Err(error) => panic!("cannot run {command}: {error}"),
        };
        Output {
            command,
            code: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }
}

#[derive(Debug)]
pub struct Output {
    command: String,
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn success(self) -> Self {
        assert!(self.code == Some(0), "expected success from {self}");
        self
    }

    /// A failure that is neither a signal nor a panic.
    #[track_caller]
    pub fn failure(self) -> Self {
        assert!(!matches!(self.code, None | Some(0 | 101)), "expected a clean failure from {self}");
        self
    }

    /// Asserts that either stream holds the text.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "expected {text:?} from {self}"
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("expected JSON ({error}) from {self}"),
        }
    }
}

impl std::fmt::Display for Output {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { command, code, stdout, stderr } = self;
        write!(f, "{command}, exit code {code:?}\n-- stdout:\n{stdout}\n-- stderr:\n{stderr}")
    }
}
