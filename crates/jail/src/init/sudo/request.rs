//! Reads what a shim sends when it starts. Any process of the jail may pose as one.

use std::{
    ffi::{OsStr, OsString},
    io::{self, IoSliceMut, Read},
    mem::MaybeUninit,
    os::{
        fd::OwnedFd,
        unix::{ffi::OsStrExt, net::UnixStream},
    },
};

use common::env::Environment;
use rustix::{
    fs::Mode,
    net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg},
};

use super::protocol::header;

/// This is more than the kernel lets a program's arguments and variables hold.
const MAX_TEXT_BYTES: usize = 16 << 20;
const DESCRIPTOR_COUNT: usize = 4;

/// How `sudo` was called.
pub(super) struct Request {
    /// Its arguments, without its own name.
    pub arguments: Vec<OsString>,
    pub variables: Environment,
    /// Its working folder.
    pub folder: OwnedFd,
    /// Its standard input, output and error.
    pub streams: [OwnedFd; 3],
    pub umask: Mode,
    /// Its soft limit on open files.
    pub open_files: u64,
    /// Whether its standard input is its terminal, and its job may read from that.
    pub is_in_foreground: bool,
}

impl Request {
    pub(super) fn receive(mut shim: &UnixStream) -> io::Result<Self> {
        let (numbers, [folder, stdin, stdout, stderr]) = receive_header(shim)?;
        let length = numbers[header::TEXT_BYTES] as usize;
        if length > MAX_TEXT_BYTES {
            return Err(io::ErrorKind::ArgumentListTooLong.into());
        }
        let mut text = vec![0; length];
        shim.read_exact(&mut text)?;
        let mut words = text.split(|byte| *byte == 0).map(OsStr::from_bytes);
        let argument_count = numbers[header::ARGUMENT_COUNT] as usize;
        let arguments = words.by_ref().take(argument_count).skip(1).map(OsString::from).collect();
        Ok(Self {
            arguments,
            variables: words.filter_map(split_assignment).collect(),
            folder,
            streams: [stdin, stdout, stderr],
            umask: Mode::from_raw_mode(numbers[header::UMASK] & 0o777),
            open_files: numbers[header::OPEN_FILES].into(),
            is_in_foreground: numbers[header::IS_IN_FOREGROUND] == 1,
        })
    }
}

fn receive_header(
    shim: &UnixStream,
) -> io::Result<([u32; header::LENGTH], [OwnedFd; DESCRIPTOR_COUNT])> {
    let mut bytes = [[0; 4]; header::LENGTH];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(DESCRIPTOR_COUNT))];
    let mut ancillary = RecvAncillaryBuffer::new(&mut space);
    let flags = RecvFlags::CMSG_CLOEXEC | RecvFlags::WAITALL;
    recvmsg(shim, &mut [IoSliceMut::new(bytes.as_flattened_mut())], &mut ancillary, flags)?;
    let descriptors: Vec<_> = match ancillary.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(rights)) => rights.collect(),
        _ => Vec::new(),
    };
    let descriptors = descriptors.try_into().map_err(|_| io::ErrorKind::InvalidData)?;
    Ok((bytes.map(u32::from_ne_bytes), descriptors))
}

/// Splits `NAME=VALUE`. Returns `None` for a word with no name before an `=`.
pub(super) fn split_assignment(word: &OsStr) -> Option<(OsString, OsString)> {
    let bytes = word.as_bytes();
    let position = bytes.iter().position(|byte| *byte == b'=').filter(|position| *position > 0)?;
    let name = OsStr::from_bytes(&bytes[..position]);
    Some((name.into(), OsStr::from_bytes(&bytes[position + 1..]).into()))
}
