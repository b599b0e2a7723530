//! The OCI image format, and Docker's, which differs only in its media types.
//!
//! An *index* lists a *manifest* for each platform. A manifest lists a configuration and the layers.
//! Each of them is a *blob*, which a *descriptor* names by its digest and size.

mod config;
mod digest;
mod manifest;
mod platform;

pub(crate) use self::{
    config::Configuration,
    digest::{Digest, Verified},
    manifest::{ACCEPTED_MEDIA_TYPES, Descriptor, Document, Manifest, parse_json},
};
pub use config::ImageConfig;
