//! The system calls that the filter has a rule for, with their numbers under each ABI.
//!
//! One table serves 64-bit and 32-bit programs, so a rule cannot be left out for either.

use std::ffi::c_long;

use self::Rule::*;

/// With this value in its unused sixth argument, a call that init only helps with, or only reports, is
/// not trapped. It is for init's own calls, and is no secret: a command that uses it gains no right.
pub(super) const BYPASS_TRAP: u32 = 0xc0ff_e4da;

/// A convention for making system calls. Each numbers them in its own way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Abi {
    /// The one that this program uses.
    Native,
    /// That of 32-bit programs on x86-64.
    I386,
}

/// How the filter judges a call. `seccomp` turns each rule into instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rule {
    /// It fails with EPERM, as it would for any user without privilege.
    Forbidden,
    /// It fails with ENOSYS, which programs take as a cue to fall back to an older call.
    Unavailable,
    Ioctl,
    /// Its first argument has flags that may ask for namespaces.
    Namespaces,
    Socket,
    /// It stands for every call on sockets, and has that call's arguments in memory.
    SocketCall,
    /// It takes two paths.
    Rename,
    /// It takes a folder before each path.
    RenameAt,
    /// It takes flags after those.
    RenameWithFlags,
    Allocate,
    SetAffinity,
    PerfEvent,
    SystemInfo,
    /// It takes user ids and group ids, as the arguments with these indices.
    Ids {
        users: &'static [u32],
        groups: &'static [u32],
    },
}

/// One system call.
pub(super) struct Call {
    /// Its name in the kernel.
    pub name: &'static str,
    native: Option<c_long>,
    i386: Option<u32>,
    pub rule: Rule,
}

const fn call(name: &'static str, native: c_long, i386: u32, rule: Rule) -> Call {
    Call { name, native: Some(native), i386: Some(i386), rule }
}

const fn native_only(name: &'static str, native: c_long, rule: Rule) -> Call {
    Call { name, native: Some(native), i386: None, rule }
}

const SYS_OPEN_TREE_ATTR: c_long = 467;
const CHANGE_OWNER: Rule = Ids { users: &[1], groups: &[2] };

/// The calls that every architecture has. For those with ids, i386's number is that of the form with
/// 32-bit ids, whose name ends in `32`.
const COMMON_CALLS: &[Call] = &[
    call("ioctl", libc::SYS_ioctl, 54, Ioctl),
    call("clone", libc::SYS_clone, 120, Namespaces),
    call("unshare", libc::SYS_unshare, 310, Namespaces),
    call("socket", libc::SYS_socket, 359, Socket),
    call("socketpair", libc::SYS_socketpair, 360, Socket),
    call("renameat2", libc::SYS_renameat2, 353, RenameWithFlags),
    call("fallocate", libc::SYS_fallocate, 324, Allocate),
    call("sched_setaffinity", libc::SYS_sched_setaffinity, 241, SetAffinity),
    call("perf_event_open", libc::SYS_perf_event_open, 336, PerfEvent),
    call("sysinfo", libc::SYS_sysinfo, 116, SystemInfo),
    call("fchown", libc::SYS_fchown, 207, CHANGE_OWNER),
    call("fchownat", libc::SYS_fchownat, 298, Ids { users: &[2], groups: &[3] }),
    call("setuid", libc::SYS_setuid, 213, Ids { users: &[0], groups: &[] }),
    call("setreuid", libc::SYS_setreuid, 203, Ids { users: &[0, 1], groups: &[] }),
    call("setresuid", libc::SYS_setresuid, 208, Ids { users: &[0, 1, 2], groups: &[] }),
    call("setgid", libc::SYS_setgid, 214, Ids { users: &[], groups: &[0] }),
    call("setregid", libc::SYS_setregid, 204, Ids { users: &[], groups: &[0, 1] }),
    call("setresgid", libc::SYS_setresgid, 210, Ids { users: &[], groups: &[0, 1, 2] }),
    call("mount", libc::SYS_mount, 21, Forbidden),
    call("umount2", libc::SYS_umount2, 52, Forbidden),
    call("pivot_root", libc::SYS_pivot_root, 217, Forbidden),
    call("chroot", libc::SYS_chroot, 61, Forbidden),
    call("move_mount", libc::SYS_move_mount, 429, Forbidden),
    call("open_tree", libc::SYS_open_tree, 428, Forbidden),
    call("open_tree_attr", SYS_OPEN_TREE_ATTR, 467, Forbidden),
    call("fsopen", libc::SYS_fsopen, 430, Forbidden),
    call("fsconfig", libc::SYS_fsconfig, 431, Forbidden),
    call("fsmount", libc::SYS_fsmount, 432, Forbidden),
    call("fspick", libc::SYS_fspick, 433, Forbidden),
    call("mount_setattr", libc::SYS_mount_setattr, 442, Forbidden),
    call("setns", libc::SYS_setns, 346, Forbidden),
    call("bpf", libc::SYS_bpf, 357, Forbidden),
    call("userfaultfd", libc::SYS_userfaultfd, 374, Forbidden),
    call("open_by_handle_at", libc::SYS_open_by_handle_at, 342, Forbidden),
    call("fanotify_init", libc::SYS_fanotify_init, 338, Forbidden),
    call("kexec_load", libc::SYS_kexec_load, 283, Forbidden),
    call("init_module", libc::SYS_init_module, 128, Forbidden),
    call("finit_module", libc::SYS_finit_module, 350, Forbidden),
    call("delete_module", libc::SYS_delete_module, 129, Forbidden),
    call("reboot", libc::SYS_reboot, 88, Forbidden),
    call("swapon", libc::SYS_swapon, 87, Forbidden),
    call("swapoff", libc::SYS_swapoff, 115, Forbidden),
    call("acct", libc::SYS_acct, 51, Forbidden),
    call("quotactl", libc::SYS_quotactl, 131, Forbidden),
    call("quotactl_fd", libc::SYS_quotactl_fd, 443, Forbidden),
    call("syslog", libc::SYS_syslog, 103, Forbidden),
    call("vhangup", libc::SYS_vhangup, 111, Forbidden),
    // It passes its flags in memory, where a filter cannot read them.
    call("clone3", libc::SYS_clone3, 435, Unavailable),
    call("io_uring_setup", libc::SYS_io_uring_setup, 425, Unavailable),
    call("io_uring_enter", libc::SYS_io_uring_enter, 426, Unavailable),
    call("io_uring_register", libc::SYS_io_uring_register, 427, Unavailable),
    call("keyctl", libc::SYS_keyctl, 288, Unavailable),
    call("add_key", libc::SYS_add_key, 286, Unavailable),
    call("request_key", libc::SYS_request_key, 287, Unavailable),
    call("memfd_secret", libc::SYS_memfd_secret, 447, Unavailable),
];

