//! Tests that send requests through a whole gateway. [`crate::testing`] has their means.

mod credentials;
mod images;
mod leak_guard;
mod packages;
mod requests;
mod tools;
