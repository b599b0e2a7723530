//! One config: a file, or the options of one command. `file` is the whole, and each table has a module.
//!
//! The doc comments on these types and their fields become the JSON schema and the manual's reference.

pub(crate) mod audit;
pub(crate) mod cloud;
pub(crate) mod credentials;
pub(crate) mod env;
pub(crate) mod file;
pub(crate) mod files;
pub(crate) mod git;
pub(crate) mod github;
pub(crate) mod kubernetes;
pub(crate) mod limits;
pub(crate) mod network;
pub(crate) mod system;
pub(crate) mod text;
pub(crate) mod tools;
pub(crate) mod vm;
