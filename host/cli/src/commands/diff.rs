//! `windlass diff`: the host's shadow, run on the caller's machine before anything is pushed.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::Serialize;
use windlass_model::Digest;
use windlass_model::rbac::Rights;
use windlass_model::status::ObjectNote;
use windlass_model::text::one_line;
use windlass_rollout::{Baseline, Change, Rules, Verdict};
use windlass_server::{Extent, Shadow, has_left_marks};

use super::push;
use crate::connect::ConnectArgs;
use crate::decision::WriteReport;
use crate::install::roles::Roles;
use crate::install::{Installation, widening};
use crate::output::{self, Colour, Difference, OutputArgs, count};
use crate::subject::{active_program, engine, reconciler};

const PROGRESS_EVERY: Duration = Duration::from_secs(2);

/// Show what a version would change in the live cluster, beyond what the active one would
///
/// Takes the flags of `push`, and writes nothing. Both versions run on this machine with your
/// credentials, and the changes are sent as dry runs where you may make them. Exits with 0 if no
/// object and no right would change, 1 if any would, and 2 on an error or if the host would reject
/// the version.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  windlass diff plugin.wasm --config plugin.yaml")]
pub struct Args {
    #[command(flatten)]
    push: push::Options,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    connect: ConnectArgs,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Forecast {
    plugin: String,
    version: Digest,
    /// None on a first install.
    active: Option<Digest>,
    /// What the host's shadow would say: `Pass`, `Hold` or `Reject`.
    verdict: &'static str,
    reason: Option<String>,
    compared: usize,
    changed: usize,
    deleted: usize,
    /// Inherited or adopted objects that would lose someone else's fields.
    stripped: usize,
    /// Further writes, which would leave the content of their objects as it is.
    rewrites: usize,
    changes: Vec<WriteReport>,
    /// Primaries that only the new version fails on.
    broken: Vec<ObjectNote>,
    /// Primaries that it fails on, where no active version does better.
    failing: Vec<ObjectNote>,
    /// Primaries that it would keep writing for.
    unsettled: Vec<ObjectNote>,
    /// Of the writes that the host would try: those that the server judged, and the others.
    dry_runs: usize,
    inconclusive: usize,
    /// Writes that the server was not asked about, as the caller may not make them.
    not_allowed: usize,
    rights_added: Vec<String>,
    rights_dropped: Vec<String>,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let shown = async {
        let forecast = forecast(&args).await?;
        args.output.show(&forecast, || forecast.text())?;
        Ok(forecast.difference())
    };
    Ok(Difference::exit_code(shown.await))
}

async fn forecast(args: &Args) -> Result<Forecast> {
    let push::Options { version, approve, deploy, .. } = &args.push;
    let installation = Installation::connect(&args.connect, &version.host).await?;
    let mut version = version.load(Some(&installation)).await?;
    version.config.approve(approve, version.digest())?;
    version.warn_of_dangers();
    version.check_grants(&installation, &args.push.registry).await?;
    let plugin = version.program.name.to_string();
    if args.push.keeps_config_and_sets_rights()
        && let Err(error) = widening::refuse_for_kept_config(&installation, &version.program).await
    {
        output::warn(format!("`push` would stop: {error:#}"));
    }

    let wanted = Rights::of(&version.program.manifest, &version.program.reach);
    let granted = if deploy.code_only {
        wanted.clone()
    } else {
        Roles::read(&installation, &plugin, &wanted).await?.rights()
    };

    let engine = engine(&installation);
    let new = reconciler(&engine, version.program.clone()).await?;
    let (active, old) = match active_program(&installation, &plugin).await? {
        None => (None, None),
        Some((saved, program)) => {
            let old = reconciler(&engine, program).await;
            let unusable = |error: &anyhow::Error| {
                output::warn(format!("the active version is left out of the comparison: {error:#}"))
            };
            (Some(saved.digest), old.inspect_err(unusable).ok())
        }
    };
    let baseline = match (&active, &old) {
        (None, _) if has_left_marks(&new).await => Baseline::Forgotten,
        (None, _) => Baseline::FirstInstall,
        (_, None) => Baseline::Unavailable,
        _ => Baseline::Compared,
    };
    let mut last_said = Instant::now();
    let say_progress = |done, total| {
        if last_said.elapsed() >= PROGRESS_EVERY {
            output::progress(format!("{plugin}: compared {done} of {total}"));
            last_said = Instant::now();
        }
    };
    let rules = Rules::new(version.digest(), &version.config.parsed.rollout, baseline);
    let shadow = Shadow::new(old.as_ref(), &new, Extent::Whole);
    let comparison = shadow.compare(&rules, say_progress).await?;
    let (verdict, reason) = match comparison.verdict(&rules) {
        Verdict::Pass => ("Pass", None),
        Verdict::Hold(reason) => ("Hold", Some(reason)),
        Verdict::Reject { message, .. } => ("Reject", Some(message)),
    };
    Ok(Forecast {
        plugin,
        version: version.digest(),
        active,
        verdict,
        reason,
        compared: comparison.compared,
        changed: comparison.changed(),
        deleted: comparison.deleted(),
        stripped: comparison.stripped(),
        rewrites: comparison.rewrites,
        changes: comparison.changes.into_iter().map(write_report).collect(),
        broken: comparison.broken,
        failing: comparison.unproven,
        unsettled: comparison.unsettled,
        dry_runs: comparison.dry_runs,
        inconclusive: comparison.inconclusive,
        not_allowed: comparison.not_allowed,
        rights_added: wanted.without(&granted).describe(),
        rights_dropped: granted.without(&wanted).describe(),
    })
}

fn write_report(change: Change) -> WriteReport {
    let is_conflict = change.verb == windlass_model::Action::NameConflict(String::new()).verb();
    let conflict = is_conflict
        .then(|| "the name is taken by an object that is not this primary's child".to_owned());
    let sides = change.sides.unwrap_or_default();
    let report = WriteReport::between(change.verb, change.target, sides, &change.answer);
    let pass = Some(change.pass).filter(|pass| *pass > 1);
    WriteReport { conflict: report.conflict.or(conflict), removed: change.removed, pass, ..report }
}

impl Forecast {
    fn difference(&self) -> Difference {
        let same_rights = self.rights_added.is_empty() && self.rights_dropped.is_empty();
        if !self.broken.is_empty() {
            Difference::Trouble
        } else if self.changes.is_empty() && self.unsettled.is_empty() && same_rights {
            Difference::None
        } else {
            Difference::Found
        }
    }

