//! How to log in to an image registry. It sends nothing itself, so that it serves both the gateway's
//! own pulls and those that are made before a sandbox starts.

mod challenge;
mod login;

pub use challenge::Challenge;
pub use login::{Login, NextStep, TokenRequest, read_token};
