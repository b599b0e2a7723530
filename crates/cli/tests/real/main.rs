//! The real binary on the real kernel, as root and as an ordinary user, in the test world.

mod apply;
mod bad_input;
mod branching;
mod commits;
mod diff;
mod files;
mod git;
mod hosts;
mod journal;
mod life_cycle;
mod limits;
mod network;
mod policy;
mod process;
mod review_screen;
mod side_by_side;
mod snapshot;
mod terminal;
mod toolchains;
mod world;
