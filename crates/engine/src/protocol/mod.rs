//! What a client and a sandbox's supervisor say to each other.

mod messages;
mod plan;
mod socket;
mod step_event;

pub use messages::{Crossed, InboxContents, Notice, PublishedPort, Started, Summary, Update};
pub(crate) use messages::{HelperRequest, Invocation, Request, Response};
pub(crate) use plan::DevContainerStart;
pub use plan::{LaunchPlan, Target};
pub(crate) use socket::{SOCKET_NAME, connect, listen, remove_socket};
pub use step_event::StepEvent;
