//! Holds the streams of *jobs*, so that a command can outlive its client and be joined by another.
//!
//! | Module | Job |
//! |---|---|
//! | `table` | Numbers a sandbox's jobs, and passes each client on to the right one |
//! | `keeper` | The thread that serves one job's clients, and keeps its time |
//! | `streams` | Starts the command, and holds its pipes or terminal |
//! | `history` | The end of its output |

mod history;
mod keeper;
mod streams;
mod table;

pub(super) use table::{JobTable, NewJob};
