//! The ways in which one write can go wrong, and the sweep that tries each at every write.

use std::fmt;
use std::str::FromStr;

use crate::report::{Failure, Staged};
use crate::run::{self, Plugin, Trace, Variant};
use crate::scenario::Scenario;

/// Each write costs five runs of the whole scenario, so the cost grows with the square.
pub const MAX_FAULTED_WRITES: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Fault {
    /// The write succeeds, and the host restarts before the next.
    Crash,
    /// The write is refused.
    Fail,
    /// The write succeeds, and the reply is lost.
    Lost,
    /// The write is refused as stale.
    Conflict,
    /// The write succeeds, and the watches of its kind say nothing until the plugin has run again.
    Lag,
}

impl Fault {
    pub const ALL: [Fault; 5] =
        [Fault::Crash, Fault::Fail, Fault::Lost, Fault::Conflict, Fault::Lag];

    fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    fn describe(self, write: &str) -> String {
        match self {
            Fault::Crash => format!("the host crashes after {write}"),
            Fault::Fail => format!("{write} fails"),
            Fault::Lost => format!("the reply to {write} is lost"),
            Fault::Conflict => format!("{write} conflicts"),
            Fault::Lag => format!("the watch lags behind {write}"),
        }
    }
}

/// One fault at one write, counted from 1. Written as `crash@3`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FaultAt {
    pub fault: Fault,
    pub write: usize,
}

impl fmt::Display for FaultAt {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}@{}", self.fault.name(), self.write)
    }
}

impl FromStr for FaultAt {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parsed = text.split_once('@').and_then(|(name, write)| {
            let fault = Fault::ALL.into_iter().find(|fault| fault.name() == name)?;
            Some(FaultAt { fault, write: write.parse().ok().filter(|write| *write > 0)? })
        });
        parsed.ok_or_else(|| {
            format!(
                "write a fault ({}), `@` and a write's number from 1, such as crash@3",
                Fault::ALL.map(Fault::name).join(", ")
            )
        })
    }
}

/// Reruns the scenario under each fault, or under `only`, and stops at the first that breaks it.
/// Returns the number of runs too.
pub(crate) async fn sweep(
    scenario: &Scenario,
    plugin: &Plugin,
    clean: &Trace,
    only: Option<FaultAt>,
) -> (usize, Result<(), Box<Failure>>) {
    let writes = 1..=clean.requests.len().min(MAX_FAULTED_WRITES);
    let all = || {
        writes
            .flat_map(|write| scenario.faults.iter().map(move |&fault| FaultAt { fault, write }))
            .collect()
    };
    let faults: Vec<FaultAt> = only.map_or_else(all, |only| vec![only]);
    for (index, &at) in faults.iter().enumerate() {
        let Some(request) = clean.requests.get(at.write - 1) else {
            let message = format!(
                "there is no write {} for {at}: this scenario makes {}",
                at.write,
                clean.requests.len()
            );
            return (index, Err(scenario.place.problem(message).into()));
        };
        if let Err(mut failure) =
            run::in_memory(scenario, plugin, Variant::Faulted(at, clean)).await
        {
            let what = at.fault.describe(&format!("write {} ({request})", at.write));
            let file = shell_word(&scenario.place.file.display().to_string());
            failure.fault = Some(Staged {
                what,
                flag: format!("--fault {at}"),
                scenario: format!("{file}:{}", scenario.place.line),
            });
            return (index + 1, Err(failure));
        }
    }
    (faults.len(), Ok(()))
}

fn shell_word(text: &str) -> String {
    if text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c)) {
        return text.into();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}
