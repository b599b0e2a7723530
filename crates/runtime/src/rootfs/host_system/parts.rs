//! Divides the host's system folders into the parts that can each be the lowest layer of an overlay.

use std::{
    fs,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
};

use common::{Error, Result};
use jail::{Access, Identity, Layout};

use crate::rootfs::shares::{Share, Shares};

/// apt's lists of packages, which only a sandbox that may install some is shown.
const APT_STATE: &str = "/var/lib/apt";
/// Packages' scripts read and write the records in these when they upgrade or remove something.
/// They are small, so their files are copied.
pub(super) const COPIED_FOLDERS: [&str; 6] = [
    "/var/cache/debconf",
    "/var/cache/fontconfig",
    "/var/lib/pam",
    "/var/lib/sgml-base",
    "/var/lib/ucf",
    "/var/lib/xml-core",
];
const MAX_OVERLAYS: usize = 512;

/// A group of system folders that has a folder layer of its own.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Section {
    /// What packages install. It is large, and seldom changes.
    Programs,
    /// Settings and records, with all that a root needs besides. It is small.
    Settings,
}

impl Section {
    pub(super) const ALL: [Self; 2] = [Self::Programs, Self::Settings];

    fn folders(self) -> &'static [&'static str] {
        match self {
            Self::Programs => {
                &["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/opt"]
            }
            Self::Settings => &["/etc", "/var/lib/dpkg", APT_STATE],
        }
    }
}

/// Marks the system folders that are shown, so that they get no mount but that of their layers.
pub(in crate::rootfs) fn take_over_system_folders(shares: &mut Shares, layout: &mut Layout) {
    shares.add_system(APT_STATE.as_ref(), layout);
    let overlaid = Section::ALL.into_iter().flat_map(Section::folders);
    for folder in overlaid.chain(&COPIED_FOLDERS).map(PathBuf::from) {
        if let Some(Share::Bind(_, Access::Read) | Share::Folder(Access::Read, _)) =
            shares.by_path.get(&folder)
        {
            shares.in_layers.insert(folder);
        }
    }
}

/// How each folder of a section is shown.
#[derive(Hash)]
pub(super) struct Parts {
    pub section: Section,
    /// Each of these is the lowest layer of an overlay.
    pub overlaid: Vec<PathBuf>,
    /// The kernel refuses these as layers, since something is mounted beneath them. Their files are
    /// copied, and each folder in them is a part.
    pub divided: Vec<PathBuf>,
    /// Something is mounted beneath these too, as it is in the `/etc` of a container. They are small, so
    /// they are copied whole, which is quicker than an overlay for each folder.
    pub copied: Vec<PathBuf>,
    /// These cannot be layers either, and stay read-only.
    pub bound: Vec<PathBuf>,
    /// The sandbox must see nothing of what the host has at these paths.
    pub concealed: Vec<PathBuf>,
}

impl Parts {
    pub(super) fn find(section: Section, shares: &Shares) -> Result<Self> {
        let host = &shares.host;
        let projects = std::iter::once(&host.project).chain(&host.other_projects);
        let mut concealed: Vec<_> = projects.map(|project| project.root.clone()).collect();
        concealed.push(host.home.clone());
        concealed.extend(host.hidden.iter().cloned());
        let is_in_section = |path: &Path| section.folders().iter().any(|top| path.starts_with(top));
        let overlaps =
            |path: &Path, folder: &Path| path.starts_with(folder) || folder.starts_with(path);
        let is_in_records = |path: &Path| {
            section == Section::Settings
                && COPIED_FOLDERS.iter().any(|folder| overlaps(path, folder.as_ref()))
        };
        concealed.retain(|path| is_in_section(path) || is_in_records(path));

        let [overlaid, divided, copied, bound] = Default::default();
        let mut parts = Self { section, overlaid, divided, copied, bound, concealed };
        for folder in shares.in_layers.iter().filter(|folder| is_in_section(folder)) {
            parts.add(folder, shares);
        }
        if parts.overlaid.len() > MAX_OVERLAYS {
            return Err(too_many_mounts());
        }
        Ok(parts)
    }

    pub(super) fn is_concealed(&self, path: &Path) -> bool {
        self.concealed.iter().any(|concealed| path.starts_with(concealed))
    }

    /// Says whether a file of the layers could show at this path, if that is in the section.
    pub(super) fn can_have_file_at(&self, path: &Path) -> bool {
        !self.is_concealed(path) && !self.bound.iter().any(|bound| path.starts_with(bound))
    }

    fn add(&mut self, folder: &Path, shares: &Shares) {
        if self.is_concealed(folder) {
            return;
        }
        let mounts = &shares.mounts;
        // The path goes into a mount's options.
        let is_plain = |byte: &u8| byte.is_ascii_graphic() && !b",:\\\"".contains(byte);
        if mounts.may_hang(folder) || !folder.as_os_str().as_bytes().iter().all(is_plain) {
            self.bound.push(folder.to_owned());
            return;
        }
        let Ok(entries) = fs::read_dir(folder) else { return };
        let mut entries = entries.flatten().peekable();
        if !can_read(folder) || entries.peek().is_none() {
            return;
        }
        if !mounts.has_mounts_beneath(folder) {
            self.overlaid.push(folder.to_owned());
            return;
        }
        if self.section == Section::Settings {
            self.copied.push(folder.to_owned());
            self.bound.extend(mounts.remote_mounts_beneath(folder));
            return;
        }
        self.divided.push(folder.to_owned());
        for entry in entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())) {
            self.add(&entry.path(), shares);
        }
    }
}

/// Says whether a sandbox could read a file, or list and enter a folder.
pub(super) fn can_read(path: &Path) -> bool {
    let needed = if path.is_dir() { 0o5 } else { 0o4 };
    has_permissions(path, needed)
}

/// Says whether a sandbox has these permissions on a path, given as a mode's last three bits.
pub(super) fn has_permissions(path: &Path, needed: u32) -> bool {
    // Root's sandbox is `nobody`, which has only the rights that everyone has.
    if Identity::current().started_by_root {
        return path.metadata().is_ok_and(|metadata| metadata.mode() & needed == needed);
    }
    rustix::fs::access(path, rustix::fs::Access::from_bits_retain(needed as _)).is_ok()
}

/// Explains that the mounts beneath the host's system folders divide them too much.
pub(super) fn too_many_mounts() -> Error {
    Error::new("cannot copy the host's system folders: too much is mounted beneath them")
        .hint("use `--image`, or set `sudo = false` under [system]")
}
