//! The command line, with a file for each command.
//!
//! `entry` parses the arguments, `tree` lists the commands, and `options` has the options that
//! several of them share. A command's file has its `Arguments`, and a function `run` that returns
//! the exit status.
//!
//! The doc comments on the arguments are the text of `--help` and of `docs/reference.md`. A struct
//! that derives `Args` has an ordinary comment at most, because clap would show a doc comment in
//! place of the command's own description.

mod acp;
mod agent;
mod allow;
mod apparmor;
mod apply;
mod approve;
mod attach;
mod checkpoint;
mod completions;
mod deny;
mod diff;
mod discard;
mod doctor;
mod entry;
mod exec;
mod explain;
mod export;
mod fork;
mod gc;
mod init;
mod log;
mod ls;
mod mcp;
mod next;
mod options;
mod packages;
mod pull;
mod recovery;
mod reenter;
mod review;
mod rewind;
mod run;
mod serve;
mod shell;
mod start;
mod stop;
mod sync;
mod tree;
mod trust;
mod undo;
mod verify;
mod watch;
mod why;

pub use entry::main;
