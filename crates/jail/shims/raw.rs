//! What a shim has in place of a C library: its entry point, and raw system calls.

// Each shim uses only a part of this.
#![allow(dead_code)]

use core::arch::{asm, global_asm};

#[cfg(target_arch = "x86_64")]
pub mod number {
    pub const READ: usize = 0;
    pub const WRITE: usize = 1;
    pub const SIGACTION: usize = 13;
    pub const SIGPROCMASK: usize = 14;
    pub const IOCTL: usize = 16;
    pub const GETPID: usize = 39;
    pub const SOCKET: usize = 41;
    pub const CONNECT: usize = 42;
    pub const SENDMSG: usize = 46;
    pub const SHUTDOWN: usize = 48;
    pub const EXECVE: usize = 59;
    pub const KILL: usize = 62;
    pub const GETCWD: usize = 79;
    pub const UMASK: usize = 95;
    pub const GETPGID: usize = 121;
    pub const EXIT_GROUP: usize = 231;
    pub const OPENAT: usize = 257;
    pub const PPOLL: usize = 271;
    pub const SIGNALFD: usize = 289;
    pub const PRLIMIT: usize = 302;
    pub const CLOSE: usize = 3;
    pub const FSTATAT: usize = 262;
    pub const READLINKAT: usize = 267;
    pub const GETDENTS: usize = 217;
    pub const MKDIRAT: usize = 258;
    pub const RENAMEAT: usize = 264;
    pub const UNLINKAT: usize = 263;
    pub const INOTIFY_INIT: usize = 294;
    pub const INOTIFY_ADD_WATCH: usize = 254;
    pub const CHDIR: usize = 80;
    pub const CHROOT: usize = 161;
    pub const MOUNT: usize = 165;
    pub const FINIT_MODULE: usize = 313;
}

#[cfg(target_arch = "aarch64")]
pub mod number {
    pub const READ: usize = 63;
    pub const WRITE: usize = 64;
    pub const SIGACTION: usize = 134;
    pub const SIGPROCMASK: usize = 135;
    pub const IOCTL: usize = 29;
    pub const GETPID: usize = 172;
    pub const SOCKET: usize = 198;
    pub const CONNECT: usize = 203;
    pub const SENDMSG: usize = 211;
    pub const SHUTDOWN: usize = 210;
    pub const EXECVE: usize = 221;
    pub const KILL: usize = 129;
    pub const GETCWD: usize = 17;
    pub const UMASK: usize = 166;
    pub const GETPGID: usize = 155;
    pub const EXIT_GROUP: usize = 94;
    pub const OPENAT: usize = 56;
    pub const PPOLL: usize = 73;
    pub const SIGNALFD: usize = 74;
    pub const PRLIMIT: usize = 261;
    pub const CLOSE: usize = 57;
    pub const FSTATAT: usize = 79;
    pub const READLINKAT: usize = 78;
    pub const GETDENTS: usize = 61;
    pub const MKDIRAT: usize = 34;
    pub const RENAMEAT: usize = 38;
    pub const UNLINKAT: usize = 35;
    pub const INOTIFY_INIT: usize = 26;
    pub const INOTIFY_ADD_WATCH: usize = 27;
    pub const CHDIR: usize = 49;
    pub const CHROOT: usize = 51;
    pub const MOUNT: usize = 40;
    pub const FINIT_MODULE: usize = 273;
}

#[cfg(target_arch = "x86_64")]
global_asm!(".globl _start", "_start:", "mov rdi, rsp", "call {}", sym start);
#[cfg(target_arch = "aarch64")]
global_asm!(".globl _start", "_start:", "mov x0, sp", "bl {}", sym start);

/// The arguments or the variables of this process.
#[derive(Clone, Copy)]
pub struct Strings(*const *const u8);

impl Iterator for Strings {
    /// A string, with the zero that ends it.
    type Item = &'static [u8];

