//! What the `sudo` shim and its session say to each other. Both compile this file.
//!
//! The shim sends a header with four descriptors: its working folder and its standard streams. Then
//! come its arguments and its variables, each ending in a zero. From then on every message is two
//! bytes. The shim's are a signal, and 1 if it is in its terminal's foreground. The session's are one
//! of the reports below, and its value.

/// Where the launcher listens.
pub const SOCKET_PATH: &str = "/run/cofferdam-sudo.socket";

/// The header is these numbers, each of 32 bits, at these positions.
pub mod header {
    pub const ARGUMENT_COUNT: usize = 0;
    /// The length of all the arguments and variables.
    pub const TEXT_BYTES: usize = 1;
    pub const UMASK: usize = 2;
    /// The soft limit on open files.
    pub const OPEN_FILES: usize = 3;
    pub const IS_IN_FOREGROUND: usize = 4;
    pub const LENGTH: usize = 5;
}

/// The command has ended with this status.
pub const EXITED: u8 = 0;
/// This signal has killed the command.
pub const KILLED: u8 = 1;
/// The command has stopped. With the value 1, the rest of the shim's job has not been told to.
pub const STOPPED: u8 = 2;
