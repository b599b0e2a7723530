//! Shows a path that the user did not ask for, if that is safe.

use std::path::{Path, PathBuf};

use common::env::Environment;
use jail::{Access, Owner};

use crate::rootfs::{
    shares::{Contents, ShareOptions, Shares},
    spec::HostPaths,
    table::{Table, default_path, host_path},
};

/// What the tools that were found need inside.
#[derive(Default)]
pub(in crate::rootfs) struct ToolSettings {
    pub variables: Environment,
    /// Files of the home, each with its path there.
    pub files: Vec<(PathBuf, Vec<u8>)>,
}

/// The state of the search for toolchains.
pub(super) struct Finder<'a> {
    pub table: &'a Table,
    pub host: &'a HostPaths,
    pub shares: &'a mut Shares,
    /// No folder that is or contains one of these is shown.
    pub private_paths: Vec<PathBuf>,
    pub settings: ToolSettings,
}

impl<'a> Finder<'a> {
    pub(super) fn new(table: &'a Table, host: &'a HostPaths, shares: &'a mut Shares) -> Self {
        let private_paths =
            table.private.iter().map(|path| default_path(path, &host.home)).collect();
        Self { table, host, shares, private_paths, settings: ToolSettings::default() }
    }

    /// Lists the top folders of the sandbox's projects.
    pub(super) fn projects(&self) -> impl Iterator<Item = &'a Path> + use<'a> {
        let projects = std::iter::once(&self.host.project).chain(&self.host.other_projects);
        projects.map(|project| project.root.as_path())
    }

    /// Says whether a path lies in the system's own folders.
    pub(super) fn is_system(&self, path: &Path) -> bool {
        self.table.system.iter().any(|system| path.starts_with(system))
    }

    /// Shows a path whose purpose is known. Returns its real path if it is shown.
    pub(super) fn share_known(
        &mut self,
        path: &Path,
        access: Access,
        contents: Contents,
    ) -> Option<PathBuf> {
        let real = self.resolve(path)?;
        self.share(path, real, access, contents)
    }

    /// Shows a folder that could be anything, unless it looks like more than a folder of programs.
    /// Returns its real path if it is shown.
    pub(super) fn share_unknown(
        &mut self,
        path: &Path,
        access: Access,
        contents: Contents,
    ) -> Option<PathBuf> {
        let real = self.resolve(path)?;
        let holds = |name: &String| real.join(name).symlink_metadata().is_ok();
        if !self.shares.shows(&real) && self.table.private_names.iter().any(holds) {
            return None;
        }
        self.share(path, real, access, contents)
    }

    /// Has all of a file or folder searched for secrets, if it is shown.
    pub(super) fn search_whole(&mut self, path: &Path) {
        if let Some(real) = self.resolve(path).filter(|real| self.shares.shows(real)) {
            self.share(path, real, Access::Read, Contents::Own);
        }
    }

    /// Returns the real path, unless it must not be shown.
    pub(super) fn resolve(&self, path: &Path) -> Option<PathBuf> {
        let real = self.shares.resolve_automatic(path)?;
        let is_private = self.private_paths.iter().any(|private| private.starts_with(&real))
            || path.ends_with("share") && self.is_general_share(&real);
        (!is_private).then_some(real)
    }

    /// Says whether a folder called `share` is no installation's: it has the data of all the user's
    /// programs, or lies as high up as `/srv/share`.
    fn is_general_share(&self, real: &Path) -> bool {
        let home = &self.host.home;
        let data_folders = [host_path, default_path].map(|find| find("$XDG_DATA_HOME", home));
        real.iter().count() <= 3
            || data_folders.iter().any(|data| data.canonicalize().is_ok_and(|data| data == real))
    }

    fn share(
        &mut self,
        stated: &Path,
        real: PathBuf,
        access: Access,
        contents: Contents,
    ) -> Option<PathBuf> {
        // Root's own tools are mapped to the sandbox's user. The machine's are as anyone sees them.
        let is_users = real.starts_with(&self.host.home) || access == Access::Write;
        let owner = if is_users { Owner::User } else { Owner::System };
        let options = ShareOptions { access, owner, contents };
        self.shares.add_automatic(stated, real.clone(), options).then_some(real)
    }
}
