//! Compiles in a child process. Compiling can take hundreds of MiB, which a child gives back, and
//! any length of time, which only a process can be stopped from.
//!
//! The child reads a component from stdin and writes native code to stdout.

use std::io::{self, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Output, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use wasmtime::Engine;
use windlass_model::CompileError;
use windlass_model::text::{clip, one_line};

use crate::format::REBUILD;
use crate::{engine, world};

const SUBCOMMAND: &str = "__compile";
/// The child's exit code when the fault lies in the component.
const INVALID: u8 = 65;
/// Each thread adds to the peak memory, and more than this gains little.
const MAX_THREADS: usize = 4;
/// Leaves it about a tenth of a contested core, so that the fix for a spinning plugin still loads.
const NICENESS: i32 = 10;

#[derive(Clone, Copy, Debug)]
pub struct CompileLimits {
    pub memory_mib: u32,
    pub time: Duration,
}

impl Default for CompileLimits {
    /// A Python guest takes about 400 MiB, and 15 seconds of one core.
    fn default() -> Self {
        Self { memory_mib: 2048, time: Duration::from_secs(300) }
    }
}

/// Acts as the compiler if this process was started as one. Call it first in `main`.
pub fn serve_compiler() -> Option<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next()? != SUBCOMMAND {
        return None;
    }
    let mut number = || arguments.next()?.to_str()?.parse().ok();
    let (memory_bytes, cpu_seconds) = (number()?, number()?);
    Some(serve(memory_bytes, cpu_seconds).unwrap_or_else(|error| {
        eprintln!("{error:#}");
        ExitCode::FAILURE
    }))
}

fn serve(memory_bytes: u64, cpu_seconds: u64) -> anyhow::Result<ExitCode> {
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes)?;
    lower(Resource::Core, 0)?;
    // Running plugins go first. The threads that compile inherit it.
    let _ = rustix::process::nice(NICENESS);
    // The parent keeps the time. This ends a child whose parent was killed.
    lower(Resource::Cpu, cpu_seconds)?;
    if cfg!(target_os = "linux") {
        lower(Resource::Data, memory_bytes)?;
        // If the container runs out first, the kernel should pick this process, not the host.
        let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    }
    match precompile(&engine::on_demand()?, &bytes) {
        Ok(compiled) => {
            let mut stdout = io::stdout().lock();
            stdout.write_all(&compiled)?;
            stdout.flush()?;
            Ok(ExitCode::SUCCESS)
        }
        Err(message) => {
            eprint!("{message}");
            Ok(ExitCode::from(INVALID))
        }
    }
}

fn lower(resource: Resource, to: u64) -> io::Result<()> {
    let limit = Some(getrlimit(resource).current.map_or(to, |current| current.min(to)));
    Ok(setrlimit(resource, Rlimit { current: limit, maximum: limit })?)
}

pub fn precompile(engine: &Engine, bytes: &[u8]) -> Result<Vec<u8>, String> {
    engine.precompile_component(bytes).map_err(|error| {
        let cause = world::brief(&error);
        if cause.contains("unexpected end") || cause.contains("section too large") {
            format!("the component is truncated after {} bytes; {REBUILD}", bytes.len())
        } else if ["not enabled", "must be enabled", "requires the", "without the"]
            .iter()
            .any(|sign| cause.contains(sign))
        {
            format!(
                "the component uses a WebAssembly feature that the sandbox lacks ({cause}); \
                 build it without that feature"
            )
        } else {
            format!("the component is corrupt ({cause}); {REBUILD}")
        }
    })
}

/// On Linux this is the running image, even after an upgrade has replaced its file.
pub fn own_executable() -> Result<PathBuf, CompileError> {
    let image = Path::new("/proc/self/exe");
    match image.exists() {
        true => Ok(image.into()),
        false => std::env::current_exe().map_err(cannot_run),
    }
}

pub enum Failed {
    OutOfMemory,
    Other(CompileError),
}

impl From<CompileError> for Failed {
    fn from(error: CompileError) -> Self {
        Self::Other(error)
    }
}

pub fn compile(program: &Path, bytes: &[u8], limits: &CompileLimits) -> Result<Vec<u8>, Failed> {
    let Some(output) = run(program, bytes, limits).map_err(cannot_run)? else {
        // A busy machine is as likely a cause as the component.
        return Err(CompileError::Unavailable(format!(
            "compiling took longer than {:?}; make the component smaller, or give the host more \
             CPU",
            limits.time
        ))
        .into());
    };
    let complaint = clip(&one_line(&String::from_utf8_lossy(&output.stderr)), 1000);
    let out_of_memory =
        ["memory allocation", "out of memory", "Cannot allocate memory", "ThreadPoolBuildError"];
    let error = match output.status.code() {
        Some(0) => return Ok(output.stdout),
        _ if out_of_memory.iter().any(|sign| complaint.contains(sign)) => {
            return Err(Failed::OutOfMemory);
        }
        Some(code) if code == i32::from(INVALID) => CompileError::Invalid(complaint),
        _ if output.status.signal() == Some(Signal::KILL.as_raw()) => CompileError::Unavailable(
            "the compiler was killed, most likely for lack of memory; raise the host's memory \
             limit"
                .into(),
        ),
        _ => CompileError::Unavailable(format!(
            "the compiler failed ({}): {complaint}",
            output.status
        )),
    };
    Err(error.into())
}

/// Returns none if the time ran out.
fn run(program: &Path, bytes: &[u8], limits: &CompileLimits) -> io::Result<Option<Output>> {
    let threads = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    let cpu_seconds = limits.time.as_secs().saturating_add(1).saturating_mul(threads as u64);
    let memory_bytes = u64::from(limits.memory_mib) << 20;
    let mut child = Command::new(program)
        .arg0("windlass")
        .args([SUBCOMMAND, &memory_bytes.to_string(), &cpu_seconds.to_string()])
        .env_clear()
        .env("RAYON_NUM_THREADS", threads.to_string())
        // The limit counts reserved memory, and mimalloc would reserve 1 GiB at a time.
        .env("MIMALLOC_ARENA_RESERVE", "32MiB")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    thread::scope(|scope| {
        let (done, finished) = mpsc::channel();
        let talking = thread::Builder::new().spawn_scoped(scope, move || {
            // A child that stops reading has failed, and its status says how.
            let _ = stdin.map(|mut stdin| stdin.write_all(bytes));
            // The child writes little to stderr, so that pipe cannot fill while this reads stdout.
            let _ = done.send((read_all(stdout), read_all(stderr)));
        });
        let streams = finished.recv_timeout(limits.time).ok();
        if streams.is_none() {
            child.kill()?;
        }
        let status = child.wait()?;
        talking?;
        streams
            .map(|(stdout, stderr)| Ok(Output { status, stdout: stdout?, stderr: stderr? }))
            .transpose()
    })
}

fn read_all(pipe: Option<impl Read>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    pipe.map(|mut pipe| pipe.read_to_end(&mut bytes)).transpose()?;
    Ok(bytes)
}

fn cannot_run(error: io::Error) -> CompileError {
    CompileError::Unavailable(format!(
        "cannot run the compiler: {error}; the host must be allowed to start itself as a child \
         process"
    ))
}
