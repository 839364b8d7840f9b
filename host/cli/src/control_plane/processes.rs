//! The control plane's processes, which end with their launcher however that ends.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, bail};

const LOG_LINES_SHOWN: usize = 15;

/// Leads a process group. When its input closes, which the kernel sees to even after SIGKILL, it
/// removes the directory and kills the group.
pub struct Reaper {
    shell: Child,
    dir: PathBuf,
}

impl Reaper {
    pub fn start(dir: &Path) -> Result<Self> {
        let shell = Command::new("/bin/sh")
            .args(["-c", r#"read -r _; rm -rf -- "$0"; kill -KILL 0"#])
            .arg(dir)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .context("cannot run /bin/sh")?;
        Ok(Self { shell, dir: dir.to_owned() })
    }

    /// Runs a program in the directory and the group, with its output in `<name>.log`.
    pub fn spawn(&self, name: &'static str, program: &Path, args: &[String]) -> Result<Process> {
        let log = self.dir.join(format!("{name}.log"));
        let output = File::options().create(true).append(true).open(&log)?;
        let mut command = Command::new(std::path::absolute(program)?);
        command
            .args(args)
            .current_dir(&self.dir)
            // Proxy settings, ETCD_* and KUBERNETES_* would all point these programs elsewhere.
            .env_clear()
            .process_group(i32::try_from(self.shell.id())?)
            .stdin(Stdio::null())
            .stdout(output.try_clone()?)
            .stderr(output);
        let child = command.spawn().with_context(|| format!("cannot run {}", program.display()))?;
        Ok(Process { name, command, child, log, stopped: false })
    }
}

impl Drop for Reaper {
    fn drop(&mut self) {
        // Waiting closes the shell's input first.
        let _ = self.shell.wait();
    }
}

pub struct Process {
    name: &'static str,
    command: Command,
    child: Child,
    log: PathBuf,
    /// It was stopped on purpose, which is no failure.
    stopped: bool,
}

impl Process {
    pub fn ensure_running(&mut self) -> Result<()> {
        if !self.stopped
            && let Some(status) = self.child.try_wait()?
        {
            bail!("{} ended ({status}). {}", self.name, self.log_tail());
        }
        Ok(())
    }

    pub fn log_tail(&self) -> String {
        let log = fs::read(&self.log).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let lines: Vec<&str> = log.lines().collect();
        let tail = &lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..];
        format!("The log of {} ends:\n{}", self.name, tail.join("\n"))
    }

    pub fn restart(&mut self) -> Result<()> {
        self.stop();
        self.child = self.command.spawn().with_context(|| format!("cannot run {}", self.name))?;
        self.stopped = false;
        Ok(())
    }

    /// Nothing here is worth a graceful stop, which takes the API server up to a minute.
    pub fn stop(&mut self) {
        self.stopped = true;
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stop();
    }
}
