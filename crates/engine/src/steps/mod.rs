//! Builds the layers of a sandbox's system step by step, and keeps each result for later starts.
//!
//! A *step* either runs a command in a sandbox of its own and keeps what it wrote, or copies files
//! without one. Its key covers the layers below it, its command and its files, so a step that has
//! been done before is only looked up.
//!
//! | Module | Job |
//! |---|---|
//! | `setup` | Turns `system.setup` into steps |
//! | `build` | Turns a Dockerfile into steps, and offers such steps to other callers |
//! | `commands` | Describes the command of a Dockerfile's step, with its mounts |
//! | `copying` | Carries out a step that copies |
//! | `running` | Carries out a step that runs a command, unless its result is known |
//! | `sandbox` | Starts that command's sandbox, and takes its result |
//! | `project_files` | Gives steps a masked copy of the project |
//! | `files` | Chooses, hashes and packs the files that a step depends on |
//! | `cache` | Remembers results, for one project alone |
//! | `policy` | Narrows the user's policy to what a step may do |

mod build;
mod cache;
mod commands;
mod copying;
mod failure;
mod files;
mod leftovers;
mod named_files;
mod output;
mod policy;
mod project_files;
mod running;
mod sandbox;
mod session;
mod setup;

pub(crate) use self::{
    build::{Build, Built, Mount, Source, Step, facts_of},
    cache::free_step_cache,
    named_files::files_named_by,
    policy::StepPolicy,
    session::Steps,
};
