//! Files and processes that go when the test process does, however it ends.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustix::process::{Pid, Signal, kill_process};

use crate::wait::{wait_for, wait_until};

const LOG_LINES_SHOWN: usize = 60;

struct Scratch {
    root: PathBuf,
    /// Leads the process group. Statics are never dropped, so it cleans up when its input closes.
    janitor: Child,
}

static SCRATCH: LazyLock<Scratch> = LazyLock::new(|| {
    let root = repo("target/e2e").join(std::process::id().to_string());
    let _ = fs::remove_dir_all(&root);
    fs::create_dir_all(&root).expect("creating the scratch directory");
    let janitor = Command::new("/bin/sh")
        .args(["-c", r#"read -r _; rm -rf -- "$0"; kill -KILL 0"#])
        .arg(&root)
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .expect("running /bin/sh");
    Scratch { root, janitor }
});

/// A path inside the repository.
pub fn repo(path: impl AsRef<Path>) -> PathBuf {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2);
    root.expect("this package is two levels down").join(path)
}

/// The text of a file in the repository.
#[track_caller]
pub fn repo_text(path: &str) -> String {
    match fs::read_to_string(repo(path)) {
        Ok(text) => text,
        Err(error) => panic!("cannot read {path}: {error}"),
    }
}

/// A name that no other caller in this process gets.
pub(crate) fn unique(prefix: &str) -> String {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    format!("{prefix}-{}", NEXT.fetch_add(1, Ordering::Relaxed))
}

/// A new empty directory.
pub fn scratch_dir() -> PathBuf {
    let dir = SCRATCH.root.join(unique("dir"));
    fs::create_dir(&dir).expect("creating a scratch directory");
    dir
}

/// A new file with this name, alone in a directory.
pub fn scratch_file(name: &str, content: impl AsRef<[u8]>) -> PathBuf {
    let path = scratch_dir().join(name);
    fs::write(&path, content).expect("writing a scratch file");
    path
}

/// A background process. Dropping it kills it, and shows its output if the test is failing.
pub struct Process {
    name: String,
    child: Child,
    log: PathBuf,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        Self::spawn_logging_to(command, &scratch_dir().join("output.log"))
    }

    pub(crate) fn spawn_logging_to(command: &mut Command, log: &Path) -> Self {
        let name =
            format!("{:?} {:?}", command.get_program(), command.get_args().collect::<Vec<_>>());
        let output =
            File::options().create(true).append(true).open(log).expect("opening a log file");
        let child = command
            .process_group(SCRATCH.janitor.id().cast_signed())
            .stdin(Stdio::null())
            .stdout(output.try_clone().expect("sharing a log file"))
            .stderr(output)
            .spawn()
            .unwrap_or_else(|error| panic!("cannot run {name}: {error}"));
        Self { name, child, log: log.to_owned() }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Standard output and standard error so far.
    pub fn logs(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        wait_until(&format!("{text:?} from {}", self.name), || self.logs().contains(text));
    }

    pub fn is_running(&mut self) -> bool {
        self.exit_status().is_none()
    }

    pub fn send_sigterm(&mut self) {
        if self.is_running() {
            signal(&self.child, Signal::TERM);
        }
    }

    pub(crate) fn signal(&self, what: Signal) {
        signal(&self.child, what);
    }

    #[track_caller]
    pub fn wait_for_exit(&mut self) -> ExitStatus {
        wait_for(&format!("{} to exit", self.name), || self.exit_status())
    }

    /// SIGKILL.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().expect("polling a child process")
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let logs = self.logs();
            let lines: Vec<&str> = logs.lines().collect();
            let tail = &lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..];
            eprintln!("---- the output of {} ends:\n{}", self.name, tail.join("\n"));
        }
    }
}

/// A figure in Linux's `/proc/PID/status`, such as `VmHWM`.
pub fn memory_kib(pid: u32, field: &str) -> u64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).expect("reading Linux's /proc");
    let figure = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
    figure.and_then(|it| it.trim_end_matches("kB").trim().parse().ok()).expect("a memory figure")
}

pub(crate) fn signal(child: &Child, signal: Signal) {
    kill_process(Pid::from_child(child), signal).expect("signalling a child process");
}
