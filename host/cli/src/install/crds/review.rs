//! Decides whether, and when, each CRD may be applied to a cluster. It writes nothing.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use windlass_cluster::Collection;
use windlass_model::text::one_line;
use windlass_model::webhook::{AdmissionGrant, Converter, Phase, crds};
use windlass_model::{Key, Object, Program};

use super::definition::Crd;
use super::files::{Shipped, keep_argo_options};
use super::objects;
use super::schema::{Losses, name_some};
use super::users::Users;
use super::versions::{name_clash, needs_more_conversion, strandings};
use super::write::{Change, Outcome, Write};
use crate::install::{Installation, is_forbidden};
use crate::output::warn;

/// Who will apply the CRDs.
#[derive(Clone, Copy)]
pub enum Writer<'a> {
    /// Whoever applies what `pack` prints, perhaps with more rights than the caller.
    Other,
    /// The caller, at once.
    Caller,
    /// The caller, who can also wait until the conversions of this grant are registered.
    Patient(&'a AdmissionGrant),
}

#[derive(Clone, Copy)]
pub struct Review<'a> {
    pub installation: &'a Installation,
    pub program: &'a Program,
    pub writer: Writer<'a>,
    pub drop_fields: bool,
}

#[derive(Default)]
pub struct Schedule {
    /// To apply before the plugin's ConfigMap.
    pub first: Vec<Write>,
    /// To review again and apply once the plugin's conversion is registered.
    pub later: Vec<Shipped>,
}

impl Schedule {
    /// What applying it all would do.
    pub fn outcomes(&self) -> Vec<Outcome> {
        let later =
            self.later.iter().map(|it| Outcome { name: it.name().into(), change: Change::Updated });
        self.first.iter().map(|write| write.outcome.clone()).chain(later).collect()
    }
}

enum Verdict {
    First(Write),
    Later,
    Refused(Vec<String>),
}

/// An error that lists all that is wrong with all the CRDs, if anything is.
pub(super) fn refuse(refused: &[(&Shipped, Vec<String>)]) -> Result<()> {
    let lines = Vec::from_iter(refused.iter().flat_map(|(Shipped { object, place }, reasons)| {
        let name = Crd(object).name();
        reasons.iter().map(move |reason| one_line(&format!("{place}: CRD {name}: {reason}")))
    }));
    if !lines.is_empty() {
        bail!("these CRDs cannot be applied as they are:\n  {}", lines.join("\n  "));
    }
    Ok(())
}

/// A reason to refuse a loss of fields, unless `--drop-fields` has made it a warning.
pub(super) fn unless_accepted(
    name: &str,
    loss: String,
    fix: &str,
    drop_fields: bool,
) -> Option<String> {
    if drop_fields {
        warn(format!("CRD {name}: {loss}"));
        return None;
    }
    Some(format!("{loss}. {fix}"))
}

/// The server fills in defaults as it lists, so no list shows which objects rely on one.
pub(super) fn lost_defaults(old: Crd, new: Crd, drop_fields: bool) -> Vec<String> {
    let name = old.name();
    let reason_at = |version| {
        let lost = Losses::between(old.schema(version)?, new.schema(version)?).undefaulted;
        let fields = (!lost.is_empty()).then(|| name_some(lost))?;
        let loss = format!(
            "{version} would require {fields} with no default, which objects that are older than \
             the default may rely on"
        );
        let fix =
            format!("Run `windlass migrate {name}` to store the values, then add --drop-fields");
        unless_accepted(name, loss, &fix, drop_fields)
    };
    old.stored().into_iter().filter_map(reason_at).collect()
}

