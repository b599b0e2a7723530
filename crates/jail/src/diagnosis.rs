//! Explains why the host refused something that a jail needs, and gives the narrowest fix.

use std::{fs, io, path::Path};

use common::{Error, text::shell_word};

/// The advice for a container whose defaults forbid a jail.
pub(crate) const CONTAINER_HINT: &str = "start the container with `--security-opt seccomp=unconfined \
    --security-opt apparmor=unconfined --security-opt systempaths=unconfined`";

/// Turns a failure to create or set up a namespace into its likely cause on this host.
pub(crate) fn namespace_refused(error: io::Error) -> Error {
    let refused = |cause: &str| Error::new(format!("cannot start the sandbox: {cause}"));
    if sysctl_equals("user/max_user_namespaces", "0") {
        return refused("user namespaces are turned off")
            .hint("sudo sysctl user.max_user_namespaces=15000");
    }
    if error.raw_os_error() == Some(libc::ENOSPC) {
        return refused("this user has used up its namespaces")
            .hint("stop other sandboxes, or raise the limits in /proc/sys/user");
    }
    if error.kind() != io::ErrorKind::PermissionDenied {
        return Error::os("start the sandbox", error);
    }
    if sysctl_equals("kernel/unprivileged_userns_clone", "0") {
        return refused("user namespaces are for root only")
            .hint("sudo sysctl kernel.unprivileged_userns_clone=1");
    }
    if has_seccomp_filter() {
        return refused(
            "a seccomp filter forbids user namespaces, as in a container or another sandbox",
        )
        .hint(format!("run cofferdam outside it, or {CONTAINER_HINT}"));
    }
    if is_restricted_by_apparmor() {
        return refused("AppArmor restricts user namespaces").hint(apparmor_hint());
    }
    refused("the kernel refuses a user namespace")
        .hint("it does so in a chroot and under some security modules; check `dmesg`")
}

/// Says whether AppArmor lets only listed programs use user namespaces, as Ubuntu does from 24.04.
pub fn is_restricted_by_apparmor() -> bool {
    sysctl_equals("kernel/apparmor_restrict_unprivileged_userns", "1")
}

/// Explains a failure to install the rules that redirect connections to the gateway.
pub(crate) fn no_nftables(error: io::Error) -> Error {
    Error::os("set up nftables", error).hint("sudo modprobe -a nf_tables nft_chain_nat nft_redir")
}

/// Explains what does not work when init cannot be notified of system calls.
pub(crate) fn no_seccomp_listener() -> Error {
    Error::new(
        "another program holds the one seccomp listener that a process can have, as WSL2 does with \
         mirrored networking. Every wall stands, but `fallocate` is not supported inside, and a \
         folder that the project already had cannot be renamed, except by `mv`, which copies it",
    )
    .hint("on WSL2, set networkingMode=nat in .wslconfig and run `wsl --shutdown`")
}

/// Explains why the launcher could not get a user namespace of its own.
pub(crate) fn no_namespace_for_sudo(error: io::Error) -> Error {
    let errno = error.raw_os_error().unwrap_or_default();
    Error::new(format!(
        "cannot set up sudo: the kernel refuses a second user namespace (error {errno})"
    ))
    .hint("raise the limits in /proc/sys/user, or look in `dmesg` for a security module's refusal")
}

/// Explains why `sudo` cannot work where init cannot be notified of system calls.
pub(crate) fn no_listener_for_sudo() -> Error {
    let cause = "cannot set up sudo: another program holds the one seccomp listener that a process can have";
    Error { cause: cause.into(), ..no_seccomp_listener() }
}

fn sysctl_equals(name: &str, value: &str) -> bool {
    fs::read_to_string(Path::new("/proc/sys").join(name)).is_ok_and(|text| text.trim() == value)
}

fn has_seccomp_filter() -> bool {
    fs::read_to_string("/proc/self/status").is_ok_and(|status| status.contains("Seccomp:\t2"))
}

fn apparmor_hint() -> String {
    let program = std::env::current_exe().unwrap_or("cofferdam".into());
    let program = program.to_string_lossy();
    format!("allow them for this program alone: sudo {} doctor --fix", shell_word(&program))
}
