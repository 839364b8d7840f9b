//! From `KIND/NAME` to the plugins that decide about that object, run on the caller's machine.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use windlass_cluster::SystemClock;
use windlass_input as input;
use windlass_model::names::is_path_segment;
use windlass_model::status::PluginStatus;
use windlass_model::text::one_line;
use windlass_model::{
    DEFAULT_HOST_NAMESPACE, Deletion, Key, KindUse, Manifest, Object, ObjectRef, PrimaryKey,
    Program, Reach, Skip,
};
use windlass_reconcile::{Engine, Reconciler};
use windlass_source::{Saved, SavedVersion};

use crate::connect::ConnectArgs;
use crate::install::{
    Installation, manifest_of, namespaces_of, parse_namespace, parse_plugin_name,
};
use crate::output::progress;
use crate::version::open_stored;

#[derive(Debug, clap::Args)]
pub struct SubjectArgs {
    /// A primary, or a child of one, such as Workload/shop; leave it out for a plugin that has no
    /// primary kind
    #[arg(value_name = "KIND/NAME", value_parser = parse_named, required_unless_present = "plugin")]
    object: Option<Named>,

    /// The object's namespace [default: the context's]
    #[arg(short = 'n', long, value_name = "NAME", value_parser = parse_namespace)]
    namespace: Option<String>,

    /// Ask this plugin only
    #[arg(long, value_name = "NAME", value_parser = parse_plugin_name)]
    plugin: Option<String>,

    /// The namespace that the host runs in
    #[arg(long, value_name = "NAME", env = "WINDLASS_NAMESPACE")]
    #[arg(default_value = DEFAULT_HOST_NAMESPACE, value_parser = parse_namespace)]
    host_namespace: String,

    #[command(flatten)]
    connect: ConnectArgs,
}

#[derive(Clone, Debug)]
struct Named {
    kind: String,
    name: String,
}

fn parse_named(text: &str) -> Result<Named, &'static str> {
    match text.split_once('/') {
        Some((kind, name)) if !kind.is_empty() && is_path_segment(name) => {
            Ok(Named { kind: kind.to_lowercase(), name: name.to_owned() })
        }
        _ => Err("write it as KIND/NAME, such as Workload/shop, and give the namespace with -n"),
    }
}

impl Named {
    /// As for kubectl: the kind or its plural, in any case, with or without the group.
    fn is_of(&self, used: &KindUse) -> bool {
        let mut parts = self.kind.splitn(2, '.');
        let (word, group) = (parts.next().unwrap_or_default(), parts.next());
        (used.kind.eq_ignore_ascii_case(word) || used.plural == word)
            && group.is_none_or(|group| used.kind().group() == group)
    }
}

/// One plugin, and the key under which it decides about the object.
pub struct Subject {
    pub plugin: String,
    pub status: PluginStatus,
    pub manifest: Manifest,
    pub key: PrimaryKey,
    /// The object that was named, if that is not the primary.
    pub through: Option<ObjectRef>,
}

impl SubjectArgs {
    /// At least one subject, or else an error that says why no plugin decides about the object.
    pub async fn resolve(&self) -> Result<(Installation, Vec<Subject>)> {
        let connection = self.connect.connect().await?;
        let namespace = self.namespace.as_ref().unwrap_or(&connection.default_namespace);
        let installation = Installation::open(connection.cluster, &self.host_namespace).await?;
        let mut statuses = installation.statuses().await?;
        if let Some(plugin) = &self.plugin {
            statuses.retain(|(name, _)| name == plugin);
            if statuses.is_empty() {
                return Err(installation.unknown_plugin(plugin).await);
            }
        }
        let mut subjects = Vec::new();
        for (plugin, status) in &statuses {
            if let Some(manifest) = manifest_of(status)
                && let Some((key, through)) =
                    self.key_for(&installation, &manifest, plugin, namespace).await?
            {
                let (plugin, status) = (plugin.clone(), status.clone());
                subjects.push(Subject { plugin, status, manifest, key, through });
            }
        }
        // Where plugins divide a kind's namespaces, only the one that has this namespace matters.
        if subjects.iter().any(|subject| subject.is_in_reach(&installation)) {
            subjects.retain(|subject| subject.is_in_reach(&installation));
        }
        if subjects.is_empty() {
            return Err(self.nobody(&installation, &statuses));
        }
        Ok((installation, subjects))
    }

    async fn key_for(
        &self,
        installation: &Installation,
        manifest: &Manifest,
        plugin: &str,
        namespace: &str,
    ) -> Result<Option<(PrimaryKey, Option<ObjectRef>)>> {
        let Some(named) = &self.object else {
            return Ok(manifest.primaries().is_empty().then(|| (PrimaryKey::default(), None)));
        };
        let Some((index, used)) = manifest.kinds().enumerate().find(|(_, used)| named.is_of(used))
        else {
            return Ok(None);
        };
        let key_of = |used: &KindUse, name: &str| {
            Key::new(if used.cluster_scoped { "" } else { namespace }, name)
        };
        let object = ObjectRef::new(used.kind(), key_of(used, &named.name));
        if manifest.primaries().is_empty() {
            return Ok(Some((PrimaryKey::default(), Some(object))));
        }
        if manifest.is_primary(index) {
            return Ok(Some((PrimaryKey::new(used, object.key), None)));
        }
        let child = installation.get(&used.resource(), &object.key).await?;
        let ours = child.as_ref().filter(|it| it.applied_by().is_none_or(|by| by == plugin));
        let owner = ours.and_then(|child| PrimaryKey::of_owners(child, manifest).next());
        Ok(owner.map(|key| (key, Some(object))))
    }

