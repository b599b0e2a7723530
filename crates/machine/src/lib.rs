//! Finds or fetches the parts of a virtual machine: QEMU, virtiofsd, a kernel and Docker.
//!
//! `catalog` lists the programs and their packages, and `search` looks for them on the host. `apt`
//! fetches what is missing into the `cache`. `assemble` lays the parts out as two small root
//! folders, and `remembered` saves that work for the next start. `survey` only reports.

mod apt;
mod assemble;
mod cache;
mod catalog;
mod disk;
mod kernel;
mod kvm;
mod parts;
mod program;
mod remembered;
mod search;
mod supply;
mod survey;
mod tools;
mod tree;

pub use assemble::find;
pub use cache::{hold, remove_unused};
pub use disk::create_disk;
pub use kvm::check_kvm;
pub use parts::{Parts, Request, Tree};
pub use survey::{Availability, Survey, survey};
