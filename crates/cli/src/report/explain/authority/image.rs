//! The rows for what a sandbox's system is, and what the host adds to it.

use engine::ops::Gpus;
use policy::Place;

use super::rows::{RowBuilder, Topic};

/// Adds the image, or else the host's system. A dev container has rows of its own.
pub fn add_system(builder: &mut RowBuilder<'_>) {
    let place = &builder.policy.on;
    if place.is_remote() {
        let what = format!(
            "runs on {place}, which gets its files but no credential; \
             the system, toolchains and shared paths are that machine's"
        );
        builder.add_setting(Topic::Files, what, "on", |layer| layer.on.is_some());
    }
    let pod = &builder.policy.kubernetes;
    if let (Place::Kubernetes(_), Some(image)) = (place, &pod.image) {
        let kind =
            if pod.privileged == Some(true) { "a privileged pod" } else { "an unprivileged pod" };
        builder.add_setting(
            Topic::Files,
            format!("has {kind} of the image {image}"),
            "kubernetes.image",
            |layer| layer.kubernetes.image.is_some(),
        );
    }
    let system = &builder.policy.system;
    if !system.has_image() {
        builder.add_default(Topic::Files, "reads the system: /usr, /etc, /opt and the like");
        return;
    }
    if let Some(image) = &system.image {
        let what = format!("runs on the image {image}, without the host's system or toolchains");
        builder
            .add_setting(Topic::Files, what, "system.image", |layer| layer.system.image.is_some());
    }
    for program in &system.programs {
        let what = format!("is lent the host's {program}");
        builder.add_setting(Topic::Files, what, "system.programs", |layer| {
            layer.system.programs.contains(program)
        });
    }
}

/// Adds the devices that `--gpu` gives.
pub fn add_gpus(builder: &mut RowBuilder<'_>) {
    if !builder.policy.system.has_gpu() {
        return;
    }
    let what = match Gpus::find() {
        Ok(gpus) => {
            format!("uses the host's GPUs, and so reaches their drivers in the kernel: {gpus}")
        }
        Err(error) => format!("cannot start: {}", error.cause),
    };
    builder.add_setting(Topic::Files, what, "system.gpu", |layer| layer.system.has_gpu());
}

/// Adds the virtual machine, and its Docker engine.
pub fn add_virtual_machine(builder: &mut RowBuilder<'_>) {
    let vm = &builder.policy.vm;
    if !vm.is_enabled() {
        return;
    }
    let processor = if vm.is_emulated() { "emulated in software" } else { "on the host's KVM" };
    let what = format!("has a kernel of its own, in a virtual machine that is {processor}");
    builder.add_setting(Topic::Files, what, "vm.enabled", |layer| layer.vm.is_enabled());
    if let Some(kernel) = &vm.kernel {
        let what = format!("boots the kernel {kernel}");
        builder.add_setting(Topic::Files, what, "vm.kernel", |layer| layer.vm.kernel.is_some());
    }
    if vm.has_docker() {
        let what = "has a Docker engine of its own, and never the host's".to_owned();
        builder.add_setting(Topic::Files, what, "vm.docker", |layer| layer.vm.has_docker());
    }
}
