//! The ways in which one write can go wrong.

use std::fmt;
use std::str::FromStr;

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

    pub(crate) fn describe(self, write: &str) -> String {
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
            let names = Fault::ALL.map(Fault::name).join(", ");
            format!("write a fault ({names}), `@` and a write's number from 1, such as crash@3")
        })
    }
}
