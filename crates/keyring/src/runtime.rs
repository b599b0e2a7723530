//! The async runtime on which zbus runs here. It has no thread and no state outside itself.
//!
//! The keyring is read before the supervisor is forked, and the supervisor closes every descriptor
//! that it inherits. That rules out both of the runtimes that zbus offers: its own may leave a thread
//! running, and tokio keeps a pair of sockets in a global, which the gateway would then find closed.

use std::{
    io,
    net::SocketAddr,
    path::Path,
    pin::Pin,
    process::{Command, ExitStatus, Stdio},
    task::{Context, Poll},
    time::Duration,
};

use futures_util::FutureExt;
use zbus::runtime::{
    Interest, IoSource,
    traits::{PollIo, Runtime, TaskHandle},
};
use zruntime::{Shared, SharedRuntime};

/// A runtime that makes progress only within [`Self::run_within`].
#[derive(Clone)]
pub(crate) struct CallerRuntime(SharedRuntime);

impl CallerRuntime {
    pub(crate) fn new() -> io::Result<Self> {
        SharedRuntime::new().map(Self)
    }

    /// Runs `work` on this thread, and gives it up after `timeout`.
    pub(crate) fn run_within<F: Future>(
        &self,
        timeout: Duration,
        work: F,
    ) -> io::Result<F::Output> {
        let outcome = self.0.block_on(self.0.timeout(timeout, work));
        outcome.map_err(|_| io::Error::new(io::ErrorKind::TimedOut, "it did not answer in time"))
    }
}

/// zbus is given a connected socket, so it has no need to dial or to start a program.
impl Runtime for CallerRuntime {
    type RegisteredIoSource = WatchedSocket;
    type Sleep = zruntime::Sleep<Shared>;
    type Task<T: Send + 'static> = SpawnedTask<T>;

    fn register_io_source(&self, socket: IoSource) -> io::Result<WatchedSocket> {
        Ok(WatchedSocket(self.0.register(socket)?))
    }

    fn sleep(&self, duration: Duration) -> Self::Sleep {
        self.0.sleep(duration)
    }

    fn spawn<T: Send + 'static>(
        &self,
        _name: &str,
        work: impl Future<Output = T> + Send + 'static,
    ) -> SpawnedTask<T> {
        SpawnedTask(self.0.spawn("keyring", work))
    }

    async fn connect_tcp(&self, _address: SocketAddr) -> io::Result<IoSource> {
        Err(io::ErrorKind::Unsupported.into())
    }

    async fn connect_unix(&self, _path: &Path) -> io::Result<IoSource> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn spawn_process(
        &self,
        _command: Command,
        _stdin: Stdio,
        _stdout: Stdio,
        _stderr: Stdio,
    ) -> io::Result<Pin<Box<dyn Future<Output = io::Result<ExitStatus>> + Send>>> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// The default would start a pool of threads.
    fn spawn_blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Pin<Box<dyn Future<Output = T> + Send>> {
        Box::pin(async { work() })
    }
}

/// A socket for which the runtime waits.
pub(crate) struct WatchedSocket(zruntime::Registration<Shared>);

impl PollIo for WatchedSocket {
    fn poll_io<T>(
        &self,
        context: &mut Context<'_>,
        interest: Interest,
        attempt: impl FnMut() -> io::Result<T>,
    ) -> Poll<io::Result<T>> {
        let interest = match interest {
            Interest::Readable => zruntime::Interest::Readable,
            Interest::Writable => zruntime::Interest::Writable,
            _ => return Poll::Ready(Err(io::ErrorKind::Unsupported.into())),
        };
        self.0.poll_io(context, interest, attempt)
    }
}

/// A task on the runtime, which is cancelled when this is dropped.
pub(crate) struct SpawnedTask<T>(zruntime::Task<T, Shared>);

impl<T> Future for SpawnedTask<T> {
    type Output = io::Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<T>> {
        self.0.poll_unpin(context)
    }
}

impl<T: Send + 'static> TaskHandle<T> for SpawnedTask<T> {
    fn detach(self) {
        self.0.detach();
    }
}
