//! What a pull returns and reports. The fields of [`Image`] and [`Artifact`] are stored.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{oci::ImageConfig, store::LayerKey};

/// An image whose layers are in the store.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Image {
    /// Its full name.
    pub name: String,
    /// The digest that the name stood for. For Docker's archives, that of its configuration.
    pub digest: String,
    /// Its layers, the bottom one first. There are few enough to be mounted.
    pub layers: Vec<LayerKey>,
    /// How it asks to be run.
    pub config: ImageConfig,
}

/// An archive that has been unpacked into the store, such as a dev container's feature.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Artifact {
    /// The digest of its manifest, or if it has none, of the archive.
    pub digest: String,
    /// The layer that holds its files.
    pub layer: LayerKey,
    /// Its manifest's annotations, which are untrusted text.
    pub annotations: BTreeMap<String, String>,
}

/// How a pull is going. Nothing is reported for what is in the store already.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PullProgress {
    /// Another process is pulling the same name.
    Waiting {
        /// The name.
        name: String,
    },
    /// It is being fetched and unpacked.
    Fetching {
        /// The name.
        name: String,
        /// How much has been fetched.
        done_bytes: u64,
        /// How much there is to fetch, or 0 while that is not known.
        total_bytes: u64,
    },
    /// It has ended, whether or not it worked.
    Done,
}
