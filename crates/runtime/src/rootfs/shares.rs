//! The host paths that a sandbox sees, each at its own path.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, FileType},
    io,
    os::unix::fs::MetadataExt,
    path::{Component, Path, PathBuf},
    rc::Rc,
};

use common::{Context, Error, Result};
use jail::{Access, Identity, Layout, MountTable, Owner, VolumePath};
use policy::Policy;
use workspace::SharedPath;

use super::spec::{HostPaths, VisiblePath};
use crate::kits::{is_in_system, path_inside};

/// How one path is shown.
pub(super) enum Share {
    /// A bind mount, with all that is mounted beneath it.
    Bind(VolumePath, Access),
    /// A folder behind an overlay. Under a read-only bind, a socket could still be connected to.
    Folder(Access, Owner),
    /// A single file, read-only.
    File(Owner),
    /// A symbolic link to this target.
    Link(PathBuf),
}

impl Share {
    pub(super) fn is_link(&self) -> bool {
        matches!(self, Self::Link(_))
    }
}

/// What a shown folder holds, which says how deep it is searched for secrets.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Contents {
    /// The system's files, which are not searched.
    System,
    /// Software or downloads of the user's. Only the files directly in it are searched.
    Installed,
    /// Anything of the user's. All of it is searched.
    Own,
}

/// How a file or folder is to be shown.
#[derive(Clone, Copy)]
pub(super) struct ShareOptions {
    pub access: Access,
    pub owner: Owner,
    pub contents: Contents,
}

/// The set of host paths that a sandbox sees.
pub(super) struct Shares {
    pub host: Rc<HostPaths>,
    pub mounts: Rc<MountTable>,
    /// In this order, an outer path comes before those beneath it.
    pub by_path: BTreeMap<PathBuf, Share>,
    /// The system folders among them that are shown beneath layers, and so need no mount of their own.
    pub in_layers: BTreeSet<PathBuf>,
    /// Those that are the user's, and so may hold the user's secrets.
    searched: BTreeMap<PathBuf, Contents>,
    /// The parts of the system folders that an image is lent. They are not shown at their own paths.
    lent: BTreeSet<PathBuf>,
}

impl Shares {
    pub(super) fn new(host: Rc<HostPaths>, mounts: Rc<MountTable>) -> Self {
        Self {
            host,
            mounts,
            by_path: BTreeMap::new(),
            in_layers: BTreeSet::new(),
            searched: BTreeMap::new(),
            lent: BTreeSet::new(),
        }
    }

    /// Shows a system folder such as `/usr`, or the link that the host has there.
    pub(super) fn add_system(&mut self, path: &Path, layout: &mut Layout) {
        let share = match fs::read_link(path) {
            Ok(target) => Share::Link(target),
            // It exists, and is no link.
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => {
                Share::Bind(layout.host_volume(path, Owner::System), Access::Read)
            }
            Err(_) => return,
        };
        self.by_path.insert(path.to_owned(), share);
    }

    /// Puts a writable folder of the sandbox's own at `path`.
    pub(super) fn add_writable(&mut self, path: &Path, folder: VolumePath) {
        self.by_path.insert(path.to_owned(), Share::Bind(folder, Access::Write));
    }

    /// Puts a link at `path`, unless something is shown there.
    pub(super) fn add_link(&mut self, path: &Path, target: &Path) {
        self.by_path.entry(path.to_owned()).or_insert_with(|| Share::Link(target.to_owned()));
    }

    /// If the policy sets `HOME` to a folder in `/home` where the sandbox has nothing, makes that
    /// lead to its home. `is_in_system` says whether the root has something at a path.
    pub(super) fn link_chosen_home(
        &mut self,
        policy: &Policy,
        is_in_system: impl FnOnce(&Path) -> bool,
    ) {
        let chosen = policy.env.iter().find(|(name, _)| name.as_str() == "HOME");
        let Some(path) = chosen.and_then(|(_, value)| value.as_deref()).map(Path::new) else {
            return;
        };
        let host = self.host.clone();
        let projects = std::iter::once(&host.project).chain(&host.other_projects);
        let mut shown = self.by_path.keys().chain(projects.map(|project| &project.root));
        let is_taken = shown.any(|shown| shown.starts_with(path) || path.starts_with(shown));
        let is_in_homes = path.parent() == Some("/home".as_ref()) && path.file_name().is_some();
        if is_in_homes && !is_taken && !is_in_system(path) {
            self.add_link(path, &host.home);
        }
    }

