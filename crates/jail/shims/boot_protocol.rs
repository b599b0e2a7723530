//! The names on which the `boot` shim and the rest of the crate agree. Both compile this file.

use core::ffi::CStr;

/// Where the guest finds this very program.
pub const AGENT_PROGRAM: &CStr = c"/bin/cofferdam";
/// The guest's agent is that program, started under this name.
pub const AGENT_NAME: &CStr = c"cofferdam-guest";
/// The virtiofs device from which the guest gets the files that only it can change.
pub const SYSTEM_TAG: &CStr = c"system";
