//! Every link within the repository leads to a file, and to a heading in it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use regex::Regex;
use walkdir::WalkDir;
use windlass_e2e::{repo, repo_text};

use super::anchor;

/// The text files that are not built or downloaded. It asks no Git, which a source archive lacks.
fn sources() -> impl Iterator<Item = (PathBuf, String)> {
    let files = WalkDir::new(repo("")).into_iter().filter_entry(|entry| {
        let name = entry.file_name().to_string_lossy();
        let is_hidden = name.starts_with('.') && !matches!(&*name, ".ci" | ".github");
        let is_built =
            entry.file_type().is_dir() && matches!(&*name, "target" | "dist" | "node_modules");
        entry.depth() == 0 || !(is_hidden || is_built)
    });
    files
        .flatten()
        .filter_map(|it| Some((it.path().to_owned(), fs::read_to_string(it.path()).ok()?)))
}

fn is_markdown(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == "md")
}

fn links(markdown: &str) -> impl Iterator<Item = String> {
    Parser::new_ext(markdown, Options::ENABLE_TABLES).filter_map(|event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
            (!dest_url.contains(':')).then(|| dest_url.into_string())
        }
        _ => None,
    })
}

fn anchors(markdown: &str) -> Vec<String> {
    let (mut anchors, mut seen, mut heading) = (Vec::new(), BTreeMap::new(), String::new());
    for event in Parser::new(markdown) {
        match event {
            Event::Start(Tag::Heading { .. }) => heading.clear(),
            Event::Text(text) | Event::Code(text) => heading += &text,
            Event::End(TagEnd::Heading(_)) => {
                let name = anchor(&heading);
                let repeats = *seen.entry(name.clone()).and_modify(|it| *it += 1).or_insert(0);
                anchors.push(if repeats == 0 { name } else { format!("{name}-{repeats}") });
            }
            _ => {}
        }
    }
    anchors
}

/// `link` is relative to the file `from`.
fn leads_somewhere(from: &Path, link: &str) -> bool {
    let (file, heading) = link.split_once('#').unwrap_or((link, ""));
    let target = if file.is_empty() { from.to_owned() } else { from.with_file_name(file) };
    if heading.is_empty() {
        return target.exists();
    }
    let page = if target.is_dir() { target.join("README.md") } else { target };
    fs::read_to_string(page).is_ok_and(|text| anchors(&text).iter().any(|it| it == heading))
}

#[track_caller]
fn assert_all_lead_somewhere(links: Vec<(PathBuf, PathBuf, String)>) {
    assert!(links.len() > 10, "the search found next to nothing: {links:?}");
    let broken = links.iter().filter(|(_, base, link)| !leads_somewhere(base, link));
    let broken =
        Vec::from_iter(broken.map(|(file, _, link)| format!("{}: {link}", file.display())));
    assert!(broken.is_empty(), "no such file or heading:\n{}", broken.join("\n"));
}

#[test]
fn every_relative_link_in_markdown_leads_to_a_file_and_a_heading() {
    let mut found = Vec::new();
    for (path, text) in sources().filter(|(path, _)| is_markdown(path)) {
        // A template's links are those of the project that is made from it.
        if !path.starts_with(repo("host/cli/templates")) {
            found.extend(links(&text).map(|link| (path.clone(), path.clone(), link)));
        }
    }
    assert_all_lead_somewhere(found);
}

#[test]
fn every_page_that_code_the_chart_or_an_alert_names_exists() {
    let page = Regex::new(r"(?:^|[^\w/])(docs/[\w/-]+\.md(?:#[\w-]+)?)").unwrap();
    let mut found = Vec::new();
    for (path, text) in sources() {
        let named = page.captures_iter(&text).map(|it| it[1].to_owned());
        found.extend(named.map(|link| (path.clone(), repo("README.md"), link)));
    }
    assert_all_lead_somewhere(found);
}

#[test]
fn the_index_lists_every_page_of_the_manual() {
    let listed =
        Vec::from_iter(links(&repo_text("docs/README.md")).map(|link| repo("docs").join(link)));
    for page in WalkDir::new(repo("docs")).into_iter().map(|it| it.unwrap().into_path()) {
        let needs_entry = is_markdown(&page) && page != repo("docs/README.md");
        assert!(!needs_entry || listed.contains(&page), "docs/README.md lacks {}", page.display());
    }
}

#[test]
fn a_missing_file_or_heading_is_noticed() {
    let from = repo("docs/tutorial.md");
    assert!(leads_somewhere(&from, "concepts.md#step-and-plan"));
    for link in ["concept.md", "concepts.md#steps-and-plans", "#step-and-plan"] {
        assert!(!leads_somewhere(&from, link), "{link}");
    }
}
