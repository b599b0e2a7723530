//! What is kept on disk for a project: its sandboxes and their logs, beside the workspace's layers.

mod context;
mod group;
mod home;
mod home_record;
mod link;
mod live_run;
mod lock;
mod logs;
mod note;
mod project;
mod record;
mod sandbox;
mod system;
mod system_layers;
mod trash;
mod user_dirs;

pub use common::name::Name;
pub use context::ProjectContext;
pub use group::{Group, Member};
pub(crate) use home::{HOME_PREFIX, store_home};
pub(crate) use home_record::{HomeLayers, HomeRecord};
pub(crate) use link::Link;
pub(crate) use live_run::LiveRun;
pub(crate) use lock::SandboxLock;
pub use logs::find_log;
pub(crate) use logs::prune_logs;
pub(crate) use note::{JointProject, UndoNote};
pub(crate) use project::lock_projects;
pub use project::{Listed, ProjectState};
pub(crate) use record::{Checkpoint, MaskedValue, RecordData};
pub use sandbox::SandboxRecord;
pub(crate) use system::kits_folder;
pub use system::{System, SystemImage};
pub(crate) use system_layers::free_system_layers;
pub(crate) use trash::empty_trash;
pub use user_dirs::UserDirs;
