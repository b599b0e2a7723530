//! The life cycle of a sandbox: it turns a policy into a snapshot, a jail and a gateway, and keeps
//! what they leave for review.

mod agent;
mod branching;
mod config;
mod environment;
mod gc;
mod hold;
mod packages;
mod places;
mod protocol;
mod remotes;
mod review;
mod root;
mod running;
mod saved;
mod secrets;
mod site;
mod steering;
mod store;
mod supervisor;
mod survey;
mod sync;
mod trust;

pub use agent::Agent;
pub use config::{Loaded, PROJECT_FILE, read_config};
pub use gc::{Collected, collect_garbage};
pub use jail::{Exit, init::run_if_requested as run_init_if_requested};
pub use packages::{Indexed, Registries};
pub use places::Places;
pub use protocol::{Started, Summary, Update};
pub use review::{Applied, ApplyOptions, Review, Undone};
pub use running::{Request, Running, Which};
pub use site::Site;
pub use steering::{Answer, Waiting, running_sandboxes};
pub use store::{Listed, Name, ProjectState, Sandbox};
pub use survey::Survey;
pub use sync::Synced;
pub use trust::Trust;
