//! The system-call filter. It removes the parts of the kernel that ordinary programs do not need,
//! and leaves them sockets, debuggers and threads. `calls` says which rule each call falls under.

use std::{
    ffi::{c_int, c_long, c_ulong},
    io,
    os::fd::{FromRawFd, OwnedFd},
};

use common::{Error, Result, walls::is_disabled};
use rustix::process::{getegid, geteuid};

use super::{
    bpf::Program,
    calls::{Abi, BYPASS_TRAP, Call, Rule},
    sudo,
};
use crate::sys;

/// The number of `file_setattr`, from Linux 6.17. The filter refuses every higher number, which
/// covers calls that nobody has reviewed yet, and the x32 ABI.
const NEWEST_REVIEWED_CALL: u32 = 469;

/// A shorter run of calls with no rule is not worth a test of its own.
const MIN_RUN_OF_CALLS: u32 = 12;

const NEW_NAMESPACE_FLAGS: c_int = libc::CLONE_NEWUSER
    | libc::CLONE_NEWNS
    | libc::CLONE_NEWPID
    | libc::CLONE_NEWNET
    | libc::CLONE_NEWIPC
    | libc::CLONE_NEWUTS
    | libc::CLONE_NEWCGROUP;

/// These ioctls type into a terminal, or load another line discipline for it.
const TERMINAL_IOCTLS: [u32; 3] =
    [libc::TIOCSTI as u32, libc::TIOCLINUX as u32, libc::TIOCSETD as u32];
/// FS_IOC_RESVSP, FS_IOC_RESVSP64 and FS_IOC_ZERO_RANGE allocate disk as `fallocate` does. Each has a
/// second number for i386, where its structure is smaller.
const PREALLOCATION_IOCTLS: [u32; 6] =
    [0x4030_5828, 0x4030_582a, 0x4030_5839, 0x402c_5828, 0x402c_582a, 0x402c_5839];

/// The protocols that an internet socket may have. 0 asks for the default of its type.
pub(super) const INTERNET_PROTOCOLS: [c_int; 5] =
    [0, libc::IPPROTO_TCP, libc::IPPROTO_UDP, libc::IPPROTO_ICMP, libc::IPPROTO_ICMPV6];
pub(super) const NETLINK_PROTOCOLS: [c_int; 2] = [libc::NETLINK_ROUTE, libc::NETLINK_SOCK_DIAG];

/// The values of `socketcall`'s first argument that make sockets.
pub(super) const SOCKETCALL_SOCKET: u32 = 1;
pub(super) const SOCKETCALL_SOCKETPAIR: u32 = 8;

/// As an id, -1 leaves the present one as it is. As a process, it means all of them.
const MINUS_ONE: u32 = u32::MAX;
const PERF_FLAG_PID_CGROUP: u32 = 4;

const ALLOW: u32 = libc::SECCOMP_RET_ALLOW;
/// The call waits for init's answer.
const TRAP: u32 = libc::SECCOMP_RET_USER_NOTIF;
/// The call reports success and does nothing.
const IGNORE: u32 = fail_with(0);

const fn fail_with(errno: c_int) -> u32 {
    libc::SECCOMP_RET_ERRNO | errno as u32
}

/// The ways in which one jail's filter differs from another's.
#[derive(Clone, Copy, Default)]
pub(super) struct Options {
    /// Commands must stay on the CPUs that init has chosen.
    pub has_fixed_cpus: bool,
    /// Commands may measure their own processes with performance counters.
    pub allows_perf: bool,
    /// Init answers `sysinfo`, so that commands take their limit for the machine's memory.
    pub reports_memory: bool,
    /// The filter is the launcher's, so init also answers the calls that concern users and owners.
    pub pretends_root: bool,
}

/// The verdicts for the calls that init would like to answer.
#[derive(Clone, Copy)]
struct TrapVerdicts {
    /// For the calls that are trapped only to be helped.
    helped: u32,
    fallocate: u32,
    new_socket: u32,
    /// Whether a refused call is trapped, so that init can report it before it fails.
    reports_refusals: bool,
}

const WITH_LISTENER: TrapVerdicts =
    TrapVerdicts { helped: TRAP, fallocate: TRAP, new_socket: TRAP, reports_refusals: true };
