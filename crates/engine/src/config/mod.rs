//! Reads the layers of config, and keeps what the user has trusted and saved for a project.

mod bounds;
mod files;
mod layers;
mod saved;
mod trust;

pub(crate) use bounds::{check_layer, read_bounds};
pub(crate) use files::read_project_file;
pub use files::{PROJECT_FILE, read_config};
pub use layers::{LoadedPolicy, load_policy};
pub(crate) use layers::{default_policy, host_programs, policy_without_profile, user_policy};
pub(crate) use saved::forget_settings;
pub use saved::{save_settings, saved_settings_path};
pub(crate) use trust::Trust;
