//! Lends the host's programs to an image: the agent, those of `system.programs`, and the tools of
//! cofferdam's own scripts.
//!
//! A program's files keep their paths, unless they are in the host's system folders. Those would
//! cover the image's own, so they move beneath `/.host`.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsString,
    path::{Path, PathBuf},
};

use common::{Error, Result};
use jail::{Access, GeneratedFile, Layout, Owner};
use workspace::{HostPrograms, installation};

use super::{contents::Contents, own_layer::OwnLayer};
use crate::{
    kits::{Kit, KitSpec, Portable, is_in_system, path_inside},
    rootfs::{
        shares::{self, ShareOptions, Shares},
        spec::RootSpec,
    },
};

/// Has a link to each program that is lent. It comes last on every command's `PATH`.
pub const LENT_PROGRAMS_FOLDER: &str = "/.host/programs";
/// Has a link to each of [`TOOLS`]. It is on the `PATH` of cofferdam's own scripts alone.
pub(super) const TOOLS_FOLDER: &str = "/.host/tools";
/// What the scripts for `sync` and live mode run.
const TOOLS: [&str; 8] = ["sh", "git", "sed", "head", "touch", "cat", "mkdir", "dirname"];
const TOOLS_SLOT: char = 't';
const BASH_SLOT: char = 'b';
const AGENT_SLOT: char = 'a';
/// Debian's Node reads some of its built-in modules from here.
const NODE_MODULES: &str = "/usr/share/nodejs";

/// A program of the host that an image is to get.
pub(in crate::rootfs) struct LentProgram {
    /// As it was found on `PATH`.
    path: PathBuf,
    installation: PathBuf,
    /// The name of its kit inside.
    slot: char,
}

impl LentProgram {
    fn new(path: PathBuf, slot: char) -> Self {
        Self { installation: installation(&path), path, slot }
    }

    /// Says whether `path` is this program, or the tree that it was installed in.
    pub(in crate::rootfs) fn consists_of(&self, path: &Path) -> bool {
        path == self.path || path == self.installation
    }
}

/// Finds the agent and the programs that the policy names.
pub(in crate::rootfs) fn programs_to_lend(spec: &RootSpec<'_>) -> Result<Vec<LentProgram>> {
    let on_host = HostPrograms::outside(&spec.host.project.root);
    let agent = spec.agent_program.map(|path| LentProgram::new(path.to_owned(), AGENT_SLOT));
    let mut programs = Vec::from_iter(agent);
    let mut slots = 'A'..='Z';
    for name in &spec.policy.system.programs {
        let path = match name.as_str().strip_prefix("~/") {
            Some(within) => on_host.find(spec.host.home.join(within)),
            None => on_host.find(name.as_str()),
        };
        let path = path.ok_or_else(|| {
            Error::new(format!("system.programs names {name}, which the host does not have"))
                .hint("install it outside the project, or remove it from the list")
        })?;
        if programs.iter().all(|earlier| earlier.path != path) {
            let slot = slots.next().ok_or_else(|| {
                Error::new("system.programs names more than 26 programs")
                    .hint("install some of them in the image, with `system.setup`")
            })?;
            programs.push(LentProgram::new(path, slot));
        }
    }
    Ok(programs)
}

/// All that an image is lent.
#[derive(Default)]
pub(super) struct Loan {
    pub kits: Vec<Kit>,
    /// The path inside of each lent program, by its path on the host.
    pub programs: BTreeMap<OsString, PathBuf>,
    /// The host's bash, if the image is lent that.
    pub bash: Option<PathBuf>,
    links: Vec<GeneratedFile>,
    /// The parts of the host's system folders that the programs need.
    system_paths: BTreeSet<PathBuf>,
}

impl Loan {
    /// Opens the kit with the tools of cofferdam's own scripts. One that the host lacks is left to the image.
    pub(super) fn add_tools(&mut self, spec: &RootSpec<'_>, shares: &Shares) -> Result<()> {
        let on_host = HostPrograms::outside(&spec.host.project.root);
        let mut tools: Vec<_> = TOOLS.iter().filter_map(|name| on_host.find(name)).collect();
        tools.retain(|tool| !is_hidden(shares, tool));
        let kit = open_kit(spec, TOOLS_SLOT, &tools)?;
        for (tool, portable) in tools.iter().zip(kit.programs()) {
            if let Ok(portable) = portable
                && portable.shown.is_empty()
            {
                self.links.push(link_in(TOOLS_FOLDER, tool, &portable.entry));
            }
        }
        self.kits.push(kit);
        Ok(())
    }

    /// Lends the host's bash, since most agents run their commands with no other shell.
    pub(super) fn add_bash(
        &mut self,
        spec: &RootSpec<'_>,
        image: &Contents,
        shares: &mut Shares,
    ) -> Result<()> {
        let Some(bash) = HostPrograms::outside(&spec.host.project.root).find("bash") else {
            return Ok(());
        };
        let inside = self.lend(spec, &LentProgram::new(bash, BASH_SLOT), image, shares)?;
        if !image.exists("/bin/sh") {
            self.links.push(GeneratedFile::link("/bin/sh", &inside));
        }
        self.bash = Some(inside);
        Ok(())
    }

