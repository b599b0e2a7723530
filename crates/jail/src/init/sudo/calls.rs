//! The system calls that the pretence takes over, and the rules that the launcher's filter has for them.
//!
//! They are those of 64-bit programs. A 32-bit one sees itself as root, and can take no other user.

use std::ffi::c_long;

use libc::{AT_EMPTY_PATH, AT_SYMLINK_NOFOLLOW};

use self::{FileCall::*, IdCall::*, Kind::*};
use crate::init::bpf::Program;

/// Which of its ids a process asks about or changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    User,
    Group,
}

/// A call that concerns the ids of a process.
#[derive(Clone, Copy, Debug)]
pub(super) enum IdCall {
    GetReal(Kind),
    GetEffective(Kind),
    GetAll(Kind),
    SetOne(Kind),
    SetRealAndEffective(Kind),
    SetAll(Kind),
    SetFileSystem(Kind),
    GetGroups,
    SetGroups,
    /// `getsockopt`, asked for the user at a socket's other end.
    GetPeer,
}

/// How a call names its file. Each number is the position of an argument.
#[derive(Clone, Copy, Debug)]
pub(super) struct FileArgument {
    /// The descriptor at which a relative path starts. Without one, that is the working folder.
    pub folder: Option<usize>,
    /// The path. Without one, the descriptor is the file.
    pub path: Option<usize>,
    /// The `AT_*` flags.
    pub flags: Option<usize>,
    /// The `AT_*` flags that the call always has.
    pub implied_flags: i32,
}

const PATH: FileArgument =
    FileArgument { folder: None, path: Some(0), flags: None, implied_flags: 0 };
const AT: FileArgument = FileArgument { folder: Some(0), path: Some(1), ..PATH };
const AT_LINK: FileArgument = FileArgument { implied_flags: AT_SYMLINK_NOFOLLOW, ..AT };
pub(super) const DESCRIPTOR: FileArgument =
    FileArgument { path: None, implied_flags: AT_EMPTY_PATH, ..AT };

const fn at_with_flags(position: usize) -> FileArgument {
    FileArgument { flags: Some(position), ..AT }
}

/// What a call does to a file. Each number is the position of an argument.
#[derive(Clone, Copy, Debug)]
pub(super) enum FileCall {
    Stat {
        buffer: usize,
    },
    Statx,
    /// The group follows the user.
    ChangeOwner {
        user: usize,
    },
    ChangeMode {
        mode: usize,
    },
    Open {
        flags: usize,
    },
    /// It asks whether the file may be used.
    Access {
        mode: usize,
    },
    /// It changes or links the file in a way that the kernel can carry out, once the file is adopted.
    Change,
    /// Like `Change`. If it has no path, it is not trapped.
    ChangeTimes,
    Rename,
}

/// A call that the launcher's filter traps.
#[derive(Clone, Copy, Debug)]
pub(super) enum Pretended {
    Id(IdCall),
    File(FileCall, FileArgument),
}

const fn id(number: c_long, call: IdCall) -> (c_long, Pretended) {
    (number, Pretended::Id(call))
}

const fn file(number: c_long, call: FileCall, argument: FileArgument) -> (c_long, Pretended) {
    (number, Pretended::File(call, argument))
}

const SYS_FCHMODAT2: c_long = 452;

const COMMON_CALLS: &[(c_long, Pretended)] = &[
    file(libc::SYS_newfstatat, Stat { buffer: 2 }, at_with_flags(3)),
    file(libc::SYS_fstat, Stat { buffer: 1 }, DESCRIPTOR),
    file(libc::SYS_statx, Statx, at_with_flags(2)),
    file(libc::SYS_openat, Open { flags: 2 }, AT),
    file(libc::SYS_fchown, ChangeOwner { user: 1 }, DESCRIPTOR),
    file(libc::SYS_fchownat, ChangeOwner { user: 2 }, at_with_flags(4)),
    file(libc::SYS_fchmod, ChangeMode { mode: 1 }, DESCRIPTOR),
    file(libc::SYS_fchmodat, ChangeMode { mode: 2 }, AT),
    file(SYS_FCHMODAT2, ChangeMode { mode: 2 }, at_with_flags(3)),
    file(libc::SYS_faccessat, Access { mode: 2 }, AT),
    file(libc::SYS_faccessat2, Access { mode: 2 }, at_with_flags(3)),
    file(libc::SYS_linkat, Change, AT_LINK),
    file(libc::SYS_truncate, Change, PATH),
    file(libc::SYS_utimensat, ChangeTimes, at_with_flags(3)),
    file(libc::SYS_renameat2, Rename, AT_LINK),
    id(libc::SYS_getuid, GetReal(User)),
    id(libc::SYS_getgid, GetReal(Group)),
    id(libc::SYS_geteuid, GetEffective(User)),
    id(libc::SYS_getegid, GetEffective(Group)),
    id(libc::SYS_getresuid, GetAll(User)),
    id(libc::SYS_getresgid, GetAll(Group)),
    id(libc::SYS_setuid, SetOne(User)),
    id(libc::SYS_setgid, SetOne(Group)),
    id(libc::SYS_setreuid, SetRealAndEffective(User)),
    id(libc::SYS_setregid, SetRealAndEffective(Group)),
    id(libc::SYS_setresuid, SetAll(User)),
    id(libc::SYS_setresgid, SetAll(Group)),
    id(libc::SYS_setfsuid, SetFileSystem(User)),
    id(libc::SYS_setfsgid, SetFileSystem(Group)),
    id(libc::SYS_getgroups, GetGroups),
    id(libc::SYS_setgroups, SetGroups),
    id(libc::SYS_getsockopt, GetPeer),
];

