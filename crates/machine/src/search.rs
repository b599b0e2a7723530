//! Looks for programs and files on the host and in the cache, and never in a project.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    env,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use common::{env::absolute_variable, stamp::Stamp};

use crate::{
    cache,
    parts::Request,
    program::{Program, beneath, root_of},
};

/// Where an installation keeps programs. Daemons and helpers are seldom on an ordinary `PATH`.
const PROGRAM_FOLDERS: [&str; 5] = ["bin", "sbin", "libexec", "libexec/docker", "lib/qemu"];
const PLUGIN_FOLDERS: [&str; 2] = ["libexec/docker/cli-plugins", "lib/docker/cli-plugins"];
/// The variables that decide where the search looks.
pub(crate) const VARIABLES: [&str; 4] = ["PATH", "HOME", "CARGO_HOME", "DOCKER_CONFIG"];

/// Why nothing was found: what is wrong with the first file of the right name, if there was one.
pub(crate) type Rejection = Option<String>;

/// A search for the parts of one request.
pub(crate) struct Search<'a> {
    pub request: &'a Request<'a>,
    /// Each path that was looked at, as it was then. The result holds while none of them changes.
    seen: RefCell<BTreeMap<PathBuf, Stamp>>,
}

impl<'a> Search<'a> {
    pub(crate) fn new(request: &'a Request<'a>) -> Self {
        Self { request, seen: RefCell::default() }
    }

    /// Notes that the result depends on a path.
    pub(crate) fn depend_on(&self, path: &Path) {
        self.seen.borrow_mut().insert(path.to_owned(), Stamp::of(path));
    }

    /// Returns all that the result depends on.
    pub(crate) fn take_stamps(&self) -> Vec<Stamp> {
        self.seen.take().into_values().collect()
    }

    /// Returns the real path of a file or folder, if it exists and may be used.
    pub(crate) fn resolve(&self, path: &Path) -> Option<PathBuf> {
        // One folder stands for all the files that it lacks.
        let Ok(real) = path.canonicalize() else {
            self.depend_on(path.parent()?);
            return None;
        };
        self.depend_on(path);
        (self.request.may_use(path) && self.request.may_use(&real)).then_some(real)
    }

    /// Returns the real path of `name` in the first of some folders that has it.
    pub(crate) fn first_in(&self, folders: &[PathBuf], name: &str) -> Option<PathBuf> {
        folders.iter().find_map(|folder| self.resolve(&folder.join(name)))
    }

    /// Lists the folders that may hold a program. Those of the installation `near` come first.
    pub(crate) fn program_folders(&self, near: Option<&Path>) -> Vec<PathBuf> {
        let mut folders = near.map(|root| beneath(root, &PROGRAM_FOLDERS)).unwrap_or_default();
        let on_path = env::var_os("PATH").unwrap_or_default();
        for folder in env::split_paths(&on_path).filter(|folder| folder.is_absolute()) {
            let neighbours = beneath(&root_of(&folder), &PROGRAM_FOLDERS);
            let is_installed = neighbours.contains(&folder);
            folders.push(folder);
            if is_installed {
                folders.extend(neighbours);
            }
        }
        folders.extend(beneath(Path::new("/"), &PROGRAM_FOLDERS));
        folders.extend(user_folder("CARGO_HOME", ".cargo").map(|cargo| cargo.join("bin")));
        for bundle in cache::bundles(self.request.cache) {
            folders.extend(beneath(&bundle, &PROGRAM_FOLDERS));
        }
        folders
    }

    /// Lists the folders that may hold a plugin for the Docker of the installation at `root`.
    pub(crate) fn plugin_folders(&self, root: &Path) -> Vec<PathBuf> {
        let own = user_folder("DOCKER_CONFIG", ".docker");
        let mut folders = Vec::from_iter(own.map(|docker| docker.join("cli-plugins")));
        for root in [root, Path::new("/usr/local"), Path::new("/")] {
            folders.extend(beneath(root, &PLUGIN_FOLDERS));
        }
        folders.extend(self.program_folders(None));
        folders
    }

    /// Returns what `accept` makes of the first program that it accepts.
    pub(crate) fn program<T>(
        &self,
        folders: &[PathBuf],
        names: &[&str],
        accept: impl Fn(Program) -> Result<T, String>,
    ) -> Result<T, Rejection> {
        let mut tried = Vec::new();
        let mut rejection = None;
        for path in folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name))) {
            let Some(real) = self.resolve(&path) else { continue };
            if !is_runnable(&real) || tried.contains(&real) {
                continue;
            }
            match Program::read(&real).and_then(|program| self.vet(program)).and_then(&accept) {
                Ok(accepted) => return Ok(accepted),
                Err(reason) => {
                    rejection.get_or_insert(format!("{} is of no use: {reason}", path.display()))
                }
            };
            tried.push(real);
        }
        Err(rejection)
    }

    /// Accepts a program unless it would load something from a project.
    pub(crate) fn vet(&self, program: Program) -> Result<Program, String> {
        if let Some(file) = program.files().find(|file| !self.request.may_use(file)) {
            return Err(format!("it loads {}, which is in the project", file.display()));
        }
        Ok(program)
    }
}

/// The command of a snap is a link to the program `snap`, which needs its daemon.
fn is_runnable(real: &Path) -> bool {
    let is_executable =
        real.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0);
    is_executable && !real.ends_with("snap")
}

/// Returns the folder that a variable names, or else its default within the home.
fn user_folder(variable: &str, default: &str) -> Option<PathBuf> {
    absolute_variable(variable).or_else(|| Some(absolute_variable("HOME")?.join(default)))
}
