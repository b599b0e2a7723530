//! Turns the shared paths into mounts of the jail's layout.

use std::{
    collections::HashMap,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use common::{Result, record};
use jail::{Access, Layout, Owner, Upper, VolumePath};

use super::{
    home_layers::HomeLayers,
    shares::{Share, Shares},
};

/// The sandbox's own state folder, which gets the private layers of caches.
#[derive(Clone)]
pub(super) struct SandboxFolder {
    /// The folder as the jail reaches it.
    pub volume: VolumePath,
    /// The folder on the host.
    pub path: PathBuf,
    /// What lies beneath its home.
    pub home_layers: HomeLayers,
}

/// Returns the name, in a sandbox's state folder, of the writable layer over the folder `base`.
pub fn cache_folder_name(base: &Path) -> String {
    format!("cache-{}", &blake3::hash(base.as_os_str().as_bytes()).to_hex()[..12])
}

impl SandboxFolder {
    /// Makes the writable layer for the overlay of `base`. A kept sandbox finds it again by its name.
    /// The host folder that takes the writes is added to `writable_folders`.
    pub(super) fn make_upper(
        &self,
        base: &Path,
        writable_folders: &mut Vec<PathBuf>,
    ) -> Result<Upper> {
        let files = cache_folder_name(base);
        let work = format!("work/{files}");
        record::private_folder(&self.path.join(&files))?;
        record::private_folder(&self.path.join(&work))?;
        writable_folders.push(self.path.join(&files));
        Ok(Upper { files: self.volume.join(files), work: self.volume.join(work) })
    }
}

/// Adds a mount or a link for each share, and covers the hidden paths within them. Returns the
/// host folders that take the sandbox's writes to caches.
pub(super) fn add_mounts(
    shares: &Shares,
    sandbox: &SandboxFolder,
    layout: &mut Layout,
) -> Result<Vec<PathBuf>> {
    let mut overlays = Overlays { shares, sandbox, made: HashMap::new(), cache_layers: Vec::new() };
    for (path, share) in &shares.by_path {
        let is_within_shown = path.parent().is_some_and(|parent| shares.shows(parent));
        match share {
            _ if shares.in_layers.contains(path) => {}
            Share::Bind(own, access) if *path == shares.host.home => {
                let home =
                    sandbox.home_layers.beneath(own, &sandbox.path, &sandbox.volume, layout)?;
                layout.attach(home, path, *access);
            }
            Share::Bind(volume, access) => layout.attach(volume.clone(), path, *access),
            Share::Link(_) if is_within_shown || is_behind_link(shares, path) => {}
            Share::Link(target) => layout.link(path, target),
            Share::File(_) | Share::Folder(Access::Read, _) if is_within_shown => {}
            Share::File(owner) => {
                let file = layout.host_volume(path, *owner);
                layout.attach(file, path, Access::Read);
            }
            Share::Folder(access, owner) => {
                let folder = overlays.folder(path, *owner, layout)?;
                layout.attach(folder, path, overlays.access_to(path, *access));
            }
        }
    }
    for hidden in &shares.host.hidden {
        if shares.shows(hidden) {
            layout.cover(hidden);
        }
    }
    Ok(overlays.cache_layers)
}

fn is_behind_link(shares: &Shares, path: &Path) -> bool {
    path.ancestors().skip(1).any(|outer| shares.by_path.get(outer).is_some_and(Share::is_link))
}

/// The overlays through which folders are shown.
struct Overlays<'a> {
    shares: &'a Shares,
    sandbox: &'a SandboxFolder,
    /// Each overlay, by the host folder that is its lower layer.
    made: HashMap<&'a Path, VolumePath>,
    cache_layers: Vec<PathBuf>,
}

impl<'a> Overlays<'a> {
    /// Returns the place of a host folder in its overlay, which is made on first use.
    fn folder(&mut self, path: &'a Path, owner: Owner, layout: &mut Layout) -> Result<VolumePath> {
        let base = self.base_of(path);
        if !self.made.contains_key(base) {
            let mut upper = None;
            if self.has_cache(base) {
                upper = Some(self.sandbox.make_upper(base, &mut self.cache_layers)?);
            }
            let mut lower = Vec::new();
            if base == self.shares.host.home {
                lower.extend(self.sandbox.home_layers.merged(layout));
            }
            lower.push(layout.host_volume(base, owner));
            self.made.insert(base, layout.overlay_volume(base, lower, upper));
        }
        Ok(self.made[base].join(path.strip_prefix(base).unwrap_or(path)))
    }

    /// Mounting an overlay is slow and binding is not. So one overlay of the home, which stays out
    /// of sight, serves everything that is shown from it.
    fn base_of(&self, path: &'a Path) -> &'a Path {
        let home = &self.shares.host.home;
        let can_use_home = path.starts_with(home) && !self.shares.mounts.has_mounts_beneath(home);
        if can_use_home { home } else { path }
    }

    /// Returns what commands may do with a folder that is shared with this access.
    fn access_to(&self, path: &'a Path, shared: Access) -> Access {
        let is_in_home = self.base_of(path) == self.shares.host.home;
        if is_in_home && self.sandbox.home_layers.has_writable_tools {
            Access::Write
        } else {
            shared
        }
    }

    fn has_cache(&self, base: &Path) -> bool {
        self.shares.by_path.iter().any(|(path, share)| {
            matches!(share, Share::Folder(access, _) if self.access_to(path, *access) == Access::Write)
                && self.base_of(path) == base
        })
    }
}
