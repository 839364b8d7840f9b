//! The pages in docs/reference: an introduction that people write, and tables made from a schema.

use std::{env, fs};

use serde::de::DeserializeOwned;
use windlass_e2e::{Value, parse_yaml, repo, repo_text};
use windlass_harness::schemas;
use windlass_model::{Grants, Manifest, PluginConfig, status};

use super::code_blocks;
use super::schema_tables::Tables;

const REGENERATE: &str =
    "WINDLASS_REGENERATE=1 cargo test --release --workspace --test authoring manual::reference";
const MARK: &str = "<!-- The rest is generated.";

/// Returns the page's example.
#[track_caller]
fn check_page(name: &str, schema: &Value, with_defaults: bool) -> String {
    let path = format!("docs/reference/{name}.md");
    let page = repo_text(&path);
    let (introduction, _) = page.split_once(MARK).unwrap_or_else(|| panic!("{path} lacks {MARK}"));
    let current = format!(
        "{introduction}{MARK} Change the doc comments in host/model, and run:\n{REGENERATE} -->\n{}",
        Tables::of(schema).render(with_defaults)
    );
    if env::var_os("WINDLASS_REGENERATE").is_some() {
        fs::write(repo(&path), current).unwrap();
    } else {
        assert!(page == current, "{path} is out of date; run: {REGENERATE}");
    }
    code_blocks(introduction).remove(0).1
}

fn parsed<T: DeserializeOwned>(yaml: &str) -> T {
    serde_json::from_value(parse_yaml(yaml).remove(0)).unwrap()
}

#[test]
fn the_page_on_plugin_yaml_is_current_and_its_example_is_valid() {
    let example = check_page("plugin-yaml", &schemas::plugin_config().parse().unwrap(), true);
    assert_eq!(parsed::<PluginConfig>(&example).fault(), None);
}

#[test]
fn the_page_on_grants_yaml_is_current_and_its_example_is_valid() {
    let example = check_page("grants-yaml", &schemas::grants().parse().unwrap(), true);
    let grants: Grants = parsed(&example);
    assert_eq!(grants.members.unwrap().fault(), None);
    assert_eq!(grants.admission.fault(), None);
    assert_eq!(grants.services["dns"].check(), Ok(()));
}

#[test]
fn the_page_on_the_manifest_is_current_and_its_example_is_valid() {
    let example = check_page("manifest", &schemas::manifest().parse().unwrap(), true);
    Manifest::parse(&example).unwrap();
}

#[test]
fn the_page_on_plugin_status_is_current_and_its_example_has_only_real_fields() {
    let crd = status::crd();
    let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"];
    let example = parse_yaml(&check_page("pluginstatus", schema, false)).remove(0);
    let known = status::PluginStatus::from_object(&example).unwrap().to_object("", "");

    let differences = json_patch::diff(&example["status"], &known["status"]);
    let is_default = |it: &_| matches!(it, json_patch::PatchOperation::Add(_));
    assert!(differences.iter().all(is_default), "{differences}");
}