    /// Lends a program, and returns its path inside.
    pub(super) fn lend(
        &mut self,
        spec: &RootSpec<'_>,
        program: &LentProgram,
        image: &Contents,
        shares: &mut Shares,
    ) -> Result<PathBuf> {
        let refusal = |reason: &str| {
            Error::new(format!("cannot lend {} to the image: {reason}", program.path.display()))
        };
        if is_hidden(shares, &program.path) {
            return Err(refusal("it is hidden").hint("remove it from `files.hide`"));
        }
        let kit = open_kit(spec, program.slot, std::slice::from_ref(&program.path))?;
        let portable = match kit.programs().first() {
            Some(Ok(portable)) => portable,
            Some(Err(reason)) => {
                let hint =
                    "put the real program first on PATH, in place of a version manager's shim";
                return Err(refusal(reason).hint(hint));
            }
            None => return Err(refusal("its kit is damaged").hint("run `cofferdam gc`")),
        };
        self.show(portable, program, image, shares)?;
        let link = link_in(LENT_PROGRAMS_FOLDER, &program.path, &portable.entry);
        let inside = link.name.clone();
        self.links.push(link);
        self.programs.insert(program.path.clone().into(), inside.clone());
        self.kits.push(kit);
        Ok(inside)
    }

    fn show(
        &mut self,
        portable: &Portable,
        program: &LentProgram,
        image: &Contents,
        shares: &mut Shares,
    ) -> Result<()> {
        for path in &portable.shown {
            if shares.is_hidden(path) {
                continue;
            }
            if is_in_system(path) {
                shares.note_lent(path);
                self.system_paths.insert(path.clone());
            } else if *path == program.installation {
                shares.add_requested(path)?;
            } else if let Some(real) = shares.resolve_automatic(path) {
                let is_users = real.starts_with(&shares.host.home);
                let owner = if is_users { Owner::User } else { Owner::System };
                let contents = shares::Contents::Installed;
                shares.add_automatic(
                    path,
                    real,
                    ShareOptions { access: Access::Read, owner, contents },
                );
            }
        }
        if portable.uses_shared_node
            && Path::new(NODE_MODULES).is_dir()
            && !image.exists(NODE_MODULES)
        {
            shares.add_requested(NODE_MODULES.as_ref())?;
        }
        Ok(())
    }

    /// Adds the mount points and links that the loan needs.
    pub(super) fn place(&mut self, shares: &Shares, own: &mut OwnLayer<'_>) {
        for kit in &self.kits {
            own.add_folder_mount_point(&kit.folder_inside());
        }
        for path in self.outermost_system_paths() {
            if path.is_dir() {
                own.add_folder_mount_point(&path_inside(path));
            } else {
                own.add_file_mount_point(&path_inside(path));
            }
        }
        for kit in &self.kits {
            for (original, _) in kit.copies().filter(|(original, _)| !shares.is_hidden(original)) {
                own.add_file_mount_point(&path_inside(original));
            }
        }
        for link in self.links.drain(..) {
            own.add(link);
        }
    }

    /// Mounts the kits and the programs' files. It must follow the mounts of the shares.
    pub(super) fn attach(&self, shares: &Shares, layout: &mut Layout) {
        for path in self.outermost_system_paths() {
            let volume = layout.host_volume(path, Owner::System);
            layout.attach(volume, &path_inside(path), Access::Read);
            for hidden in shares.host.hidden.iter().filter(|hidden| hidden.starts_with(path)) {
                layout.cover(&path_inside(hidden));
            }
        }
        for kit in &self.kits {
            let volume = layout.host_volume(kit.folder(), Owner::State);
            layout.attach(volume.join(Kit::MOUNTED), &kit.folder_inside(), Access::Read);
            for (original, copy) in kit.copies().filter(|(original, _)| !shares.is_hidden(original))
            {
                layout.attach(volume.join(copy), &path_inside(original), Access::Read);
            }
        }
    }

    fn outermost_system_paths(&self) -> impl Iterator<Item = &PathBuf> {
        let is_outermost = |path: &&PathBuf| {
            !path.ancestors().skip(1).any(|outer| self.system_paths.contains(outer))
        };
        self.system_paths.iter().filter(is_outermost)
    }
}

fn open_kit(spec: &RootSpec<'_>, slot: char, programs: &[PathBuf]) -> Result<Kit> {
    let on_host = HostPrograms::outside(&spec.host.project.root);
    Kit::open(spec.kits, &KitSpec { slot, programs, on_host: &on_host })
}

fn is_hidden(shares: &Shares, program: &Path) -> bool {
    program.canonicalize().is_ok_and(|real| shares.is_hidden(&real))
}

/// Describes a link in `folder` that has the name of `program`, which may act on that name.
fn link_in(folder: &str, program: &Path, target: &Path) -> GeneratedFile {
    GeneratedFile::link(Path::new(folder).join(program.file_name().unwrap_or_default()), target)
}
