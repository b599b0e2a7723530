//! The lines of `cofferdam doctor` about `--vm` and `--docker`.

use common::Error;
use engine::ops::{Availability, MachineSurvey, check_kvm};

use super::checks::Check;

/// The name of the check of what every virtual machine needs.
pub const MACHINE_CHECK: &str = "virtual machine";
const KVM_CHECK: &str = "KVM";
const DOCKER_CHECK: &str = "Docker inside";
const COMPOSE_CHECK: &str = "Compose inside";

/// Returns the checks. What is missing is a failure only if the config asks for it.
pub fn checks(survey: MachineSurvey) -> Vec<Check> {
    let MachineSurvey { settings, parts } = survey;
    let kernel = parts.kernel_release.map(|release| format!("--vm boots Linux {release}"));
    let mut checks = Vec::new();
    checks.push(match check_kvm() {
        _ if settings.is_emulated() => Check::passed(KVM_CHECK, "vm.emulate needs none".into()),
        Ok(()) => Check::passed(KVM_CHECK, String::new()),
        Err(error) => lacking(KVM_CHECK, error, settings.is_enabled()),
    });
    let kernel = kernel.unwrap_or_default();
    checks.extend(group(MACHINE_CHECK, "--vm", parts.machine, kernel, settings.is_enabled()));
    checks.extend(group(
        DOCKER_CHECK,
        "--docker",
        parts.docker,
        String::new(),
        settings.has_docker(),
    ));
    checks.push(match parts.compose {
        Ok(()) => Check::passed(COMPOSE_CHECK, String::new()),
        Err(error) => Check::limited(COMPOSE_CHECK, error),
    });
    checks
}

/// Returns a check for each part of a group that is missing, or else one for the whole group.
fn group(
    name: &'static str,
    flag: &str,
    parts: Availability,
    detail: String,
    is_wanted: bool,
) -> Vec<Check> {
    if !parts.missing.is_empty() {
        return parts.missing.into_iter().map(|error| lacking(name, error, is_wanted)).collect();
    }
    if parts.to_fetch.is_empty() {
        return vec![Check::passed(name, detail)];
    }
    let to_fetch = parts.to_fetch.join(", ");
    vec![Check::passed(name, format!("the first {flag} fetches through apt: {to_fetch}"))]
}

fn lacking(name: &'static str, error: Error, is_wanted: bool) -> Check {
    if is_wanted { Check::failed(name, error) } else { Check::limited(name, error) }
}
