//! Compiles the *shims*: small programs that every jail has on its `PATH`, and a guest's first one.
//!
//! A shim is static and uses no C library, so it runs in any image. Cargo cannot embed one target in
//! another, so this script calls the compiler itself.

use std::{env, path::PathBuf, process::Command};

/// Each is `shims/NAME.rs`, and becomes `$OUT_DIR/NAME`.
const SHIMS: [&str; 3] = ["boot", "cofferdam", "sudo"];

const CODE_OPTIONS: [&str; 8] = [
    "panic=abort",
    "opt-level=s",
    "lto",
    "strip=symbols",
    "relocation-model=static",
    "link-arg=-nostartfiles",
    "link-arg=-nostdlib",
    "link-arg=-static",
];

fn main() {
    println!("cargo::rerun-if-changed=shims");
    for name in SHIMS {
        let status = compiler_command(name).status().expect("rustc can be started");
        assert!(status.success(), "the shim {name} does not compile");
    }
}

fn compiler_command(name: &str) -> Command {
    let target = variable("TARGET");
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args(["--edition=2024", "--target", &target, &format!("shims/{name}.rs")]);
    rustc.arg("-o").arg(PathBuf::from(variable("OUT_DIR")).join(name));
    for option in CODE_OPTIONS {
        rustc.args(["-C", option]);
    }
    if target.contains("musl") {
        // The compiler would otherwise add musl's own start-up code.
        rustc.args(["-C", "link-self-contained=no"]);
    }
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.args(["-C", &format!("linker={linker}")]);
    }
    rustc
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"))
}
