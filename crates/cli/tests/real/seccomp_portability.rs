//! The system-call filter agrees with the libc crate about the targets that are not built here.

use std::{fs, path::PathBuf, process::Command};

use crate::world::REPOSITORY;

const CALLS: &str = "crates/jail/src/init/calls.rs";

/// Asks cargo where the libc crate's source is.
fn libc_sources() -> PathBuf {
    let arguments = "metadata --offline --format-version 1 --filter-platform host-tuple".split(' ');
    let output = Command::new(env!("CARGO")).current_dir(REPOSITORY).args(arguments).output();
    let metadata: serde_json::Value = serde_json::from_slice(&output.unwrap().stdout).unwrap();
    let packages = metadata["packages"].as_array().unwrap();
    let libc = packages.iter().find(|package| package["name"] == "libc").unwrap();
    PathBuf::from(libc["manifest_path"].as_str().unwrap()).with_file_name("src")
}

/// Returns the filter's source without the item that is compiled only for the other architecture.
fn source_for_target(filter: &str, target: &str) -> String {
    let other = if target.ends_with("aarch64") { "x86_64" } else { "aarch64" };
    let (before, rest) = filter.split_once(&format!("target_arch = \"{other}\"")).unwrap();
    let (_, after) = rest.split_once("\n}\n").unwrap();
    format!("{before}{after}")
}

#[test]
fn every_call_in_the_filter_has_a_number_on_each_target() {
    let filter = fs::read_to_string(format!("{REPOSITORY}/{CALLS}"));
    let filter = filter.unwrap();
    let linux = libc_sources().join("unix/linux_like/linux");
    let mut missing = Vec::new();
    for target in ["gnu/b64/aarch64", "musl/b64/aarch64", "gnu/b64/x86_64", "musl/b64/x86_64"] {
        // The filter's own constants count too.
        let mut known = filter.clone();
        for file in fs::read_dir(linux.join(target)).unwrap() {
            known += &fs::read_to_string(file.unwrap().path()).unwrap();
        }
        let compiled = source_for_target(&filter, target);
        for word in compiled.split(|c: char| !c.is_ascii_alphanumeric() && c != '_') {
            if word.starts_with("SYS_") && !known.contains(&format!("const {word}:")) {
                missing.push(format!("{word} on {target}"));
            }
        }
    }
    assert!(missing.is_empty(), "{missing:?}");
}

#[test]
fn each_32_bit_number_in_the_filter_is_that_of_its_call() {
    let path = libc_sources().join("unix/linux_like/linux/gnu/b32/x86/mod.rs");
    // The libc crate does not have this one yet. New calls have one number everywhere.
    let known = fs::read_to_string(path).unwrap() + "SYS_open_tree_attr: c_long = 467;";
    let table = fs::read_to_string(format!("{REPOSITORY}/{CALLS}")).unwrap();
    let mut checked = 0;
    for row in table.lines().map(str::trim) {
        let Some((kind @ ("call" | "i386_only"), rest)) = row.split_once("(\"") else { continue };
        let (name, rest) = rest.split_once('"').unwrap();
        let number = rest.split(", ").nth(if kind == "call" { 2 } else { 1 }).unwrap();
        let has_wide_form = known.contains(&format!("SYS_{name}32:"));
        let name = if has_wide_form { format!("{name}32") } else { name.to_owned() };
        assert!(known.contains(&format!("SYS_{name}: c_long = {number};")), "{row}");
        checked += 1;
    }
    assert!(checked > 60, "{checked}");
}
