//! Other clusters, which the grants give to a plugin whose manifest has `memberUses`.

use std::fmt;
use std::ops::Deref;

use crate::host::Host;
use crate::{Context, StringMap, Timestamp};

/// Whether a member can be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemberState {
    /// Its caches are current.
    Ready,
    /// The host has yet to list it, as after a start or a new credential. Change nothing on its
    /// account, so that a restart writes nothing.
    Connecting,
    /// It does not answer.
    Unreachable,
    /// Its kubeconfig, its rights or its kinds need a person.
    Refused,
}

impl MemberState {
    /// The contract's word for it, such as `unreachable`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ready => "ready",
            Self::Connecting => "connecting",
            Self::Unreachable => "unreachable",
            Self::Refused => "refused",
        }
    }
}

/// A member cluster, as the host sees it now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    /// What [`Context::member`] takes.
    pub name: String,
    /// Those of its Secret.
    pub labels: StringMap,
    /// Whether it can be read.
    pub state: MemberState,
    /// Why it is not ready; empty if it is.
    pub message: String,
    /// Since when it has been ready, or not. Never earlier than this version's start in this host.
    pub since: Timestamp,
}

/// Why [`Context::member`] gave no context. `?` turns it into a retry.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemberNotReady {
    /// The name that was asked for.
    pub name: String,
    /// The host's explanation.
    pub why: String,
}

impl fmt::Display for MemberNotReady {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "member {} is not ready: {}", self.name, self.why)
    }
}

impl std::error::Error for MemberNotReady {}

/// The member that a [`Context`] is for.
#[derive(Clone)]
pub(crate) struct Aim {
    member: String,
    /// A pointer, so that a plugin which never asks for a member does not import `switch-to`.
    switch: fn(&dyn Host, Option<&str>) -> Option<String>,
}

/// The host, switched to a context's member until this is dropped.
pub(crate) struct Aimed<'a> {
    host: &'a dyn Host,
    aim: Option<&'a Aim>,
}

impl<'a> Deref for Aimed<'a> {
    type Target = dyn Host + 'a;

    fn deref(&self) -> &Self::Target {
        self.host
    }
}

impl Drop for Aimed<'_> {
    fn drop(&mut self) {
        if let Some(aim) = self.aim {
            (aim.switch)(self.host, None);
        }
    }
}

impl Context<'_> {
    /// The members, by name. The plugin is called again when one comes, goes, or changes its
    /// labels or its state.
    pub fn members(&self) -> Vec<Member> {
        self.host().extended().members()
    }

    /// A context whose reads and object steps are in this member, on the kinds of
    /// [`member_uses`](crate::Manifest::member_uses). Its status, finalizer, Events, gauges and
    /// timer are still the primary's, and [`prune`](Self::prune) covers every ready cluster.
    pub fn member(&self, name: &str) -> Result<Self, MemberNotReady> {
        let switch = |host: &dyn Host, member: Option<&str>| host.extended().switch_to(member);
        let trouble = switch(self.host(), Some(name));
        switch(self.host(), None);
        match trouble {
            Some(why) => Err(MemberNotReady { name: name.into(), why }),
            None => Ok(self.aimed_at(Aim { member: name.into(), switch })),
        }
    }

    /// Runs `work` on the untyped contract, aimed at this context's cluster.
    pub fn with_host<T>(&self, work: impl FnOnce(&dyn Host) -> T) -> T {
        work(&*self.aimed())
    }

    pub(crate) fn aimed(&self) -> Aimed<'_> {
        let (host, aim) = (self.host(), self.aim.as_ref());
        if let Some(Aim { member, switch }) = aim {
            switch(host, Some(member));
        }
        Aimed { host, aim }
    }
}
