//! The runtime that gives commands a kernel of their own: a virtual machine, inside a jail.
//!
//! The jail is the one that `native` builds, with the sandbox's root nested in a root that holds only
//! the hypervisor. So files, masks, the network and the limits are the same code for both runtimes.
//!
//! `starting` takes the steps in order. `plan` says what the machine has, `mounts` adds its files to
//! the jail, and `boot` explains a guest that does not come up. `scripts` puts some of the guest's
//! programs on the `PATH`, and `container` runs in the guest, before each of Docker's containers.

mod boot;
pub mod container;
mod instance;
mod mounts;
mod plan;
mod scripts;
mod starting;

pub use plan::{VmParts, check_policy, disk_file};
pub use starting::VmRuntime;
