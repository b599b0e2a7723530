//! The sandboxes that the server offers.
//!
//! A `record` holds what a client chose for one: its `recipe`, and its `narrowing` of the network. The
//! `launcher` lays those over the server's policy and starts it. It is then `served`, in the `table`
//! of all. A `session` is what a request uses to work inside it.

pub(crate) mod launcher;
pub(crate) mod narrowing;
pub(crate) mod recipe;
pub(crate) mod record;
pub(crate) mod served;
pub(crate) mod session;
pub(crate) mod table;
