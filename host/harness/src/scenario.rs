//! Scenarios: how they are written, read and checked.

mod checked;
mod duration;
mod fields;
pub(crate) mod format;
mod load;
mod load_expect;
mod members;
mod names;

pub(crate) use checked::{Change, Edit, Expect, Failing, Member, Refusal, Requeue, Step};
pub use checked::{Place, Scenario};
pub(crate) use duration::show as show_duration;
pub use load::{load, parse};
pub(crate) use names::Names;
pub use names::Target;
