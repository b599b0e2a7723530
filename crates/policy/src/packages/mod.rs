//! The `[packages]` settings, and whether one release may be installed.

mod bounds;
mod config;
mod spec;
mod vetting;

pub use self::{
    bounds::PackageBounds,
    config::PackagesConfig,
    spec::PackageSpec,
    vetting::{Package, Vetting, describe_age},
};
