//! The handlers that serve HTTP requests. `chain` offers each request to `git`, `github`, `packages`,
//! `images` and `plain`, in that order. `plain` has `tools` judge the requests to models and MCP servers.

pub(crate) mod chain;
mod downloads;
pub(crate) mod git;
mod github;
mod handler;
pub(crate) mod images;
mod local_answers;
pub(crate) mod packages;
mod plain;
pub(crate) mod tools;
