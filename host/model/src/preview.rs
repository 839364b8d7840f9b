//! A plan together with what is known of its outcome. `diff`, `plan` and the shadow all read this.

use crate::diff::{self, Sides};
use crate::lists::counterparts;
use crate::{Action, Body, Decision, Failure, Ownership, SERVER_METADATA, Write};
use serde_json::Value;
use std::collections::BTreeMap;

/// What the server said to a dry run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    NotAsked,
    Accepted,
    /// It refuses to change the child, and would take a new one in its place.
    Recreates,
    Refused(Failure),
    /// An earlier step of the plan may change the answer.
    Dependent,
    /// The object has moved on, or the server would not have taken any such write just then.
    Unclear,
    /// The caller lacks the right to make the write.
    NotAllowed,
}

/// What was found out about one write.
#[derive(Clone)]
pub struct Trial {
    pub answer: Answer,
    /// The fields that others had set on an object that the write takes over, and that go.
    pub removed: Vec<String>,
    /// The target before and after, if more is known of that than the cache shows.
    sides: Option<(Body, Body)>,
}

impl From<Answer> for Trial {
    fn from(answer: Answer) -> Self {
        Self { answer, removed: Vec::new(), sides: None }
    }
}

impl Trial {
    /// `sent` is what the write itself makes of `before`, and `stored` what the server makes of that.
    pub fn of_update(
        answer: Answer,
        takes_over: bool,
        before: Value,
        sent: &Value,
        mut stored: Value,
    ) -> Self {
        leave_out_additions(&mut stored, &before, sent);
        if let Some(Value::Object(metadata)) = stored.get_mut("metadata") {
            for key in SERVER_METADATA {
                match before["metadata"].get(key) {
                    Some(was) => metadata.insert(key.into(), was.clone()),
                    None => metadata.remove(key),
                };
            }
        }
        let removed = if takes_over { diff::removed(&before, sent, &stored) } else { Vec::new() };
        Self { answer, removed, sides: Some((before.into(), stored.into())) }
    }
}

/// Drops the members that neither were there nor were sent: the server's defaults.
fn leave_out_additions(stored: &mut Value, before: &Value, sent: &Value) {
    match stored {
        Value::Object(members) => members.retain(|name, member| {
            leave_out_additions(member, &before[name], &sent[name]);
            before.get(name).or(sent.get(name)).is_some()
        }),
        Value::Array(items) => {
            let [before, sent] =
                [before, sent].map(|list| list.as_array().map_or(&[][..], Vec::as_slice));
            let pairs = counterparts(items, before).into_iter().zip(counterparts(items, sent));
            for (item, (was, asked)) in items.iter_mut().zip(pairs) {
                if let Some(asked) = asked {
                    leave_out_additions(
                        item,
                        was.map_or(&Value::Null, |at| &before[at]),
                        &sent[asked],
                    );
                }
            }
        }
        _ => {}
    }
}

#[derive(Clone)]
pub struct Preview {
    pub decision: Decision,
    /// By the position of the write in the plan.
    pub trials: BTreeMap<usize, Trial>,
}

/// With nothing to go by but the cache.
impl From<Decision> for Preview {
    fn from(decision: Decision) -> Self {
        Self { decision, trials: BTreeMap::new() }
    }
}

impl Preview {
    pub fn writes(&self) -> impl Iterator<Item = PreviewedWrite<'_>> {
        let writes = self.decision.writes().iter().enumerate();
        writes.map(|(at, write)| PreviewedWrite { write, trial: self.trials.get(&at) })
    }
}

#[derive(Clone, Copy)]
pub struct PreviewedWrite<'a> {
    pub write: &'a Write,
    trial: Option<&'a Trial>,
}

impl<'a> PreviewedWrite<'a> {
    pub fn answer(&self) -> &'a Answer {
        self.trial.map_or(&Answer::NotAsked, |trial| &trial.answer)
    }

    /// The word for it in diffs.
    pub fn verb(&self) -> &'static str {
        if *self.answer() == Answer::Recreates { "recreate" } else { self.write.action.verb() }
    }

    pub fn refusal(&self) -> Option<&'a Failure> {
        if let Answer::Refused(failure) = self.answer() { Some(failure) } else { None }
    }

    pub fn removed(&self) -> &'a [String] {
        self.trial.map_or(&[], |trial| &trial.removed)
    }

    /// Whether it deletes its target, or removes someone else's fields from it.
    pub fn is_destructive(&self) -> bool {
        self.deletes() || !self.removed().is_empty()
    }

    /// Whether its target goes, if only to be made again.
    pub fn deletes(&self) -> bool {
        self.write.action.is_deletion() || *self.answer() == Answer::Recreates
    }

    /// The target before and after. They are not masked.
    pub fn sides(&self) -> Sides {
        match self.trial.and_then(|trial| trial.sides.as_ref()) {
            Some((before, after)) => (Some(before.value()), Some(after.value())),
            None => self.write.sides(),
        }
    }
}

impl Decision {
    /// Whether the write is the plugin's first apply of an object that it inherits or adopts.
    pub fn takes_over(&self, write: &Write) -> bool {
        let (Action::UpdateChild(_), Some(live), Some(primary)) =
            (&write.action, &write.before, &self.primary)
        else {
            return false;
        };
        Ownership::of(live, &self.program, primary) != Ownership::Ours
    }
}

/// The passes that a version would make over one key, if nobody else did anything.
pub struct Rehearsal {
    pub first: Preview,
    /// Those that change something.
    pub later: Vec<Preview>,
    pub ending: Ending,
}

impl Rehearsal {
    /// How many passes after the first a version gets to settle. The live host throttles it sooner.
    pub const PASSES: usize = 16;
}

impl From<Preview> for Rehearsal {
    fn from(first: Preview) -> Self {
        let is_idle = first.decision.outcome.as_ref().is_ok_and(|plan| plan.writes.is_empty());
        let ending = if is_idle { Ending::Settles } else { Ending::Unknown };
        Self { first, later: Vec::new(), ending }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Settles,
    /// It was not followed to the end, or a call failed, perhaps for want of what only a real
    /// cluster would have filled in.
    Unknown,
    /// It still writes in the last pass, and may be making slow progress.
    StillWriting,
    /// In the last pass, the write at this position still gives an existing object something that
    /// depends on the seed.
    Random(usize),
}

impl Ending {
    pub fn is_endless(self) -> bool {
        matches!(self, Self::StillWriting | Self::Random(_))
    }
}
