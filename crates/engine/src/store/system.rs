//! What a sandbox's system is made of. The fields' names are part of the stored format.

use std::{collections::BTreeMap, path::PathBuf};

use image::{Image, LayerKey, Store};
use runtime::{Base, Role, RootSource};
use serde::{Deserialize, Serialize};

use super::{devcontainer::DevContainer, user_dirs::UserDirs};

/// A sandbox's system: a base, and a stack of layers on it. It is settled when the sandbox is made,
/// so that a kept sandbox goes on from the very same files. The default is the host's, as it is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct System {
    /// The image whose layers come first. With none, the layers lie on the host's system folders.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image: Option<SystemImage>,
    /// The layers in the user's store, with the bottom one first.
    pub layers: Vec<LayerKey>,
    /// The layers that lie beneath the sandbox's home, in the same order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub home_layers: Vec<LayerKey>,
    /// The variables that the image sets. They are untrusted, and only commands inside get them.
    pub variables: BTreeMap<String, String>,
    /// The account of the image whose name and shell the sandbox's user takes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// The folders that the image expects to be writable.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub volumes: Vec<String>,
    /// How it is run, if it is a dev container.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub devcontainer: Option<DevContainer>,
    /// The commands that its layers came from. They are not stored, since a new sandbox logs them.
    #[serde(skip)]
    pub steps: Vec<audit::Step>,
    /// What the sandbox is for. It is not stored, since a step's sandbox is never started again.
    #[serde(skip)]
    pub role: Role,
}

/// The image that a system began as.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SystemImage {
    /// Its name, as it was asked for.
    pub name: String,
    /// The digest of its manifest. It is empty for an image that was built here.
    pub digest: String,
}

/// Returns the folder of the cache that holds the host's programs as images are lent them.
pub(crate) fn kits_folder(dirs: &UserDirs) -> PathBuf {
    dirs.cache.join("kits")
}

impl System {
    /// Describes the system that is just this image, which was asked for as `name`.
    pub(crate) fn from_image(name: &str, image: Image) -> Self {
        let assignments = image.config.env.iter().filter_map(|line| line.split_once('='));
        Self {
            image: Some(SystemImage { name: name.to_owned(), digest: image.digest }),
            layers: image.layers,
            variables: assignments.map(|(name, value)| (name.into(), value.into())).collect(),
            volumes: image.config.volumes,
            ..Self::default()
        }
    }

    /// Says whether this is the host's system, with nothing on it.
    pub fn is_plain(&self) -> bool {
        *self == Self::default()
    }

    /// Lists every layer of the store that it needs.
    pub(crate) fn all_layers(&self) -> Vec<LayerKey> {
        [&self.layers[..], &self.home_layers].concat()
    }

    /// Describes it to the runtime.
    pub(crate) fn root_source(&self, store: &Store) -> RootSource {
        RootSource {
            second_home: None,
            base: if self.image.is_some() { Base::Image } else { Base::Host },
            layers: store.paths(&self.layers),
            home_layers: store.paths(&self.home_layers),
            role: self.role,
            variables: self.variables.clone(),
            user: self.user.clone(),
            volumes: self.volumes.iter().map(Into::into).collect(),
        }
    }
}
