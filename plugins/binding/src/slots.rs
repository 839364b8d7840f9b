//! Sorts a claim's slots by whether they have a machine.

use sha2::{Digest, Sha256};
use windlass_sdk::StringMap;

use crate::kinds::{BindRequest, Claim, Machine};

/// Each list is in order of slot name.
#[derive(Default)]
pub struct Slots<'a> {
    /// Slots that name their machine.
    filled: Vec<(&'a str, &'a str)>,
    /// Open slots for which an earlier attempt made a machine.
    covered: Vec<(&'a str, &'a Machine)>,
    pub missing: Vec<MissingSlot<'a>>,
}

pub struct MissingSlot<'a> {
    pub name: &'a str,
    pub template: &'a str,
    /// The end of its machine's name, dash included.
    pub suffix: String,
}

impl<'a> Slots<'a> {
    pub fn of(request: &BindRequest, claim: &'a Claim, own: &'a [Machine]) -> Self {
        let mut slots = Self::default();
        for (name, slot) in &claim.spec.vm {
            if !slot.vm_id.is_empty() {
                slots.filled.push((name, &slot.vm_id));
                continue;
            }
            let suffix = suffix(&request.metadata.uid, name);
            match own.iter().find(|machine| machine.metadata.name.ends_with(&suffix)) {
                Some(machine) => slots.covered.push((name, machine)),
                None => slots.missing.push(MissingSlot { name, template: &slot.template, suffix }),
            }
        }
        slots
    }

    pub fn covering(&self) -> impl Iterator<Item = &'a Machine> {
        self.covered.iter().map(|(_, machine)| *machine)
    }

    /// The machine of each slot that has one.
    pub fn machine_names(&self) -> StringMap {
        let covered = self.covered.iter().map(|(slot, machine)| (*slot, &*machine.metadata.name));
        let all = self.filled.iter().copied().chain(covered);
        all.map(|(slot, machine)| (slot.into(), machine.into())).collect()
    }
}

/// Derived rather than random, so that a call after a crash finds the machines already made.
fn suffix(request_uid: &str, slot: &str) -> String {
    let digest = Sha256::digest(format!("{request_uid}/{slot}"));
    format!("-{:08x}", u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]]))
}