impl Review<'_> {
    pub async fn of(&self, shipped: &[Shipped]) -> Result<Schedule> {
        let (mut schedule, mut refused) = (Schedule::default(), Vec::new());
        if shipped.is_empty() {
            return Ok(schedule);
        }
        let (present, users) =
            (self.present(shipped).await?, Users::read(self.installation).await?);
        for one in shipped {
            match self.judge(one.object.clone(), &present, &users).await? {
                Verdict::First(write) => schedule.first.push(write),
                Verdict::Later => schedule.later.push(one.clone()),
                Verdict::Refused(reasons) => refused.push((one, reasons)),
            }
        }
        refuse(&refused).map(|()| schedule)
    }

    /// The cluster's CRDs in the same groups or, for a caller who may not list, of the same names.
    async fn present(&self, shipped: &[Shipped]) -> Result<Vec<Value>> {
        let all = || shipped.iter().map(|it| Crd(&it.object));
        let endings = Vec::from_iter(all().map(|crd| format!(".{}", crd.group())));
        let in_groups = move |crd: Arc<Object>| {
            endings.iter().any(|ending| crd.key.name.ends_with(ending)).then_some(crd)
        };
        let cluster = &self.installation.cluster;
        let listed = cluster.list_through(&Collection::all(crds()), Arc::new(in_groups)).await;
        match listed.context("cannot list the CRDs") {
            Err(error) if is_forbidden(&error) => {
                warn("you may not list CRDs, so nothing checks that no other has the same names");
                let mut found = Vec::new();
                for name in all().map(Crd::name) {
                    found.extend(self.installation.get(&crds(), &Key::new("", name)).await?);
                }
                Ok(found.iter().map(Object::value).collect())
            }
            listed => Ok(listed?.objects.iter().map(|crd| crd.value()).collect()),
        }
    }

    async fn judge(&self, mut wanted: Value, present: &[Value], users: &Users) -> Result<Verdict> {
        let live = present.iter().find(|it| Crd(it).name() == Crd(&wanted).name());
        live.iter().for_each(|live| keep_argo_options(&mut wanted, live));
        let new = Crd(&wanted);
        let mut reasons = Vec::from_iter(present.iter().filter_map(|it| name_clash(new, Crd(it))));
        if let Some(old) = live.map(Crd) {
            if !old.0["metadata"]["deletionTimestamp"].is_null() {
                reasons.push(
                    "it is being deleted, with all its objects; wait until it is gone".into(),
                );
            }
            reasons.extend(strandings(old, new));
            if reasons.is_empty() {
                reasons = users.cut_off(old, new, &self.program.name);
            }
        }
        if !reasons.is_empty() {
            return Ok(Verdict::Refused(reasons));
        }

        let brings_webhook = new.has_webhook();
        let mut write = Write::new(wanted, live);
        let mut after = match write.try_out(self.installation).await {
            Ok(after) => after,
            Err(error) if error.is_about_rights() && matches!(self.writer, Writer::Other) => {
                write.guess()
            }
            Err(error) if error.is_outage() => {
                return Err(error)
                    .with_context(|| format!("cannot try CRD {}", write.outcome.name));
            }
            Err(error) => {
                return Ok(Verdict::Refused(vec![format!("the server refuses it: {error}")]));
            }
        };
        let Some(live) = live else { return Ok(Verdict::First(write)) };
        // The dry run keeps what other field managers have set, but the writer may be one of them.
        let has_foreign_webhook = Crd(live).has_webhook() && Converter::of(live).is_none();
        if has_foreign_webhook && !brings_webhook {
            let name = &write.outcome.name;
            if matches!(self.writer, Writer::Other) {
                warn(format!(
                    "CRD {name} has a conversion webhook that is not in what `pack` prints. \
                     Applying that may remove it, so the objects are checked as if there were none"
                ));
                after["spec"]["conversion"] = json!({"strategy": "None"});
            } else if Crd(&after).has_webhook() {
                warn(format!(
                    "CRD {name} keeps a conversion webhook that is not in the file. Before you \
                     stop what serves it, remove it: kubectl patch crd {name} --type merge -p \
                     '{{\"spec\": {{\"conversion\": null}}}}'"
                ));
            }
        }
        if live["spec"] == after["spec"] {
            let is_same = |part: &&str| live["metadata"][part] == after["metadata"][part];
            if ["labels", "annotations"].iter().all(is_same) {
                write.outcome.change = Change::Unchanged;
            }
            return Ok(Verdict::First(write));
        }
        self.judge_change(Crd(live), Crd(&after), users, write).await
    }

    /// `new` is what the server would store, so it has the conversion that others have set.
    async fn judge_change(
        &self,
        old: Crd<'_>,
        new: Crd<'_>,
        users: &Users,
        write: Write,
    ) -> Result<Verdict> {
        let cluster = &*self.installation.cluster;
        let (mut is_later, mut reasons) = (false, Vec::new());
        if let Some(why) = self.missing_conversion(old, new, users)
            && objects::any_exist(cluster, old).await?
        {
            is_later = self.can_wait_for_conversion(old, new, users);
            reasons.extend((!is_later).then_some(why));
        }
        if reasons.is_empty() {
            let damage = objects::damage(cluster, old, new, is_later || new.has_webhook()).await?;
            reasons.extend(damage.iter().flat_map(|it| self.reasons_in(old.name(), it)));
            let defaults = lost_defaults(old, new, self.drop_fields);
            if !defaults.is_empty() && objects::any_exist(cluster, old).await? {
                reasons.extend(defaults);
            }
        }
        if !reasons.is_empty() {
            return Ok(Verdict::Refused(reasons));
        }
        if !is_later {
            self.remark_on(old, new);
        }
        Ok(if is_later { Verdict::Later } else { Verdict::First(write) })
    }

    /// Why a conversion that is meant for the new versions would not be there for them.
    fn missing_conversion(&self, old: Crd, new: Crd, users: &Users) -> Option<String> {
        let plugin = self.program.name.as_str();
        let converts = self.program.manifest.webhooks.conversion(&new.at("v1").kind).is_some();
        if !needs_more_conversion(old, new) {
            return None;
        }
        match users.conversion_gap(new) {
            Some((other, version)) if other != plugin || !converts => Some(format!(
                "plugin {other} converts it, but not its version {version}; first push a version \
                 of that plugin which does"
            )),
            None if new.has_webhook() || !converts => None,
            _ => Some(format!(
                "its versions change before the conversion of plugin {plugin} is registered, so \
                 the server would pass one version off as another; first install a plugin version \
                 that converts and uses only {}, with the kind under `admission.convert` in its \
                 grants, and wait until `windlass status` says Registered",
                Vec::from_iter(old.served()).join(" and ")
            )),
        }
    }

    /// The plugin must be able to become active on the CRD as it is.
    fn can_wait_for_conversion(&self, old: Crd, new: Crd, users: &Users) -> bool {
        let (Program { name, manifest, .. }, kind) = (self.program, new.at("v1").kind);
        let Writer::Patient(grant) = self.writer else { return false };
        let needed = manifest.kinds().filter(|used| !used.optional).map(|used| used.kind());
        let mut needed = needed.filter(|kind| old.defines(kind));
        manifest.webhooks.conversion(&kind).is_some()
            && grant.allows(Phase::Convert, &kind)
            && users.conversion_gap(new).is_none_or(|(converter, _)| converter == name)
            && needed.all(|kind| old.served().contains(kind.version()))
    }

    fn reasons_in(&self, name: &str, damage: &objects::Damage) -> Vec<String> {
        let objects::Damage { from, to, pruned, invalid } = damage;
        let (schema, or_convert) = match from == to {
            true => (format!("the new schema of {to}"), ""),
            false => (
                format!("with no conversion from {from}, the schema of {to}"),
                "have the plugin convert the kind, ",
            ),
        };
        let loss = pruned.describe().and_then(|it| {
            let fix =
                format!("Keep those fields, {or_convert}or accept the loss with --drop-fields");
            unless_accepted(
                name,
                format!("{schema} would drop fields of {it}"),
                &fix,
                self.drop_fields,
            )
        });
        let refusal = invalid.describe().map(|it| {
            format!("{schema} would not accept {it}. Correct those first, {or_convert}or relax it")
        });
        loss.into_iter().chain(refusal).collect()
    }

    fn remark_on(&self, old: Crd, new: Crd) {
        let name = old.name();
        for version in old.served().into_iter().filter(|version| !new.has(version)) {
            warn(format!(
                "CRD {name} loses {version}, and server-side apply fails on an object whose \
                 managedFields still name it; if any may, set `served: false` and run `windlass \
                 migrate {name}` before you take a version out"
            ));
        }
        if let Some(tool) = old.manager().filter(|_| !matches!(self.writer, Writer::Other)) {
            warn(format!(
                "{tool} manages CRD {name} too, and may undo this; change its copy as well"
            ));
        }
    }
}
