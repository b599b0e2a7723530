//! Describes a jail's files as a list of steps, which init carries out.
//!
//! A *volume* is a source of files: a path of the host, an overlay, or files held in memory.
//! Volumes are set up where the sandbox cannot see them. Only the parts that are then attached show.

use std::path::{Path, PathBuf};

use common::raw_path;
use serde::{Deserialize, Serialize};

/// A volume, or a path within one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct VolumePath {
    pub(crate) volume: usize,
    #[serde(with = "raw_path")]
    pub(crate) path: PathBuf,
}

impl VolumePath {
    /// Returns a path beneath this one. It must pass through no link, and if it is to be a layer
    /// of an overlay, it must contain no `,` or `:`.
    pub fn join(&self, path: impl AsRef<Path>) -> Self {
        Self { volume: self.volume, path: self.path.join(path) }
    }
}

/// Says whose files a host folder holds.
///
/// This matters when root starts the jail. Commands then run as `nobody`, and can use root's files
/// only if those appear to be their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Owner {
    /// The system's files, which keep their owner.
    System,
    /// The user's files. They appear as the command's own where the file system supports that, and
    /// otherwise as `nobody` would see them.
    User,
    /// cofferdam's state. The jail does not start unless it appears as the command's own.
    State,
}

/// Says what commands may do with a mount.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Access {
    /// They may read and run its files.
    Read,
    /// They may also change them.
    Write,
}

/// The writable layer of an overlay.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Upper {
    /// The folder that receives what is written.
    pub files: VolumePath,
    /// An empty folder on the same file system, which overlayfs needs for its own use.
    pub work: VolumePath,
}

/// A file that cofferdam makes for a jail, such as its `/etc/passwd`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GeneratedFile {
    /// The file's path within its volume.
    #[serde(with = "raw_path")]
    pub name: PathBuf,
    /// Whether it is a regular file, a folder or a link.
    pub kind: GeneratedKind,
    /// The bytes that the file starts with.
    pub content: Vec<u8>,
    /// The path of a host file whose content is appended.
    pub append_from: Option<String>,
}

/// What a [`GeneratedFile`] is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum GeneratedKind {
    /// A regular file.
    File,
    /// A regular file that can be run.
    Program,
    /// A folder.
    Folder,
    /// A symbolic link to this target.
    Link(#[serde(with = "raw_path")] PathBuf),
}

impl GeneratedFile {
    /// Describes a file with exactly this content.
    pub fn new(name: impl Into<PathBuf>, content: impl Into<Vec<u8>>) -> Self {
        let kind = GeneratedKind::File;
        Self { name: name.into(), kind, content: content.into(), append_from: None }
    }

    /// Describes a program with exactly this content.
    pub fn program(name: impl Into<PathBuf>, content: impl Into<Vec<u8>>) -> Self {
        Self { kind: GeneratedKind::Program, ..Self::new(name, content) }
    }

    /// Describes a folder.
    pub fn folder(name: impl Into<PathBuf>) -> Self {
        Self { kind: GeneratedKind::Folder, ..Self::new(name, []) }
    }

    /// Describes a symbolic link.
    pub fn link(name: impl Into<PathBuf>, target: impl Into<PathBuf>) -> Self {
        Self { kind: GeneratedKind::Link(target.into()), ..Self::new(name, []) }
    }
}

/// One step of a layout.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Step {
    /// For `Host` this is a path of the host, and for the other volumes a name for error messages.
    /// For the other actions it is a path inside the jail.
    #[serde(with = "raw_path")]
    pub path: PathBuf,
    pub action: Action,
}

/// What a step does. The methods of [`Layout`] describe each.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Action {
    Host {
        volume: usize,
        owner: Owner,
        /// Whether the supervisor sends an idmapped mount of the path, as a descriptor.
        is_mapped: bool,
    },
    Overlay {
        volume: usize,
        lower: Vec<VolumePath>,
        upper: Option<Upper>,
    },
    Attach {
        source: VolumePath,
        access: Access,
    },
    Files {
        volume: usize,
        files: Vec<GeneratedFile>,
    },
    Replace(VolumePath),
    Link(#[serde(with = "raw_path")] PathBuf),
    Cover,
    Folder,
    Nest,
    Root {
        source: VolumePath,
        access: Access,
    },
    Device {
        volume: usize,
        /// Whether the supervisor sends a file system with a copy of the node, as a descriptor.
        is_copied: bool,
    },
}

