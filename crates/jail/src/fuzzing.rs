//! What must hold of this crate's parsers, for the fuzz targets.

use std::{
    io::Write,
    os::{fd::OwnedFd, unix::net::UnixStream},
};

use serde::de::DeserializeOwned;

use crate::{
    Channel,
    console::filter::Filter,
    messages::{Reply, Report, Request},
};

/// A channel gives messages and then ends. `Reply` and `Report` come from inside the walls.
pub fn control_messages(bytes: &[u8]) {
    fn read<Message: DeserializeOwned>(bytes: &[u8]) {
        let (ours, mut theirs) = UnixStream::pair().expect("there is a socket");
        theirs.write_all(&bytes[..bytes.len().min(4096)]).expect("it fits the socket's buffer");
        drop(theirs);
        let channel = Channel::<(), Message>::from(OwnedFd::from(ours));
        assert!(std::iter::from_fn(|| channel.receive().ok().flatten()).count() <= bytes.len() / 4);
    }
    read::<Reply>(bytes);
    read::<Report>(bytes);
    read::<Request>(bytes);
}

pub fn terminal_filter(bytes: &[u8]) {
    let filtered = |chunks: &[&[u8]]| {
        let (mut filter, mut output) = (Filter::default(), Vec::new());
        chunks.iter().for_each(|chunk| filter.pass(chunk, &mut output));
        (output, filter.modes.undo())
    };
    let ((output, undo), (start, end)) = (filtered(&[bytes]), bytes.split_at(bytes.len() / 2));
    assert_eq!(filtered(&[start, end]).0, output, "a split changes nothing");
    assert_eq!(filtered(&[&output]).0, output, "what passes is harmless as a whole");
    assert_eq!(filtered(&[undo.as_bytes()]).0, undo.as_bytes(), "so is what undoes it");
    let text = String::from_utf8(output).expect("it is UTF-8");
    assert!(["\x1b]52", "\x1bP", "\x1b_", "\u{9d}"].iter().all(|start| !text.contains(start)));
}
