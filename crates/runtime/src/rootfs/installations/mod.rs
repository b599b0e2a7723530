//! Follows pointers to the installations that they lead to: the links and `#!` lines of the programs
//! on `PATH`, and the project's virtual environments.
//!
//! `programs` and `project` find the pointers, `route` resolves them link by link, `follower` decides
//! by `shapes` what to show of the place where one ends, and `cache` spares later starts the work.

mod cache;
mod follower;
mod programs;
mod project;
mod route;
mod shapes;
#[cfg(test)]
mod tests;

pub(super) use self::{
    follower::{Found, Part},
    programs::follow_programs,
    project::follow_project,
    route::Bounds,
    shapes::LIBRARY_FOLDERS,
};
