//! Programs that work with no sandbox work in one.

mod file_system;
mod images;
mod installations;
mod kernel;
mod machine;
mod real_tools;
mod terminal;
#[cfg(target_arch = "x86_64")]
mod thirty_two_bits;

use crate::world::{World, quote};

/// Asserts that `script` succeeds, and prints the same in a sandbox as with none. `host` is run on
/// the host before each, to set variables. Returns what it prints.
#[track_caller]
fn same_inside(w: &World, host: &str, script: &str) -> String {
    let command = format!("bash -euc {}", quote(script));
    let inside = w.sh(&format!("{host}\ncofferdam run --rm -- {command}")).ok();
    assert_eq!(inside, w.sh(&format!("{host}\n{command}")).ok());
    inside
}

/// Writes an executable file, relative to the project.
fn write_program(w: &World, path: &str, content: &str) {
    w.write(path, content.replace("$HOME", w.home.to_str().unwrap()));
    w.sh(&format!("chmod +x {path}")).ok();
}
