//! Prints what each conformance plugin costs, as a table. `scripts/measure-languages` runs it.

use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::json;
use windlass_model::{
    Call, Guest, Key, KindIndex, Limits, Moment, Object, Program, Search, Setup, View, decide,
};
use windlass_sandbox::{Options, Sandbox};

const CALLS: usize = 500;

/// One Probe that applies three children.
struct OneProbe(Arc<Object>);

impl View for OneProbe {
    fn get(&self, kind: KindIndex, _: &Key) -> Option<Arc<Object>> {
        (kind == 0).then(|| self.0.clone())
    }

    fn find(&self, _: &Search) -> Vec<Arc<Object>> {
        Vec::new()
    }

    fn owned(&self, _: KindIndex, _: &Object) -> Vec<Arc<Object>> {
        Vec::new()
    }
}

fn main() -> Result<ExitCode> {
    if let Some(code) = windlass_sandbox::serve_compiler() {
        return Ok(code);
    }
    let sandbox = Sandbox::new(Options::default())?;
    println!(
        "| Component | Size | Load | `describe` | `reconcile` | Memory |\n|---|--:|--:|--:|--:|--:|"
    );
    for path in std::env::args().skip(1) {
        let bytes = std::fs::read(&path).with_context(|| path.clone())?;
        println!("| {path} | {} KiB | {} |", bytes.len() >> 10, measure(&sandbox, &bytes)?);
    }
    Ok(ExitCode::SUCCESS)
}

fn measure(sandbox: &Sandbox, bytes: &[u8]) -> Result<String> {
    let started = Instant::now();
    let guest = sandbox.load(bytes)?;
    let load = started.elapsed();
    let describe = median(|| {
        guest.describe(&mut Call::for_describe(
            "{}".into(),
            Limits::default(),
            Moment::default(),
        ))?;
        Ok(())
    })?;

    let program = Program::describe(guest, Setup::default())?;
    let probe = Arc::new(Object::from_value(&json!({
        "apiVersion": "conformance.windlass.dev/v1", "kind": "Probe",
        "metadata": {"namespace": "default", "name": "p", "uid": "1", "resourceVersion": "1"},
        "spec": {"exercise": "children", "names": ["a", "b", "c"]},
    }))?);
    let (view, mut memory) = (Arc::new(OneProbe(probe.clone())), 0);
    let reconcile = median(|| {
        let decision =
            decide(&program, view.clone(), &probe.key.clone().into(), Moment::default())?;
        memory = decision.peak_memory.div_ceil(1 << 20);
        decision.outcome?;
        Ok(())
    })?;
    Ok(format!("{load:.1?} | {describe:.1?} | {reconcile:.1?} | {memory} MiB"))
}

fn median(mut call: impl FnMut() -> Result<()>) -> Result<Duration> {
    let mut times = Vec::with_capacity(CALLS);
    for _ in 0..CALLS {
        let started = Instant::now();
        call()?;
        times.push(started.elapsed());
    }
    times.sort();
    Ok(times[CALLS / 2])
}