    fn nobody(
        &self,
        installation: &Installation,
        statuses: &[(String, PluginStatus)],
    ) -> anyhow::Error {
        let manifests: Vec<Manifest> =
            statuses.iter().filter_map(|(_, status)| manifest_of(status)).collect();
        let primaries =
            || manifests.iter().flat_map(Manifest::primaries).map(|primary| primary.kind.as_str());
        let host = &installation.namespace;
        let mut message = match &self.object {
            None => "name the object to decide about, as KIND/NAME".to_owned(),
            Some(named)
                if manifests.iter().flat_map(Manifest::kinds).any(|used| named.is_of(used)) =>
            {
                format!(
                    "{}/{} does not exist in that namespace, or is no child of a plugin in {host}; \
                     name the primary instead",
                    named.kind, named.name
                )
            }
            Some(Named { kind, .. }) => {
                let nearest = input::nearest(kind, primaries());
                let hint = nearest.map(|it| format!("; did you mean {it}?")).unwrap_or_default();
                format!("no running plugin in {host} reconciles the kind {kind}{hint}")
            }
        };
        for (plugin, status) in statuses.iter().filter(|(_, status)| status.active.is_none()) {
            let PluginStatus { phase, message: why, .. } = status;
            message += &one_line(&format!("; plugin {plugin} is {phase}: {why}"));
        }
        anyhow!(message)
    }
}

impl Subject {
    /// None for a plugin that decides for the whole cluster.
    pub fn primary(&self) -> Option<ObjectRef> {
        self.key.reference(&self.manifest)
    }

    pub fn title(&self) -> String {
        self.primary().map_or_else(|| "the cluster".to_owned(), |primary| primary.to_string())
    }

    fn is_in_reach(&self, installation: &Installation) -> bool {
        let reach = Reach::new(&installation.namespace, namespaces_of(&self.status));
        self.key.kind_in(&self.manifest).is_none_or(|(_, primary)| reach.sees(primary, &self.key))
    }

    /// The primary, or what it is about the primary that keeps the plugin from being called.
    pub async fn examine(
        &self,
        installation: &Installation,
    ) -> Result<Result<Option<Object>, String>> {
        let Some((_, primary)) = self.key.kind_in(&self.manifest) else {
            return Ok(Ok(None));
        };
        let Some(object) = installation.get(&primary.resource(), &self.key).await? else {
            let title = self.title();
            bail!("{title} does not exist; check the name, and the namespace given with -n");
        };
        let finalizer = self.manifest.finalizer_of(primary);
        let holds_finalizer = finalizer.is_some_and(|finalizer| object.has_finalizer(finalizer));
        Ok(if !self.is_in_reach(installation) {
            Err(match namespaces_of(&self.status) {
                Some(namespaces) if self.key.namespace != installation.namespace => format!(
                    "the plugin works only in {}; see `namespaces` in its plugin.yaml",
                    namespaces.join(", ")
                ),
                _ => "no plugin may use the host's own namespace".to_owned(),
            })
        } else if !primary.selector.matches(&object) {
            Err(format!("its labels do not match the plugin's selector, {}", primary.selector))
        } else if object.terminating && !holds_finalizer {
            Err(Skip::Terminating.to_string())
        } else if Deletion::of(&object) == Some(Deletion::Orphaning) {
            Err(Skip::Orphaning.to_string())
        } else {
            Ok(Some(object))
        })
    }

    /// The version that has this key, on what the cluster holds now.
    pub async fn reconciler(
        &self,
        installation: &Installation,
    ) -> Result<(SavedVersion, Arc<Reconciler>)> {
        let active =
            saved_program(installation, &self.plugin, |saved| saved.version_for(&self.key)).await?;
        let (version, program) =
            active.with_context(|| format!("plugin {} has no active version", self.plugin))?;
        Ok((version, reconciler(&engine(installation), program).await?))
    }
}

/// The version that the host runs, compiled here.
pub async fn active_program(
    installation: &Installation,
    plugin: &str,
) -> Result<Option<(SavedVersion, Arc<Program>)>> {
    saved_program(installation, plugin, |saved| &saved.active).await
}

async fn saved_program(
    installation: &Installation,
    plugin: &str,
    pick: impl Fn(&Saved) -> &SavedVersion,
) -> Result<Option<(SavedVersion, Arc<Program>)>> {
    let store = installation.store();
    let Some(saved) = store.saved(plugin).await?.filter(|saved| !saved.removed) else {
        return Ok(None);
    };
    let stored = store.open(plugin, pick(&saved)).await?;
    Ok(Some((pick(&saved).clone(), open_stored(stored, plugin, &installation.namespace).await?)))
}

pub fn engine(installation: &Installation) -> Arc<Engine> {
    Engine::new(installation.cluster.clone(), Arc::new(SystemClock))
}

/// Lists every kind of the program with the caller's credentials.
pub async fn reconciler(engine: &Arc<Engine>, program: Arc<Program>) -> Result<Arc<Reconciler>> {
    let plugin = program.name.clone();
    let plurals = Vec::from_iter(program.manifest.kinds().map(|used| used.plural.as_str()));
    progress(format!("{plugin}: listing {}", plurals.join(", ")));
    let listed = engine.reconciler_as_caller(program).await;
    listed.with_context(|| format!("cannot run plugin {plugin} here, with your credentials"))
}
