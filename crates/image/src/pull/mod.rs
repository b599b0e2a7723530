//! Finds an image in the store, or else fetches, checks and unpacks it.
//!
//! `puller` looks in the store, and opens a layout or an archive, or has `search` find a registry.
//! `blobs` follows its
//! documents to a list of layers, and `layers` unpacks those side by side.

mod blobs;
mod layers;
mod pulled;
mod puller;
mod search;
#[cfg(test)]
mod tests;

pub use self::{
    pulled::{Artifact, Image, PullProgress},
    puller::Puller,
};
