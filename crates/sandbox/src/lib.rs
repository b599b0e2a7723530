//! The life cycle of a sandbox: it turns a policy into a snapshot, a jail and a gateway, and keeps
//! what they leave for review.

mod branching;
mod config;
mod environment;
mod gc;
mod hold;
mod places;
mod protocol;
mod review;
mod root;
mod running;
mod site;
mod store;
mod supervisor;
mod sync;
mod trust;

pub use config::{Loaded, PROJECT_FILE, read_config};
pub use gc::{Collected, collect_garbage};
pub use jail::{Exit, init::run_if_requested as run_init_if_requested};
pub use places::Places;
pub use protocol::{Started, Summary, Update};
pub use review::{Applied, ApplyOptions, Review, Undone};
pub use running::{Request, Running, Which};
pub use site::Site;
pub use store::{Listed, Name, ProjectState, Sandbox};
pub use sync::Synced;
pub use trust::Trust;
