//! Chooses the runtime that a policy asks for, and finds the parts of a virtual machine.

use common::Result;
use policy::Policy;
use runtime::{
    Runtime,
    native::NativeRuntime,
    vm::{VmParts, VmRuntime, check_policy},
};
use workspace::HostPrograms;

use crate::store::ProjectContext;

/// Returns the runtime in which a sandbox with this policy runs on this machine.
pub(crate) fn local_runtime(context: &ProjectContext, policy: &Policy) -> Result<Box<dyn Runtime>> {
    Ok(match find_vm_parts(context, policy, &mut drop)? {
        Some(parts) => Box::new(VmRuntime::new(parts)),
        None => Box::new(NativeRuntime),
    })
}

/// Returns the parts of the policy's virtual machine, if it has one on this machine. Those that the
/// host lacks are fetched, and `on_notice` is told so.
pub(crate) fn find_vm_parts(
    context: &ProjectContext,
    policy: &Policy,
    on_notice: &mut dyn FnMut(String),
) -> Result<Option<VmParts>> {
    check_policy(policy)?;
    if !policy.vm.is_enabled() || policy.on.is_remote() {
        return Ok(None);
    }
    if !policy.vm.is_emulated() {
        machine::check_kvm()?;
    }
    let project = &context.project.root;
    let programs = HostPrograms::outside(project);
    let kernel = policy.vm.kernel.as_ref().map(|path| path.resolve(&context.dirs.home, project));
    let request = machine::Request {
        kernel: kernel.as_deref(),
        docker: policy.vm.has_docker(),
        cache: &context.dirs.machine_parts(),
        boot_program: jail::BOOT_SHIM,
        is_through_project: &|path| programs.is_through_project(path),
    };
    let hold = machine::hold(request.cache)?;
    Ok(Some(VmParts { parts: machine::find(&request, on_notice)?, hold }))
}
