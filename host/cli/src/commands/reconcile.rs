//! `windlass reconcile`: has the host run one key now.

mod answers;

use std::collections::BTreeSet;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use serde::Serialize;
use serde_json::json;
use windlass_cluster::{Clock, SystemClock, Verb};
use windlass_model::status::READY;
use windlass_model::text::one_line;
use windlass_model::{ObjectRef, marks, time};

use self::answers::Answer;
use crate::events;
use crate::install::verdict::parse_duration;
use crate::install::{Installation, Liveness, api_error, is_forbidden};
use crate::output::OutputArgs;
use crate::subject::{Examined, Subject, SubjectArgs};

const FIRST_POLL: Duration = Duration::from_millis(50);
const SLOWEST_POLL: Duration = Duration::from_secs(1);
/// An answer may be on its way for a pass that has itself let the primary go.
const LAST_ANSWER_WITHIN: Duration = Duration::from_secs(5);

/// Have the host reconcile one object now, and show what it wrote
///
/// Gives the primary's annotation windlass.dev/reconcile a new value, with your credentials. The
/// host then calls each plugin that has the primary, whatever its backoff or throttle, and answers
/// with an Event. Exits with 1 and the reason if a plugin is not called, fails, or does not answer.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  windlass reconcile Workload/shop -n team-a")]
#[command(mut_arg("object", |arg| arg.help("A primary, or a child of one, such as Workload/shop")))]
#[command(mut_arg("plugin", |arg| arg.help("Wait for this plugin only")))]
pub struct Args {
    /// How long to wait for the host's answer, such as 90s or 10m
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = parse_duration)]
    timeout: Duration,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    subject: SubjectArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
enum Outcome {
    Reconciled,
    Failed,
    NotCalled,
    NoAnswer,
    /// The request is made, and the caller may not read the answer.
    Requested,
}

#[derive(Serialize)]
struct Report {
    plugin: String,
    primary: Option<ObjectRef>,
    /// The object that was named, if that is not the primary.
    through: Option<ObjectRef>,
    outcome: Outcome,
    /// Such as `update Deployment shop/web`, if it was reconciled.
    writes: Vec<String>,
    /// The cause of any other outcome.
    message: Option<String>,
}

