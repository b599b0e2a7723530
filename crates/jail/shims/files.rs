//! `cofferdam --files VERB PATH…`: the file operations of the APIs. They run inside, so a link leads
//! only where the sandbox can go, and they need no program of the system's.
//!
//! The exit status is 0, or the error number of the call that failed. The `files` module of the
//! `sandbox` crate reads the output, and describes its records.

use crate::raw::{Strings, call, input, number, output, read_exactly};

const STDIN: usize = 0;
const STDOUT: usize = 1;
/// `AT_FDCWD`.
const WORKING_FOLDER: usize = -100_isize as usize;

const ENOENT: Errno = 2;
const EINTR: Errno = 4;
const EEXIST: Errno = 17;
const EISDIR: Errno = 21;
const EINVAL: Errno = 22;
const ENAMETOOLONG: Errno = 36;
const ENOTEMPTY: Errno = 39;

const O_WRONLY: usize = 0o1;
const O_CREAT: usize = 0o100;
const O_TRUNC: usize = 0o1000;
/// Without this, opening a named pipe could wait for ever.
const O_NONBLOCK: usize = 0o4000;
const O_DIRECTORY: usize = if cfg!(target_arch = "x86_64") { 0o200_000 } else { 0o40_000 };
const O_NOFOLLOW: usize = O_DIRECTORY << 1;
const AT_SYMLINK_NOFOLLOW: usize = 0x100;
const AT_REMOVEDIR: usize = 0x200;
/// The inotify events for changed content or attributes, moves, new names and removed ones.
const WATCHED_EVENTS: usize = 0x2 | 0x4 | 0x40 | 0x80 | 0x100 | 0x200;
const IN_ONLYDIR: usize = 0x100_0000;
const POLLIN: i16 = 1;

/// The size of the kernel's `struct stat`, or a little more.
const STAT_BYTES: usize = 144;
const PATH_BYTES: usize = 4096;
const COPY_BYTES: usize = 64 << 10;

type Errno = u8;
type Result<T = ()> = core::result::Result<T, Errno>;

/// Carries out the operation, and returns the exit status. Each path ends in a zero.
pub fn main(mut arguments: Strings) -> u8 {
    let result = match (arguments.next(), arguments.next(), arguments.next()) {
        (Some([b'r', b'e', b'a', b'd', 0]), Some(path), None) => read(path),
        (Some([b'w', b'r', b'i', b't', b'e', 0]), Some(path), None) => write(path),
        (Some([b's', b't', b'a', b't', 0]), Some(path), None) => describe(WORKING_FOLDER, path),
        (Some([b'l', b'i', b's', b't', 0]), Some(path), None) => list(path),
        (Some([b'm', b'k', b'd', b'i', b'r', 0]), Some(path), None) => create_folder(path),
        (Some([b'm', b'o', b'v', b'e', 0]), Some(from), Some(to)) => rename(from, to),
        (Some([b'r', b'm', 0]), Some(path), None) => remove(WORKING_FOLDER, path),
        (Some([b'w', b'a', b't', b'c', b'h', 0]), None, None) => watch(),
        _ => Err(EINVAL),
    };
    result.err().unwrap_or(0)
}

/// Makes a system call, again if a signal interrupts it.
///
/// # Safety
/// As for [`call`].
unsafe fn checked(number: usize, arguments: [usize; 4]) -> Result<usize> {
    loop {
        // SAFETY: this is the caller's promise.
        let result = unsafe { call(number, arguments) };
        match usize::try_from(result).map_err(|_| result.wrapping_neg() as Errno) {
            Err(EINTR) => {}
            result => return result,
        }
    }
}

fn open(folder: usize, path: &[u8], flags: usize) -> Result<usize> {
    // SAFETY: the path ends in a zero.
    unsafe { checked(number::OPENAT, [folder, input(path), flags | O_NONBLOCK, 0o666]) }
}

fn close(descriptor: usize) -> Result<usize> {
    // SAFETY: the call touches no memory.
    unsafe { checked(number::CLOSE, [descriptor, 0, 0, 0]) }
}

