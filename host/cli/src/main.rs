use std::process::ExitCode;

use windlass::commands::Cli;

/// Cheaper than glibc's for the many small values of a plan.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    if let Some(code) = windlass_sandbox::serve_compiler() {
        return code;
    }
    run(Cli::from_arguments()).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

fn run(cli: Cli) -> anyhow::Result<ExitCode> {
    let runtime = cli.runtime()?;
    let outcome = runtime.block_on(cli.run());
    // A guest call or a compile that is still running must not hold up the exit.
    runtime.shutdown_background();
    outcome
}
