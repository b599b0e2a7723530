//! Lends an image the user-space half of the host's GPU driver, which must be of the very same
//! version as the kernel's half.

use std::path::{Path, PathBuf};

use jail::{Access, GeneratedFile, Layout, Owner};

use super::{contents::Contents, own_layer::OwnLayer};
use crate::rootfs::gpu::DriverFiles;

/// Where an image's loader looks for a library that is not in its cache. The first that exists is used.
const LIBRARY_FOLDERS: [&str; 3] =
    ["/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu", "/usr/lib64"];

/// A file of the host, and where the image gets it.
pub(super) struct DriverMount {
    on_host: PathBuf,
    inside: PathBuf,
}

/// Adds the mount points and links for the driver's files, and returns the mounts.
pub(super) fn place(
    files: DriverFiles,
    image: &Contents,
    own: &mut OwnLayer<'_>,
) -> Vec<DriverMount> {
    let folder = LIBRARY_FOLDERS.into_iter().find(|folder| image.is_folder(folder));
    let folder = Path::new(folder.unwrap_or("/usr/lib"));
    let mut wanted = Vec::new();
    for (real, names) in files.libraries {
        let mut names = names.into_iter();
        let Some(first) = names.next() else { continue };
        for other in names {
            own.add(GeneratedFile::link(folder.join(other), &first));
        }
        wanted.push((real, folder.join(first)));
    }
    wanted.extend(files.others);

    let mut mounts = Vec::new();
    for (on_host, path) in wanted {
        let inside = own.locate(&path);
        if on_host.is_dir() {
            own.add_folder_mount_point(&inside);
        } else {
            own.add_file_mount_point(&inside);
        }
        mounts.push(DriverMount { on_host, inside });
    }
    mounts
}

/// Mounts the files that [`place`] has made room for.
pub(super) fn attach(mounts: &[DriverMount], layout: &mut Layout) {
    for DriverMount { on_host, inside } in mounts {
        let file = layout.host_volume(on_host, Owner::System);
        layout.attach(file, inside, Access::Read);
    }
}