/// A plugin that is expected to answer.
struct Awaited<'a> {
    subject: &'a Subject,
    examined: Examined,
    /// The annotation's value, and any that replace it. The host may see only the last.
    requests: BTreeSet<String>,
    /// Since when no pass is to be expected any more.
    hopeless_since: Option<Instant>,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let (installation, subjects) = args.subject.resolve().await?;
    let liveness = installation.liveness().await;
    let mut concerned = Vec::new();
    for subject in &subjects {
        concerned.push((subject, subject.find(&installation).await?));
    }
    let has_it = |(_, it): &(&Subject, Examined)| it.primary.is_some() && !it.is_outside();
    if concerned.iter().any(has_it) {
        concerned.retain(has_it);
    }

    let request = time::format_micro(SystemClock.now());
    let (mut reports, mut awaited) = (Vec::new(), Vec::<Awaited>::new());
    for (subject, examined) in concerned {
        let mut obstacles = subject.stoppages(&installation, liveness);
        obstacles.extend(examined.obstacle());
        if examined.primary.is_none() {
            obstacles.push(format!(
                "the plugin has no primary kind, and so no object to take the request. It runs \
                 whenever what it reads changes; `windlass why --plugin {}` shows its plan",
                subject.plugin
            ));
        }
        if !obstacles.is_empty() {
            reports.push(Report::of(subject, Outcome::NotCalled, obstacles.join("; ")));
            continue;
        }
        if !awaited.iter().any(|other| other.subject.primary() == subject.primary()) {
            annotate(&installation, subject, &request).await?;
        }
        let requests = BTreeSet::from([request.clone()]);
        awaited.push(Awaited { subject, examined, requests, hopeless_since: None });
    }
    let answers = awaited.into_iter().map(|it| it.report(&installation, liveness, args.timeout));
    reports.extend(futures::future::try_join_all(answers).await?);
    reports.sort_by(|a, b| a.plugin.cmp(&b.plugin));

    args.output.show(&reports, || reports.iter().map(Report::text).collect())?;
    let is_fine = |it: &Report| matches!(it.outcome, Outcome::Reconciled | Outcome::Requested);
    Ok(if reports.iter().all(is_fine) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn annotate(installation: &Installation, subject: &Subject, request: &str) -> Result<()> {
    let (_, kind) = subject.key.kind_in(&subject.manifest).context("it has no primary kind")?;
    let (resource, title) = (kind.resource(), subject.title());
    let patch = Verb::MergePatch(json!({"metadata": {"annotations": {marks::RECONCILE: request}}}));
    match installation.write(&resource, &subject.key, patch).await {
        Ok(_) => Ok(()),
        Err(error) if error.is_about_rights() => Err(anyhow!(
            "you may not annotate {title}, which is how the host is asked; ask for `patch` on {}",
            resource.qualified()
        )),
        Err(error) => Err(error).with_context(|| format!("cannot annotate {title}")),
    }
}

impl Awaited<'_> {
    async fn report(
        mut self,
        installation: &Installation,
        liveness: Liveness,
        timeout: Duration,
    ) -> Result<Report> {
        let (started, mut poll) = (Instant::now(), FIRST_POLL);
        loop {
            let is_late = started.elapsed() >= timeout;
            match self.poll(installation).await {
                Ok(Some(report)) => return Ok(report),
                Err(error) if is_late || !api_error(&error).is_some_and(|it| it.is_outage()) => {
                    return Err(error.context("the request is made, but its answer is unknown"));
                }
                _ if is_late => {
                    let message = self.silence(installation, liveness, timeout);
                    return Ok(Report::of(self.subject, Outcome::NoAnswer, message));
                }
                _ => tokio::time::sleep(poll).await,
            }
            poll = (poll * 5 / 4).min(SLOWEST_POLL);
        }
    }

    async fn poll(&mut self, installation: &Installation) -> Result<Option<Report>> {
        let subject = self.subject;
        let primary = self.examined.primary.as_deref().context("it has no primary")?;
        let report = |outcome, message| Some(Report::of(subject, outcome, message));
        match answers::find(installation, &subject.plugin, primary, &self.requests).await {
            Ok(Some(Answer::Wrote(writes))) => {
                let done = Report::of(subject, Outcome::Reconciled, String::new());
                return Ok(Some(Report { writes, message: None, ..done }));
            }
            Ok(Some(Answer::Failed(message))) => return Ok(report(Outcome::Failed, message)),
            Ok(None) => {}
            Err(error) if is_forbidden(&error) => {
                let message = format!(
                    "you may not list Events in {}, where the host answers; ask for that right, or \
                     see `windlass status {}`",
                    events::namespace_for(primary),
                    subject.plugin
                );
                return Ok(report(Outcome::Requested, message));
            }
            Err(error) => return Err(error),
        }
        let is_same = |now: &Examined| now.primary.as_ref().is_some_and(|it| it.uid == primary.uid);
        let obstacle = match subject.look(installation).await?.filter(is_same) {
            Some(now) => {
                self.requests
                    .extend(now.primary.iter().flat_map(|it| it.annotation(marks::RECONCILE)));
                now.obstacle()
            }
            None => Some("it has been deleted".to_owned()),
        };
        self.hopeless_since = obstacle.as_ref().and(self.hopeless_since.or(Some(Instant::now())));
        let is_over = self.hopeless_since.is_some_and(|it| it.elapsed() >= LAST_ANSWER_WITHIN);
        let obstacle = obstacle.filter(|_| is_over);
        Ok(obstacle.and_then(|why| report(Outcome::NoAnswer, format!("since the request, {why}"))))
    }

    /// What may have kept the answer away, and what to do.
    fn silence(&self, installation: &Installation, liveness: Liveness, waited: Duration) -> String {
        let Subject { plugin, status, .. } = self.subject;
        let mut hints = Vec::new();
        if liveness == Liveness::NoLease {
            hints.push(installation.no_host_named_by("--host-namespace"));
        }
        if self.examined.selection_is_unknown {
            hints.push("its namespace, which you may not read, may be outside the plugin's namespaceSelector".to_owned());
        }
        let not_ready = status.condition(READY).filter(|ready| !ready.is_true());
        hints.extend(not_ready.map(|ready| ready.message.clone()));
        hints.push(format!(
            "a host that is busy may need a longer --timeout, and one that has just restarted or \
             swapped the plugin reconciles without answering; see `windlass status {plugin}`, then \
             try again"
        ));
        format!("none came within {waited:?}; {}", hints.join("; "))
    }
}

impl Report {
    fn of(subject: &Subject, outcome: Outcome, message: String) -> Self {
        Self {
            plugin: subject.plugin.clone(),
            primary: subject.primary(),
            through: subject.through.clone(),
            outcome,
            writes: Vec::new(),
            message: Some(message),
        }
    }

    fn text(&self) -> String {
        let Self { plugin, writes, .. } = self;
        let title = self.primary.as_ref().map_or_else(|| "the cluster".into(), ToString::to_string);
        let message = self.message.as_deref().unwrap_or_default();
        let head = match self.outcome {
            Outcome::Reconciled if writes.is_empty() => {
                format!("plugin {plugin} reconciled {title}, and had nothing to write")
            }
            Outcome::Reconciled => format!("plugin {plugin} reconciled {title}:"),
            Outcome::Failed => format!("plugin {plugin} failed on {title} at {message}"),
            Outcome::NotCalled => format!("plugin {plugin} is not called for {title}: {message}"),
            Outcome::NoAnswer => format!("plugin {plugin} has no answer about {title}: {message}"),
            Outcome::Requested => {
                format!("plugin {plugin} is asked to reconcile {title}, but {message}")
            }
        };
        let lines = [head].into_iter().chain(writes.iter().map(|write| format!("  {write}")));
        lines.map(|line| one_line(&line) + "\n").collect()
    }
}
