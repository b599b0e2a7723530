//! Collects the layer of our own that lies on top of an image.

use std::{
    collections::BTreeMap,
    ops::Bound,
    path::{Path, PathBuf},
};

use jail::{GeneratedFile, GeneratedKind};

use super::contents::Contents;

/// The folders that init mounts in every jail.
pub(super) const KERNEL_FOLDERS: [&str; 4] = ["/proc", "/sys", "/dev", "/run"];

/// The files, folders and links that go on top of an image. Each hides what the image has at its
/// path, and each folder on the way to it hides a link that the image has there.
pub(super) struct OwnLayer<'a> {
    image: &'a Contents,
    /// By their absolute paths.
    entries: BTreeMap<PathBuf, GeneratedFile>,
    /// The folders that something is mounted on, so that nothing of this layer shows within them.
    covered: Vec<PathBuf>,
}

impl<'a> OwnLayer<'a> {
    pub(super) fn new(image: &'a Contents) -> Self {
        let mut layer = Self { image, entries: BTreeMap::new(), covered: Vec::new() };
        for folder in KERNEL_FOLDERS {
            layer.add_folder_mount_point(folder.as_ref());
        }
        layer
    }

    /// Adds a folder to mount on, at exactly this path.
    pub(super) fn add_folder_mount_point(&mut self, path: &Path) {
        if !self.is_covered(path) {
            self.add_folder(path);
            self.covered.push(path.to_owned());
        }
    }

    /// Adds a file to mount on, at exactly this path.
    pub(super) fn add_file_mount_point(&mut self, path: &Path) {
        self.insert(path.to_owned(), GeneratedFile::new("", []));
    }

    /// Adds a folder at exactly this path. What the image has in it still shows.
    pub(super) fn add_folder(&mut self, path: &Path) {
        self.insert(path.to_owned(), GeneratedFile::folder(""));
    }

    /// Adds a file or link so that a command finds it under its name, which is an absolute path.
    pub(super) fn add(&mut self, file: GeneratedFile) {
        let path = self.locate(&file.name);
        if file.kind != GeneratedKind::Link(path.clone()) {
            self.insert(path, file);
        }
    }

    /// Returns where in this layer something must be for a command to find it at `path`. A link of
    /// the image on the way is followed only if it leads to one of the image's folders that shows.
    pub(super) fn locate(&self, path: &Path) -> PathBuf {
        let mut place = PathBuf::from("/");
        let mut names = path.iter().skip(1).peekable();
        while let Some(name) = names.next() {
            place.push(name);
            if names.peek().is_some()
                && !self.has_anything_within(&place)
                && let Some(real) = self.image.resolve(&place)
                && real != place
                && self.is_free_folder(&real)
            {
                place = real;
            }
        }
        place
    }

    /// Says whether something is mounted on this path, or on a folder above it.
    pub(super) fn is_covered(&self, path: &Path) -> bool {
        self.covered.iter().any(|folder| path.starts_with(folder))
    }

    /// Returns the entries, with paths relative to the layer.
    pub(super) fn into_files(self) -> Vec<GeneratedFile> {
        let relative = |(path, file): (PathBuf, GeneratedFile)| GeneratedFile {
            name: path.iter().skip(1).collect(),
            ..file
        };
        self.entries.into_iter().map(relative).collect()
    }

    fn is_free_folder(&self, path: &Path) -> bool {
        !self.is_covered(path) && !self.is_blocked(path) && self.image.is_folder(path)
    }

    /// Adds an entry unless it clashes with an earlier one. So mount points must come first.
    fn insert(&mut self, path: PathBuf, file: GeneratedFile) {
        let would_hide = file.kind != GeneratedKind::Folder && self.has_anything_within(&path);
        if !would_hide && !self.is_covered(&path) && !self.is_blocked(&path) {
            self.entries.insert(path, file);
        }
    }

    /// Says whether this layer has a file or link at this path, or on the way to it.
    pub(super) fn is_blocked(&self, path: &Path) -> bool {
        let mut on_the_way = path.ancestors().filter_map(|step| self.entries.get(step));
        on_the_way.any(|entry| entry.kind != GeneratedKind::Folder)
    }

    fn has_anything_within(&self, folder: &Path) -> bool {
        let mut later = self.entries.range::<Path, _>((Bound::Included(folder), Bound::Unbounded));
        later.next().is_some_and(|(path, _)| path.starts_with(folder))
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::symlink};

    use super::*;

    #[test]
    fn only_a_link_to_a_folder_of_the_image_that_shows_is_followed() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["usr/bin", "home/u"] {
            fs::create_dir_all(folder.path().join(name)).unwrap();
        }
        let links =
            [("bin", "usr/bin"), ("etc", "/home/u"), ("opt", "../../outside"), ("var", "usr")];
        for (name, target) in links {
            symlink(target, folder.path().join(name)).unwrap();
        }
        let image = Contents::open(&[folder.path().to_owned()]).unwrap();
        let mut layer = OwnLayer::new(&image);
        layer.add_folder_mount_point("/home/u".as_ref());
        layer.add_folder_mount_point("/var/tmp".as_ref());
        for path in ["/bin/sh", "/etc/passwd", "/opt/a", "/var/a", "/home", "/bin/sh/a", "/proc/a"]
        {
            layer.add(GeneratedFile::new(path, "ours"));
        }

        let mut files = layer.into_files();
        files.retain(|file| file.kind == GeneratedKind::File);
        let names: Vec<_> = files.iter().map(|file| file.name.to_str().unwrap()).collect();
        assert_eq!(names, ["etc/passwd", "opt/a", "usr/bin/sh", "var/a"]);
    }
}