    /// What the list of changes leaves out, and how far it can be trusted.
    fn remarks(&self) -> impl Iterator<Item = String> {
        let remarks = [
            (self.rewrites, "would change nothing but the host's own annotations."),
            (
                self.inconclusive,
                "could not be judged by the server, because of an earlier step or for want of a \
                 clear answer.",
            ),
            (
                self.not_allowed,
                "could not be tried on the server, as you lack the rights that a dry run needs. \
                 So a refusal does not show, and a default may show as a change.",
            ),
        ];
        let remarks = remarks.into_iter().filter(|(number, _)| *number > 0);
        remarks.map(|(number, remark)| format!("{} {remark}", count(number, "write")))
    }

    fn text(&self) -> String {
        let added = self.rights_added.iter().map(|it| Colour::Green.paint(format!("+ grant {it}")));
        let dropped =
            self.rights_dropped.iter().map(|it| Colour::Red.paint(format!("- revoke {it}")));
        let mut lines = Vec::from_iter(added.chain(dropped));
        lines.extend(self.changes.iter().map(|change| change.text().trim_end().to_owned()));
        let failure = |note: &ObjectNote| {
            Colour::Red.paint(one_line(&format!("! fails on {}: {}", note.object, note.message)))
        };
        lines.extend(self.broken.iter().chain(&self.failing).map(failure));
        lines.extend(self.unsettled.iter().map(|ObjectNote { object, message, .. }| {
            Colour::Red.paint(one_line(&format!("! does not settle on {object}: {message}")))
        }));
        lines.extend(self.remarks());

        let against = self.active.map(|active| format!("against {}", active.short()));
        let against = against.as_deref().unwrap_or("a first install");
        let (calls, changed) = (count(self.compared, "call"), count(self.changed, "object"));
        let stripped = match self.stripped {
            0 => String::new(),
            number => format!(" and {number} to lose someone else's fields"),
        };
        lines.push(format!(
            "Version {}, {against}: {calls}, {changed} to change, {} of them to delete{stripped}.",
            self.version.short(),
            self.deleted
        ));
        if let Some(reason) = self.reason.as_deref().map(one_line) {
            let approve = format!("To let it through, push with --approve {}", self.version);
            lines.push(match self.broken.is_empty() {
                true => format!("It would be held: {reason}. {approve}"),
                false => format!("It would be rejected: {reason}"),
            });
        }
        lines.join("\n")
    }
}
