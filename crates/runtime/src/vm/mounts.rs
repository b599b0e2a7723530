//! Puts the files of a virtual machine around a sandbox's root.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use jail::{
    Access, DISK_FILE, GeneratedFile, Hardware, Layout, Owner, SANDBOX_FOLDER, SHARED_FOLDER,
    VolumePath,
};
use machine::{Parts, Tree};

/// The guest's first root is read-only, so it must have these mount points.
const GUEST_MOUNT_POINTS: [&str; 4] = ["proc", "sys", "dev", "run"];
/// Each distribution's loader looks for libraries in some of these.
const LIBRARY_LINKS: [&str; 2] = ["usr/lib", "usr/lib64"];

/// What is added to the jail.
pub(super) struct VmFiles<'a> {
    pub parts: &'a Parts,
    pub hardware: Hardware,
    /// The image of the guest's disk, as the jail reaches it.
    pub disk: VolumePath,
    /// Further files for the guest's first root.
    pub for_guest: Vec<GeneratedFile>,
}

impl VmFiles<'_> {
    /// Nests the root that `layout` has described so far, and adds the files. Returns the paths of the
    /// sandbox that both the guest and the host can change.
    pub(super) fn add_to(self, layout: &mut Layout) -> Vec<OsString> {
        let shared = Path::new(SHARED_FOLDER);
        let writable_paths = layout.nest(&shared.join(SANDBOX_FOLDER));

        attach_tree(&self.parts.hypervisor, "/".as_ref(), layout);
        if !self.hardware.is_emulated {
            layout.device("/dev/kvm".as_ref());
        }
        if self.hardware.has_disk {
            layout.attach(self.disk, DISK_FILE.as_ref(), Access::Write);
        }

        attach_tree(&self.parts.guest, shared, layout);
        for name in GUEST_MOUNT_POINTS {
            layout.folder(&shared.join(name));
        }
        for path in LIBRARY_LINKS {
            layout.link(&shared.join(path), "/lib".as_ref());
        }
        attach_files(self.for_guest, shared, layout);
        outermost(writable_paths)
    }
}

fn attach_tree(tree: &Tree, folder: &Path, layout: &mut Layout) {
    for (place, path) in tree {
        let volume = layout.host_volume(path, Owner::User);
        layout.attach(volume, &folder.join(place), Access::Read);
    }
}

fn attach_files(files: Vec<GeneratedFile>, folder: &Path, layout: &mut Layout) {
    let volume = layout.file_volume(files.clone());
    for file in files {
        let place = folder.join(&file.name);
        match file.kind {
            jail::GeneratedKind::Link(target) => layout.link(&place, &target),
            _ => layout.attach(volume.join(&file.name), &place, Access::Read),
        }
    }
}

/// Leaves out each path that lies within another.
fn outermost(mut paths: Vec<PathBuf>) -> Vec<OsString> {
    paths.sort();
    paths.dedup_by(|later, earlier| later.starts_with(earlier));
    paths.into_iter().map(OsString::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_within_another_is_shown_by_that_one() {
        let paths = ["/home/a/app", "/home/a-b", "/tmp", "/home/a", "/home/a/.cache/x"];
        assert_eq!(outermost(paths.map(PathBuf::from).into()), ["/home/a", "/home/a-b", "/tmp"]);
    }
}
