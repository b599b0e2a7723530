//! HTTP as the routes need it. Nothing here knows of sandboxes.
//!
//! `listener` accepts connections, with `tls`. A `call` is a request whose body blocking code can
//! read, and a `reply` is what that code returns. `connect` and `multipart` are formats of bodies.

pub(crate) mod call;
pub(crate) mod connect;
pub(crate) mod listener;
pub(crate) mod multipart;
pub(crate) mod reply;
pub(crate) mod tls;
