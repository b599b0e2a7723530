//! A link's thread, and what it shares with the link's users.

use std::{
    os::fd::OwnedFd,
    sync::{Condvar, Mutex},
    time::{Duration, Instant},
};

use common::{Error, Result, locked};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::{
    frame::{MAX_PAYLOAD_BYTES, Patience},
    multiplexer::Multiplexer,
    wire::{HEARTBEAT_INTERVAL, Wire},
};

/// How long a stream of [`Patience::Limited`] waits for a new wire.
pub(super) const PATIENCE_LIMIT: Duration = Duration::from_secs(10);

/// What the thread and the link's users share.
pub(super) struct Shared {
    pub state: Mutex<State>,
    pub status_changed: Condvar,
    /// An eventfd that wakes the thread.
    pub wakeup: OwnedFd,
}

pub(super) struct State {
    pub status: Status,
    /// The streams that the thread is still to open.
    pub openings: Vec<Opening>,
    /// The wire that it is to use from now on.
    pub new_wire: Option<Wire>,
}

#[derive(Clone)]
pub(super) enum Status {
    /// There has been no wire yet.
    Connecting,
    Up,
    /// There has been no wire since this time.
    Down(Instant),
    /// It has ended for good, for this reason.
    Closed(Error),
}

pub(super) struct Opening {
    pub socket: OwnedFd,
    pub purpose: Vec<u8>,
    pub patience: Patience,
}

impl Shared {
    /// Changes the status, unless the link is closed.
    pub(super) fn set_status(&self, state: &mut State, status: Status) {
        if !matches!(state.status, Status::Closed(_)) {
            state.status = status;
            self.status_changed.notify_all();
        }
    }

    pub(super) fn wake(&self) {
        let _ = rustix::io::write(&self.wakeup, &1_u64.to_ne_bytes());
    }
}

/// Moves bytes until the link is closed. Every stream and the wire are then closed too.
pub(super) fn run(shared: &Shared, multiplexer: Multiplexer) {
    let mut pump = Pump { shared, multiplexer, wire: None, has_had_wire: false };
    let outcome = pump.run();
    let mut state = locked(&shared.state);
    if let Err(error) = outcome {
        shared.set_status(&mut state, Status::Closed(error));
    }
    state.openings.clear();
    state.new_wire = None;
}

struct Pump<'a> {
    shared: &'a Shared,
    multiplexer: Multiplexer,
    wire: Option<Wire>,
    has_had_wire: bool,
}

impl Pump<'_> {
    fn run(&mut self) -> Result<()> {
        let mut buffer = vec![0; 4 * MAX_PAYLOAD_BYTES];
        loop {
            let mut timeout = HEARTBEAT_INTERVAL;
            match self.take_orders() {
                Status::Closed(_) => return Ok(()),
                Status::Down(since) => match PATIENCE_LIMIT.checked_sub(since.elapsed()) {
                    Some(time_left) => timeout = time_left,
                    None => self.multiplexer.close_impatient_streams(),
                },
                Status::Connecting | Status::Up => {}
            }
            if let Some(wire) = &mut self.wire
                && !wire.exchange(&mut self.multiplexer, &mut buffer)?
            {
                self.drop_wire();
                continue;
            }
            for (id, events) in self.wait(timeout) {
                self.multiplexer.serve(id, events, &mut buffer);
            }
        }
    }

    fn take_orders(&mut self) -> Status {
        let _ = rustix::io::read(&self.shared.wakeup, &mut [0; size_of::<u64>()]);
        let mut state = locked(&self.shared.state);
        for Opening { socket, purpose, patience } in state.openings.drain(..) {
            self.multiplexer.open(socket, &purpose, patience);
        }
        if let Some(mut wire) = state.new_wire.take() {
            if !self.has_had_wire {
                wire.start_at_first_frame();
            }
            self.has_had_wire = true;
            self.wire = Some(wire);
        }
        state.status.clone()
    }

    fn drop_wire(&mut self) {
        self.wire = None;
        let mut state = locked(&self.shared.state);
        if state.new_wire.is_none() {
            self.shared.set_status(&mut state, Status::Down(Instant::now()));
        }
    }

    /// Waits for anything to do, and returns the streams whose sockets are ready.
    fn wait(&self, timeout: Duration) -> Vec<(u64, PollFlags)> {
        let (ids, mut polled): (Vec<_>, Vec<_>) = self.multiplexer.sources().unzip();
        polled.push(PollFd::new(&self.shared.wakeup, PollFlags::IN));
        polled.extend(self.wire.iter().flat_map(Wire::sources));
        let _ = poll(&mut polled, Timespec::try_from(timeout).ok().as_ref());
        let events = ids.into_iter().zip(polled.iter().map(PollFd::revents));
        events.filter(|(_, events)| !events.is_empty()).collect()
    }
}
