//! Runs a sandbox's jail on another machine, and keeps all the rest here.
//!
//! The supervisor, the gateway, the credentials and the log stay on this, the *near* machine. The *far*
//! one gets masked files, and runs commands on them. It is trusted no more than a sandbox is: its
//! traffic is judged here, and what it writes is copied into layers here, to be reviewed like any others.
//!
//! Each module imports only those listed after it:
//!
//! | Module | Job |
//! |---|---|
//! | [`fuzzing`] | Says what must hold of all that is read from the far machine |
//! | `near` | Is the runtime that the supervisor uses in place of a jail |
//! | `far` | Is the *keeper*: the process on the far machine that owns the jail |
//! | `transport` | Starts cofferdam on the far machine, and gives its standard streams |
//! | `messages`, `greeting`, `exchange` | Are what the two sides say to each other |
//! | `terminal`, `copy` | Are what both sides use to relay a command's streams |
//! | `link` | Carries many streams over one transport, and resumes them over the next |

mod copy;
mod exchange;
mod far;
pub mod fuzzing;
mod greeting;
mod link;
mod messages;
mod near;
mod terminal;
mod transport;

pub(crate) use self::{
    far::run_if_requested,
    near::{
        Remote, abandon_far_run, discard_orphaned_runs, fetch_stranded_work, forget_sent_files,
    },
};
