//! Gives a sandbox the host's GPUs: their devices, their folders in `/sys`, and for an image, the
//! driver's libraries.

mod devices;
mod driver;
mod sysfs;

pub use devices::Gpus;
pub(super) use driver::DriverFiles;