#[cfg(target_arch = "x86_64")]
const OLDER_CALLS: &[(c_long, Pretended)] = {
    const LINK: FileArgument = FileArgument { implied_flags: AT_SYMLINK_NOFOLLOW, ..PATH };
    &[
        file(libc::SYS_stat, Stat { buffer: 1 }, PATH),
        file(libc::SYS_lstat, Stat { buffer: 1 }, LINK),
        file(libc::SYS_open, Open { flags: 1 }, PATH),
        file(libc::SYS_chown, ChangeOwner { user: 1 }, PATH),
        file(libc::SYS_lchown, ChangeOwner { user: 1 }, LINK),
        file(libc::SYS_chmod, ChangeMode { mode: 1 }, PATH),
        file(libc::SYS_access, Access { mode: 1 }, PATH),
        file(libc::SYS_creat, Change, PATH),
        file(libc::SYS_link, Change, LINK),
        file(libc::SYS_rename, Rename, LINK),
        file(libc::SYS_renameat, Rename, AT_LINK),
    ]
};

/// The libc crate has no name for `renameat` on musl.
#[cfg(target_arch = "aarch64")]
const OLDER_CALLS: &[(c_long, Pretended)] = &[file(38, Rename, AT_LINK)];

const ALLOW: u32 = libc::SECCOMP_RET_ALLOW;
const TRAP: u32 = libc::SECCOMP_RET_USER_NOTIF;
/// The call reports success and does nothing.
const IGNORE: u32 = libc::SECCOMP_RET_ERRNO;

impl Pretended {
    /// Finds a call by its number.
    pub(super) fn find(number: u32) -> Option<Self> {
        let found = all().find(|(known, _)| *known == c_long::from(number));
        found.map(|(_, call)| *call)
    }
}

fn all() -> impl Iterator<Item = &'static (c_long, Pretended)> {
    COMMON_CALLS.iter().chain(OLDER_CALLS)
}

/// Adds the rules to a program that has loaded the number of a native call. None of them is for a call
/// that the walls refuse.
pub(in crate::init) fn add_rules(program: &mut Program) {
    let mut always_trapped = Vec::new();
    for (number, call) in all() {
        let mut block = Program::default();
        skip_needless_traps(&mut block, *call);
        if block.instructions.is_empty() {
            always_trapped.push(*number as u32);
            continue;
        }
        block.verdict(TRAP);
        program.when(&[*number as u32], |empty| *empty = block);
    }
    program.if_any_of(&always_trapped, TRAP);

    // Programs that give root up drop its capabilities, of which it has none.
    program.if_any_of(&[libc::SYS_capset as u32], IGNORE);
    program.when(&[libc::SYS_prctl as u32], |block| {
        block.load_argument(0);
        block.if_any_of(&[libc::PR_CAPBSET_DROP as u32, libc::PR_SET_SECUREBITS as u32], IGNORE);
        block.verdict(ALLOW);
    });
    // The limit on locks holds a process's credentials, and `su` would reset it.
    program.when(&[libc::SYS_prlimit64 as u32], |block| {
        block.load_argument(1);
        block.unless_any_of(&[libc::RLIMIT_LOCKS as _], ALLOW);
        block.load_argument(2);
        block.if_any_of(&[0], ALLOW);
        block.verdict(IGNORE);
    });
}

/// Lets a call through if its registers show that init would have nothing to do.
fn skip_needless_traps(block: &mut Program, call: Pretended) {
    match call {
        Pretended::File(Open { flags }, _) => {
            block.load_argument(flags as u32);
            block.if_any_bit(libc::O_EXCL as u32, ALLOW);
            block.if_any_bit((libc::O_WRONLY | libc::O_RDWR) as u32, TRAP);
            block.verdict(ALLOW);
        }
        Pretended::File(Access { mode }, _) => {
            block.load_argument(mode as u32);
            block.if_any_bit(libc::W_OK as u32, TRAP);
            block.verdict(ALLOW);
        }
        Pretended::File(ChangeTimes, _) => {
            block.load_argument(1);
            block.if_any_of(&[0], ALLOW);
        }
        Pretended::Id(GetPeer) => {
            block.load_argument(1);
            block.unless_any_of(&[libc::SOL_SOCKET as u32], ALLOW);
            block.load_argument(2);
            block.unless_any_of(&[libc::SO_PEERCRED as u32], ALLOW);
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::init::calls::{Abi, Call, Rule};

    #[test]
    fn no_rule_here_comes_before_one_of_the_walls() {
        let own = [libc::SYS_capset, libc::SYS_prctl, libc::SYS_prlimit64];
        for number in all().map(|(number, _)| *number).chain(own) {
            let rule = Call::find(Abi::Native, number as u32).map(|call| call.rule);
            let only_helps = matches!(
                rule,
                None | Some(
                    Rule::Ids { .. } | Rule::Rename | Rule::RenameAt | Rule::RenameWithFlags
                )
            );
            assert!(only_helps, "{number} falls under {rule:?}");
        }
    }
}
