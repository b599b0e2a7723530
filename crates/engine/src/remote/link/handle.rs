//! A link, as its users hold it.

use std::{
    io,
    os::{fd::OwnedFd, unix::net::UnixStream},
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use common::{Error, locked};
use rustix::event::{EventfdFlags, eventfd};
use serde::Serialize;

use super::{
    frame::Patience,
    multiplexer::{Multiplexer, OnOpen, Side},
    pump::{self, Opening, PATIENCE_LIMIT, Shared, State, Status},
    wire::Wire,
};

/// One end of a link. Streams can be opened before it has a wire. Dropping it closes them all.
pub(in crate::remote) struct Link {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

impl Link {
    /// Starts the link's thread.
    pub(in crate::remote) fn start(side: Side, on_open: OnOpen) -> io::Result<Self> {
        // The near side may take long over its first wire, if it has a program to send.
        let status =
            if side == Side::Near { Status::Connecting } else { Status::Down(Instant::now()) };
        let state = State { status, openings: Vec::new(), new_wire: None };
        let shared = Arc::new(Shared {
            state: Mutex::new(state),
            status_changed: Condvar::new(),
            wakeup: eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?,
        });
        let threads_share = shared.clone();
        let main = move || pump::run(&threads_share, Multiplexer::new(side, on_open));
        let thread = thread::Builder::new().name("cofferdam-link".into()).spawn(main)?;
        Ok(Self { shared, thread: Some(thread) })
    }

    /// Opens a stream. The other side is told its `purpose`.
    pub(in crate::remote) fn open(
        &self,
        purpose: &impl Serialize,
        patience: Patience,
    ) -> io::Result<UnixStream> {
        let (users, ours) = UnixStream::pair()?;
        self.carry(ours.into(), purpose, patience)?;
        Ok(users)
    }

    /// Opens a stream that carries the bytes of a connected `socket`.
    pub(in crate::remote) fn carry(
        &self,
        socket: OwnedFd,
        purpose: &impl Serialize,
        patience: Patience,
    ) -> io::Result<()> {
        let purpose = postcard::to_stdvec(purpose).map_err(io::Error::other)?;
        let mut state = self.state();
        if !matches!(state.status, Status::Closed(_)) {
            state.openings.push(Opening { socket, purpose, patience });
            self.shared.wake();
        }
        Ok(())
    }

    /// Goes on over a new wire, in place of any other.
    pub(in crate::remote) fn plug_in(&self, wire: Wire) {
        let mut state = self.state();
        if !matches!(state.status, Status::Closed(_)) {
            state.new_wire = Some(wire);
            self.shared.set_status(&mut state, Status::Up);
            self.shared.wake();
        }
    }

    /// Ends the link for good. What is still on its way is lost.
    pub(in crate::remote) fn close(&self, reason: Error) {
        self.shared.set_status(&mut self.state(), Status::Closed(reason));
        self.shared.wake();
    }

    /// Returns why the link was closed, if it has been.
    pub(in crate::remote) fn failure(&self) -> Option<Error> {
        match &self.state().status {
            Status::Closed(reason) => Some(reason.clone()),
            _ => None,
        }
    }

    pub(in crate::remote) fn is_up(&self) -> bool {
        matches!(self.state().status, Status::Up)
    }

    /// Returns for how long it has had no wire, since it lost one.
    pub(in crate::remote) fn down_time(&self) -> Duration {
        match self.state().status {
            Status::Down(since) => since.elapsed(),
            _ => Duration::ZERO,
        }
    }

    /// Waits until the link has lost its wire, or is closed.
    pub(in crate::remote) fn wait_while_up(&self) {
        let is_up = |state: &mut State| matches!(state.status, Status::Up);
        drop(self.shared.status_changed.wait_while(self.state(), is_up));
    }

    /// Waits for a new wire for as long as a stream of limited patience would. Returns whether it is up.
    pub(in crate::remote) fn wait_until_up(&self) -> bool {
        let timeout = PATIENCE_LIMIT.saturating_sub(self.down_time());
        let is_down = |state: &mut State| matches!(state.status, Status::Down(_));
        drop(self.shared.status_changed.wait_timeout_while(self.state(), timeout, is_down));
        self.is_up()
    }

    /// Waits until the link is closed, or else for this long. Returns whether it is closed.
    pub(in crate::remote) fn wait_until_closed(&self, timeout: Duration) -> bool {
        let is_open = |state: &mut State| !matches!(state.status, Status::Closed(_));
        let waited = self.shared.status_changed.wait_timeout_while(self.state(), timeout, is_open);
        let (mut state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        !is_open(&mut state)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        locked(&self.shared.state)
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.close(Error::new("the connection has been closed"));
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}
