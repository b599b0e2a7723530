//! Parses JSON with comments, and YAML, into one kind of tree.

mod json;
mod node;
mod yaml;

pub(crate) use json::parse_json;
pub(crate) use node::{Node, Value};
pub(crate) use yaml::parse_yaml;
