//! `windlass why`: one object's story.

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;
use windlass_cluster::Collection;
use windlass_model::status::{ObjectNote, READY};
use windlass_model::text::one_line;
use windlass_model::{Object, ObjectRef, Resource};

use crate::decision::Report;
use crate::decision::text::Detail;
use crate::install::summary::short;
use crate::install::{Installation, Liveness};
use crate::output::{self, OutputArgs};
use crate::subject::{Subject, SubjectArgs};

const WARNINGS_SHOWN: usize = 3;

/// Explain what a plugin makes of one object, or why it is never called for it
///
/// Shows the plugin and version, the step that fails on the host, what the plugin reads and misses,
/// and its plan now. The active version runs on this machine with your credentials, and nothing is
/// written.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  windlass why Workload/shop -n team-a")]
pub struct Args {
    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    subject: SubjectArgs,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Story {
    plugin: String,
    /// The digest of the version that has the object, and the version that its manifest states.
    digest: String,
    version: String,
    primary: Option<ObjectRef>,
    /// The object that was named, if that is not the primary.
    through: Option<ObjectRef>,
    /// Why the version in the ConfigMap is not the active one.
    out_of_date: Option<String>,
    /// Each reason for which the host does not call the plugin for it.
    not_called: Vec<String>,
    /// What the host says of it in `PluginStatus`.
    failure: Option<ObjectNote>,
    /// Its latest Warning events, oldest first.
    warnings: Vec<Warning>,
    decision: Option<Report>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct Warning {
    time: String,
    reason: String,
    note: String,
}

pub async fn run(args: Args) -> Result<()> {
    let (installation, subjects) = args.subject.resolve().await?;
    let mut stories = Vec::new();
    for subject in &subjects {
        stories.push(story(&installation, subject).await?);
    }
    args.output.show(&stories, || Vec::from_iter(stories.iter().map(Story::text)).join("\n"))
}

async fn story(installation: &Installation, subject: &Subject) -> Result<Story> {
    let status = &subject.status;
    let active = status.active.clone().unwrap_or_default();
    let is_about_it =
        |note: &&ObjectNote| subject.primary().is_none() || note.object == subject.title();
    let mut story = Story {
        plugin: subject.plugin.clone(),
        digest: active.digest,
        version: active.version,
        primary: subject.primary(),
        through: subject.through.clone(),
        out_of_date: (!status.is_up_to_date() && status.stage.is_none())
            .then(|| format!("{}: {}", status.phase, status.message)),
        failure: status.failures.iter().find(is_about_it).cloned(),
        ..Story::default()
    };
    if installation.liveness().await == Liveness::Stopped {
        story.not_called.push(installation.no_host());
    }
    let not_ready = status.condition(READY).filter(|ready| !ready.is_true());
    story.not_called.extend(not_ready.map(|ready| ready.message.clone()));

    match subject.examine(installation).await? {
        Err(reason) => story.not_called.push(reason),
        Ok(primary) => {
            if let Some(primary) = &primary {
                story.warnings = warnings(installation, primary).await;
            }
            match subject.reconciler(installation).await {
                Ok((version, reconciler)) => {
                    (story.digest, story.version) =
                        (version.digest.into(), version.manifest.version);
                    match reconciler.decide(&subject.key, reconciler.engine.moment()).await {
                        Ok(decision) => story.decision = Some(Report::of(&decision)),
                        Err(skip) => story.not_called.push(skip.to_string()),
                    }
                }
                // What stops the host, such as a missing CRD, may well stop us too.
                Err(error) if !story.not_called.is_empty() => output::warn(format!("{error:#}")),
                Err(error) => return Err(error),
            }
        }
    }
    Ok(story)
}

/// `PluginStatus` lists only the first failing objects; the others have just their Events.
async fn warnings(installation: &Installation, primary: &Object) -> Vec<Warning> {
    let events = Resource::namespaced("events.k8s.io/v1", "Event", "events");
    let events = Collection::within(events, primary.key.namespace().unwrap_or("default"));
    let events = match installation.cluster.list(&events).await {
        Ok(listing) => listing.objects,
        Err(error) => {
            output::warn(format!("its Events are left out: {error}"));
            Vec::new()
        }
    };
    let about_it = events
        .iter()
        .map(|event| event.value())
        .filter(|event| event["type"] == "Warning" && event["regarding"]["uid"] == *primary.uid);
    let mut warnings = Vec::from_iter(about_it.map(|event| {
        let text = |path: &str| event.pointer(path).and_then(Value::as_str).map(str::to_owned);
        let times = ["/series/lastObservedTime", "/eventTime", "/metadata/creationTimestamp"];
        Warning {
            time: times.into_iter().find_map(text).unwrap_or_default(),
            reason: text("/reason").unwrap_or_default(),
            note: text("/note").unwrap_or_default(),
        }
    }));
    warnings.sort();
    warnings.split_off(warnings.len().saturating_sub(WARNINGS_SHOWN))
}

impl Story {
    fn text(&self) -> String {
        let title =
            self.primary.as_ref().map_or_else(|| "the cluster".to_owned(), ObjectRef::to_string);
        let mut lines = Vec::new();
        if let Some(through) = &self.through {
            lines.push(format!("{through} is decided with {title}."));
        }
        let (plugin, digest, version) = (&self.plugin, short(&self.digest), &self.version);
        lines.push(format!("{title} falls to plugin {plugin}, version {digest} ({version})."));
        if let Some(why) = &self.out_of_date {
            lines.push(format!("The ConfigMap has another version, which is {why}"));
        }
        lines.extend(self.not_called.iter().map(|why| format!("It is not called: {why}")));
        if let Some(note) = &self.failure {
            lines.push(format!("It fails on the host: {}: {}", note.reason, note.message));
        }
        for Warning { time, reason, note } in &self.warnings {
            lines.push(format!("Warning at {time}: {reason}: {note}"));
        }
        let head: String = lines.iter().map(|line| one_line(line) + "\n").collect();
        match &self.decision {
            Some(decision) => format!("{head}\nCalled now: {}", decision.text(Detail::Everything)),
            None => head,
        }
    }
}
