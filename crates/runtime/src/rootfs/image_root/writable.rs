//! Finds the folders that must be writable for a read-only image to be of use.

use std::{
    collections::BTreeSet,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use super::{contents::Contents, own_layer::OwnLayer};
use crate::rootfs::{spec::RootSource, table::Table};

/// Each takes an overlay of its own.
const MAX_FOLDERS: usize = 16;

/// Returns the image's volumes, and the folders in which its variables tell tools to keep their
/// caches, such as `CARGO_HOME`. None has a link in it, or lies within another.
pub(super) fn find(source: &RootSource, image: &Contents, own: &OwnLayer<'_>) -> Vec<PathBuf> {
    let table = Table::built_in();
    let tools = table.tools.iter().filter(|tool| !tool.caches.is_empty());
    let caches = tools.filter_map(|tool| source.variables.get(tool.variable.as_ref()?));
    let stated = caches.map(Path::new).chain(source.volumes.iter().map(PathBuf::as_path));
    let stated = stated.filter(|path| path.is_absolute()).take(MAX_FOLDERS);
    let real: BTreeSet<_> = stated.filter_map(|path| image.resolve(path)).collect();

    let mut folders = Vec::<PathBuf>::new();
    for path in real {
        let can_be_folder = image.is_folder(&path) || !image.exists(&path);
        let is_within_other = folders.iter().any(|outer| path.starts_with(outer));
        // overlayfs would follow a link of ours on the way, out to the host.
        let is_ours = own.is_covered(&path) || own.is_blocked(&path);
        if can_be_folder && can_be_layer(&path) && !is_ours && !is_within_other {
            folders.push(path);
        }
    }
    folders
}

/// Says whether the image has a folder at exactly this path, which is not empty and can be a layer.
pub(super) fn has_files_at(image: &Contents, folder: &Path) -> bool {
    let has_no_link = image.resolve(folder).is_some_and(|real| real == folder);
    has_no_link && can_be_layer(folder) && !image.names(folder).is_empty()
}

/// The path goes into a mount's options, where `,`, `:` and `\` would let the image add its own.
fn can_be_layer(path: &Path) -> bool {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"/._-".contains(byte);
    path.parent().is_some() && path.as_os_str().as_bytes().iter().all(is_plain)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_cannot_name_the_root_a_mount_or_a_mount_option() {
        let folder = tempfile::tempdir().unwrap();
        std::os::unix::fs::symlink("/proc/self", folder.path().join("link")).unwrap();
        let image = Contents::open(&[folder.path().to_owned()]).unwrap();
        let volumes =
            ["/", "/link", "/a:/etc", "/a,upperdir=/b", "relative", "/data/x", "/../data"];
        let source = RootSource {
            variables: [("GOPATH".into(), "/go".into()), ("GOROOT".into(), "/usr/go".into())]
                .into(),
            volumes: volumes.map(PathBuf::from).into(),
            ..RootSource::default()
        };
        assert_eq!(find(&source, &image, &OwnLayer::new(&image)), ["/data", "/go"].map(Path::new));
    }
}