/// A call that is trapped to be judged is refused where nobody can judge it. In place of an
/// allocation, programs then fall back to writing.
const WITHOUT_LISTENER: TrapVerdicts = TrapVerdicts {
    helped: ALLOW,
    fallocate: fail_with(libc::EOPNOTSUPP),
    new_socket: fail_with(libc::ENOSYS),
    reports_refusals: false,
};

/// Filters this process and all that it starts. Returns the listener on which trapped calls arrive,
/// or `None` if an outer filter has the one listener that the kernel allows a process.
pub(super) fn install(options: Options) -> Result<Option<OwnedFd>> {
    load_with_fallback(options).map_err(|error| {
        Error::os("install the system-call filter", error)
            .hint("cofferdam needs Linux 5.19 or later")
    })
}

fn load_with_fallback(options: Options) -> io::Result<Option<OwnedFd>> {
    // The second flag keeps a signal from interrupting a call that init has begun to handle.
    let flags =
        libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    match load(build_program(options, WITH_LISTENER), flags) {
        // SAFETY: with that flag the call returns a new descriptor, so nothing else owns it.
        Ok(listener) => Ok(Some(unsafe { OwnedFd::from_raw_fd(listener as c_int) })),
        Err(error) if error.raw_os_error() == Some(libc::EBUSY) => {
            load(build_program(options, WITHOUT_LISTENER), 0)?;
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

fn load(mut program: Program, flags: c_ulong) -> io::Result<c_long> {
    let filter = libc::sock_fprog {
        len: program.instructions.len() as u16,
        filter: program.instructions.as_mut_ptr(),
    };
    // Older kernels would otherwise slow every filtered process with speculation mitigations.
    let flags = flags | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    // SAFETY: the kernel copies the program, which outlives the call.
    sys::check(unsafe {
        libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &filter)
    })
}

fn build_program(options: Options, verdicts: TrapVerdicts) -> Program {
    let mut program = Program::default();
    if is_disabled("seccomp") {
        program.verdict(ALLOW);
    }
    program.load_architecture();
    for (abi, audit_value) in Abi::all() {
        program.when(&[*audit_value], |block| judge_call(block, *abi, options, verdicts));
    }
    // Any other ABI numbers its calls in a way that the rules do not know.
    program.verdict(libc::SECCOMP_RET_KILL_PROCESS);
    program
}

fn judge_call(block: &mut Program, abi: Abi, options: Options, verdicts: TrapVerdicts) {
    // As the kernel installs a filter, it runs it on every call's number to cache the verdicts, which
    // slows each start. It gives up at an argument, and few sandboxes run a 32-bit program.
    if abi != Abi::Native {
        block.load_argument(0);
    }
    block.load_call();
    block.if_above(NEWEST_REVIEWED_CALL, fail_with(libc::ENOSYS));
    if abi == Abi::Native {
        if options.pretends_root {
            sudo::calls::add_rules(block);
        }
        allow_calls_between_rules(block);
    }
    for (rule, numbers) in numbers_by_rule(abi) {
        block.when(&numbers, |block| apply_rule(block, rule, options, verdicts));
    }
    block.verdict(ALLOW);
}

/// Allows each long run of numbers that have no rule. This only shortens their way to that verdict.
fn allow_calls_between_rules(block: &mut Program) {
    let mut numbers: Vec<_> = Call::all().filter_map(|call| call.number(Abi::Native)).collect();
    numbers.sort_unstable();
    for pair in numbers.windows(2) {
        if pair[1] - pair[0] >= MIN_RUN_OF_CALLS {
            block.if_between(pair[0], pair[1], ALLOW);
        }
    }
}

/// Lists each rule once, with the numbers of the calls that fall under it.
fn numbers_by_rule(abi: Abi) -> Vec<(Rule, Vec<u32>)> {
    let mut groups: Vec<(Rule, Vec<u32>)> = Vec::new();
    for call in Call::all() {
        let Some(number) = call.number(abi) else { continue };
        match groups.iter_mut().find(|(rule, _)| *rule == call.rule) {
            Some((_, numbers)) => numbers.push(number),
            None => groups.push((call.rule, vec![number])),
        }
    }
    groups
}

fn apply_rule(block: &mut Program, rule: Rule, options: Options, verdicts: TrapVerdicts) {
    match rule {
        Rule::Forbidden => refuse(block, verdicts),
        Rule::Unavailable => block.verdict(fail_with(libc::ENOSYS)),
        Rule::Ioctl => judge_ioctl(block),
        Rule::Namespaces => judge_clone(block, verdicts),
        Rule::Socket => judge_socket(block),
        Rule::SocketCall => {
            block.load_argument(0);
            block.if_any_of(&[SOCKETCALL_SOCKET, SOCKETCALL_SOCKETPAIR], verdicts.new_socket);
            block.verdict(ALLOW);
        }
        Rule::Rename | Rule::RenameAt | Rule::RenameWithFlags => offer_help(block, verdicts),
        Rule::Allocate => {
            // Punching a hole only frees space.
            block.load_argument(1);
            block.if_any_bit(libc::FALLOC_FL_PUNCH_HOLE as u32, ALLOW);
            block.verdict(verdicts.fallocate);
        }
        Rule::SetAffinity if options.has_fixed_cpus => block.verdict(IGNORE),
        Rule::SystemInfo if options.reports_memory => offer_help(block, verdicts),
        Rule::SetAffinity | Rule::SystemInfo => block.verdict(ALLOW),
        Rule::PerfEvent if options.allows_perf => judge_perf_event(block),
        Rule::PerfEvent => refuse(block, verdicts),
        Rule::Ids { users, groups } => {
            refuse_other_ids(block, users, geteuid().as_raw());
            refuse_other_ids(block, groups, getegid().as_raw());
            block.verdict(ALLOW);
        }
    }
}

/// Makes the call fail with EPERM. Init gives the same answer where the call is trapped.
fn refuse(block: &mut Program, verdicts: TrapVerdicts) {
    if verdicts.reports_refusals {
        block.load_argument(5);
        block.unless_any_of(&[BYPASS_TRAP], TRAP);
    }
    block.verdict(fail_with(libc::EPERM));
}

fn offer_help(block: &mut Program, verdicts: TrapVerdicts) {
    block.load_argument(5);
    block.if_any_of(&[BYPASS_TRAP], ALLOW);
    block.verdict(verdicts.helped);
}

/// The jail has no ids but its own, so the kernel would call any other invalid. Programs expect to
/// be told that they lack the privilege.
fn refuse_other_ids(block: &mut Program, arguments: &[u32], own_id: u32) {
    for index in arguments {
        block.load_argument(*index);
        block.unless_any_of(&[own_id, MINUS_ONE], fail_with(libc::EPERM));
    }
}

/// A permissive host lets anyone measure a whole CPU or cgroup, which would show its own processes.
fn judge_perf_event(block: &mut Program) {
    block.load_argument(1);
    block.if_any_of(&[MINUS_ONE], fail_with(libc::EACCES));
    block.load_argument(4);
    block.if_any_bit(PERF_FLAG_PID_CGROUP, fail_with(libc::EACCES));
    block.verdict(ALLOW);
}

fn judge_ioctl(block: &mut Program) {
    block.load_argument(1);
    block.if_any_of(&TERMINAL_IOCTLS, fail_with(libc::EPERM));
    block.if_any_of(&PREALLOCATION_IOCTLS, fail_with(libc::EOPNOTSUPP));
    block.verdict(ALLOW);
}

fn judge_clone(block: &mut Program, verdicts: TrapVerdicts) {
    block.load_argument(0);
    block.unless_any_bit(NEW_NAMESPACE_FLAGS as u32, ALLOW);
    refuse(block, verdicts);
}

fn judge_socket(block: &mut Program) {
    block.load_argument(0);
    block.if_any_of(&values(&[libc::AF_UNIX]), ALLOW);
    block.when(&values(&[libc::AF_INET, libc::AF_INET6]), |block| {
        allow_only_protocols(block, &INTERNET_PROTOCOLS);
    });
    block.when(&values(&[libc::AF_NETLINK]), |block| {
        allow_only_protocols(block, &NETLINK_PROTOCOLS)
    });
    // Among the other families is AF_VSOCK, which no network namespace contains.
    block.verdict(fail_with(libc::EAFNOSUPPORT));
}

fn allow_only_protocols(block: &mut Program, protocols: &[c_int]) {
    block.load_argument(2);
    block.if_any_of(&values(protocols), ALLOW);
    block.verdict(fail_with(libc::EPROTONOSUPPORT));
}

fn values(constants: &[c_int]) -> Vec<u32> {
    constants.iter().map(|constant| *constant as u32).collect()
}
