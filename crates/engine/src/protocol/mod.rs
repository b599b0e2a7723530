//! What a client and a sandbox's supervisor say to each other.

mod jobs;
mod messages;
mod plan;
mod socket;
mod step_event;

pub(crate) use jobs::{Bytes, JobRequest, JobResponse, KILL_TIMEOUT, OutputStream};
pub use jobs::{JobEnd, JobId, JobInfo, JobOptions, JobRole, TIMED_OUT_STATUS, WindowSize};
pub use messages::{Crossed, InboxContents, Notice, PublishedPort, Started, Summary, Update};
pub(crate) use messages::{FarFiles, HelperRequest, Invocation, Request, Response};
pub(crate) use plan::DevContainerStart;
pub use plan::{LaunchPlan, Target};
pub(crate) use socket::{SOCKET_NAME, connect, listen, remove_socket};
pub use step_event::StepEvent;
