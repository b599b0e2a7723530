//! Runs a command for the supervisor, which holds its pipes or its terminal.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use common::{Context, Result};
use rustix::process::Signal;

use super::exit::Exit;
use crate::{
    channel::Channel,
    messages::{MonitorReport, MonitorRequest, Stream},
};

type Session = Channel<MonitorRequest, MonitorReport>;

/// A [`TrackedCommand`] that waits for its streams.
pub struct PreparedCommand {
    session: Session,
}

impl PreparedCommand {
    /// Also returns the descriptor to give to [`Jail::start_command`](crate::Jail::start_command).
    pub fn new() -> Result<(Self, OwnedFd)> {
        let (session, monitors_end) = Channel::pair().cannot("create a socket")?;
        Ok((Self { session }, monitors_end.into()))
    }

    /// Returns the master end of a new terminal inside the jail, or else how the monitor ended.
    pub fn request_terminal(&self) -> Result<OwnedFd, Exit> {
        request_terminal(&self.session)
    }

    /// Starts the command on the terminal that was requested.
    pub fn launch_on_terminal(self) -> TrackedCommand {
        self.launch([Stream::Terminal; 3], &[])
    }

    /// Starts the command on these private pipes. With no `input`, it reads `/dev/null`.
    pub fn launch_on_pipes(
        self,
        input: Option<BorrowedFd<'_>>,
        outputs: [BorrowedFd<'_>; 2],
    ) -> TrackedCommand {
        let stdin = if input.is_some() { Stream::Pipe } else { Stream::Null };
        let pipes: Vec<_> = input.into_iter().chain(outputs).collect();
        self.launch([stdin, Stream::Pipe, Stream::Pipe], &pipes)
    }

    /// A request that cannot be sent means that the monitor has gone, which shows as the command's end.
    fn launch(self, streams: [Stream; 3], pipes: &[BorrowedFd<'_>]) -> TrackedCommand {
        let foreground = streams.contains(&Stream::Terminal);
        let _ = self.session.send(&MonitorRequest::Track);
        let _ = self.session.send_with(&MonitorRequest::Launch { streams, foreground }, pipes);
        TrackedCommand { session: self.session }
    }
}

/// Returns the master end of a new terminal inside the jail, or else how the monitor ended.
pub(super) fn request_terminal(session: &Session) -> Result<OwnedFd, Exit> {
    let _ = session.send(&MonitorRequest::OpenTerminal);
    match session.receive() {
        Ok(Some((MonitorReport::Terminal, mut descriptors))) if descriptors.len() == 1 => {
            Ok(descriptors.remove(0))
        }
        Ok(Some((report, _))) => Err(Exit::from_last_report(Some(report))),
        Ok(None) | Err(_) => Err(Exit::killed()),
    }
}

/// What has become of a [`TrackedCommand`].
pub enum Progress {
    /// It has started, with this process id inside. The number is untrusted.
    Started(u32),
    /// A signal has stopped it.
    Stopped,
    /// It has ended, or could not start.
    Ended(Exit),
}

/// A running command whose monitor keeps track of all that it starts.
///
/// Its descriptor is readable when there is progress. Dropping it sends the command SIGHUP.
pub struct TrackedCommand {
    session: Session,
}

impl TrackedCommand {
    /// Waits for the monitor's next report.
    pub fn receive(&self) -> Progress {
        match self.session.receive_message() {
            Some(MonitorReport::Started { pid }) => Progress::Started(pid),
            Some(MonitorReport::Stopped { .. }) => Progress::Stopped,
            last_report => Progress::Ended(Exit::from_last_report(last_report)),
        }
    }

    /// Signals the command's process group.
    pub fn signal(&self, signal: Signal) {
        let _ = self.session.send(&MonitorRequest::Signal { number: signal.as_raw(), group: true });
    }

    /// Kills the command, and every process that it has started.
    pub fn kill(&self) {
        let _ = self.session.send(&MonitorRequest::KillDescendants);
    }
}

impl AsFd for TrackedCommand {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.session.as_fd()
    }
}
