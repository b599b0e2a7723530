//! The first program of a virtual machine. It loads the modules that virtiofs needs, makes the shared
//! folder the root, and starts the guest's agent from there.

#![no_std]
#![no_main]

mod boot_protocol;
mod raw;

use core::ffi::CStr;

use boot_protocol::{AGENT_NAME, AGENT_PROGRAM, SYSTEM_TAG};
use raw::{Strings, call, call_with_five, input, number, write_all};

const STDERR: usize = 2;
const AT_FDCWD: usize = -100_isize as usize;
const O_CLOEXEC: usize = 0o2000000;
const MODULE_INIT_COMPRESSED_FILE: usize = 4;
const MS_RDONLY: usize = 1;
const MS_MOVE: usize = 8192;

fn main(_arguments: Strings, _variables: Strings) -> u8 {
    let Err(problem) = boot();
    write_all(STDERR, problem.as_bytes());
    1
}

fn boot() -> Result<core::convert::Infallible, &'static str> {
    load_modules()?;
    if mount(SYSTEM_TAG, c"/shared", c"virtiofs", MS_RDONLY) != 0 {
        return Err("cofferdam: the guest cannot mount its files through virtiofs\n");
    }
    // The initial RAM disk cannot be unmounted, so the new root is moved on top of it.
    let has_switched = call_with_path(number::CHDIR, c"/shared") == 0
        && mount(c".", c"/", c"", MS_MOVE) == 0
        && call_with_path(number::CHROOT, c".") == 0;
    if !has_switched {
        return Err("cofferdam: the guest cannot enter its root\n");
    }
    let arguments = [input(AGENT_NAME), 0];
    let variables = [input(c"LD_LIBRARY_PATH=/lib"), 0];
    // SAFETY: the kernel reads a C string, and two lists of them that end in a null pointer.
    unsafe { call(number::EXECVE, [input(AGENT_PROGRAM), input(&arguments), input(&variables), 0]) };
    Err("cofferdam: the guest cannot start its agent\n")
}

/// Loads `/modules/00`, `/modules/01` and so on, up to the first that is missing.
fn load_modules() -> Result<(), &'static str> {
    let mut path = *b"/modules/00\0";
    for index in 0..100 {
        path[9] = b'0' + index / 10;
        path[10] = b'0' + index % 10;
        // SAFETY: the kernel reads a C string.
        let file = unsafe { call(number::OPENAT, [AT_FDCWD, input(&path), O_CLOEXEC, 0]) };
        if file < 0 {
            break;
        }
        if load_module(file, 0) != 0 && load_module(file, MODULE_INIT_COMPRESSED_FILE) != 0 {
            return Err("cofferdam: the guest's kernel refuses one of its modules\n");
        }
    }
    Ok(())
}

fn load_module(file: isize, flags: usize) -> isize {
    // SAFETY: the kernel reads a C string.
    unsafe { call(number::FINIT_MODULE, [file as usize, input(c""), flags, 0]) }
}

fn mount(source: &CStr, target: &CStr, kind: &CStr, flags: usize) -> isize {
    // SAFETY: the kernel reads three C strings, and there are no options.
    unsafe { call_with_five(number::MOUNT, [input(source), input(target), input(kind), flags, 0]) }
}

fn call_with_path(number: usize, path: &CStr) -> isize {
    // SAFETY: each caller names a call that only reads a C string.
    unsafe { call(number, [input(path), 0, 0, 0]) }
}
