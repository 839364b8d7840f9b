//! The API server's own record of who asked for what.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};

use serde_json::Value;

use crate::cluster::TestCluster;
use crate::scratch::unique;
use crate::wait::wait_for;

/// A point in the audit log.
pub struct AuditMark<'a> {
    cluster: &'a TestCluster,
    offset: u64,
    /// A write shows to other clients before it is logged, so an earlier one may lie past the offset.
    at: jiff::Timestamp,
}

impl TestCluster {
    /// Marks the present end of the audit log.
    pub fn audit(&self) -> AuditMark<'_> {
        let end = std::fs::metadata(&self.audit_log).expect("finding the audit log").len();
        let offset = self.read_audit_log(end, |_| {});
        AuditMark { cluster: self, offset, at: jiff::Timestamp::now() }
    }

    /// Returns the offset at which it stopped. The server logs a request just after answering it, so
    /// this reads up to a request of its own.
    fn read_audit_log(&self, mut offset: u64, mut each: impl FnMut(&str)) -> u64 {
        let marker = format!("{}-end", unique("audit-marker"));
        self.request("GET", &format!("/api/v1/namespaces/{marker}"), None);
        wait_for("the audit log to catch up", || {
            let mut log = BufReader::new(File::open(&self.audit_log).ok()?);
            log.seek(SeekFrom::Start(offset)).ok()?;
            loop {
                let mut bytes = Vec::new();
                log.read_until(b'\n', &mut bytes).ok().filter(|_| bytes.ends_with(b"\n"))?;
                offset += bytes.len() as u64;
                let line = String::from_utf8_lossy(&bytes);
                each(&line);
                if line.contains(&marker) {
                    return Some(offset);
                }
            }
        })
    }
}

impl AuditMark<'_> {
    /// Every request that arrived after the mark. A watch counts when it opens.
    pub fn since(&self) -> AuditLog {
        let mut events = Vec::new();
        self.read(|event| events.push(event));
        AuditLog(events)
    }

    /// The same one by one, for a log too big to hold. The next call goes on from there.
    pub fn read_on(&mut self, each: impl FnMut(AuditEvent)) {
        self.offset = self.read(each);
    }

    fn read(&self, mut each: impl FnMut(AuditEvent)) -> u64 {
        // Kubernetes 1.30 logs the start of a watch twice.
        let mut watches = HashSet::new();
        self.cluster.read_audit_log(self.offset, |line| {
            let entry = serde_json::from_str::<Value>(line).ok();
            let counted = entry.filter(|it| {
                it["verb"] != "watch"
                    || (it["stage"] == "ResponseStarted" && watches.insert(it["auditID"].clone()))
            });
            let event = counted.map(|entry| AuditEvent::from_entry(&entry));
            if let Some(event) = event.filter(|event| event.received >= self.at) {
                each(event);
            }
        })
    }
}

#[derive(Clone, Debug, Default)]
pub struct AuditEvent {
    /// The impersonated user, if there is one.
    pub user: String,
    /// Which token the request came with, if it was a ServiceAccount's.
    pub credential: String,
    pub verb: String,
    pub resource: String,
    pub subresource: String,
    pub namespace: String,
    pub name: String,
    pub uri: String,
    pub code: u64,
    pub received: jiff::Timestamp,
    pub ended: jiff::Timestamp,
}

impl AuditEvent {
    fn from_entry(entry: &Value) -> Self {
        let field = |pointer| entry.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
        let or_empty = |pointer| field(pointer).unwrap_or_default();
        let time = |pointer| or_empty(pointer).parse().expect("an audit entry has its times");
        Self {
            user: field("/impersonatedUser/username").unwrap_or_else(|| or_empty("/user/username")),
            credential: or_empty("/user/extra/authentication.kubernetes.io~1credential-id/0"),
            verb: or_empty("/verb"),
            resource: or_empty("/objectRef/resource"),
            subresource: or_empty("/objectRef/subresource"),
            namespace: or_empty("/objectRef/namespace"),
            name: or_empty("/objectRef/name"),
            uri: or_empty("/requestURI"),
            code: entry["responseStatus"]["code"].as_u64().unwrap_or_default(),
            received: time("/requestReceivedTimestamp"),
            ended: time("/stageTimestamp"),
        }
    }

    /// An attempt too, but no dry run.
    pub fn is_write(&self) -> bool {
        self.is_mutation() && !self.is_dry_run()
    }

    /// Access reviews are posted, but store nothing.
    fn is_mutation(&self) -> bool {
        matches!(self.verb.as_str(), "create" | "update" | "patch" | "delete" | "deletecollection")
            && !self.resource.ends_with("reviews")
    }

    fn is_dry_run(&self) -> bool {
        self.uri.contains("dryRun=")
    }
}

/// Requests, narrowed step by step: `log.by(user).on("deployments").writes()`.
#[derive(Clone, Debug)]
pub struct AuditLog(Vec<AuditEvent>);

impl AuditLog {
    pub fn by(&self, user: &str) -> Self {
        Self(self.matching(|event| event.user == user))
    }

    /// A plural, such as `deployments`. Its subresources are included.
    pub fn on(&self, resource: &str) -> Self {
        Self(self.matching(|event| event.resource == resource))
    }

    pub fn except(&self, resource: &str) -> Self {
        Self(self.matching(|event| event.resource != resource))
    }

    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self(self.matching(|event| event.namespace == namespace))
    }

    /// Attempts too, but no dry runs.
    pub fn writes(&self) -> Vec<AuditEvent> {
        self.matching(AuditEvent::is_write)
    }

    pub fn dry_runs(&self) -> Vec<AuditEvent> {
        self.matching(|event| event.is_mutation() && event.is_dry_run())
    }

    /// One for each page.
    pub fn lists(&self) -> Vec<AuditEvent> {
        self.matching(|event| event.verb == "list")
    }

    pub fn watches(&self) -> Vec<AuditEvent> {
        self.matching(|event| event.verb == "watch")
    }

    pub fn all(&self) -> &[AuditEvent] {
        &self.0
    }

    fn matching(&self, keep: impl Fn(&AuditEvent) -> bool) -> Vec<AuditEvent> {
        self.0.iter().filter(|event| keep(event)).cloned().collect()
    }
}
