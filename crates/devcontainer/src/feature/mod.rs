//! Features: folders with an install script, which are run on top of a dev container's image.

mod lock;
mod manifest;
mod order;
mod request;

pub use lock::Lock;
pub use manifest::{FEATURE_FILE, Feature, FetchedFeature, INSTALL_SCRIPT};
pub(crate) use order::plan_features;
pub(crate) use request::read_requests;
pub use request::{FeatureId, FeatureRequest};
