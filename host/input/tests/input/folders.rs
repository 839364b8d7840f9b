//! Folders as projects and editors leave them.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use windlass_input::files;

fn folder_with(files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

fn found(folder: &Path) -> Vec<String> {
    let files = files::expand(folder).unwrap();
    files.iter().map(|file| file.strip_prefix(folder).unwrap().display().to_string()).collect()
}

#[test]
fn links_are_followed_once_and_an_editors_lock_is_no_error() {
    let folder = folder_with(&[("in/a/x.yaml", ""), ("out/y.json", "")]);
    let root = folder.path().join("in");
    for (link, target) in
        [("a/up", ".."), ("b", "a"), ("c", "../out"), (".#x.yaml", "gone"), ("notes", "gone")]
    {
        symlink(target, root.join(link)).unwrap();
    }
    assert_eq!(found(&root), ["a/x.yaml", "c/y.json"]);

    symlink("gone", root.join("lost.yaml")).unwrap();
    let error = files::objects(&[root]).unwrap_err().to_string();
    assert!(error.contains("lost.yaml: cannot read it"), "{error}");
}

#[test]
fn scenarios_and_generated_folders_are_left_out_unless_they_are_named() {
    let folder = folder_with(&[
        ("a/scenarios/fixtures/x.yaml", ""),
        ("a/scenarios/story.yaml", "steps: []"),
        ("b/scenarios/x.yaml", "kind: Scenario\nsteps: []"),
        ("target/CACHEDIR.TAG", ""),
        ("target/x.json", ""),
    ]);
    assert_eq!(found(folder.path()), ["b/scenarios/x.yaml"]);
    assert_eq!(found(&folder.path().join("a/scenarios")), ["fixtures/x.yaml", "story.yaml"]);
    assert_eq!(found(&folder.path().join("target")), ["x.json"]);
}
