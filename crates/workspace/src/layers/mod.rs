//! Layers: folders in overlayfs's format, which are stacked to show a project's files.
//!
//! A *stack* is a list of layers, the bottom one first. The `store` keeps a project's layers, and a
//! `view` reads a stack without mounting it. A layer that is in use never changes.

pub(crate) mod builder;
mod difference;
pub(crate) mod faithful;
pub(crate) mod fold;
pub(crate) mod format;
pub(crate) mod id;
pub(crate) mod merged;
pub(crate) mod store;
#[cfg(test)]
mod tests;
pub(crate) mod view;
