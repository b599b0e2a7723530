//! The steps of one HTTP request, whichever handler serves it. `exchange` has the steps in order,
//! and the other modules each do a part of one.

mod buffering;
pub(crate) mod compression;
pub(crate) mod exchange;
mod git_fetch;
pub(crate) mod head;
pub(crate) mod limits;
pub(crate) mod reply;
mod scanned_body;
mod scrub;
mod status_line;
mod upgrade;
mod web;
pub(crate) mod websocket;
