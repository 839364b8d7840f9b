//! What a server will make of a manifest, as far as that is known without asking one.
//!
//! This is stricter than [`Manifest::parse`], which must go on accepting every released component.

mod paths;

use windlass_cluster::Served;
use windlass_input as input;
use windlass_model::{Access, ExtraRule, Kind, KindUse, Manifest, Resource, Subresource};

use super::builtin::{self, BuiltIn};

/// Each entry gives a cause and its fix.
#[derive(Debug, Default)]
pub struct ManifestReview {
    /// What no server honours.
    pub errors: Vec<String>,
    /// What a server accepts, but is unlikely to be meant.
    pub warnings: Vec<String>,
}

pub fn review_manifest(manifest: &Manifest) -> ManifestReview {
    let mut review = ManifestReview::default();
    manifest.kinds().for_each(|used| review.kind(used));
    let mut of_members = ManifestReview::default();
    manifest.member_uses.iter().for_each(|used| of_members.kind(used));
    let in_members = |fault| format!("memberUses: {fault}");
    review.errors.extend(of_members.errors.into_iter().map(in_members));
    review.warnings.extend(of_members.warnings.into_iter().map(in_members));
    for primary in manifest.primaries() {
        review.finalizer(primary, manifest.finalizer_of(primary).map(|name| name.as_str()));
        let owns = manifest.kinds().any(|used| used.grants(Access::Own) && !used.marks_owner());
        if owns && !builtin::may_own(&primary.kind()) {
            review.errors.push(format!(
                "the server does not let {} be an owner; replace `own` with create, patch and \
                 delete",
                primary.kind()
            ));
        }
    }
    for (phase, resource, _) in manifest.webhooks.all() {
        let in_list = |fault| format!("webhooks.{phase}: {fault}");
        let kind = &resource.kind;
        match resource_fault(&resource) {
            Some(fault) => review.errors.push(in_list(format!("kind {kind}: {fault}"))),
            None => review.warnings.extend(other_version(kind).map(in_list)),
        }
    }
    review.warnings.extend(manifest.extra_rules.iter().filter_map(rule_fault));
    review
}

impl ManifestReview {
    fn kind(&mut self, used: &KindUse) {
        let kind = used.kind();
        match kind_fault(used) {
            Some(fault) => self.errors.push(format!("kind {kind}: {fault}")),
            None => self.warnings.extend(other_version(&kind)),
        }
        if let Some(entry) = builtin::find(&kind) {
            self.built_in(used, entry);
        }
    }

    fn built_in(&mut self, used: &KindUse, entry: &BuiltIn) {
        let (mut errors, mut warnings) = (paths::selector_faults(used), paths::unknown_paths(used));
        // Every built-in kind with a status has the subresource.
        let no_status = |key: &str| format!("it has no status; remove `status` from its {key}");
        match (entry.served().status_subresource, used.has_status_subresource()) {
            _ if !used.writes_status() => {}
            (true, true) => {}
            (true, false) => {
                errors.push("its status is a subresource; set statusSubresource to true".into())
            }
            (false, _) if used.writes(Subresource::Status) => {
                errors.push(no_status("subresources"))
            }
            (false, true) => errors.push(no_status("access")),
            // The host runs this one, and the access lets it inherit children.
            (false, false) => warnings.push(no_status("access")),
        }
        if used.writes(Subresource::Scale) && !entry.has_scale() {
            errors.push(
                "it cannot be scaled; remove `scale` from its subresources, and use `patch` access"
                    .into(),
            );
        }
        let about_kind = |fault: String| format!("kind {}: {fault}", used.kind());
        self.errors.extend(errors.into_iter().map(about_kind));
        self.warnings.extend(warnings.into_iter().map(about_kind));
    }

