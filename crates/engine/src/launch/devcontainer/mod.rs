//! Builds the system that a project's dev container describes, and decides at each start what it gets
//! of the host.
//!
//! | Module | Job |
//! |---|---|
//! | `build` | Goes from the image or Dockerfile, through the features, to a [`System`](crate::store::System) |
//! | `features` | Finds the features, and runs each one's script as a step |
//! | `fetching` | Pulls images and features, as the user only if the project is trusted with them |
//! | `links` | Makes the layers that lead to the project and to the user's tools |
//! | `users` | Looks a user up in an image |
//! | `start` | Publishes ports and withholds variables, by what is trusted now |

mod build;
mod features;
mod fetching;
mod links;
mod start;
mod users;

pub(super) use build::devcontainer_system;
pub(super) use start::plan_start;