/// Makes a call that fills a buffer from a descriptor, and returns the part that it filled.
fn fill(number: usize, descriptor: usize, buffer: &mut [u8]) -> Result<&[u8]> {
    let length = buffer.len();
    // SAFETY: the kernel writes only within `buffer`.
    let filled = unsafe { checked(number, [descriptor, output(buffer), length, 0])? };
    buffer.get(..filled).ok_or(EINVAL)
}

fn send(descriptor: usize, mut bytes: &[u8]) -> Result {
    while !bytes.is_empty() {
        // SAFETY: the kernel reads only within `bytes`.
        let sent = unsafe { checked(number::WRITE, [descriptor, input(bytes), bytes.len(), 0])? };
        bytes = bytes.get(sent..).ok_or(EINVAL)?;
    }
    Ok(())
}

/// Prints a record: its tag, the length of its body, and the parts of that.
fn print_record(tag: u8, parts: &[&[u8]]) -> Result {
    let length: usize = parts.iter().map(|part| part.len()).sum();
    send(STDOUT, &[tag, length as u8, (length >> 8) as u8])?;
    parts.iter().try_for_each(|part| send(STDOUT, part))
}

fn copy(from: usize, to: usize) -> Result {
    let mut buffer = [0; COPY_BYTES];
    loop {
        match fill(number::READ, from, &mut buffer)? {
            [] => return Ok(()),
            bytes => send(to, bytes)?,
        }
    }
}

fn read(path: &[u8]) -> Result {
    copy(open(WORKING_FOLDER, path, 0)?, STDOUT)
}

/// Replaces a file with standard input. A record says when the file is open.
fn write(path: &[u8]) -> Result {
    create_parents(path)?;
    let file = open(WORKING_FOLDER, path, O_WRONLY | O_CREAT | O_TRUNC)?;
    print_record(b'.', &[])?;
    copy(STDIN, file)?;
    close(file).map(drop)
}

/// Prints the record of a file, folder or link.
fn describe(folder: usize, name: &[u8]) -> Result {
    let mut stat = [0_u8; STAT_BYTES];
    let mut target = [0_u8; PATH_BYTES];
    // SAFETY: the name ends in a zero, and the kernel writes only within the two arrays.
    let target_length = unsafe {
        checked(number::FSTATAT, [folder, input(name), output(&mut stat), AT_SYMLINK_NOFOLLOW])?;
        checked(number::READLINKAT, [folder, input(name), output(&mut target), PATH_BYTES])
    };
    let target = target.get(..target_length.unwrap_or(0)).unwrap_or_default();
    print_record(b'e', &[&stat, name, target])
}

/// Calls `visit` with each name in an open folder, apart from the two dots. Then closes the folder.
fn for_each_name(folder: usize, visit: fn(usize, &[u8]) -> Result) -> Result {
    let result = visit_names(folder, visit);
    close(folder)?;
    result
}

fn visit_names(folder: usize, visit: fn(usize, &[u8]) -> Result) -> Result {
    /// Where the kernel's `linux_dirent64` has its length, and its name.
    const LENGTH: usize = 16;
    const NAME: usize = 19;
    let mut buffer = [0; 2048];
    loop {
        let mut entries = fill(number::GETDENTS, folder, &mut buffer)?;
        if entries.is_empty() {
            return Ok(());
        }
        while let Some(&[low, high, ..]) = entries.get(LENGTH..) {
            let length = u16::from_le_bytes([low, high]).into();
            let (entry, rest) = entries.split_at_checked(length).ok_or(EINVAL)?;
            entries = rest;
            let padded = entry.get(NAME..).ok_or(EINVAL)?;
            let name = padded.split_inclusive(|byte| *byte == 0).next().ok_or(EINVAL)?;
            if matches!(name, [b'.', 0] | [b'.', b'.', 0]) {
                continue;
            }
            match visit(folder, name) {
                // Something else has removed it meanwhile.
                Ok(()) | Err(ENOENT) => {}
                Err(errno) => return Err(errno),
            }
        }
    }
}

fn list(path: &[u8]) -> Result {
    for_each_name(open(WORKING_FOLDER, path, O_DIRECTORY)?, describe)
}