/// The steps that build a jail's files. They run in the order in which they were added, so a path
/// must be added before those beneath it.
#[derive(Debug, Default)]
pub struct Layout {
    /// The steps that have not yet been sent to init.
    pub(crate) steps: Vec<Step>,
    volume_count: usize,
    writable_paths: Vec<PathBuf>,
}

impl Layout {
    /// Adds a file or folder of the host as a volume.
    pub fn host_volume(&mut self, path: &Path, owner: Owner) -> VolumePath {
        let root = self.new_volume();
        self.push(path, Action::Host { volume: root.volume, owner, is_mapped: false });
        root
    }

    /// Adds an overlay as a volume. `lower` lists the top layer first. Error messages call the
    /// overlay `name`.
    pub fn overlay_volume(
        &mut self,
        name: &Path,
        lower: Vec<VolumePath>,
        upper: Option<Upper>,
    ) -> VolumePath {
        let root = self.new_volume();
        self.push(name, Action::Overlay { volume: root.volume, lower, upper });
        root
    }

    /// Adds a volume that holds these files in memory.
    pub fn file_volume(&mut self, files: Vec<GeneratedFile>) -> VolumePath {
        let root = self.new_volume();
        self.push("its own files".as_ref(), Action::Files { volume: root.volume, files });
        root
    }

    /// Shows `source` at `target` inside the jail, creating the folders above it.
    pub fn attach(&mut self, source: VolumePath, target: &Path, access: Access) {
        if access == Access::Write {
            self.writable_paths.push(target.to_owned());
        }
        self.attach_system(source, target, access);
    }

    /// Works like [`attach`](Self::attach), for a part of the system itself, such as `/usr`.
    pub fn attach_system(&mut self, source: VolumePath, target: &Path, access: Access) {
        self.push(target, Action::Attach { source, access });
    }

    /// Shows `source`, read-only, in place of the file or folder `target`, if that exists.
    pub fn replace(&mut self, target: &Path, source: VolumePath) {
        self.push(target, Action::Replace(source));
    }

    /// Creates a symbolic link at `path`, unless something is there already.
    pub fn link(&mut self, path: &Path, target: &Path) {
        self.push(path, Action::Link(target.to_owned()));
    }

    /// Makes the file or folder `target` empty and read-only, if it exists.
    pub fn cover(&mut self, target: &Path) {
        self.push(target, Action::Cover);
    }

    /// Creates a folder at `path`, with those above it.
    pub fn folder(&mut self, path: &Path) {
        self.push(path, Action::Folder);
    }

    /// Makes `source` the root, in place of an empty folder. What the root had until now, such as
    /// `/proc` and `/dev`, goes on top of it. A read-only root must have every mount point.
    pub fn set_root(&mut self, source: VolumePath, access: Access) {
        self.push("/".as_ref(), Action::Root { source, access });
    }

    /// Moves the root as it is by now to `path` in a new, empty root, to which the later steps apply.
    /// Returns the paths in the old root at which something writable, but for the system, was attached.
    pub fn nest(&mut self, path: &Path) -> Vec<PathBuf> {
        self.push(path, Action::Nest);
        std::mem::take(&mut self.writable_paths)
    }

    /// Lets commands use the host's character device at `path`.
    pub fn device(&mut self, path: &Path) {
        let volume = self.new_volume().volume;
        self.push(path, Action::Device { volume, is_copied: false });
    }

    fn new_volume(&mut self) -> VolumePath {
        self.volume_count += 1;
        VolumePath { volume: self.volume_count, path: PathBuf::new() }
    }

    fn push(&mut self, path: &Path, action: Action) {
        self.steps.push(Step { path: path.to_owned(), action });
    }
}