    fn finalizer(&mut self, primary: &KindUse, finalizer: Option<&str>) {
        let Some(name) = finalizer.filter(|name| !name.contains('/')) else { return };
        let kind = primary.kind();
        let fault = |verdict: &str| {
            format!(
                "finalizer {name:?} has no slash, which the server {verdict} on {kind}; use a \
                 name such as {}/cleanup",
                name.to_lowercase()
            )
        };
        match builtin::find(&kind).is_none_or(BuiltIn::takes_any_finalizer) {
            true => self.warnings.push(fault("discourages")),
            false => self.errors.push(fault("refuses")),
        }
    }
}

fn kind_fault(used: &KindUse) -> Option<String> {
    let kind = used.kind();
    if builtin::is_unwatchable(&kind) {
        return Some(
            "the server does not let it be listed and watched, and the host watches every kind \
             that a plugin uses; remove it from the manifest"
                .into(),
        );
    }
    resource_fault(&used.resource())
}

fn resource_fault(used: &Resource) -> Option<String> {
    let Some(Served { resource, .. }) = builtin::find(&used.kind).map(BuiltIn::served) else {
        // Such a kind is served, and its requests can be intercepted.
        if builtin::is_unwatchable(&used.kind) {
            return None;
        }
        return unknown_kind_fault(used);
    };
    if resource.plural != used.plural {
        Some(format!("the server has no {:?}; set plural to {:?}", used.plural, resource.plural))
    } else if resource.cluster_scoped != used.cluster_scoped {
        let scope = if resource.cluster_scoped { "cluster-scoped" } else { "namespaced" };
        Some(format!("it is {scope}; set clusterScoped to {}", resource.cluster_scoped))
    } else {
        None
    }
}

/// A group with a dot may come from a CRD, a feature gate or another release of Kubernetes.
fn unknown_kind_fault(used: &Resource) -> Option<String> {
    let kind = &used.kind;
    let built_in = || super::built_in_kinds().map(|served| served.resource);
    let same_url = built_in()
        .find(|other| other.kind.api_version == kind.api_version && other.plural == used.plural);
    if let Some(other) = same_url {
        return Some(format!("the server calls it {0}; set kind to \"{0}\"", other.kind.kind));
    }
    if kind.may_be_custom() {
        let version = kind.version();
        let parts = [("version", version), ("kind", &kind.kind), ("plural", &used.plural)];
        let (part, text) =
            parts.into_iter().find(|(_, text)| !text.starts_with(char::is_alphabetic))?;
        return Some(format!("no CRD can have the {part} {text:?}; start it with a letter"));
    }
    let kinds: Vec<Kind> = built_in().map(|resource| resource.kind).collect();
    let names = || kinds.iter().map(|other| other.kind.as_str());
    let name = names()
        .find(|name| name.eq_ignore_ascii_case(&kind.kind))
        .or_else(|| input::nearest(&kind.kind, names()));
    let fix = match kinds.iter().find(|other| Some(other.kind.as_str()) == name) {
        Some(meant) => format!("did you mean {meant}?"),
        None => "correct its apiVersion and kind".into(),
    };
    Some(format!("Kubernetes has no such kind, and a CRD's group must have a dot; {fix}"))
}

/// Such a version has been removed, or is yet to come.
fn other_version(kind: &Kind) -> Option<String> {
    let served = super::built_in_kinds()
        .map(|served| served.resource.kind)
        .find(|other| other.group() == kind.group() && other.kind == kind.kind)?;
    (!builtin::is_built_in(kind)).then(|| {
        format!(
            "kind {kind}: Kubernetes {} does not serve this version by default; set apiVersion to \
             \"{}\"",
            builtin::RELEASE,
            served.api_version
        )
    })
}

/// The server stores any rule, even one that no request can match.
fn rule_fault(rule: &ExtraRule) -> Option<String> {
    let has_version = |group: &&String| group.contains('/') || *group == "v1";
    if let Some(group) = rule.api_groups.iter().find(has_version) {
        return Some(format!(
            "extraRules: the group {group:?} matches nothing; leave out the version, and write \
             \"\" for the core group"
        ));
    }
    let resource = rule.resources.iter().find(|name| name.starts_with(char::is_uppercase))?;
    Some(format!(
        "extraRules: the resource {resource:?} matches nothing; write its plural, in lower case"
    ))
}