fn mkdir(path: &[u8]) -> Result {
    // SAFETY: the path holds a zero.
    unsafe { checked(number::MKDIRAT, [WORKING_FOLDER, input(path), 0o777, 0]).map(drop) }
}

fn create_parents(path: &[u8]) -> Result {
    // The path is copied byte by byte, so a zero always follows the part that has been copied.
    let mut parent = [0; PATH_BYTES];
    for (position, byte) in path.iter().enumerate() {
        if *byte == b'/' && position > 0 {
            match mkdir(&parent) {
                Ok(()) | Err(EEXIST) => {}
                Err(errno) => return Err(errno),
            }
        }
        let Some([slot, _, ..]) = parent.get_mut(position..) else { return Err(ENAMETOOLONG) };
        *slot = *byte;
    }
    Ok(())
}

/// Prints a record if the folder is new.
fn create_folder(path: &[u8]) -> Result {
    create_parents(path)?;
    match mkdir(path) {
        Ok(()) => print_record(b'.', &[]),
        Err(EEXIST) => open(WORKING_FOLDER, path, O_DIRECTORY).map(drop).map_err(|_| EEXIST),
        Err(errno) => Err(errno),
    }
}

fn rename(from: &[u8], to: &[u8]) -> Result {
    // A source that is missing must not leave new folders behind.
    describe(WORKING_FOLDER, from)?;
    create_parents(to)?;
    let arguments = [WORKING_FOLDER, input(from), WORKING_FOLDER, input(to)];
    // SAFETY: both paths end in a zero.
    unsafe { checked(number::RENAMEAT, arguments).map(drop) }
}

/// Removes a file, or a folder with all that it holds. No link is followed.
fn remove(folder: usize, name: &[u8]) -> Result {
    // SAFETY: the name ends in a zero.
    let unlink = |flags| unsafe { checked(number::UNLINKAT, [folder, input(name), flags, 0]) };
    match unlink(0) {
        Err(EISDIR) => {}
        result => return result.map(drop),
    }
    // Any other refusal, as of a mount point, comes before anything in the folder is lost.
    match unlink(AT_REMOVEDIR) {
        Err(ENOTEMPTY) => for_each_name(open(folder, name, O_DIRECTORY | O_NOFOLLOW)?, remove)?,
        result => return result.map(drop),
    }
    unlink(AT_REMOVEDIR).map(drop)
}

/// The kernel's `struct pollfd`.
#[repr(C)]
struct Polled {
    descriptor: i32,
    wanted: i16,
    ready: i16,
}

/// Watches each folder whose path arrives on standard input, and prints the kernel's events.
fn watch() -> Result {
    // SAFETY: the call touches no memory.
    let inotify = unsafe { checked(number::INOTIFY_INIT, [0; 4])? };
    let mut buffer = [0; PATH_BYTES];
    loop {
        let to_poll = |descriptor| Polled { descriptor, wanted: POLLIN, ready: 0 };
        let mut polled = [to_poll(STDIN as i32), to_poll(inotify as i32)];
        // SAFETY: the kernel writes only within `polled`.
        unsafe { checked(number::PPOLL, [output(&mut polled), 2, 0, 0])? };
        if polled[1].ready != 0 {
            print_record(b'v', &[fill(number::READ, inotify, &mut buffer)?])?;
        }
        if polled[0].ready != 0 {
            // Each path is padded with zeros, and fits in a pipe as one piece.
            if !read_exactly(STDIN, &mut buffer) {
                return Ok(());
            }
            buffer[PATH_BYTES - 1] = 0;
            let errno = add_watch(inotify, &buffer).err().unwrap_or(0);
            print_record(b'.', &[&[errno]])?;
        }
    }
}

/// Prints the number by which events will name the folder, and then lists it.
fn add_watch(inotify: usize, path: &[u8]) -> Result {
    let arguments = [inotify, input(path), WATCHED_EVENTS | IN_ONLYDIR, 0];
    // SAFETY: the path ends in a zero.
    let watch = unsafe { checked(number::INOTIFY_ADD_WATCH, arguments)? };
    print_record(b'w', &[&(watch as i32).to_le_bytes()])?;
    list(path)
}
