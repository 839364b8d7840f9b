//! What a Kanary's status and events say.

use windlass_sdk::{Condition, Context, IntOrString, Severity, WriteFailure};

use crate::backends::Backend;
use crate::kanary::{EndpointStatus, Kanary, KanaryStatus};
use crate::proxy::Proxy;

const READY: &str = "Ready";

/// The reasons of the Ready condition, spelt as they appear in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    InvalidSpec,
    ErrWeightRoutes,
    NameConflict,
    TooManyEndpoints,
    UpdateFailed,
    BackendUnavailable,
    ProxyNotReady,
    Synced,
}

impl Reason {
    pub fn because(self, message: impl Into<String>) -> Verdict {
        Verdict { reason: self, message: message.into() }
    }

    fn text(self) -> String {
        format!("{self:?}")
    }
}

pub struct Verdict {
    reason: Reason,
    message: String,
}

impl Verdict {
    pub fn of_proxy(backends: &[Backend], rolled_out: bool) -> Self {
        let (mut faults, mut without_pods) = (Vec::new(), Vec::new());
        for backend in backends.iter().filter(|backend| backend.is_unavailable()) {
            let service = backend.service;
            match backend.missing_port {
                Some(IntOrString::Int(port)) => faults.push(format!(
                    "servicePort {port} is no TCP port or target port of Service {service}"
                )),
                Some(IntOrString::String(port)) => faults
                    .push(format!("servicePort {port:?} names no TCP port of Service {service}")),
                None => without_pods.push(service),
            }
        }
        if !without_pods.is_empty() {
            faults.push(format!("no ready endpoints: {}", without_pods.join(", ")));
        }
        if !faults.is_empty() {
            Reason::BackendUnavailable.because(faults.join("; "))
        } else if !rolled_out {
            Reason::ProxyNotReady.because("")
        } else {
            Reason::Synced.because("")
        }
    }

    pub fn of_failure(failure: &WriteFailure) -> Self {
        let conflict = failure.reason == Reason::NameConflict.text();
        let reason = if conflict { Reason::NameConflict } else { Reason::UpdateFailed };
        reason.because(format!("{}: {}", failure.target, failure.message))
    }
}

/// The status of a Kanary whose proxy has been applied, before its Ready condition is updated.
pub fn describe(kanary: &Kanary, proxy: &Proxy, backends: &[Backend]) -> KanaryStatus {
    let endpoints = |backend: &Backend| EndpointStatus {
        service_name: backend.service.into(),
        weight: backend.percent.into(),
        ips: backend.addresses.iter().map(ToString::to_string).collect(),
    };
    KanaryStatus {
        destination_status: Some(proxy.names.clone()),
        endpoint_statuses: backends.iter().map(endpoints).collect(),
        ..kanary.status.clone()
    }
}

pub fn set(cx: &Context, kanary: &Kanary, mut status: KanaryStatus, verdict: &Verdict) {
    let Verdict { reason, message } = verdict;
    let ready = Condition::new(READY, *reason == Reason::Synced, &reason.text(), message);
    cx.set_condition(&mut status.conditions, ready);
    status.observed_generation = kanary.metadata.generation;
    cx.set_status(&status);
}

/// Sets the status, with an event if Ready's reason changes.
pub fn report(cx: &Context, kanary: &Kanary, status: KanaryStatus, verdict: &Verdict) {
    set(cx, kanary, status, verdict);
    let reason = verdict.reason.text();
    if Condition::find(&kanary.status.conditions, READY).is_some_and(|was| was.reason == reason) {
        return;
    }
    match verdict.reason {
        // Every change of pods passes through this one.
        Reason::ProxyNotReady => {}
        Reason::Synced => cx.event(Severity::Normal, &reason, &verdict.message),
        _ => cx.event(Severity::Warning, &reason, &verdict.message),
    }
}
