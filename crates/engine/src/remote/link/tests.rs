//! Two links joined by sockets, and one link that is sent frames by hand.

use std::{
    io::{Read, Write},
    net::Shutdown,
    os::unix::net::UnixStream,
    sync::mpsc::{self, Receiver},
    thread,
};

use super::{
    frame::{Header, encode},
    *,
};

struct Pair {
    near: Link,
    far: Link,
    /// The streams that the near side has opened, as the far side gets them.
    opened: Receiver<UnixStream>,
}

impl Pair {
    fn new() -> Self {
        let (sender, opened) = mpsc::channel();
        let near = Link::start(Side::Near, Box::new(|_, _| {})).unwrap();
        let far = Link::start(Side::Far, Box::new(move |_, stream| drop(sender.send(stream))));
        Self { near, far: far.unwrap(), opened }
    }

    /// Joins the two by a new wire. What was on its way in the last one is lost.
    fn rewire(&self) {
        let (first, second) = UnixStream::pair().unwrap();
        for (link, socket) in [(&self.near, first), (&self.far, second)] {
            link.plug_in(
                Wire::new(socket.try_clone().unwrap().into(), socket.into(), None).unwrap(),
            );
        }
    }

    fn open(&self) -> (UnixStream, UnixStream) {
        (self.near.open(&(), Patience::Unlimited).unwrap(), self.opened.recv().unwrap())
    }
}

#[test]
fn no_byte_is_lost_or_repeated_however_often_the_wire_is_replaced() {
    let pair = Pair::new();
    pair.rewire();
    let (near, far) = pair.open();
    let mut sent = vec![0; 6 << 20];
    blake3::Hasher::new().finalize_xof().fill(&mut sent);
    let mut echoed = Vec::new();

    thread::scope(|scope| {
        scope.spawn(move || std::io::copy(&mut &far, &mut &far).unwrap());
        scope.spawn(|| {
            (&near).write_all(&sent).unwrap();
            near.shutdown(Shutdown::Write).unwrap();
        });
        while (&near).take(300_000).read_to_end(&mut echoed).unwrap() > 0 {
            pair.rewire();
        }
    });

    assert!(echoed == sent);
}

#[test]
fn a_stream_that_nobody_reads_holds_up_no_other() {
    let pair = Pair::new();
    pair.rewire();
    let (stalled, _unread) = pair.open();
    stalled.set_write_timeout(Some(std::time::Duration::from_millis(200))).unwrap();
    assert!((&stalled).write_all(&vec![0; 16 << 20]).is_err());

    let (mut near, mut far) = pair.open();
    near.write_all(b"through").unwrap();
    drop(near);

    let mut text = String::new();
    far.read_to_string(&mut text).unwrap();
    assert_eq!(text, "through");
}

#[test]
fn a_side_that_would_fill_our_memory_is_refused() {
    let open = |id| encode(&Header::Open(id, Patience::Unlimited), &[]);
    let flood = encode(&Header::Data(2), &[0; 64 << 10]).repeat(40);
    for (bytes, cause) in [
        (vec![0xff; 4], "an oversized frame"),
        ([open(2), flood].concat(), "more than there was room for"),
        (open(1), "not its to open"),
        ([open(2), open(2)].concat(), "not its to open"),
        (encode(&Header::Acknowledge(1), &[]), "a false acknowledgement"),
    ] {
        let mut unread = Vec::new();
        let mut near = Multiplexer::new(Side::Near, Box::new(move |_, stream| unread.push(stream)));
        let error = near.receive(&bytes).unwrap_err();
        assert!(error.cause.contains(cause), "{error}");
    }
}