    /// Returns the real path of something that the user did not ask for, if it is safe to show.
    pub(super) fn resolve_automatic(&self, path: &Path) -> Option<PathBuf> {
        let mounts = &self.mounts;
        let may_hang = mounts.may_hang(path)
            && mounts.file_system_type(path) != mounts.file_system_type(&self.host.home);
        // A link in the project could lead anywhere.
        if may_hang || self.is_in_project(path) {
            return None;
        }
        // Most of the table's paths do not exist, and this finds that out with one system call.
        rustix::fs::access(path, rustix::fs::Access::EXISTS).ok()?;
        let real = path.canonicalize().ok()?;
        (!is_kernel_path(&real) && real != Path::new("/tmp")).then_some(real)
    }

    /// Shows something that the user did not ask for. Returns false, and shows nothing, if the
    /// sandbox could not reach it.
    pub(super) fn add_automatic(
        &mut self,
        stated: &Path,
        real: PathBuf,
        options: ShareOptions,
    ) -> bool {
        let is_reachable = options.owner != Owner::System
            || self.shows(&real)
            || !Identity::current().started_by_root
            || is_open_to_all(&real);
        if is_reachable {
            self.add(stated, real, options);
        }
        is_reachable
    }

    /// Shows a path from `files.read`. Returns false if it does not exist.
    pub(super) fn add_requested(&mut self, path: &Path) -> Result<bool> {
        let real = match path.canonicalize() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
            real => real.cannot_at("read", path)?,
        };
        let stated = workspace::normalize(path);
        let kind = real.metadata().cannot_at("read", path)?.file_type();
        let refusal = |reason| Error::new(format!("cannot share {}: {reason}", path.display()));
        if is_kernel_path(&real) {
            return Err(refusal("the sandbox has its own")
                .hint("name the folders that it needs, one by one"));
        }
        if self.is_in_project(&stated) && !self.is_in_project(&real) {
            return Err(refusal("it is a link in the project, which is not trusted")
                .hint(format!("if you mean {}, name that", real.display())));
        }
        if !kind.is_dir() && !kind.is_file() {
            return Err(refusal("it is a socket, pipe or device")
                .hint("for a server on the host, use `--reach PORT`"));
        }
        // An image's sandbox must not read more of the system than any other does.
        let is_system =
            is_in_system(&real) && !self.shows(&real) && !real.starts_with(&self.host.home);
        let owner = if is_system { Owner::System } else { Owner::User };
        let options = ShareOptions { access: Access::Read, owner, contents: Contents::Own };
        self.add(&stated, real, options);
        Ok(true)
    }

    /// Notes that an image is lent this part of the system folders, which may hold the user's secrets.
    pub(super) fn note_lent(&mut self, path: &Path) {
        self.lent.insert(path.to_owned());
        if path.symlink_metadata().is_ok_and(|metadata| is_owned_by_user(&metadata)) {
            self.mark_for_search(path, Contents::Own);
        }
    }

    /// Returns each path at which a command finds a file that has been searched for secrets.
    pub(super) fn places_inside(&self, file: &Path) -> Vec<PathBuf> {
        let is_lent = file.ancestors().any(|outer| self.lent.contains(outer));
        let mut places = Vec::new();
        if is_lent {
            places.push(path_inside(file));
        }
        if !is_lent || self.shows(file) {
            places.push(file.to_owned());
        }
        places
    }

    /// Shows `real`, and makes `stated` lead to it.
    fn add(&mut self, stated: &Path, real: PathBuf, mut options: ShareOptions) {
        let stated = match stated.strip_prefix(&self.host.stated_home) {
            Ok(within) => self.host.home.join(within),
            Err(_) => stated.to_owned(),
        };
        if stated != real && !stated.components().any(|part| part == Component::ParentDir) {
            self.add_link(&stated, &real);
        }
        let Ok(metadata) = real.symlink_metadata() else { return };
        if options.owner != Owner::User && !is_owned_by_user(&metadata) {
            options.contents = Contents::System;
        }
        self.add_real(real, metadata.file_type(), options);
    }

    fn add_real(&mut self, path: PathBuf, kind: FileType, options: ShareOptions) {
        let ShareOptions { access, owner, contents } = options;
        if self.is_hidden(&path) || self.is_in_project(&path) {
            return;
        }
        if self.access_to(&path).is_some_and(|shown| shown == access || shown == Access::Write) {
            // A masked copy belongs to the sandbox's user, who may not be able to read the original.
            let is_readable = !Identity::current().started_by_root || self.is_searched(&path);
            if contents == Contents::Own && is_readable {
                self.mark_for_search(&path, contents);
            }
            return;
        }
        if kind.is_dir() && !self.can_overlay(&path) {
            self.add_entries(&path, options);
        } else if kind.is_dir() {
            self.mark_for_search(&path, contents);
            self.by_path.insert(path, Share::Folder(access, owner));
        } else if kind.is_file() {
            self.mark_for_search(&path, contents);
            self.by_path.insert(path, Share::File(owner));
        } else if let Ok(target) = fs::read_link(&path) {
            self.add_link(&path, &target);
        }
    }

    /// An overlay would hide the sandbox's own home or `/tmp`, and cannot show mounts beneath it.
    fn can_overlay(&self, folder: &Path) -> bool {
        let holds_own_folder = self.host.home.starts_with(folder) || folder == Path::new("/tmp");
        !holds_own_folder && !self.mounts.has_mounts_beneath(folder)
    }

    /// Shows the entries of a folder one by one.
    fn add_entries(&mut self, folder: &Path, options: ShareOptions) {
        let Ok(entries) = fs::read_dir(folder) else { return };
        for entry in entries.flatten() {
            // Even asking for the type of a network mount can hang.
            let is_remote = self.mounts.may_hang(&entry.path()) && !self.mounts.may_hang(folder);
            if !is_remote && let Ok(kind) = entry.file_type() {
                self.add_real(entry.path(), kind, options);
            }
        }
    }

    fn mark_for_search(&mut self, path: &Path, contents: Contents) {
        if contents != Contents::System {
            let known = self.searched.entry(path.to_owned()).or_insert(contents);
            *known = contents.max(*known);
        }
    }

    fn is_searched(&self, path: &Path) -> bool {
        path.ancestors().any(|outer| self.searched.contains_key(outer))
    }

    /// Returns the paths to search for secrets.
    pub(super) fn paths_to_search(&self) -> Vec<SharedPath> {
        let shared = |(path, contents): (&PathBuf, &Contents)| SharedPath {
            path: path.clone(),
            is_deep: *contents == Contents::Own,
        };
        self.searched.iter().map(shared).collect()
    }

    /// Returns whether a path lies outside the user's folders, or in a part of them that is not shown.
    pub(super) fn is_out_of_search(&self, path: &Path) -> bool {
        self.is_hidden(path) || self.is_in_project(path) || !self.is_searched(path)
    }

    /// Lists the files and folders of the host that are shown.
    pub(super) fn visible_paths(&self) -> Vec<VisiblePath> {
        let mut visible = Vec::new();
        for (path, share) in &self.by_path {
            if !share.is_link()
                && let Some(access) = self.access_to(path)
            {
                let is_writable = access == Access::Write;
                visible.push(VisiblePath { path: path.clone(), is_writable });
            }
        }
        visible
    }

    /// Returns whether `path` lies in a system folder that is shown beneath layers, and in no other share.
    pub(super) fn is_in_layers(&self, path: &Path) -> bool {
        let is_mounted =
            |outer: &&Path| self.by_path.get(*outer).is_some_and(|share| !share.is_link());
        path.ancestors().find(is_mounted).is_some_and(|outer| self.in_layers.contains(outer))
    }

    /// Returns whether the host's own content at `path` is shown.
    pub(super) fn shows(&self, path: &Path) -> bool {
        self.access_to(path).is_some()
    }

    /// Returns how the host's own content at `path` is shown, if it is.
    pub(super) fn access_to(&self, path: &Path) -> Option<Access> {
        let mut enclosing = path.ancestors().filter_map(|outer| self.by_path.get(outer));
        match enclosing.find(|share| !share.is_link())? {
            Share::Folder(access, _) => Some(*access),
            Share::Bind(_, Access::Read) | Share::File(_) => Some(Access::Read),
            // A writable bind is a folder of the sandbox's own, with nothing of the host's in it.
            Share::Bind(_, Access::Write) | Share::Link(_) => None,
        }
    }

    /// Returns whether the policy hides the host's content at `path`.
    pub(super) fn is_hidden(&self, path: &Path) -> bool {
        self.host.hidden.iter().any(|hidden| path.starts_with(hidden))
    }

    fn is_in_project(&self, path: &Path) -> bool {
        let mut projects = std::iter::once(&self.host.project).chain(&self.host.other_projects);
        projects.any(|project| project.contains(path))
    }
}

/// To root's sandbox, the system's files are someone else's.
fn is_owned_by_user(metadata: &fs::Metadata) -> bool {
    let user = rustix::process::geteuid();
    !user.is_root() && metadata.uid() == user.as_raw()
}

/// Root's jail is set up by `nobody`, who must be able to enter each folder on the way.
fn is_open_to_all(path: &Path) -> bool {
    let can_pass = |metadata: fs::Metadata| !metadata.is_dir() || metadata.mode() & 0o001 != 0;
    path.ancestors().all(|step| step.metadata().is_ok_and(can_pass))
}

/// Returns whether the sandbox gets a fresh one of these: the root, `/run`, or the kernel's folders.
fn is_kernel_path(path: &Path) -> bool {
    ["/proc", "/sys", "/dev"].iter().any(|own| path.starts_with(own))
        || path.parent().is_none()
        || path == Path::new("/run")
}
