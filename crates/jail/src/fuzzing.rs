//! The properties that the fuzz targets check of this crate's parsers. Each panics if one fails.

use std::{
    io::Write,
    os::{fd::OwnedFd, unix::net::UnixStream},
};

use serde::de::DeserializeOwned;

use crate::{
    channel::Channel,
    console::filter::Filter,
    messages::{InitRequest, InitResponse, MonitorReport},
    vm::{
        copying::receive_output,
        frames::MAX_PAYLOAD_BYTES,
        protocol::Purpose,
        streams::{Side, Streams, WINDOW_BYTES},
    },
};

/// Checks that a channel that is sent any bytes yields a bounded number of messages, and then ends.
/// Responses and reports matter most, because they come from inside the walls.
pub fn control_messages(bytes: &[u8]) {
    receive_all::<InitResponse>(bytes);
    receive_all::<MonitorReport>(bytes);
    receive_all::<InitRequest>(bytes);
}

fn receive_all<Message: DeserializeOwned>(bytes: &[u8]) {
    let (ours, mut theirs) = UnixStream::pair().expect("there is a socket");
    theirs.write_all(&bytes[..bytes.len().min(4096)]).expect("it fits the socket's buffer");
    drop(theirs);
    let channel = Channel::<(), Message>::from(OwnedFd::from(ours));
    let mut count = 0;
    while channel.receive_message().is_some() {
        count += 1;
    }
    // Each message has a header of four bytes.
    assert!(count <= bytes.len() / 4);
}

/// Checks that whatever a guest sends, and however it is split, the host opens no stream, holds a
/// bounded amount, and writes out no more than it was sent.
pub fn guest_link(bytes: &[u8]) {
    let (ours, _unread) = UnixStream::pair().expect("there is a socket");
    let mut streams = Streams::new(Side::Host);
    streams.open(Purpose::Freeze, vec![ours.into()]);
    let piece_length = bytes.last().map_or(1, |last| usize::from(*last) + 1);
    for piece in bytes.chunks(piece_length) {
        let Ok(opened) = streams.receive(piece) else { break };
        streams.deliver();
        assert!(opened.is_empty());
        assert!(streams.held_bytes() <= WINDOW_BYTES + 2 * MAX_PAYLOAD_BYTES);
    }
    let mut output = Vec::new();
    let _ = receive_output(bytes, &mut output, ());
    assert!(output.len() <= bytes.len());
}

/// Checks that no output of a command, however it is split, gets a harmful sequence to the terminal.
pub fn terminal_filter(bytes: &[u8]) {
    let (output, undo) = filter_chunks(&[bytes]);
    let (start, end) = bytes.split_at(bytes.len() / 2);
    assert_eq!(filter_chunks(&[start, end]).0, output, "a split changes nothing");
    assert_eq!(filter_chunks(&[&output]).0, output, "what passes is harmless as a whole");
    assert_eq!(filter_chunks(&[undo.as_bytes()]).0, undo.as_bytes(), "so is what undoes it");
    let text = String::from_utf8(output).expect("it is UTF-8");
    for harmful in ["\x1b]52", "\x1bP", "\x1b_", "\u{9d}"] {
        assert!(!text.contains(harmful));
    }
}

/// Returns what passes the filter, and the sequences that would undo its modes.
fn filter_chunks(chunks: &[&[u8]]) -> (Vec<u8>, String) {
    let mut filter = Filter::default();
    let mut output = Vec::new();
    for chunk in chunks {
        filter.feed(chunk, &mut output);
    }
    (output, filter.modes.undo_sequences())
}