    fn next(&mut self) -> Option<Self::Item> {
        // SAFETY: `start` took the list from the kernel. It holds C strings that are never freed, and
        // ends in a null pointer, past which this never moves.
        unsafe {
            let text = self.0.read();
            if text.is_null() {
                return None;
            }
            self.0 = self.0.add(1);
            let mut length = 0;
            // A plain read would be compiled into a call of `strlen`.
            while text.add(length).read_volatile() != 0 {
                length += 1;
            }
            Some(core::slice::from_raw_parts(text, length + 1))
        }
    }
}

extern "C" fn start(stack: *const usize) -> ! {
    // SAFETY: the kernel puts the number of arguments on the stack, and then both lists.
    let arguments = unsafe { stack.add(1) };
    // SAFETY: as above. A null pointer parts the lists.
    let variables = unsafe { arguments.add(stack.read() + 1) };
    exit(crate::main(Strings(arguments.cast()), Strings(variables.cast())))
}

/// Makes a system call. A negative result is an error number.
///
/// # Safety
/// Each argument that the call takes as a pointer must be valid for what the call does with it.
pub unsafe fn call(number: usize, [first, second, third, fourth]: [usize; 4]) -> isize {
    // SAFETY: this is the caller's promise.
    unsafe { call_with_five(number, [first, second, third, fourth, 0]) }
}

/// Works like [`call`], with a fifth argument.
///
/// # Safety
/// As for [`call`].
pub unsafe fn call_with_five(number: usize, arguments: [usize; 5]) -> isize {
    let [first, second, third, fourth, fifth] = arguments;
    let result;
    // SAFETY: this is the kernel's calling convention. The rest is the caller's promise.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        asm!("syscall", inlateout("rax") number => result, in("rdi") first, in("rsi") second,
            in("rdx") third, in("r10") fourth, in("r8") fifth,
            lateout("rcx") _, lateout("r11") _, options(nostack));
    }
    // SAFETY: as above.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        asm!("svc 0", in("x8") number, inlateout("x0") first => result, in("x1") second,
            in("x2") third, in("x3") fourth, in("x4") fifth, options(nostack));
    }
    result
}

/// Returns the address of a value that a call is to read.
pub fn input<T: ?Sized>(value: &T) -> usize {
    core::ptr::from_ref(value).cast::<u8>().expose_provenance()
}

/// Returns the address of a value that a call is to write.
pub fn output<T: ?Sized>(value: &mut T) -> usize {
    core::ptr::from_mut(value).cast::<u8>().expose_provenance()
}

/// Reads into `buffer`, and says whether that filled it.
pub fn read_exactly(descriptor: usize, buffer: &mut [u8]) -> bool {
    let length = buffer.len();
    // SAFETY: the kernel writes only within `buffer`.
    unsafe { call(number::READ, [descriptor, output(buffer), length, 0]) == length as isize }
}

/// Writes all of `bytes`, or as much as the descriptor takes before it fails.
pub fn write_all(descriptor: usize, mut bytes: &[u8]) {
    while !bytes.is_empty() {
        // SAFETY: the kernel reads only within `bytes`.
        let written = unsafe { call(number::WRITE, [descriptor, input(bytes), bytes.len(), 0]) };
        // An error is a huge length here.
        let Some(rest) = bytes.get(written as usize..) else { return };
        bytes = rest;
    }
}

pub fn exit(status: u8) -> ! {
    loop {
        // SAFETY: the call touches no memory.
        unsafe { call(number::EXIT_GROUP, [status.into(), 0, 0, 0]) };
    }
}

/// The compiler calls this to clear arrays.
#[unsafe(no_mangle)]
unsafe extern "C" fn memset(start: *mut u8, byte: i32, length: usize) -> *mut u8 {
    for offset in 0..length {
        // SAFETY: the compiler passes a range that may be written. A plain write would be compiled
        // into a call of this very function.
        unsafe { start.add(offset).write_volatile(byte as u8) };
    }
    start
}

/// The compiler calls this to move large values.
#[unsafe(no_mangle)]
unsafe extern "C" fn memcpy(to: *mut u8, from: *const u8, length: usize) -> *mut u8 {
    for offset in 0..length {
        // SAFETY: as in `memset`.
        unsafe { to.add(offset).write_volatile(from.add(offset).read()) };
    }
    to
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    exit(125)
}
