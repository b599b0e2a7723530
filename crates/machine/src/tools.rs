//! What some programs need besides their libraries, and how to tell that they will do.

use std::{
    env::consts::ARCH,
    fs,
    path::{Path, PathBuf},
};

use crate::{
    catalog::FIRMWARE,
    program::{Program, beneath, command, library_folders, run},
    search::Search,
};

/// QEMU, with what it loads as it starts a machine.
pub(crate) struct Qemu {
    pub program: Program,
    /// The emulator, with its file's name, where that is a module.
    pub emulator: Option<(String, Program)>,
    /// Each file of firmware, by its name.
    pub firmware: Vec<(&'static str, PathBuf)>,
}

impl Qemu {
    pub(crate) fn accept(search: &Search<'_>, program: Program) -> Result<Self, String> {
        let name = format!("accel-tcg-{ARCH}.so");
        let mut emulator = None;
        if let Some(module) =
            search.first_in(&library_folders(&program.root), &format!("qemu/{name}"))
        {
            emulator = Some((name, search.vet(Program::read_in(&module, &program.root)?)?));
        }
        let mut folders = Vec::new();
        for root in [&program.root, Path::new("/")] {
            folders.extend(beneath(root, &["share/qemu", "share/seabios"]));
        }
        let mut firmware = Vec::new();
        for name in FIRMWARE {
            let file = search.first_in(&folders, name);
            firmware.push((*name, file.ok_or(format!("its firmware {name} was not found"))?));
        }
        Ok(Self { program, emulator, firmware })
    }
}

/// iptables, with the plugins that give it each match and target.
pub(crate) struct Iptables {
    pub program: Program,
    pub plugin_folder: PathBuf,
    pub plugins: Vec<Program>,
}

impl Iptables {
    pub(crate) fn accept(search: &Search<'_>, program: Program) -> Result<Self, String> {
        let plugin_folder = search.first_in(&library_folders(&program.root), "xtables");
        let plugin_folder = plugin_folder.ok_or("its folder xtables was not found")?;
        let mut plugins = Vec::new();
        for entry in fs::read_dir(&plugin_folder).into_iter().flatten().flatten() {
            // One that could not be loaded on the host is left to fail in the guest too.
            let plugin = Program::read_in(&entry.path(), &program.root);
            plugins.extend(plugin.and_then(|plugin| search.vet(plugin)));
        }
        Ok(Self { program, plugin_folder, plugins })
    }
}

/// Accepts a virtiofsd that can show the user's files under another owner.
pub(crate) fn accept_virtiofsd(_: &Search<'_>, program: Program) -> Result<Program, String> {
    let help = run(command(&program.path).arg("--help"), "run it").unwrap_or_default();
    if help.contains("--translate-uid") {
        return Ok(program);
    }
    Err("it is older than version 1.13".into())
}

/// Accepts every program.
pub(crate) fn accept_any(_: &Search<'_>, program: Program) -> Result<Program, String> {
    Ok(program)
}
