//! The store of system layers, in the user's cache.
//!
//! A layer is written in `drafts/`, and appears in `layers/` by one rename, once it is whole and on
//! the disk. It never changes after that. Whoever uses a draft or a layer holds a shared lock on
//! its folder, and whoever removes one holds the exclusive lock. The kernel drops the locks of a
//! process that is killed, so nothing has to be repaired.

mod building;
mod draft;
mod gc;
mod key;
mod layers;
mod lock;
mod names;
#[cfg(test)]
mod tests;

pub use self::{building::MAX_STACKED, draft::Draft, gc::Freed, key::LayerKey, layers::Store};
