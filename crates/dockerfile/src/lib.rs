//! Reads a Dockerfile, and works out the steps that build it. It opens no file and runs nothing: a
//! [`Builder`] carries the steps out.
//!
//! A Dockerfile takes this way:
//!
//! 1. `lines` joins its text into one line for each instruction.
//! 2. `instruction` parses each line, and `file` groups the instructions into stages.
//! 3. `stages` finds what each stage is built on.
//! 4. `build` goes through the stages that are needed. It has `expand` fill in the variables of each
//!    instruction, and gives the builder a [`Run`] or a [`Transfer`].

mod build;
mod builder;
mod expand;
mod file;
mod ignore;
mod instruction;
mod lines;
mod mount;
mod pattern;
mod scope;
mod stages;
#[cfg(test)]
mod tests;
mod words;

pub use builder::{Builder, Facts, Image, Mount, Origin, Run, Selection, Transfer};
pub use file::Dockerfile;
pub use ignore::IgnoreRules;
pub use pattern::{is_pattern, matches_name};
pub use stages::Options;
