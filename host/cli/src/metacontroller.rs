//! Turns Metacontroller's controllers and their hook into a plugin's project.
//!
//! What Metacontroller does at run time is done by an adapter that is copied into the project, from
//! templates/metacontroller. This side works out the manifest, and what is lost on the way.

mod config_map;
mod controllers;
mod deployment;
mod files;
mod hook;
mod kinds;
mod manifest;
mod related;
mod sandbox;
mod schemas;

use std::path::{Path, PathBuf};
use std::slice;

use anyhow::{Result, ensure};
use serde_json::json;
use windlass_input::Document;
use windlass_input::files::{name as file_name, objects};
use windlass_model::text::one_line;

use self::deployment::Deployment;
use self::hook::Hook;
use self::kinds::Kinds;
use crate::project::Project;

pub struct Inputs {
    pub file: PathBuf,
    pub hook: PathBuf,
    pub crds: Vec<PathBuf>,
    pub examples: Vec<PathBuf>,
    pub related: Vec<String>,
    /// The names of the controllers to import, or none for all.
    pub only: Vec<String>,
    pub name: Option<String>,
}

pub struct Import {
    pub project: Project,
    /// What is not carried over, or needs a look.
    pub notes: Vec<String>,
}

impl Import {
    pub fn read(inputs: Inputs, dir: &Path) -> Result<Self> {
        let mut notes = Vec::new();
        let documents = objects(slice::from_ref(&inputs.file))?;
        let controllers =
            controllers::read(&file_name(&inputs.file), &documents, &inputs.only, &mut notes)?;
        let given_crds = objects(&inputs.crds)?;
        let kinds = Kinds::with_crds(documents.iter().chain(&given_crds))?;
        ensure!(
            inputs.crds.is_empty() || given_crds.iter().any(kinds::is_crd),
            "--crd names no CustomResourceDefinition; give it the file that defines the kind"
        );
        let hook_objects = config_map::objects_in(&inputs.hook)?;
        let is_new = |it: &&Document| documents.iter().all(|known| known.value() != it.value());
        let all =
            Vec::from_iter(documents.iter().chain(hook_objects.iter().flatten().filter(is_new)));
        let deployment = Deployment::find(&all, &controllers, &mut notes);
        let hook = Hook::read(&inputs.hook, hook_objects.as_deref(), &controllers, &deployment)?;
        notes.extend(sandbox::obstacles(&hook));
        notes.extend(deployment.missing_environment(hook.sources().map(|(_, text)| text)));

        let name = inputs.name.unwrap_or_else(|| plugin_name(&controllers));
        let mut project = Project::new(hook.language, dir, Some(name))?;
        let related = related::kinds(&inputs.related, &controllers, &hook, &kinds, &mut notes)?;
        let derived = manifest::derive(&project.name, &controllers, &related, &kinds, &mut notes)?;

        let is_parent = |it: &&Document| derived.is_parent(it.value());
        let given_examples = objects(&inputs.examples)?;
        let examples =
            Vec::from_iter(given_examples.iter().chain(documents.iter().filter(is_parent)));
        let others = all.into_iter().filter(|it| !is_parent(it) && !kinds::is_crd(it));
        notes.extend(left_out(others));

        let description = json!({
            "controllers": Vec::from_iter(controllers.iter().map(|it| &it.object)),
            "hook": hook.description(&deployment),
            "manifest": derived.manifest,
            "omitFromStatus": derived.omit_from_status,
        });
        let notes = Vec::from_iter(notes.iter().map(|note| one_line(note)));
        project.add("controller.json", format!("{description:#}\n"));
        project.add("schemas.json", schemas::file(&derived.written));
        files::add_code(&mut project, hook);
        files::add_objects(&mut project, &kinds.crds, &examples);
        files::add_config(&mut project, &controllers);
        files::add_readme(&mut project, &controllers, !kinds.crds.is_empty(), &notes);
        Ok(Self { project, notes })
    }
}

/// A controller's name may have dots, and be longer than a plugin's.
fn plugin_name(controllers: &[controllers::Controller]) -> String {
    let name = controllers.first().map_or("", |it| it.name).replace('.', "-");
    String::from_iter(name.chars().take(63)).trim_end_matches('-').to_owned()
}

fn left_out<'a>(documents: impl Iterator<Item = &'a Document>) -> Option<String> {
    let others = documents.filter(|it| !controllers::is_controller(it)).map(|it| {
        let text = |path| it.value().pointer(path).and_then(|it| it.as_str()).unwrap_or_default();
        format!("{} {}", text("/kind"), text("/metadata/name"))
    });
    let names = Vec::from_iter(others).join(", ");
    (!names.is_empty())
        .then(|| format!("the project leaves out {names}, as the plugin runs the hook itself"))
}
