//! The member clusters that `plan`'s flags describe.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use serde_json::json;
use windlass_harness::memory;
use windlass_input::files;
use windlass_model::names::{is_dns_label, is_dns_subdomain, is_label_value, is_qualified_name};
use windlass_model::time::Millis;
use windlass_model::{Member, MemberState, Program};
use windlass_reconcile::Snapshot;

use crate::output::{progress, warn};

#[derive(Debug, clap::Args)]
pub struct MemberArgs {
    /// A member cluster that is ready, with the objects in this file or folder; may be repeated
    #[arg(long, value_name = "NAME[=PATH]", value_parser = parse_member, help_heading = "Members")]
    member: Vec<(String, Option<PathBuf>)>,

    /// A member cluster that is unreachable; may be repeated
    #[arg(long, value_name = "NAME", value_parser = parse_name, help_heading = "Members")]
    unreachable: Vec<String>,

    /// A label of one of those; may be repeated
    #[arg(long, value_name = "NAME:KEY=VALUE", value_parser = parse_label, help_heading = "Members")]
    member_label: Vec<(String, String, String)>,
}

fn parse_name(text: &str) -> Result<String, &'static str> {
    let is_name = |name: &str| is_dns_subdomain(name) || (!name.is_empty() && is_label_value(name));
    let is_valid = match text.split_once('/') {
        Some((namespace, name)) => is_dns_label(namespace) && is_name(name),
        None => is_name(text),
    };
    is_valid.then(|| text.to_owned()).ok_or("a member has a name such as eu or fleet/eu")
}

fn parse_member(text: &str) -> Result<(String, Option<PathBuf>), &'static str> {
    let form = "write it as NAME=PATH, such as eu=eu.yaml, or as NAME for an empty member";
    let (name, path) = match text.split_once('=') {
        Some((_, "")) => return Err(form),
        Some((name, path)) => (name, Some(path.into())),
        // Or a forgotten name would make an empty member of a file.
        None if [".yaml", ".yml", ".json"].iter().any(|it| text.ends_with(it)) => return Err(form),
        None => (text, None),
    };
    Ok((parse_name(name).map_err(|_| form)?, path))
}

fn parse_label(text: &str) -> Result<(String, String, String), &'static str> {
    match text.split_once(':').and_then(|(name, label)| Some((name, label.split_once('=')?))) {
        Some((name, (key, value))) if is_qualified_name(key) && is_label_value(value) => {
            Ok((parse_name(name)?, key.into(), value.into()))
        }
        _ => Err("write it as NAME:KEY=VALUE, such as eu:zone=west"),
    }
}

impl MemberArgs {
    /// The hub's snapshot with these members. `namespace` is that of objects that name none.
    pub fn join(
        &self,
        mut snapshot: Arc<Snapshot>,
        program: &Program,
        namespace: &str,
        now: Millis,
    ) -> Result<Arc<Snapshot>> {
        let (plugin, members) = (&program.name, self.members(now)?);
        match (members.is_empty(), program.manifest.member_uses.is_empty()) {
            (false, true) => bail!(
                "plugin {plugin} has no memberUses, so it sees no member; give all its objects with -f"
            ),
            (true, false) => progress(format!(
                "note: plugin {plugin} has no members unless you name them with --member"
            )),
            _ => {}
        }
        for (name, member) in members {
            let paths = self.member.iter().filter(|(of, _)| of == name).flat_map(|(_, path)| path);
            let documents = files::objects(&Vec::from_iter(paths.cloned()));
            let documents = documents.with_context(|| format!("member {name}"))?;
            let imported = memory::import(&documents, &in_a_member(program)?, namespace, now)?;
            imported.warnings.iter().for_each(warn);
            for kind in imported.absent.iter().filter(|_| member.is_ready()) {
                progress(format!(
                    "note: the optional kind {kind} is absent in member {name}, as its files lack \
                     the CRD"
                ));
            }
            snapshot = snapshot.with_member(member, imported.objects, &imported.absent);
        }
        Ok(snapshot)
    }

    fn members(&self, since: Millis) -> Result<BTreeMap<&str, Member>> {
        let new =
            |name: &str, state| Member { name: name.into(), state, since, ..Member::default() };
        let ready = self.member.iter().map(|(name, _)| (&**name, new(name, MemberState::Ready)));
        let mut members = BTreeMap::from_iter(ready);
        for name in &self.unreachable {
            let message = "--unreachable names it".into();
            let member = Member { message, ..new(name, MemberState::Unreachable) };
            if members.insert(name, member).is_some_and(|it| it.is_ready()) {
                bail!("both --member and --unreachable name {name}; keep one");
            }
        }
        for (name, key, value) in &self.member_label {
            let member = members.get_mut(name.as_str()).with_context(|| {
                format!("--member-label names {name}, which is no member; add --member {name}")
            })?;
            member.labels.insert(key.into(), value.into());
        }
        Ok(members)
    }
}

/// The program with its members' kinds in the place of the hub's, to read a member's files by.
fn in_a_member(program: &Program) -> Result<Program> {
    let hub = &program.manifest;
    let manifest = json!({"name": hub.name, "version": hub.version, "uses": hub.member_uses});
    Ok(Program { manifest: Arc::new(serde_json::from_value(manifest)?), ..program.clone() })
}
