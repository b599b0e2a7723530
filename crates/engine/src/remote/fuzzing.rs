//! The property that the fuzz target checks of what the far side sends. It panics if that fails.

use std::{
    io::Read,
    sync::{Arc, Mutex},
};

use common::locked;

use super::{
    link::{Multiplexer, Side},
    messages::{Arrival, Event, Reply},
};

/// Checks that any bytes are read without a panic, as frames or as a message, and that however they
/// are split, the same streams are given the same bytes, and no more than were sent.
pub fn far_side(bytes: &[u8]) {
    let _ = postcard::from_bytes::<Reply>(bytes);
    let _ = postcard::from_bytes::<Event>(bytes);
    let _ = postcard::from_bytes::<Arrival>(bytes);

    // Each stream takes descriptors, of which there may be few.
    let bytes = &bytes[..bytes.len().min(1024)];
    let whole = streams_from(bytes, bytes.len().max(1));
    assert_eq!(streams_from(bytes, 3), whole, "a split changes nothing");
    assert!(whole.iter().map(Vec::len).sum::<usize>() <= bytes.len());
}

/// Returns the purpose and the content of each stream that the bytes open.
fn streams_from(bytes: &[u8], chunk_size: usize) -> Vec<Vec<u8>> {
    let opened = Arc::new(Mutex::new(Vec::new()));
    let list = opened.clone();
    let on_open = move |purpose: &[u8], stream| locked(&list).push((purpose.to_vec(), stream));
    let mut near = Multiplexer::new(Side::Near, Box::new(on_open));
    let mut unread = Vec::new();
    for chunk in bytes.chunks(chunk_size) {
        unread.extend(chunk);
        let Ok(length) = near.receive(&unread) else { break };
        unread.drain(..length);
    }
    drop(near);

    let mut contents = Vec::new();
    for (mut content, mut stream) in locked(&opened).drain(..) {
        let _ = stream.read_to_end(&mut content);
        contents.push(content);
    }
    contents
}
