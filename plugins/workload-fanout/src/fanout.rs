//! One decision: the targets to write, and then the `Ready` condition.

use windlass_sdk::validate::is_label_value;
use windlass_sdk::{Claim, Condition, Context, Result, WriteFailure};

use crate::kinds::{ExistingTarget, Registration, Settings, Workload};
use crate::targets::{self, FLUX_NAME_LABEL, Wanted};

const NAME_CONFLICT: &str = "NameConflict";

pub fn reconcile(cx: &Context, workload: Workload, settings: &Settings) -> Result {
    let ready = match targets::wanted(&workload) {
        Ok(wanted) => fan_out(cx, &workload, &wanted, settings)?,
        Err(problem) => not_ready("InvalidSpec", problem),
    };
    report(cx, workload, ready);
    Ok(())
}

pub fn report_failure(cx: &Context, workload: Workload, failures: &[WriteFailure]) {
    let ready = match failures.iter().find(|failure| failure.reason != NAME_CONFLICT) {
        Some(failure) => not_ready("UpdateFailed", failure.message.clone()),
        None => not_owned(&Vec::from_iter(failures.iter().map(|it| it.target.name.as_str()))),
    };
    report(cx, workload, ready);
}

fn fan_out(
    cx: &Context,
    workload: &Workload,
    wanted: &[Wanted],
    settings: &Settings,
) -> Result<Condition> {
    cx.prune();
    if wanted.is_empty() {
        return Ok(ready());
    }

    let flux_name = workload.metadata.label(FLUX_NAME_LABEL).unwrap_or_default();
    let Some(workspace) = workspace(cx, flux_name)? else {
        for target in cx.owned::<ExistingTarget>()? {
            if wanted.iter().any(|wanted| wanted.name == target.metadata.name) {
                cx.keep(&target);
            }
        }
        let message = format!("cannot resolve workspace for {flux_name}");
        return Ok(not_ready("WorkspaceUnresolved", message));
    };

    let (mut foreign, mut terminating) = (Vec::new(), Vec::new());
    let mut own_only: Option<Vec<ExistingTarget>> =
        (!settings.read_all_targets).then(|| cx.owned()).transpose()?;
    for wanted in wanted {
        let claim = match &mut own_only {
            Some(owned) => (owned.iter().position(|it| it.metadata.name == wanted.name))
                .map_or(Claim::Free, |at| Claim::Owned(owned.swap_remove(at))),
            None => cx.claim(&wanted.name)?,
        };
        match claim {
            Claim::Foreign(_) => foreign.push(wanted.name.as_str()),
            Claim::Owned(target) if target.metadata.is_terminating() => {
                cx.keep(&target);
                terminating.push(wanted.name.as_str());
            }
            _ => cx.apply(&wanted.target(workload, &workspace)),
        }
    }
    Ok(if !foreign.is_empty() {
        not_owned(&foreign)
    } else if !terminating.is_empty() {
        not_ready("TargetTerminating", format!("terminating: {}", terminating.join(", ")))
    } else {
        ready()
    })
}

/// The Flux object that applies a registration's Workloads is named `<namespace>-<registration>`.
/// A Workload that Flux did not apply is in the workspace `""`.
fn workspace(cx: &Context, flux_name: &str) -> Result<Option<String>> {
    if flux_name.is_empty() {
        return Ok(Some(String::new()));
    }
    let name = flux_name.strip_prefix(cx.namespace()).and_then(|rest| rest.strip_prefix('-'));
    let Some(name) = name.filter(|name| !name.is_empty()) else { return Ok(None) };
    let workspace = cx.get::<Registration>(name)?.map(|registration| registration.spec.workspace);
    Ok(workspace.filter(|workspace| is_label_value(workspace)))
}

fn ready() -> Condition {
    Condition::new("Ready", true, "DeploymentTargetsCreated", "")
}

fn not_owned(names: &[&str]) -> Condition {
    not_ready(NAME_CONFLICT, format!("not owned: {}", names.join(", ")))
}

fn not_ready(reason: &str, message: String) -> Condition {
    Condition::new("Ready", false, reason, message)
}

fn report(cx: &Context, mut workload: Workload, ready: Condition) {
    cx.set_condition(&mut workload.status.conditions, ready);
    cx.set_status(&workload.status);
}
