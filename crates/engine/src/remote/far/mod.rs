//! The far side: a *keeper* owns one jail for one run, and does as the near side asks.
//!
//! The transport's own process only hands the keeper its standard streams. So the keeper, and every
//! command, goes on when the connection breaks.
//!
//! | Module | Job |
//! |---|---|
//! | `entry` | Is the transport's process: it starts or finds the keeper |
//! | `keeper` | Is that process, from its first request to its last |
//! | `running` | Serves the requests for a jail that is up |
//! | `start` | Builds the jail |
//! | `console`, `network` | Relay a command's streams, and the sandbox's connections |
//! | `cache`, `store` | Keep the files |
//! | `door` | Is the socket at which a keeper is found |

mod cache;
mod console;
mod door;
mod entry;
mod keeper;
mod network;
mod running;
mod start;
mod store;

pub(crate) use entry::run_if_requested;
