//! Why the host refused a namespace, and the narrowest fix.

use std::{fs, io, path::Path};

use common::Error;

pub(crate) fn namespace_refused(error: io::Error) -> Error {
    let setting = |name: &str| fs::read_to_string(Path::new("/proc/sys").join(name)).ok();
    let is = |name: &str, value: &str| setting(name).is_some_and(|text| text.trim() == value);
    let filtered =
        fs::read_to_string("/proc/self/status").is_ok_and(|status| status.contains("Seccomp:\t2"));

    let (cause, fix) = if is("user/max_user_namespaces", "0") {
        ("user namespaces are turned off", "sudo sysctl user.max_user_namespaces=15000".to_owned())
    } else if error.raw_os_error() == Some(libc::ENOSPC) {
        (
            "this user has used up its namespaces",
            "stop other sandboxes, or raise the limits in /proc/sys/user".to_owned(),
        )
    } else if error.kind() != io::ErrorKind::PermissionDenied {
        return Error::os("start the sandbox", error);
    } else if is("kernel/unprivileged_userns_clone", "0") {
        (
            "user namespaces are for root only",
            "sudo sysctl kernel.unprivileged_userns_clone=1".to_owned(),
        )
    } else if filtered {
        (
            "a seccomp filter forbids user namespaces, as in a container or another sandbox",
            format!("run cofferdam outside it, or {CONTAINER_FLAGS}"),
        )
    } else if is("kernel/apparmor_restrict_unprivileged_userns", "1") {
        ("AppArmor restricts user namespaces", apparmor_fix())
    } else {
        (
            "the kernel refuses a user namespace",
            "it does so in a chroot and under some security modules; check `dmesg`".to_owned(),
        )
    };
    Error::new(format!("cannot start the sandbox: {cause}")).hint(fix)
}

pub(crate) const CONTAINER_FLAGS: &str = "start the container with `--security-opt seccomp=unconfined \
    --security-opt apparmor=unconfined --security-opt systempaths=unconfined`";

fn apparmor_fix() -> String {
    let program = std::env::current_exe().unwrap_or_default();
    format!(
        "allow them for this program alone: put `abi <abi/4.0>, profile cofferdam \"{}\" \
         flags=(unconfined) {{ userns, }}` in /etc/apparmor.d/cofferdam and run `sudo \
         apparmor_parser -r /etc/apparmor.d/cofferdam`",
        program.display()
    )
}
