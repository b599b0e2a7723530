//! What a root is built from, and what building it reports.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use common::env::Environment;
use policy::Policy;
use workspace::{LayerId, Project, UserConfig};

/// Where a sandbox's system files come from.
#[derive(Clone, Debug, Default)]
pub struct RootSource {
    /// What the layers lie on.
    pub base: Base,
    /// The folders of the system's layers, with the bottom one first. Their content is untrusted.
    pub layers: Vec<PathBuf>,
    /// The folders of the layers beneath the home, in the same order. They are untrusted too.
    pub home_layers: Vec<PathBuf>,
    /// What the sandbox is for.
    pub role: Role,
    /// The variables that the image sets.
    pub variables: BTreeMap<String, String>,
    /// The account of the image whose name and shell the sandbox's user takes.
    pub user: Option<String>,
    /// The folders that the image expects to be writable.
    pub volumes: Vec<PathBuf>,
    /// Another path at which the sandbox's home is shown: the user's on the machine that started it.
    pub second_home: Option<PathBuf>,
}

/// What a sandbox is for, as far as that changes which files it sees.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// The user's own commands.
    #[default]
    Work,
    /// A set-up command. It may also write to the toolchains in its home.
    SetUp,
    /// A step that builds an image. It has no project, home or `/tmp` but what the image has there.
    Build,
}

/// What the layers of a system lie on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Base {
    /// The host's own system folders.
    #[default]
    Host,
    /// Nothing: the layers are an image, and hold the whole system.
    Image,
}

/// The host's folders that matter to a sandbox's root.
#[derive(Clone)]
pub struct HostPaths {
    /// The user's home, with no links in it.
    pub home: PathBuf,
    /// The user's home as `$HOME` spells it.
    pub stated_home: PathBuf,
    /// The project that the sandbox gets a copy of.
    pub project: Project,
    /// The project's state folder, which holds its layers and its sandboxes' folders.
    pub project_state: PathBuf,
    /// The further projects that it gets a copy of.
    pub other_projects: Vec<Project>,
    /// Paths that must not be visible, even within a folder that is.
    pub hidden: Vec<PathBuf>,
}

/// Describes all of a sandbox's root but the project.
pub struct RootSpec<'a> {
    /// The host's folders.
    pub host: HostPaths,
    /// The sandbox's own state folder. Its `home`, `tmp` and `work` are made there.
    pub folder: &'a Path,
    /// The sandbox's policy.
    pub policy: &'a Policy,
    /// The user's git settings, some of which are carried in.
    pub git: &'a UserConfig,
    /// The CAs that clients inside must trust.
    pub certificates: Certificates,
    /// Files to write into the home unless it has them, each with its path there.
    pub home_files: &'a [(PathBuf, Vec<u8>)],
    /// Copies to show in place of files of the host's system, each with its whole path.
    pub system_files: &'a [(PathBuf, Vec<u8>)],
    /// The host's program for the sandbox's agent, which an image is lent.
    pub agent_program: Option<&'a Path>,
    /// The folder of the cache that holds the programs that are lent to images.
    pub kits: &'a Path,
    /// What the sandbox itself has changed, and may change, in its system.
    pub own_system: OwnLayers<'a>,
    /// The folder that caches the copies of the host's system folders.
    pub folder_layers: &'a Path,
}

/// The CAs that clients inside must trust: the gateway's, and those that the host trusts.
pub struct Certificates {
    /// The gateway's CA, in DER.
    pub gateway: Vec<u8>,
    /// The CAs that the user's variables add to the system's, in DER.
    pub added_by_user: Vec<Vec<u8>>,
    /// The path of the system's bundle.
    pub system_bundle: Option<PathBuf>,
    /// Reads every CA that the host trusts, in DER. It is slow, so it is called only if need be.
    pub read_all: fn() -> Vec<Vec<u8>>,
    /// The variables that name a whole bundle of CAs.
    pub bundle_variables: &'static [&'static str],
    /// The variable that names CAs for Node to add to its own.
    pub node_variable: &'static str,
}

/// What the caller must pass on once a root has been built.
#[derive(Default)]
pub struct Surroundings {
    /// The variables that toolchains and TLS clients need.
    pub variables: Environment,
    /// What the user should be told.
    pub notices: Vec<String>,
}

/// The layers that make up the project inside.
#[derive(Clone, Copy)]
pub struct LayerStack<'a> {
    /// The frozen layers, with the bottom one first.
    pub lower: &'a [LayerId],
    /// The layer that takes the sandbox's writes.
    pub upper: LayerId,
}

/// The layers that a sandbox has written on top of its system. They lie with the project's.
#[derive(Clone, Copy)]
pub struct OwnLayers<'a> {
    /// Those of its earlier runs, with the bottom one first.
    pub frozen: &'a [LayerId],
    /// An empty layer for this run's writes. Only a sandbox with `sudo` has one.
    pub upper: Option<LayerId>,
}

/// A sandbox's copy of a further project.
pub struct OtherProject<'a> {
    /// The project on the host.
    pub project: &'a Project,
    /// Its state folder, which holds the layers.
    pub state: &'a Path,
    /// The sandbox's own folder within that.
    pub folder: &'a Path,
    /// The layers.
    pub stack: LayerStack<'a>,
}

/// A path of the host that a sandbox sees.
pub struct VisiblePath {
    /// The path, which is the same inside and outside.
    pub path: PathBuf,
    /// Whether it lies under a private writable layer.
    pub is_writable: bool,
}
