//! The `sudo` of a jail. It hands its arguments, variables and streams to the launcher, and then stands
//! in for the command: it passes signals on, and stops or ends when the command does.

#![no_std]
#![no_main]

mod raw;
mod sudo_protocol;

use raw::{Strings, call, input, number, output, read_exactly, write_all};
use sudo_protocol::{EXITED, KILLED, SOCKET_PATH, STOPPED, header};

const TURNED_OFF: &str = "sudo: this cofferdam sandbox was started without --sudo, so its system \
    cannot be changed\n  start it with --sudo, or set `sudo = true` under [system] in the config\n";
const LAUNCHER_GONE: &str = "sudo: the process that serves it has been killed, or cannot start \
    another\n  check the sandbox's limit on processes, or start the sandbox again\n";
const STDERR: usize = 2;

const SIGPIPE: u8 = 13;
const SIGCONT: u8 = 18;
const SIGTSTP: u8 = 20;
/// HUP, INT, QUIT, USR1, USR2, ALRM, TERM, CONT, TSTP and WINCH.
const FORWARDED_SIGNALS: [u8; 10] = [1, 2, 3, 10, 12, 14, 15, SIGCONT, SIGTSTP, 28];
const SIG_BLOCK: usize = 0;
const SIG_UNBLOCK: usize = 1;
const SIG_IGN: usize = 1;
const SIGNAL_SET_BYTES: usize = 8;
const SIGNAL_INFO_BYTES: usize = 128;

const ENOENT: isize = 2;
const AT_FDCWD: usize = -100_isize as usize;
const O_RDWR: usize = 2;
const O_PATH: usize = 0o10000000;
const AF_UNIX: u16 = 1;
const SOCK_STREAM: usize = 1;
const SOL_SOCKET: u32 = 1;
const SCM_RIGHTS: u32 = 1;
const POLLIN: u16 = 1;
const TIOCGPGRP: usize = 0x540f;
const RLIMIT_NOFILE: usize = 7;

/// The kernel's `sockaddr_un`.
#[repr(C)]
struct Address {
    family: u16,
    path: [u8; SOCKET_PATH.len()],
}

/// The kernel's `cmsghdr`, followed by its descriptors.
#[repr(C)]
struct Rights {
    length: usize,
    level: u32,
    kind: u32,
    descriptors: [u32; 4],
}

/// The kernel's `pollfd`.
#[repr(C)]
struct Polled {
    descriptor: u32,
    wanted: u16,
    ready: u16,
}

fn main(arguments: Strings, variables: Strings) -> u8 {
    open_missing_streams();
    let socket = match connect() {
        Ok(socket) => socket,
        Err(ENOENT) => return fail(TURNED_OFF),
        Err(_) => return fail(LAUNCHER_GONE),
    };
    let signals = catch_signals();
    send_header(socket, arguments, variables);
    for text in arguments.chain(variables) {
        write_all(socket, text);
    }
    stand_in(socket, signals)
}

fn fail(message: &str) -> u8 {
    write_all(STDERR, message.as_bytes());
    1
}

/// A standard stream that is closed could not be sent, and the socket would take its number.
fn open_missing_streams() {
    while matches!(open(c"/dev/null", O_RDWR), 0..=2) {}
}

fn open(path: &core::ffi::CStr, flags: usize) -> isize {
    // SAFETY: the kernel reads a C string.
    unsafe { call(number::OPENAT, [AT_FDCWD, input(path), flags, 0]) }
}

/// Returns a socket to the launcher, or an error number.
fn connect() -> Result<usize, isize> {
    const ADDRESS: Address =
        Address { family: AF_UNIX, path: *SOCKET_PATH.as_bytes().first_chunk().unwrap() };
    // SAFETY: the call touches no memory.
    let socket = unsafe { call(number::SOCKET, [AF_UNIX.into(), SOCK_STREAM, 0, 0]) } as usize;
    let length = size_of::<u16>() + SOCKET_PATH.len();
    // SAFETY: the kernel reads `length` bytes of the address.
    match unsafe { call(number::CONNECT, [socket, input(&ADDRESS), length, 0]) } {
        0 => Ok(socket),
        error => Err(-error),
    }
}

/// Returns a descriptor from which the signals to pass on can be read. One that this process ignores,
/// as under `nohup`, stays ignored.
fn catch_signals() -> usize {
    let mut set = 0;
    for signal in FORWARDED_SIGNALS {
        if !is_ignored(signal) {
            set |= signal_bit(signal);
        }
    }
    change_mask(SIG_BLOCK, set | signal_bit(SIGPIPE));
    // SAFETY: the kernel reads one set of signals.
    unsafe { call(number::SIGNALFD, [usize::MAX, input(&set), SIGNAL_SET_BYTES, 0]) as usize }
}

