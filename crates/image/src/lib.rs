//! Fetches container images, and keeps *system layers*: read-only folders that each hold a part of
//! a whole root, in overlayfs's format. Images, registries' replies and layers are all untrusted.
//!
//! Each module imports only those listed after it:
//!
//! | Module | Job |
//! |---|---|
//! | `pull` | Finds an image in the store, or fetches, checks and unpacks it |
//! | `registry` | Speaks to registries, by the host's configuration and with the user's logins |
//! | `local` | Reads OCI layouts and Docker's archives |
//! | `store` | Keeps each layer under a key, pins those in use, and frees the rest |
//! | `layer` | Writes one layer from an archive or a folder, and reads a stack of them |
//! | `source`, `reference` | Parse the name of an image |
//! | `oci` | Has the documents and digests of the OCI image format |
//! | `tar_reader` | Reads the entries of a tar file in bounded memory |
//! | `limits`, `errors` | Bound what an image may hold, and describe what is wrong with one |
//!
//! Every function blocks, and none leaves a thread running. To follow a pull, begin at
//! `pull/puller.rs`.

mod errors;
mod layer;
mod limits;
mod local;
mod oci;
mod pull;
mod reference;
mod registry;
mod source;
mod store;
mod tar_reader;
#[cfg(test)]
mod testing;

pub use layer::{RootView, is_archive};
pub use oci::ImageConfig;
pub use pull::{Artifact, Image, PullProgress, Puller};
pub use reference::Reference;
pub use registry::{RegistrySettings, UserFolders};
pub use source::ImageSource;
pub use store::{Draft, Freed, LayerKey, MAX_STACKED, Store};
