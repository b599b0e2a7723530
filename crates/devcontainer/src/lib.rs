//! Reads a project's dev container, as the Dev Containers specification describes it. Nothing here
//! opens a file or a connection: the engine does both, and runs what there is to run.
//!
//! All that is read here is untrusted. A field is obeyed only if some module takes it by name, and
//! every other field is reported as [`Ignored`].
//!
//! Each module imports only those listed after it:
//!
//! | Module | Job |
//! |---|---|
//! | `definition` | Reads a whole `devcontainer.json` into a [`Definition`] |
//! | `source` | Finds its image or Dockerfile, and where it expects the project, also in a Compose file |
//! | `feature` | Reads features, and puts them in the order in which they are installed |
//! | `environment` | Works out the container's variables |
//! | `metadata` | The fields that the file, an image's label and a feature share, and how they merge |
//! | `lifecycle`, `ports`, `requirements` | One group of those fields each |
//! | `fields` | Hands out an object's fields, and keeps the list of those that nobody took |
//! | `variables` | Replaces `${…}` |
//! | `location` | Finds the file, and keeps its paths inside the project |
//! | `document` | Parses JSON with comments, and YAML, into one kind of tree |

mod definition;
mod document;
mod environment;
mod feature;
mod fields;
mod lifecycle;
mod location;
mod metadata;
mod ports;
mod requirements;
mod source;
#[cfg(test)]
mod tests;
mod variables;

pub use definition::Definition;
pub use environment::{Environment, steers_agent};
pub use feature::{
    FEATURE_FILE, Feature, FeatureId, FeatureRequest, FetchedFeature, INSTALL_SCRIPT, Lock,
};
pub use fields::Ignored;
pub use lifecycle::{Hook, HookCommand, Probe, Stage};
pub use location::{Location, MAX_FILE_BYTES, ProjectFiles};
pub use metadata::{METADATA_LABEL, Metadata};
pub use ports::ForwardedPort;
pub use requirements::Requirements;
pub use source::{Build, Source, Workspace};
