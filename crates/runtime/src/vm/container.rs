//! Makes each container in a guest trust the sandbox's CA.
//!
//! The Docker engine starts containers, and the steps of a build, through `runc`. In the guest that is
//! this program, which adds a mount and some variables to the container's description, and then
//! becomes the real `runc`. The mount lies in the container's `/dev`, so no built image has a trace of it.

use std::{
    env,
    ffi::OsString,
    fs, io,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{self, Command},
};

use common::env::Environment;
use jail::GeneratedFile;
use serde_json::{Value, json};

use crate::rootfs::CERTIFICATES_FOLDER;

const NAME: &str = "runc";
/// These two are paths in the engine's root.
const REAL_PROGRAM: &str = "/libexec/runc";
const VARIABLES_FILE: &str = "/libexec/container-variables";
/// Where a container finds the CAs.
const FOLDER_IN_CONTAINER: &str = "/dev/cofferdam";

/// Returns the files that put this program in the place of `runc`.
pub(super) fn files(tls_variables: &Environment) -> Vec<GeneratedFile> {
    let mut lines = String::new();
    for (name, value) in tls_variables {
        let value = value.to_string_lossy().replace(CERTIFICATES_FOLDER, FOLDER_IN_CONTAINER);
        lines += &format!("{}={value}\n", name.display());
    }
    vec![
        GeneratedFile::link(format!("bin/{NAME}"), "cofferdam"),
        GeneratedFile::new(VARIABLES_FILE.trim_start_matches('/'), lines),
    ]
}

/// Acts as `runc` if this process was started under that name in a guest, and then never returns.
/// Otherwise it does nothing.
pub fn run_if_requested() {
    let program = PathBuf::from(env::args_os().next().unwrap_or_default());
    if !program.ends_with(NAME) {
        return;
    }
    let Ok(variables) = fs::read_to_string(VARIABLES_FILE) else { return };
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    let error = match edit_descriptions(&arguments, &variables) {
        Ok(()) => Command::new(REAL_PROGRAM).args(arguments).exec(),
        Err(error) => error,
    };
    eprintln!("cofferdam: cannot start runc: {error}");
    process::exit(1)
}

fn edit_descriptions(arguments: &[OsString], variables: &str) -> io::Result<()> {
    for pair in arguments.windows(2) {
        let path = Path::new(&pair[1]);
        if pair[0] == "--bundle" {
            edit_json(&path.join("config.json"), |container| add_authority(container, variables))?;
        } else if pair[0] == "--process" {
            edit_json(path, |process| add_variables(process, variables))?;
        }
    }
    Ok(())
}

fn edit_json(path: &Path, edit: impl FnOnce(&mut Value)) -> io::Result<()> {
    let mut value = serde_json::from_slice(&fs::read(path)?)?;
    edit(&mut value);
    fs::write(path, value.to_string())
}

fn add_authority(container: &mut Value, variables: &str) {
    let Some(mounts) = container.get_mut("mounts").and_then(Value::as_array_mut) else { return };
    mounts.push(json!({
        "type": "bind",
        "source": CERTIFICATES_FOLDER,
        "destination": FOLDER_IN_CONTAINER,
        "options": ["rbind", "ro"],
    }));
    if let Some(process) = container.get_mut("process") {
        add_variables(process, variables);
    }
}

/// Adds each of the lines `NAME=VALUE`, unless the image or its user has set that name.
fn add_variables(process: &mut Value, variables: &str) {
    let Some(list) = process.get_mut("env").and_then(Value::as_array_mut) else { return };
    let name_of = |line: &str| line.split('=').next().map(str::to_owned);
    let taken: Vec<_> = list.iter().filter_map(Value::as_str).map(name_of).collect();
    list.extend(variables.lines().filter(|line| !taken.contains(&name_of(line))).map(Value::from));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_container_gets_the_mount_and_keeps_its_own_variables() {
        let mut container = json!({"mounts": [], "process": {"env": ["A=own", "AB=1"]}});
        add_authority(&mut container, "A=ours\nB=ours\n");
        assert_eq!(container["process"]["env"], json!(["A=own", "AB=1", "B=ours"]));
        assert_eq!(container["mounts"][0]["destination"], FOLDER_IN_CONTAINER);
    }
}
