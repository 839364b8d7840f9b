//! The benchmark. `make bench` builds the contenders and runs it; docs/performance.md has the method.

mod admissions;
mod arena;
mod chart;
mod contender;
mod edits;
mod entrant;
mod offline;
mod record;
mod report;
mod results;
mod size;
mod suites;
mod targets;
mod usage;
mod workloads;

use clap::Parser;
use results::Results;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;
use std::time::{Duration, Instant};
use suites::Suite;

/// The host's allocator, for the suites that run its engine in this process.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs suites, keeps their results in target/bench, and prints every result that is kept there.
/// It fails if a steady figure is worse than in tests/bench/recorded.json.
#[derive(Parser)]
struct Args {
    /// Their results replace those kept from earlier runs. With none, a full run starts afresh.
    #[arg(value_enum)]
    suites: Vec<Suite>,
    /// How often each contender runs. The default is 3 for most suites.
    #[arg(long)]
    rounds: Option<usize>,
    /// Runs only the contenders whose names contain one of these.
    #[arg(long, value_delimiter = ',')]
    only: Vec<String>,
    /// One round at a small size, to see that the suites work. Nothing is judged or recorded.
    #[arg(long)]
    small: bool,
    /// Leaves out a suite's further rounds if they would end later than this after the start.
    #[arg(long)]
    minutes: Option<u32>,
    #[arg(long, hide = true, num_args = 2)]
    scale_one: Vec<String>,
}

fn main() -> ExitCode {
    if let Some(code) = windlass_sandbox::serve_compiler() {
        return code;
    }
    let args = Args::parse();
    if let [case, size] = &args.scale_one[..] {
        suites::scale::run_one(case, size.parse().expect("a size"));
        return ExitCode::SUCCESS;
    }
    run(&args).map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run(args: &Args) -> Result<(), String> {
    let records = args.suites.contains(&Suite::Record);
    if args.small {
        if records {
            return Err("figures of the small size mean nothing; leave out `record`".into());
        }
        size::shrink();
    }
    let mut results = Results::new(args.only.clone(), args.suites.is_empty())?;
    let failed = measure(args, &mut results);

    let kept = results.kept();
    let tables = Vec::from_iter(report::tables(&kept).into_iter().map(|(_, table)| table));
    results::save("results.md", &tables.join("\n"));
    results::save("results.svg", &chart::svg(&kept));
    println!("{}", tables.join("\n"));
    eprintln!("The tables, their samples and a chart are in {}.", results::folder().display());
    if !failed.is_empty() {
        Err(format!("these suites failed, for reasons given above: {failed:?}"))
    } else if size::is_small() {
        eprintln!("At the small size, the figures mean nothing.");
        Ok(())
    } else if records {
        record::update(&kept)
    } else {
        record::check(&results.measured)
    }
}

/// Every suite's first round comes before any second, so a run that is cut short has some of each.
/// Returns the suites that failed, which cost the others nothing.
fn measure(args: &Args, results: &mut Results) -> Vec<Suite> {
    let (started, parts) = (Instant::now(), suites::parts(&args.suites));
    let limit = args.minutes.map_or(Duration::MAX, |minutes| Duration::from_mins(minutes.into()));
    let rounds = |usual| args.rounds.unwrap_or(size::of(usual, 1));
    let (mut took, mut failed) = (vec![Duration::ZERO; parts.len()], Vec::new());
    for round in 0..parts.iter().map(|part| rounds(part.2)).max().unwrap_or(0) {
        for (&(suite, run, usual), took) in parts.iter().zip(&mut took) {
            if round >= rounds(usual) || failed.contains(&suite) {
                continue;
            }
            if round > 0 && started.elapsed() + *took > limit {
                eprintln!("== {suite:?}, round {}: no time left", round + 1);
                continue;
            }
            let begun = Instant::now();
            if catch_unwind(AssertUnwindSafe(|| run(results, round))).is_err() {
                failed.push(suite);
            }
            *took = begun.elapsed();
            eprintln!("== {suite:?}, round {}: {} s", round + 1, took.as_secs());
        }
    }
    failed
}