fn is_ignored(signal: u8) -> bool {
    let mut action = [0_usize; 4];
    // SAFETY: the kernel writes one `sigaction`, which has four words and starts with its handler.
    unsafe { call(number::SIGACTION, [signal.into(), 0, output(&mut action), SIGNAL_SET_BYTES]) };
    action[0] == SIG_IGN
}

fn signal_bit(signal: u8) -> u64 {
    1_u64.wrapping_shl(u32::from(signal).wrapping_sub(1))
}

fn change_mask(how: usize, set: u64) {
    // SAFETY: the kernel reads one set of signals.
    unsafe { call(number::SIGPROCMASK, [how, input(&set), 0, SIGNAL_SET_BYTES]) };
}

fn send_header(socket: usize, arguments: Strings, variables: Strings) {
    let mut numbers = [0_u32; header::LENGTH];
    numbers[header::ARGUMENT_COUNT] = arguments.count() as u32;
    numbers[header::TEXT_BYTES] = arguments.chain(variables).map(<[u8]>::len).sum::<usize>() as u32;
    // SAFETY: the call touches no memory.
    numbers[header::UMASK] = unsafe { call(number::UMASK, [0; 4]) } as u32;
    numbers[header::OPEN_FILES] = open_file_limit();
    numbers[header::IS_IN_FOREGROUND] = is_in_foreground().into();

    // Unlike `.`, this opens a working folder that has been removed or locked.
    let folder = open(c"/proc/self/cwd", O_PATH) as u32;
    let rights = Rights {
        length: size_of::<Rights>(),
        level: SOL_SOCKET,
        kind: SCM_RIGHTS,
        descriptors: [folder, 0, 1, 2],
    };
    let data = [input(&numbers), size_of_val(&numbers)];
    // This is the kernel's `msghdr`: no address, one piece of data, the descriptors and no flags.
    let message = [0, 0, input(&data), 1, input(&rights), size_of::<Rights>(), 0];
    // SAFETY: the kernel reads the message and what it points at, all of which outlive the call.
    if unsafe { call(number::SENDMSG, [socket, input(&message), 0, 0]) } < 0 {
        raw::exit(fail(LAUNCHER_GONE));
    }
}

fn open_file_limit() -> u32 {
    let mut limits = [0_u64; 2];
    // SAFETY: the kernel writes a soft and a hard limit.
    unsafe { call(number::PRLIMIT, [0, RLIMIT_NOFILE, 0, output(&mut limits)]) };
    limits[0].try_into().unwrap_or(u32::MAX)
}

/// Says whether standard input is this process's terminal, and its job may read from it.
fn is_in_foreground() -> bool {
    let mut group = -1_i32;
    // SAFETY: the request writes one process group's id.
    unsafe { call(number::IOCTL, [0, TIOCGPGRP, output(&mut group), 0]) };
    // SAFETY: the call touches no memory.
    group as isize == unsafe { call(number::GETPGID, [0; 4]) }
}

/// Does as the command does until it ends, and returns its status.
fn stand_in(socket: usize, signals: usize) -> u8 {
    loop {
        let mut polled = [socket, signals]
            .map(|descriptor| Polled { descriptor: descriptor as u32, wanted: POLLIN, ready: 0 });
        // SAFETY: the kernel reads and writes two `pollfd`s. With no timeout and no mask, it reads
        // nothing else.
        unsafe { call(number::PPOLL, [output(&mut polled), 2, 0, 0]) };

        let mut info = [0; SIGNAL_INFO_BYTES];
        if polled[1].ready != 0 && read_exactly(signals, &mut info) {
            forward(socket, info[0]);
        }
        if polled[0].ready == 0 {
            continue;
        }
        let mut report = [0; 2];
        match read_exactly(socket, &mut report).then_some(report) {
            Some([EXITED, status]) => return status,
            Some([KILLED, signal]) => {
                raise(own_pid(), signal);
                return signal.wrapping_add(128);
            }
            Some([STOPPED, stops_job]) => {
                raise(if stops_job == 1 { 0 } else { own_pid() }, SIGTSTP);
                // In an orphaned job the kernel ignores that signal, and no SIGCONT will come.
                forward(socket, SIGCONT);
            }
            _ => return fail(LAUNCHER_GONE),
        }
    }
}

fn forward(socket: usize, signal: u8) {
    write_all(socket, &[signal, is_in_foreground().into()]);
}

/// Sends a signal that this process does not catch for once. The target 0 is its whole group.
fn raise(target: usize, signal: u8) {
    change_mask(SIG_UNBLOCK, signal_bit(signal));
    // SAFETY: the call touches no memory.
    unsafe { call(number::KILL, [target, signal.into(), 0, 0]) };
    change_mask(SIG_BLOCK, signal_bit(signal));
}

fn own_pid() -> usize {
    // SAFETY: the call touches no memory.
    unsafe { call(number::GETPID, [0; 4]) as usize }
}
