//! Tests of what a `COPY` takes from a folder.

use std::{
    fs,
    os::unix::fs::symlink,
    time::{Duration, SystemTime},
};

use dockerfile::{IgnoreRules, Selection};
use tempfile::TempDir;

use super::{Listing, select};
use crate::host::source_tree::SourceTree;

/// Makes a folder `context` with some files, and a file `outside` beside it.
fn sample() -> TempDir {
    let scratch = tempfile::tempdir().unwrap();
    for path in
        ["outside", "context/a.txt", "context/b.md", "context/src/main.c", "context/src/deep/x.md"]
    {
        let path = scratch.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "text").unwrap();
    }
    let outside = scratch.path().join("outside");
    for (name, target) in [
        ("in", "/src/deep"),
        ("up", "../outside"),
        ("out", outside.to_str().unwrap()),
        ("loop", "loop"),
    ] {
        symlink(target, scratch.path().join("context/src").join(name)).unwrap();
    }
    scratch
}

fn context(scratch: &TempDir) -> SourceTree {
    SourceTree::of_host(scratch.path()).unwrap().within("context".as_ref()).unwrap().unwrap()
}

fn from(sources: &str) -> Selection {
    Selection { sources: sources.split(' ').map(str::to_owned).collect(), ..Selection::default() }
}

fn names(listing: &Listing) -> String {
    let names = listing.items.iter().map(|item| item.name.to_str().unwrap());
    names.filter(|name| !name.is_empty()).collect::<Vec<_>>().join(" ")
}

#[test]
fn sources_are_files_contents_of_folders_or_patterns() {
    let scratch = sample();
    let with_parents = |sources| Selection { keeps_parents: true, ..from(sources) };
    for (selection, ignored, expected) in [
        (from("a.txt ./src/main.c"), "", "a.txt main.c"),
        (from("src"), "", "deep deep/x.md in loop main.c out up"),
        (from("*.md src/d*/*.md none*"), "", "b.md x.md"),
        (from("/src/in/ ../a.txt"), "", "x.md a.txt"),
        (from("."), "src\n*.md", "a.txt"),
        (from("."), "*\n!src/deep/x.md", "src/deep/x.md"),
        (from("*"), "*", ""),
        (Selection { excluded: vec!["*.md".into(), "src".into()], ..from(". b.md") }, "", "a.txt"),
        (with_parents("src/*.c src/./deep/x.md"), "", "src/main.c deep/x.md"),
    ] {
        let listing = select(&context(&scratch), &selection, &IgnoreRules::parse(ignored)).unwrap();
        assert_eq!(names(&listing), expected, "{selection:?}");
    }
}

#[test]
fn no_source_leads_out_of_the_context_or_to_what_is_ignored() {
    let scratch = sample();
    for (source, ignored, cause) in [
        ("../outside", "", "there is no ../outside"),
        ("src/up", "", "there is no src/up"),
        ("src/out", "", "there is no src/out"),
        ("src/loop", "", "Too many levels"),
        ("b.md", "*.md", "there is no b.md"),
        ("src/in", "src/deep", "there is no src/in"),
        ("src/in", "src/in", "there is no src/in"),
    ] {
        let Err(error) = select(&context(&scratch), &from(source), &IgnoreRules::parse(ignored))
        else {
            panic!("{source} was found");
        };
        assert!(error.cause.contains(cause), "{error:?}");
    }
}

#[test]
fn a_digest_follows_the_content_and_a_stamp_needs_settled_files() {
    let scratch = sample();
    let tree = context(&scratch);
    let list = || select(&tree, &from("."), &IgnoreRules::default()).unwrap();
    let later = SystemTime::now() + Duration::from_secs(3600);
    let first = list();
    let digest = first.digest(&tree).unwrap();
    assert_eq!(first.stamp(SystemTime::now() - Duration::from_secs(3600)), None);

    fs::write(scratch.path().join("context/a.txt"), "text").unwrap();
    assert_eq!(list().digest(&tree).unwrap(), digest);
    fs::write(scratch.path().join("context/a.txt"), "other").unwrap();
    assert_ne!(list().digest(&tree).unwrap(), digest);
    assert_ne!(list().stamp(later).unwrap(), first.stamp(later).unwrap());
}
