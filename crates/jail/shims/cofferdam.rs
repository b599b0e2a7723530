//! The `cofferdam` of a jail. It passes a `why` to the supervisor, through the gateway, and prints the
//! answer. The engine's `why::inside` describes both messages. With `--files` it works on files instead.

#![no_std]
#![no_main]

mod files;
mod raw;

use raw::{Strings, call, input, number, output, read_exactly, write_all};

const NO_ANSWER: &str = "cofferdam: the sandbox's supervisor does not answer\n  \
    this needs nftables in the kernel; run `cofferdam why` outside the sandbox\n";
const OWN_FAILURE_STATUS: u8 = 125;
const STDIN: usize = 0;
const STDOUT: usize = 1;
const STDERR: usize = 2;

/// How much of the end of a command's output is sent. It is also the size of every other buffer.
const BUFFER_BYTES: usize = 8 << 10;

const AF_INET: u16 = 2;
const SOCK_STREAM: usize = 1;
const SHUT_WR: usize = 1;

/// The kernel's `sockaddr_in`.
#[repr(C)]
struct Address {
    family: u16,
    port: [u8; 2],
    host: [u8; 4],
    padding: [u8; 8],
}

/// The gateway's `WHY_ADDRESS`.
const GATEWAY: Address =
    Address { family: AF_INET, port: 80_u16.to_be_bytes(), host: [44, 128, 0, 1], padding: [0; 8] };

fn main(arguments: Strings, _variables: Strings) -> u8 {
    let mut rest = arguments;
    if let Some([b'-', b'-', b'f', b'i', b'l', b'e', b's', 0]) = rest.nth(1) {
        return files::main(rest);
    }
    let arguments = arguments.skip(1);
    // The gateway waits only briefly for a question, so a slow command's output is read first.
    let mut tail = Tail { bytes: [0; BUFFER_BYTES], length: 0 };
    if arguments.clone().any(|argument| matches!(argument, [b'-', 0])) {
        tail.read_to_end();
    }

    let Some(socket) = connect() else { return fail() };
    send_working_folder(socket);
    // An empty argument would be taken for the end of the list.
    for argument in arguments.filter(|argument| argument.len() > 1) {
        write_all(socket, argument);
    }
    write_all(socket, &[0]);
    tail.send(socket);
    // SAFETY: the call touches no memory.
    unsafe { call(number::SHUTDOWN, [socket, SHUT_WR, 0, 0]) };
    print_answer(socket)
}

fn fail() -> u8 {
    write_all(STDERR, NO_ANSWER.as_bytes());
    OWN_FAILURE_STATUS
}

/// The end of standard input, in a ring.
struct Tail {
    bytes: [u8; BUFFER_BYTES],
    /// How many bytes have been read in all.
    length: usize,
}

impl Tail {
    fn read_to_end(&mut self) {
        while let Some(count) = read(STDIN, &mut self.bytes[self.length % BUFFER_BYTES..]) {
            self.length += count;
        }
    }

    fn send(&self, socket: usize) {
        let (newer, older) = self.bytes.split_at(self.length % BUFFER_BYTES);
        if self.length >= BUFFER_BYTES {
            write_all(socket, older);
        }
        write_all(socket, newer);
    }
}

/// Returns how many bytes were read, or `None` if no more will come.
fn read(descriptor: usize, buffer: &mut [u8]) -> Option<usize> {
    let length = buffer.len();
    // SAFETY: the kernel writes only within `buffer`.
    let count = unsafe { call(number::READ, [descriptor, output(buffer), length, 0]) };
    usize::try_from(count).ok().filter(|count| *count > 0)
}

fn connect() -> Option<usize> {
    // SAFETY: the call touches no memory.
    let socket = unsafe { call(number::SOCKET, [AF_INET.into(), SOCK_STREAM, 0, 0]) } as usize;
    // SAFETY: the kernel reads one address.
    let result = unsafe { call(number::CONNECT, [socket, input(&GATEWAY), size_of::<Address>(), 0]) };
    (result == 0).then_some(socket)
}

/// Sends the root in place of a folder that has been removed.
fn send_working_folder(socket: usize) {
    let mut path = [0; BUFFER_BYTES];
    // SAFETY: the kernel writes only within `path`.
    let length = unsafe { call(number::GETCWD, [output(&mut path), BUFFER_BYTES, 0, 0]) };
    // The length counts the final zero, and an error is a huge length here.
    write_all(socket, path.get(..length as usize).unwrap_or(b"/\0"));
}

/// Prints the answer's text, and returns its status.
fn print_answer(socket: usize) -> u8 {
    let mut status = [0];
    if !read_exactly(socket, &mut status) {
        return fail();
    }
    let stream = if status == [0] { STDOUT } else { STDERR };
    let mut text = [0; BUFFER_BYTES];
    while let Some(count) = read(socket, &mut text) {
        write_all(stream, text.get(..count).unwrap_or_default());
    }
    status[0]
}
