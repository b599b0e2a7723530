//! Finds out what this host has of a virtual machine, for `doctor`.

use std::path::Path;

use common::Result;
pub use machine::{Availability, check_kvm};
use policy::VmConfig;

use crate::{
    config::{host_programs, policy_without_profile},
    store::ProjectContext,
};

/// What the config asks for, and what is there.
pub struct MachineSurvey {
    /// The settings of the virtual machine.
    pub settings: VmConfig,
    /// Its parts.
    pub parts: machine::Survey,
}

/// Looks for the parts that a virtual machine in this project would use. It fetches nothing.
pub fn survey_machine(context: &ProjectContext) -> Result<MachineSurvey> {
    let settings = policy_without_profile(context, &[])?.vm;
    let programs = host_programs(context, &[])?;
    let kernel = settings.kernel.as_ref();
    let kernel = kernel.map(|path| path.resolve(&context.dirs.home, &context.project.root));
    let parts = machine::survey(&machine::Request {
        kernel: kernel.as_deref(),
        docker: settings.has_docker(),
        cache: &context.dirs.machine_parts(),
        boot_program: &[],
        is_through_project: &|path: &Path| programs.is_through_project(path),
    });
    Ok(MachineSurvey { settings, parts })
}
