//! Reads a tree of untrusted files: the project, a folder of it, or a stack of layers.

use std::{
    ffi::{OsStr, OsString},
    fs::File,
    io::{self, Read},
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Component, Path, PathBuf},
    rc::Rc,
};

use common::Result;
use dockerfile::{is_pattern, matches_name};
use rustix::{
    fs::{self, Mode, OFlags, ResolveFlags, Stat},
    io::Errno,
};
use workspace::{
    View,
    overlay::{Folder, file_type},
};

/// How many links one path may pass through, as for the kernel.
const MAX_LINKS: usize = 40;
/// How many paths one pattern may stand for.
const MAX_MATCHES: usize = 100_000;

/// A tree whose links are followed only as if its top were `/`, so nothing outside it is ever read.
/// Paths are relative to that top.
#[derive(Clone)]
pub(crate) struct SourceTree {
    view: Rc<View>,
    /// The path of its top within `view`.
    top: PathBuf,
}

impl SourceTree {
    /// Opens the folder `top` of a stack of layers. The bottom one comes first.
    pub(crate) fn of_layers(layers: &[PathBuf], top: &str) -> Result<Self> {
        Ok(Self { view: Rc::new(View::open(layers)?), top: top.into() })
    }

    /// Opens a folder of the host.
    pub(crate) fn of_host(folder: &Path) -> Result<Self> {
        Self::of_layers(&[folder.to_owned()], "")
    }

    /// Returns the tree whose top is a folder of this one, or `None` if there is no such folder.
    pub(crate) fn within(&self, folder: &Path) -> io::Result<Option<Self>> {
        match self.resolve(folder)? {
            Some(real) if self.is_folder(&real)? => {
                Ok(Some(Self { view: self.view.clone(), top: self.top.join(real) }))
            }
            _ => Ok(None),
        }
    }

    /// Returns the path with no link in it at which a path ends, or `None` if nothing is there.
    pub(crate) fn resolve(&self, path: &Path) -> io::Result<Option<PathBuf>> {
        let mut real = PathBuf::new();
        let mut rest = path.to_owned();
        let mut links = 0;
        loop {
            let mut components = rest.components();
            let Some(component) = components.next() else { return Ok(Some(real)) };
            let mut after = components.as_path().to_owned();
            match component {
                Component::RootDir => real.clear(),
                Component::ParentDir => drop(real.pop()),
                Component::Normal(name) => {
                    real.push(name);
                    let Some(stat) = self.stat(&real)? else { return Ok(None) };
                    if file_type(&stat).is_symlink() {
                        links += 1;
                        after = Path::new(&self.link_target(&real)?).join(after);
                        real.pop();
                    }
                }
                _ => {}
            }
            if links > MAX_LINKS {
                return Err(Errno::LOOP.into());
            }
            rest = after;
        }
    }

    /// Lists the paths that a pattern stands for. One with no wildcard stands for itself, whether or
    /// not anything is there.
    pub(crate) fn expand(&self, pattern: &Path) -> io::Result<Vec<PathBuf>> {
        let mut paths = vec![PathBuf::new()];
        for part in workspace::overlay::names_in(&workspace::normalize(pattern)) {
            let mut longer = Vec::new();
            for folder in &paths {
                longer.extend(
                    self.matching_names(folder, part)?.iter().map(|name| folder.join(name)),
                );
                if longer.len() > MAX_MATCHES {
                    return Err(io::Error::other("too many files match"));
                }
            }
            paths = longer;
        }
        Ok(paths)
    }

    fn matching_names(&self, folder: &Path, part: &OsStr) -> io::Result<Vec<OsString>> {
        let Some(pattern) = part.to_str().filter(|part| is_pattern(part)) else {
            return Ok(vec![part.to_owned()]);
        };
        let Some(real) = self.resolve(folder)? else { return Ok(Vec::new()) };
        let mut names = self.names(&real)?;
        names.retain(|name| name == part || matches_name(pattern, name.as_bytes()));
        Ok(names)
    }

    /// Describes what is at a path with no link in it, other than the top.
    pub(crate) fn stat(&self, path: &Path) -> io::Result<Option<Stat>> {
        let stat = self.view.stat(&self.top.join(path))?;
        // To look into such a folder a view would change its mode, and it may be the host's own.
        if stat.is_some_and(|stat| file_type(&stat).is_dir() && stat.st_mode & 0o500 != 0o500) {
            return Err(Errno::ACCESS.into());
        }
        Ok(stat)
    }

    pub(crate) fn is_folder(&self, path: &Path) -> io::Result<bool> {
        Ok(path.as_os_str().is_empty()
            || self.stat(path)?.is_some_and(|stat| file_type(&stat).is_dir()))
    }

    /// Lists a folder, in byte order.
    pub(crate) fn names(&self, folder: &Path) -> io::Result<Vec<OsString>> {
        self.view.names(&self.top.join(folder))
    }

    pub(crate) fn link_target(&self, path: &Path) -> io::Result<OsString> {
        let link = self.open_with(path, OFlags::PATH)?;
        Ok(OsString::from_vec(fs::readlinkat(link, "", Vec::new())?.into_bytes()))
    }

    /// Opens the file or folder at a path with no link in it.
    pub(crate) fn open(&self, path: &Path) -> io::Result<File> {
        // The host's file may have been swapped for a pipe, which would block an ordinary open.
        self.open_with(path, OFlags::NONBLOCK | OFlags::NOCTTY)
    }

    /// Reads the file that a path leads to. Returns `None` if there is none.
    pub(crate) fn read(&self, path: &Path, max_bytes: u64) -> io::Result<Option<Vec<u8>>> {
        let Some(real) = self.resolve(path)? else { return Ok(None) };
        if self.is_folder(&real)? {
            return Ok(None);
        }
        let file = self.open(&real)?;
        if file.metadata()?.len() > max_bytes {
            return Err(Errno::FBIG.into());
        }
        let mut bytes = Vec::new();
        file.take(max_bytes).read_to_end(&mut bytes)?;
        Ok(Some(bytes))
    }

    fn open_with(&self, path: &Path, flags: OFlags) -> io::Result<File> {
        let path = self.top.join(path);
        let layer = self.view.layer_with(&path)?.ok_or(Errno::NOENT)?;
        let flags = flags | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let resolve = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS;
        Ok(fs::openat2(Folder::open(&layer)?, path, flags, Mode::empty(), resolve)?.into())
    }
}
