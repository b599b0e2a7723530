//! Starts and stops the place where a sandbox's commands run.
//!
//! The engine sees only the traits [`Runtime`], [`Starting`] and [`Instance`]. [`native`] implements
//! them with the jail, and [`vm`] with a virtual machine in that. [`rootfs`] decides which files a
//! sandbox sees. `kits` makes the host's programs run in an image.

mod interface;
mod kits;
pub mod native;
pub mod rootfs;
pub mod vm;

pub use interface::{Denial, Enforcement, Frozen, Instance, OnDenial, Runtime, Starting};
pub use jail::{Command, Listeners, SHIM_FOLDER, as_user};
pub use kits::remove_unused_kits;
pub use rootfs::{Base, OWN_SHELL, Role, RootSource};
