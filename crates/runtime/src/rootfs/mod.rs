//! The files and variables that a sandbox starts with: the system, a home, toolchains and the project.
//!
//! `root` takes the steps in order. `table` and `toolchains` choose the host's paths to show,
//! `shares` collects them, and `mounts` turns them into the jail's layout. `image_root` puts an image
//! in the place of the host's system, and `gpu` adds the host's GPUs to either.

mod account;
mod approvals;
mod certificates;
mod environment;
mod gpu;
mod home_layers;
mod host_accounts;
mod host_system;
mod image_root;
mod installations;
mod java;
mod login_shell;
mod mounts;
mod private;
mod root;
mod shares;
mod spec;
mod stack;
mod sudo;
mod system_files;
mod table;
mod toolchains;

pub(crate) use certificates::{FOLDER as CERTIFICATES_FOLDER, variables as certificate_variables};
pub use environment::{TERMINAL_VARIABLES, base_environment};
pub use gpu::Gpus;
pub(crate) use host_system::FolderLayer;
pub use host_system::{host_system_stamp, remove_unused_folder_layers};
pub(crate) use image_root::ImageCommands;
pub use image_root::{LENT_PROGRAMS_FOLDER, OWN_SHELL};
pub use mounts::cache_folder_name;
pub use private::private_paths;
pub use root::Root;
pub use spec::{
    Base, Certificates, HostPaths, LayerStack, OtherProject, OwnLayers, Role, RootSource, RootSpec,
    Surroundings, VisiblePath,
};
pub use sudo::holds_changes;
