//! `cofferdam doctor` tries each kernel feature that a sandbox needs, and then a whole sandbox.

use std::{env, path::Path};

use clap::Args;
use common::{Error, Result, record};
use engine::{
    ops::{self, Feature, Gpus},
    store::{ProjectContext, UserDirs},
};
use serde_json::json;
use verify::Scratch;

use super::apparmor;
use crate::{
    output::{self, Colour},
    report::{
        checks::{self, Check, CheckResult},
        machine_checks,
    },
    status,
};

/// The features, each with the name of its check. User namespaces come first, as others need them.
const FEATURES: [(&str, Feature); 8] = [
    ("user namespaces", Feature::UserNamespaces),
    ("mounts", Feature::Mounts),
    ("overlayfs", Feature::Overlay),
    ("Landlock", Feature::Landlock),
    ("seccomp", Feature::Seccomp),
    ("seccomp listener", Feature::SeccompListener),
    ("nftables", Feature::Nftables),
    ("sudo", Feature::Sudo),
];
const SANDBOX_CHECK: &str = "a whole sandbox";
const MEMORY_CHECK: &str = "memory limit";
const GPU_CHECK: &str = "GPU";

#[derive(Args)]
pub struct Arguments {
    /// Install an AppArmor profile that lets cofferdam use user namespaces; this needs root
    #[arg(long, conflicts_with = "json")]
    fix: bool,
    /// With --fix, install the profile without asking first
    #[arg(long, requires = "fix")]
    yes: bool,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: Arguments) -> Result<u8> {
    if arguments.fix {
        let consent = if arguments.yes { apparmor::Consent::Given } else { apparmor::Consent::Ask };
        return apparmor::install_profile(consent);
    }
    let checks = run_checks(&UserDirs::from_environment()?)?;
    if arguments.json {
        output::print_json(&json!({ "checks": checks }))?;
    } else {
        output::print(&checks::render(&checks, Colour::for_stdout()))?;
    }
    Ok(if any_failed(&checks) { status::CHECK_FAILED } else { status::SUCCESS })
}

fn any_failed(checks: &[Check]) -> bool {
    checks.iter().any(|check| check.result == CheckResult::Failed)
}

fn run_checks(dirs: &UserDirs) -> Result<Vec<Check>> {
    let mut scratch = Scratch::new()?;
    let folder = scratch.folder(dirs.state())?;
    let mut checks = check_features(&folder);
    let project = folder.join("project");
    record::private_folder(&project)?;
    let empty_project = ProjectContext::find(&project, dirs.with_state_home(&folder)?)?;
    if any_failed(&checks) {
        checks.extend([SANDBOX_CHECK, MEMORY_CHECK].map(Check::skipped));
    } else {
        checks.extend(check_sandbox(&empty_project));
    }
    checks.extend(check_gpus());
    checks.extend(check_machine(dirs, empty_project));
    Ok(checks)
}

/// Says whether `--vm` and `--docker` would work in the current project, if there is one.
fn check_machine(dirs: &UserDirs, empty_project: ProjectContext) -> Vec<Check> {
    let folder = env::current_dir().ok();
    let current = folder.and_then(|folder| ProjectContext::find(&folder, dirs.clone()).ok());
    match ops::survey_machine(&current.unwrap_or(empty_project)) {
        Ok(survey) => machine_checks::checks(survey),
        Err(error) => vec![Check::limited(machine_checks::MACHINE_CHECK, error)],
    }
}

/// Says whether `--gpu` would work. A machine with no GPU has no such check.
fn check_gpus() -> Option<Check> {
    if !Gpus::are_present() {
        return None;
    }
    Some(match Gpus::find() {
        Err(error) => Check::limited(GPU_CHECK, error),
        Ok(Gpus { notices, .. }) if !notices.is_empty() => {
            Check::limited(GPU_CHECK, Error::new(notices.join("; ")))
        }
        Ok(gpus) => Check::passed(GPU_CHECK, format!("--gpu gives {gpus}")),
    })
}

fn check_features(scratch: &Path) -> Vec<Check> {
    let mut checks: Vec<Check> = Vec::new();
    for (name, feature) in FEATURES {
        let needs_namespaces =
            !matches!(feature, Feature::Landlock | Feature::Seccomp | Feature::SeccompListener);
        let lacks_namespaces = checks.first().is_some_and(|first| first.result != CheckResult::Ok);
        if needs_namespaces && lacks_namespaces {
            checks.push(Check::skipped(name));
        } else {
            checks.push(check_feature(name, feature, scratch));
        }
    }
    checks
}

fn check_feature(name: &'static str, feature: Feature, scratch: &Path) -> Check {
    let mut error = match feature.check(scratch) {
        Ok(detail) => return Check::passed(name, detail),
        Err(error) => error,
    };
    match feature {
        Feature::SeccompListener | Feature::Sudo => Check::limited(name, error),
        Feature::Nftables => {
            error.cause += "; allowed ports still work, but a server inside cannot use them";
            Check::limited(name, error)
        }
        _ => Check::failed(name, error),
    }
}

/// Starts a sandbox on an empty project, and sees how its memory limit is kept.
fn check_sandbox(context: &ProjectContext) -> [Check; 2] {
    let enforcement = match ops::self_test(context) {
        Ok(enforcement) => enforcement,
        Err(error) => {
            return [Check::failed(SANDBOX_CHECK, error), Check::skipped(MEMORY_CHECK)];
        }
    };

    let memory = if enforcement.memory {
        Check::passed(MEMORY_CHECK, "enforced by a cgroup".into())
    } else {
        let cause =
            "there is no cgroup, so cofferdam checks it itself, and it can be exceeded briefly";
        let fix = "run cofferdam in a systemd login session with a user bus (dbus-user-session), \
                   or in a cgroup that you can write";
        Check::limited(MEMORY_CHECK, Error::new(cause).hint(fix))
    };
    [Check::passed(SANDBOX_CHECK, String::new()), memory]
}
