//! The near side: a runtime whose jail is on another machine.
//!
//! The sandbox's record and layers are here, as for any sandbox. Its writable layers and its home are
//! *mirrors*: each pause and each stop first brings them up to date. So review, apply and undo need
//! know nothing of the other machine.
//!
//! | Module | Job |
//! |---|---|
//! | `salvage` | Fetches or discards a run whose supervisor has gone |
//! | `starting`, `upload` | Send the files, and have the jail built |
//! | `instance` | Is the jail, as the supervisor holds it |
//! | `console` | Relays one command |
//! | `remote` | Has what only a sandbox on another machine needs |
//! | `mirrors`, `stand_in` | Keep the copies of what it writes |
//! | `ledger` | Lists the runs that may be left on other machines |
//! | `connection` | Makes requests, and keeps the link up |

mod connection;
mod console;
mod instance;
mod ledger;
mod mirrors;
mod remote;
mod salvage;
mod stand_in;
mod starting;
mod upload;

pub(crate) use self::{
    ledger::discard_orphaned_runs,
    remote::Remote,
    salvage::{abandon_far_run, fetch_stranded_work},
    upload::forget_sent_files,
};
