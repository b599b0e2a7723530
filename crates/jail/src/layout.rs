//! A plain description of a jail's files.
//!
//! Volumes are made first, where the sandbox cannot see them. Only what is then attached shows.

use std::path::{Path, PathBuf};

use common::raw_path;
use serde::{Deserialize, Serialize};

/// A path within a volume.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Place {
    pub(crate) volume: usize,
    #[serde(with = "raw_path")]
    pub(crate) path: PathBuf,
}

impl Place {
    /// The path may hold no link, and as an overlay's layer no `,` or `:`.
    pub fn join(&self, path: impl AsRef<Path>) -> Self {
        Self { volume: self.volume, path: self.path.join(path) }
    }
}

/// Whose files a host folder holds. It matters when root starts the jail: the command then runs as
/// `nobody`, and root's files must appear as its own for it to use them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Owner {
    System,
    /// Shown as the command's own where the file system can; otherwise as `nobody` sees them.
    User,
    /// Must be shown as the command's own.
    State,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Access {
    Read,
    Write,
}

/// The writable layer of an overlay, and the empty folder that the kernel needs beside it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Upper {
    pub files: Place,
    pub work: Place,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct OwnFile {
    pub name: String,
    pub content: Vec<u8>,
    /// A file of the host whose content follows.
    pub then: Option<String>,
}

impl OwnFile {
    pub fn new(name: impl Into<String>, content: impl Into<Vec<u8>>) -> Self {
        Self { name: name.into(), content: content.into(), then: None }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Step {
    /// A path of the host for `Host` and `Overlay`; otherwise a path inside.
    #[serde(with = "raw_path")]
    pub path: PathBuf,
    pub action: Action,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Action {
    /// With `mapped`, the mount arrives as a descriptor.
    Host {
        volume: usize,
        owner: Owner,
        mapped: bool,
    },
    Overlay {
        volume: usize,
        lower: Vec<Place>,
        upper: Option<Upper>,
    },
    Attach {
        place: Place,
        access: Access,
    },
    Files {
        volume: usize,
        files: Vec<OwnFile>,
    },
    Replace(Place),
    Link(#[serde(with = "raw_path")] PathBuf),
    Cover,
}

/// Steps run in the order given, so an outer path comes before those beneath it.
#[derive(Debug, Default)]
pub struct Layout {
    pub(crate) steps: Vec<Step>,
    volumes: usize,
}

impl Layout {
    /// A file or folder of the host, as a volume.
    pub fn host(&mut self, path: &Path, owner: Owner) -> Place {
        self.volume(path, |volume| Action::Host { volume, owner, mapped: false })
    }

    /// An overlay, as a volume. `lower` lists the top layer first; `shown_as` names it in errors.
    pub fn overlay(&mut self, shown_as: &Path, lower: Vec<Place>, upper: Option<Upper>) -> Place {
        self.volume(shown_as, |volume| Action::Overlay { volume, lower, upper })
    }

    pub fn attach(&mut self, place: Place, target: &Path, access: Access) {
        self.push(target, Action::Attach { place, access });
    }

    /// Files in memory, as a volume.
    pub fn files(&mut self, files: Vec<OwnFile>) -> Place {
        self.volume("its own files".as_ref(), |volume| Action::Files { volume, files })
    }

    /// Puts `place`, read-only, over a file or folder if it exists.
    pub fn replace(&mut self, target: &Path, place: Place) {
        self.push(target, Action::Replace(place));
    }

    /// A symbolic link, unless something is there already.
    pub fn link(&mut self, path: &Path, to: &Path) {
        self.push(path, Action::Link(to.to_owned()));
    }

    /// Makes a file or folder empty and read-only, if it exists.
    pub fn cover(&mut self, target: &Path) {
        self.push(target, Action::Cover);
    }

    fn volume(&mut self, path: &Path, action: impl FnOnce(usize) -> Action) -> Place {
        self.volumes += 1;
        self.push(path, action(self.volumes));
        Place { volume: self.volumes, path: PathBuf::new() }
    }

    fn push(&mut self, path: &Path, action: Action) {
        self.steps.push(Step { path: path.to_owned(), action });
    }
}
