//! Finds a kernel that a guest can run, with its modules.

use std::{
    fs,
    path::{Path, PathBuf},
};

use common::{Error, Result};

use super::{image, modules::Modules};
use crate::{
    cache::PACKAGES,
    catalog::KERNEL,
    program::beneath,
    search::{Rejection, Search},
};

const MODULES: &str = "lib/modules";

/// A kernel that has all that a guest needs.
pub(crate) struct Kernel {
    /// The real path of its image.
    pub image: PathBuf,
    pub release: String,
    /// The real path of the folder of its modules.
    pub modules: PathBuf,
}

impl Kernel {
    /// Opens the kernel that `vm.kernel` names.
    pub(crate) fn named(search: &Search<'_>, path: &Path) -> Result<Self> {
        Self::open(search, path).map_err(|reason| {
            Error::new(format!("cannot use the kernel {}: {reason}", path.display())).hint(
                "set vm.kernel to a distribution's kernel outside the project, such as \
                 PREFIX/boot/vmlinuz-RELEASE with its modules in PREFIX/lib/modules, or leave it out",
            )
        })
    }

    /// Finds a kernel of the host's, or else one that was fetched. The running one comes first.
    pub(crate) fn installed(search: &Search<'_>) -> Result<Self, Rejection> {
        let running = rustix::system::uname().release().to_string_lossy().into_owned();
        let mut rejection = None;
        for root in ["/".into(), search.request.cache.join(PACKAGES).join(KERNEL.name)] {
            let mut images = images_in(search, &root);
            images.sort_by_key(|image| !image.to_string_lossy().contains(&running));
            for image in images {
                match Self::open(search, &image) {
                    Ok(kernel) => return Ok(kernel),
                    Err(reason) => {
                        rejection = Some(format!("{} is of no use: {reason}", image.display()));
                    }
                }
            }
        }
        Err(rejection)
    }

    fn open(search: &Search<'_>, path: &Path) -> Result<Self, String> {
        let Some(image) = search.resolve(path) else {
            return Err(
                if path.exists() { "it is in the project" } else { "it does not exist" }.into()
            );
        };
        let release = image::release(&image).map_err(|error| Error::os("read it", error).cause)?;
        let release = release.ok_or("it is not a Linux kernel")?;
        let index = search.first_in(&module_folders(&image, &release), "modules.builtin");
        let modules = index.as_deref().and_then(Path::parent);
        let modules =
            modules.ok_or(format!("the modules of its release {release} were not found"))?;
        search.depend_on(modules);
        Modules::read(modules).check(search.request.docker)?;
        Ok(Self { modules: modules.to_owned(), image, release })
    }
}

/// Lists the images of the installation at `root`, with the last to be installed first.
fn images_in(search: &Search<'_>, root: &Path) -> Vec<PathBuf> {
    let list = |folder: &Path| {
        search.depend_on(folder);
        fs::read_dir(folder).into_iter().flatten().flatten()
    };
    let mut images = Vec::new();
    for entry in list(&root.join("boot")) {
        if entry.file_name().as_encoded_bytes().starts_with(b"vmlinuz-") {
            images.push(entry.path());
        }
    }
    for folder in beneath(root, &[MODULES]) {
        images.extend(list(&folder).map(|release| release.path().join("vmlinuz")));
    }
    images.retain(|image| image.exists());
    images.sort_by_cached_key(|image| image.metadata().and_then(|file| file.modified()).ok());
    images.reverse();
    images
}

/// Lists the folders that may hold the modules of an image: beside it, in its installation, and in
/// the system.
fn module_folders(image: &Path, release: &str) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    if let Some(own) = image.parent() {
        folders.extend(own.ends_with(release).then(|| own.to_owned()));
        folders.push(own.join(release));
    }
    for root in image.ancestors().skip(1).take(2).chain([Path::new("/")]) {
        folders.extend(beneath(root, &[Path::new(MODULES).join(release)]));
    }
    folders
}
