//! Reads what a native program needs, and finds its libraries on the host. It runs nothing.

mod file;
mod libraries;

pub use file::{Edit, Elf};
pub use libraries::{find_libraries, system_library_folders};