#[cfg(target_arch = "x86_64")]
mod architecture {
    use super::*;

    /// Each ABI that may be used, with its `AUDIT_ARCH_*` value.
    pub const ABIS: &[(Abi, u32)] = &[(Abi::Native, 0xc000_003e), (Abi::I386, 0x4000_0003)];

    const fn i386_only(name: &'static str, i386: u32, rule: Rule) -> Call {
        Call { name, native: None, i386: Some(i386), rule }
    }

    /// i386's `ipc` needs no rule: it stands for the System V calls, all of which are allowed.
    pub const CALLS: &[Call] = &[
        call("rename", libc::SYS_rename, 38, Rename),
        call("renameat", libc::SYS_renameat, 302, RenameAt),
        call("chown", libc::SYS_chown, 212, CHANGE_OWNER),
        call("lchown", libc::SYS_lchown, 198, CHANGE_OWNER),
        call("iopl", libc::SYS_iopl, 110, Forbidden),
        call("ioperm", libc::SYS_ioperm, 101, Forbidden),
        call("modify_ldt", libc::SYS_modify_ldt, 123, Forbidden),
        call("uselib", libc::SYS_uselib, 86, Forbidden),
        native_only("kexec_file_load", libc::SYS_kexec_file_load, Forbidden),
        i386_only("socketcall", 102, SocketCall),
        i386_only("umount", 22, Forbidden),
        i386_only("vm86", 166, Forbidden),
        i386_only("vm86old", 113, Forbidden),
    ];
}

#[cfg(target_arch = "aarch64")]
mod architecture {
    use super::*;

    /// The libc crate has no name for these calls on musl.
    const SYS_KEXEC_FILE_LOAD: c_long = 294;
    const SYS_RENAMEAT: c_long = 38;

    /// Each ABI that may be used, with its `AUDIT_ARCH_*` value.
    pub const ABIS: &[(Abi, u32)] = &[(Abi::Native, 0xc000_00b7)];

    pub const CALLS: &[Call] = &[
        native_only("renameat", SYS_RENAMEAT, RenameAt),
        native_only("kexec_file_load", SYS_KEXEC_FILE_LOAD, Forbidden),
    ];
}

impl Abi {
    /// Lists the ABIs that may be used, each with the kernel's `AUDIT_ARCH_*` value for it.
    pub(super) fn all() -> &'static [(Self, u32)] {
        architecture::ABIS
    }

    /// Returns the ABI that the kernel reports with this value.
    pub(super) fn from_audit_value(value: u32) -> Option<Self> {
        Self::all().iter().find(|(_, known)| *known == value).map(|(abi, _)| *abi)
    }
}

impl Call {
    /// Lists every call that has a rule.
    pub(super) fn all() -> impl Iterator<Item = &'static Self> {
        COMMON_CALLS.iter().chain(architecture::CALLS)
    }

    /// Returns the call that has this number under `abi`.
    pub(super) fn find(abi: Abi, number: u32) -> Option<&'static Self> {
        Self::all().find(|call| call.number(abi) == Some(number))
    }

    /// Returns its number under `abi`, if that has the call.
    pub(super) fn number(&self, abi: Abi) -> Option<u32> {
        match abi {
            Abi::Native => self.native.map(|number| number as u32),
            Abi::I386 => self.i386,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_calls_share_a_number() {
        for (abi, _) in Abi::all() {
            for call in Call::all() {
                let Some(number) = call.number(*abi) else { continue };
                assert_eq!(Call::find(*abi, number).unwrap().name, call.name);
            }
        }
    }
}
