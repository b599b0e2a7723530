//! Starting the processes of a sandbox.

use std::{
    ffi::{c_int, c_void},
    fs::File,
    io,
    mem::MaybeUninit,
    os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd},
    ptr,
};

use rustix::{
    process::{self, Pid, Resource, Rlimit, Signal, WaitOptions},
    thread::{self, CapabilitySet},
};

use crate::{
    messages::{CONTROL_FD, INIT_NAME},
    sys::{self, SignalSet},
};

/// What init needs, within its own user namespace, to build the walls. Overlayfs keeps using the
/// file capabilities of whoever mounted it.
const SET_UP_CAPABILITIES: CapabilitySet = CapabilitySet::SYS_ADMIN
    .union(CapabilitySet::NET_ADMIN)
    .union(CapabilitySet::NET_BIND_SERVICE)
    .union(CapabilitySet::SETUID)
    .union(CapabilitySet::SETGID)
    .union(CapabilitySet::SETPCAP)
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::FSETID)
    .union(CapabilitySet::CHOWN);

/// Starts this binary afresh as process 1 of new user and PID namespaces. The `exec` leaves behind
/// the caller's memory, arguments and environment, any of which may hold a secret.
pub(crate) fn init(control: BorrowedFd<'_>) -> io::Result<Pid> {
    struct Shared {
        control: RawFd,
        variable: Option<std::ffi::CString>,
        failure: Option<io::Error>,
    }

    extern "C" fn child(shared: *mut c_void) -> c_int {
        // SAFETY: `init` passed its own `Shared`, and is suspended until this child execs or exits.
        let shared = unsafe { &mut *shared.cast::<Shared>() };
        shared.failure = exec_init(shared.control, shared.variable.as_deref()).err();
        1
    }

    let variable = common::walls::variable().and_then(|text| std::ffi::CString::new(text).ok());
    let mut shared = Shared { control: control.as_raw_fd(), variable, failure: None };
    let flags = libc::CLONE_VFORK
        | libc::CLONE_NEWUSER
        | if common::walls::is_out("pid") { 0 } else { libc::CLONE_NEWPID };
    let mut stack = Stack::new();
    // SAFETY: with CLONE_VFORK the child is done with the stack and `shared` when this returns,
    // and it makes only system calls.
    let pid =
        unsafe { clone_in_place(child, ptr::from_mut(&mut shared).cast(), flags, &mut stack) }?;
    shared.failure.map_or(Ok(pid), |failure| {
        reap(pid);
        Err(failure)
    })
}

/// Shares the parent's memory: it must not allocate or take a lock.
fn exec_init(control: RawFd, variable: Option<&std::ffi::CStr>) -> io::Result<()> {
    // A process that is not uid 0 keeps only its ambient capabilities across `exec`.
    let mut sets = thread::capabilities(None)?;
    sets.inheritable = SET_UP_CAPABILITIES;
    thread::set_capabilities(None, sets)?;
    for capability in SET_UP_CAPABILITIES {
        thread::configure_capability_in_ambient_set(capability, true)?;
    }
    let (arguments, environment) = (
        [INIT_NAME.as_ptr(), ptr::null()],
        [variable.map_or(ptr::null(), |text| text.as_ptr()), ptr::null()],
    );
    // SAFETY: the descriptor table is this child's own copy, and both lists end in a null.
    unsafe {
        sys::check(libc::dup2(control, CONTROL_FD))?;
        sys::check(libc::fcntl(CONTROL_FD, libc::F_SETFD, 0))?;
        sys::check(libc::execve(
            c"/proc/self/exe".as_ptr(),
            arguments.as_ptr(),
            environment.as_ptr(),
        ))?;
    }
    Ok(())
}

/// Lends `describe` a process that only sits in a new user namespace.
pub(crate) fn with_empty_user_namespace<T>(
    describe: impl FnOnce(Pid) -> io::Result<T>,
) -> io::Result<T> {
    extern "C" fn child(parent: *mut c_void) -> c_int {
        let _ = process::set_parent_process_death_signal(Some(Signal::KILL));
        while Pid::as_raw(process::getppid()) == parent as i32 {
            let _ = rustix::event::poll(&mut [], None);
        }
        0
    }

    let mut stack = Stack::new();
    let parent = process::getpid().as_raw_pid() as *mut c_void;
    let flags = libc::CLONE_NEWUSER | libc::CLONE_FILES;
    // SAFETY: the child makes only raw system calls, and is reaped before the stack is freed.
    let pid = unsafe { clone_in_place(child, parent, flags, &mut stack) }?;
    let described = describe(pid);
    let _ = process::kill_process(pid, Signal::KILL);
    reap(pid);
    described
}

struct Stack(Box<[MaybeUninit<u128>]>);

impl Stack {
    fn new() -> Self {
        Self(Box::new_uninit_slice(4096))
    }
}

/// Runs `child` in a new process that shares our memory, so that no page table is copied.
///
/// # Safety
/// `stack` and `argument` must outlive the child's use of them, and the child may not allocate,
/// lock or unwind.
unsafe fn clone_in_place(
    child: extern "C" fn(*mut c_void) -> c_int,
    argument: *mut c_void,
    flags: c_int,
    stack: &mut Stack,
) -> io::Result<Pid> {
    // Our signal handlers must not run in the child.
    let blocked = SignalSet::all().block_only();
    let top = stack.0.as_mut_ptr_range().end.cast();
    // SAFETY: the stack is aligned and grows down from `top`; the rest is the caller's promise.
    let pid = sys::check(unsafe {
        libc::clone(child, top, flags | libc::CLONE_VM | libc::SIGCHLD, argument)
    });
    blocked.block_only();
    Pid::from_raw(pid? as i32).ok_or_else(|| io::Error::other("clone returned no process"))
}

pub(crate) fn reap(pid: Pid) {
    let _ = rustix::io::retry_on_intr(|| process::waitpid(Some(pid), WaitOptions::empty()));
}

/// Runs `main` in a child with its own session, which job control cannot stop, and no descriptor
/// but `channel`. The caller must have one thread, and `main` must hold no descriptor.
pub fn fork_detached(channel: OwnedFd, main: impl FnOnce(OwnedFd)) -> io::Result<Pid> {
    if let Some(child) = sys::fork()? {
        return Ok(child);
    }
    // An arena for each thread would cost a mapping at start-up, and memory afterwards.
    // SAFETY: this process has one thread.
    #[cfg(target_env = "gnu")]
    let _ = unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
    let detach = || {
        process::setsid()?;
        process::chdir("/")?;
        silence_standard_streams()
    };
    if detach().is_err() {
        sys::exit(1);
    }
    // SAFETY: this process never returns to the owners of the other descriptors.
    unsafe { sys::close_all_but(channel.as_raw_fd()) };
    let finished = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| main(channel)));
    sys::exit(i32::from(finished.is_err()))
}

pub(crate) fn silence_standard_streams() -> io::Result<()> {
    let null = File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(null.as_fd())?;
    rustix::stdio::dup2_stdout(null.as_fd())?;
    Ok(rustix::stdio::dup2_stderr(null.as_fd())?)
}

/// Deep trees and many connections need many descriptors. Returns the limit as it was.
pub fn raise_open_file_limit() -> Option<u64> {
    let before = process::getrlimit(Resource::Nofile);
    let _ = process::setrlimit(Resource::Nofile, Rlimit { current: before.maximum, ..before });
    before.current
}
