//! How the two sides find each other, before any frame is sent.
//!
//! The near side starts `cofferdam --far-side=VERSION ACTION ID` there, and waits for one line.

/// The argument that makes this program the far side. Raise the number with any change to the frames,
/// the messages or the far side's folders: a program that does not know the argument is not used.
pub(super) const FAR_ARGUMENT: &str = concat!("--far-side=", env!("CARGO_PKG_VERSION"), "+1");

/// Only asks whether the program knows that argument.
pub(super) const CHECK: &str = "check";
/// Starts a keeper with this id.
pub(super) const NEW: &str = "new";
/// Gives the keeper with this id a new wire.
pub(super) const REJOIN: &str = "rejoin";

/// Every greeting begins so. Other lines, such as those of a shell's start-up files, are passed over.
pub(super) const PREFIX: &str = "cofferdam-far:";
/// The frames follow.
pub(super) const READY: &str = "ready";
/// There is no keeper with that id.
pub(super) const GONE: &str = "gone";
/// There is no program that fits. The system and the processor follow, as `uname -sm` names them.
pub(super) const MISSING: &str = "missing";
