//! The guest's kernel: `image` reads its release, `modules` what it can do, `locate` finds one that
//! will do, and `boot_files` builds what it needs to start.

mod boot_files;
mod cpio;
mod image;
mod locate;
mod modules;

pub(crate) use boot_files::BootFiles;
pub(crate) use locate::Kernel;
