//! Parses the output of a file operation, which is untrusted.
//!
//! It is a series of *records*. Each is a tag, the length of its body as two little-endian bytes, and
//! that body.

use std::{
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
    path::PathBuf,
    time::{Duration, SystemTime},
};

use rustix::fs::FileType;

/// The body is the kernel's `struct stat`, a name, a zero, and the target if it is a link.
pub(super) const ENTRY: u8 = b'e';
/// The body is the number by which the kernel's events name the folder that is being added.
pub(super) const WATCHING: u8 = b'w';
/// The body is some of the kernel's `inotify_event`s.
pub(super) const EVENTS: u8 = b'v';
/// A step is over. The body may be its error number.
pub(super) const DONE: u8 = b'.';

/// The room that `struct stat` takes, and the places of its fields.
const STAT_BYTES: usize = 144;
const MODE: usize = if cfg!(target_arch = "x86_64") { 24 } else { 16 };
const UID: usize = if cfg!(target_arch = "x86_64") { 28 } else { 24 };
const GID: usize = UID + 4;
const SIZE: usize = 48;
const MODIFIED: usize = 88;

/// One file, folder or link. A link is not followed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Entry {
    /// The name, without its folder.
    pub name: OsString,
    /// What it is: `file`, `folder` or `link`.
    pub kind: &'static str,
    /// Its size in bytes.
    pub size: u64,
    /// Its permissions, such as `0o644`.
    pub mode: u32,
    /// Its owner's number, as commands see it.
    pub uid: u32,
    /// Its group's number.
    pub gid: u32,
    /// When its content last changed.
    pub modified: SystemTime,
    /// Where it leads, if it is a link.
    pub target: Option<PathBuf>,
}

impl Entry {
    pub(super) fn parse(body: &[u8]) -> Option<Self> {
        let (stat, rest) = body.split_at_checked(STAT_BYTES)?;
        let (name, target) = rest.split_at(rest.iter().position(|byte| *byte == 0)?);
        let mode = u32::from_le_bytes(field(stat, MODE)?);
        let kind = match FileType::from_raw_mode(mode) {
            FileType::Directory => "folder",
            FileType::Symlink => "link",
            _ => "file",
        };
        Some(Self {
            name: OsStr::from_bytes(name).into(),
            kind,
            size: u64::from_le_bytes(field(stat, SIZE)?),
            mode: mode & 0o7777,
            uid: u32::from_le_bytes(field(stat, UID)?),
            gid: u32::from_le_bytes(field(stat, GID)?),
            modified: parse_time(&stat[MODIFIED..]).unwrap_or(SystemTime::UNIX_EPOCH),
            target: (kind == "link").then(|| OsStr::from_bytes(&target[1..]).into()),
        })
    }
}

fn parse_time(timespec: &[u8]) -> Option<SystemTime> {
    let seconds = i64::from_le_bytes(field(timespec, 0)?);
    let whole = Duration::from_secs(seconds.unsigned_abs());
    let epoch = SystemTime::UNIX_EPOCH;
    let time = if seconds < 0 { epoch.checked_sub(whole) } else { epoch.checked_add(whole) };
    time?.checked_add(Duration::from_nanos(u64::from_le_bytes(field(timespec, 8)?)))
}

/// Returns the bytes at `offset`, if there are enough.
pub(super) fn field<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
    bytes.get(offset..)?.first_chunk().copied()
}

/// Takes a record off the start of `bytes`, if all of it is there.
pub(super) fn take_record<'a>(bytes: &mut &'a [u8]) -> Option<(u8, &'a [u8])> {
    let ([tag, length @ ..], rest) = bytes.split_first_chunk::<3>()?;
    let (body, rest) = rest.split_at_checked(u16::from_le_bytes(*length).into())?;
    *bytes = rest;
    Some((*tag, body))
}

/// Says whether a name can be joined to a folder's path without leading out of that folder.
pub(super) fn is_plain_name(name: &OsStr) -> bool {
    !matches!(name.as_bytes(), b"" | b"." | b"..") && !name.as_bytes().contains(&b'/')
}

/// Parses the entries that a command printed. If they are a folder's `listing`, they are sorted, and
/// any whose name could not be in a folder is left out.
pub(crate) fn parse_entries(mut printed: &[u8], is_listing: bool) -> Vec<Entry> {
    let mut entries = Vec::new();
    while let Some((ENTRY, body)) = take_record(&mut printed) {
        entries.extend(Entry::parse(body));
    }
    entries.retain(|entry| !is_listing || is_plain_name(&entry.name));
    entries.sort();
    entries
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(mode: u32, rest: &[u8]) -> Vec<u8> {
        let mut stat = [0xff; STAT_BYTES];
        stat[MODE..MODE + 4].copy_from_slice(&mode.to_le_bytes());
        let length = (STAT_BYTES + rest.len()) as u16;
        [&[ENTRY][..], &length.to_le_bytes(), &stat, rest].concat()
    }

    #[test]
    fn a_listing_is_sorted_and_no_name_in_it_leads_elsewhere() {
        let printed = [
            record(0o120_777, b"z\0../t"),
            record(0o100_644, b".a\n\xff\0"),
            record(0o040_755, b"..\0"),
            record(0o100_644, b"/etc/passwd\0"),
            record(0o040_755, b"m\0"),
        ];
        let entries = parse_entries(&printed.concat(), true);
        let found: Vec<_> =
            entries.iter().map(|entry| (entry.name.as_bytes(), entry.kind)).collect();
        assert_eq!(found, [(&b".a\n\xff"[..], "file"), (b"m", "folder"), (b"z", "link")]);
        assert_eq!((entries[0].mode, &entries[0].target), (0o644, &None));
        assert_eq!(entries[2].target, Some("../t".into()));
    }

    #[test]
    fn a_record_that_is_cut_short_is_left_out() {
        let whole = record(0o100_644, b"a\0");
        for length in 0..whole.len() {
            assert_eq!(parse_entries(&whole[..length], true), []);
            assert_eq!(Entry::parse(&whole[3..length.max(3)]), None);
        }
    }
}
