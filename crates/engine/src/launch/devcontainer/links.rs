//! Makes the layers of links by which a dev container fits a sandbox.
//!
//! A sandbox has the project and the home at the paths that they have on the host. The image expects the
//! project somewhere else, and keeps its user's tools in another home.

use std::{
    ffi::OsStr,
    fs,
    os::unix::{ffi::OsStrExt, fs::symlink},
    path::{Path, PathBuf},
};

use common::{Context, Result};
use image::{LayerKey, RootView, Store};

/// The folders of a home that many programs share. The sandbox's home has its own, so it is their
/// entries that are linked.
const SHARED_FOLDERS: [&str; 4] = [".config", ".local", ".local/share", ".local/state"];
/// Where installers put a user's programs. Images often have it on `PATH` before it exists.
const PROGRAMS_FOLDER: &str = ".local/bin";
const MAX_HOME_LINKS: usize = 2000;

/// What one layer is to hold. Its paths are relative to the layer's top.
#[derive(Default)]
pub(super) struct Links {
    /// Each link's path, with its target.
    links: Vec<(PathBuf, PathBuf)>,
    folders: Vec<PathBuf>,
}

impl Links {
    /// Adds a link at an absolute path of the image, in place of whatever is there. Nothing is added
    /// if that would hide one of the `needed` paths, or be hidden by the first.
    pub(super) fn add_in_image(
        &mut self,
        image: &RootView,
        path: &Path,
        target: PathBuf,
        needed: [&Path; 2],
    ) -> Result<()> {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else { return Ok(()) };
        // A folder in this layer would hide a link of the image's, such as /lib.
        let path = image.resolve(parent)?.join(name);
        if !path.starts_with(needed[0]) && !needed.iter().any(|needed| needed.starts_with(&path)) {
            self.add(relative(&path), target);
        }
        Ok(())
    }

    /// Lists the links that make a home show the entries of the image's `home`. The folder for programs
    /// is added to the image's own, by way of `system`, so that what is installed there is on `PATH`.
    pub(super) fn to_home(image: &RootView, home: &Path, system: &mut Self) -> Result<Self> {
        let mut links = Self::default();
        for folder in [""].into_iter().chain(SHARED_FOLDERS).map(Path::new) {
            for name in image.names(&home.join(folder))?.into_iter().take(MAX_HOME_LINKS) {
                let entry = folder.join(name);
                if !SHARED_FOLDERS.iter().any(|shared| entry == Path::new(shared)) {
                    links.add(entry.clone(), home.join(entry));
                }
            }
        }
        let programs = home.join(PROGRAMS_FOLDER);
        if image.metadata(home)?.is_some() && image.metadata(&programs)?.is_none() {
            system.add_folder(relative(&image.resolve(&programs)?));
            links.add(PROGRAMS_FOLDER.into(), programs);
        }
        Ok(links)
    }

    /// Adds a link, unless it would lie at, above or beneath anything earlier. So no link is followed
    /// when the layer is written.
    fn add(&mut self, path: PathBuf, target: PathBuf) {
        if self.is_clear(&path) {
            self.links.push((path, target));
        }
    }

    fn add_folder(&mut self, path: PathBuf) {
        if self.is_clear(&path) {
            self.folders.push(path);
        }
    }

    fn is_clear(&self, path: &Path) -> bool {
        let mut taken = self.links.iter().map(|(path, _)| path).chain(&self.folders);
        !taken.any(|other| other.starts_with(path) || path.starts_with(other))
    }

    /// Returns the layer that holds them, if there are any. It is made unless the store has it.
    pub(super) fn store(&self, store: &Store) -> Result<Option<LayerKey>> {
        let links =
            self.links.iter().flat_map(|(path, target)| [path.as_os_str(), target.as_os_str()]);
        let folders = self.folders.iter().flat_map(|path| [path.as_os_str(), OsStr::new("")]);
        let inputs: Vec<_> = links.chain(folders).map(OsStr::as_bytes).collect();
        if inputs.is_empty() {
            return Ok(None);
        }
        let key = LayerKey::derive("dev container's links", &[], &inputs);
        if !store.find(key)? {
            let draft = store.draft()?;
            self.write(draft.path()).cannot("make the dev container's links")?;
            store.commit(draft, key)?;
        }
        Ok(Some(key))
    }

    fn write(&self, top: &Path) -> std::io::Result<()> {
        for folder in &self.folders {
            fs::create_dir_all(top.join(folder))?;
        }
        for (path, target) in &self.links {
            fs::create_dir_all(top.join(path.parent().unwrap_or(Path::new(""))))?;
            symlink(target, top.join(path))?;
        }
        Ok(())
    }
}

/// Drops all but the names from a path, so that it cannot leave a layer.
fn relative(path: &Path) -> PathBuf {
    workspace::overlay::names_in(path).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_written_through_an_earlier_link() {
        let folder = tempfile::tempdir().unwrap();
        let outside = folder.path().join("outside");
        fs::create_dir(&outside).unwrap();
        let mut links = Links::default();
        links.add("a/link".into(), outside.clone());
        links.add("a/link/inner".into(), "/target".into());
        links.add_folder("a/link/folder".into());
        links.add("a".into(), outside.clone());
        links.add(relative(Path::new("/../outside/up")), "/target".into());

        let top = folder.path().join("layer");
        links.write(&top).unwrap();
        assert_eq!(fs::read_link(top.join("a/link")).unwrap(), outside);
        assert_eq!(fs::read_dir(outside).unwrap().count(), 0);
    }
}
