//! The link to one keeper: it makes requests, and dials again whenever the wire breaks.

use std::{
    io,
    os::unix::net::UnixStream,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::Duration,
};

use common::{Context, Error, Result, text::shortened};
use policy::{KubernetesConfig, Place};

use crate::remote::{
    exchange::Exchange,
    greeting::{NEW, REJOIN},
    link::{Link, OnOpen, Patience, Side},
    messages::{Purpose, Reply, Request},
    transport::{Resources, Session, Transport},
};

const FIRST_RETRY_DELAY: Duration = Duration::from_millis(250);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(8);
/// A far side that owes an answer may be silent for this long.
const REPLY_TIMEOUT: Duration = Duration::from_secs(600);
/// No more is shown of any text that the far side sends.
const MAX_TEXT_CHARS: usize = 2000;

/// One request and its reply, as the near side sees them.
pub(super) type Asking = Exchange<Request, Reply>;

/// Tells the user something about the connection.
pub(super) type Notify = Box<dyn Fn(String) + Send + Sync>;

/// A connection to a keeper.
pub(super) struct Connection {
    pub link: Link,
    /// The keeper's id, which is also that of its run.
    pub id: String,
    pub notify: OnceLock<Notify>,
    pub transport: Transport,
    /// Whether the keeper has been started.
    pub was_reached: AtomicBool,
}

/// Returns an id for a keeper and its run.
pub(super) fn new_id() -> Result<String> {
    common::random::hex::<12>().cannot("name the run")
}

/// Does some `work` with a keeper that has no jail. No thread is left, since the caller may go on to fork.
pub(super) fn with_connection<T>(
    transport: Transport,
    work: impl FnOnce(&Connection) -> Result<T>,
) -> Result<T> {
    let connection = Connection::new(transport, new_id()?, Box::new(|_, _| {}))?;
    let session = connection.dial()?;
    let outcome = work(&connection);
    drop(connection);
    drop(session);
    outcome
}

impl Connection {
    /// Makes a connection that has not been dialled. Requests wait until it is.
    pub(super) fn new(transport: Transport, id: String, on_open: OnOpen) -> Result<Self> {
        Ok(Self {
            link: Link::start(Side::Near, on_open).cannot("start the connection")?,
            id,
            notify: OnceLock::new(),
            transport,
            was_reached: AtomicBool::new(false),
        })
    }

    pub(super) fn place(&self) -> &Place {
        &self.transport.place
    }

    /// Starts the keeper. The link is up for as long as the result lives, and its wire holds.
    pub(super) fn dial(&self) -> Result<Session> {
        let (session, wire) =
            self.transport.dial(NEW, &self.id)?.ok_or_else(|| self.keeper_gone())?;
        self.was_reached.store(true, Ordering::SeqCst);
        self.link.plug_in(wire);
        Ok(session)
    }

    /// On a thread of its own, makes the run's machine if it needs one, and dials. It dials again
    /// whenever the wire breaks, until the link is closed.
    pub(super) fn keep_up(
        self: &Arc<Self>,
        config: KubernetesConfig,
        resources: Resources,
    ) -> Result<()> {
        let connection = self.clone();
        let main = move || {
            let created = connection.transport.create_machine(&config, &resources);
            let session = created.and_then(|()| connection.dial());
            if let Err(error) = session.and_then(|session| connection.watch(session)) {
                connection.link.close(error);
            }
        };
        thread::Builder::new()
            .name("cofferdam-dial".into())
            .spawn(main)
            .cannot("start the connection")?;
        Ok(())
    }

    fn watch(&self, mut session: Session) -> Result<()> {
        loop {
            self.link.wait_while_up();
            if self.link.failure().is_some() {
                session.let_go();
                return Ok(());
            }
            drop(session);
            self.tell(format!(
                "the connection to {} is lost; the sandbox goes on there, and its network waits",
                self.place()
            ));
            session = self.rejoin().inspect_err(|error| self.tell(error.cause.clone()))?;
            self.tell(format!("the connection to {} is back", self.place()));
        }
    }

    fn rejoin(&self) -> Result<Session> {
        let mut delay = FIRST_RETRY_DELAY;
        while !self.link.wait_until_closed(delay) {
            match self.transport.dial(REJOIN, &self.id) {
                Ok(Some((session, wire))) => {
                    self.link.plug_in(wire);
                    return Ok(session);
                }
                Ok(None) => return Err(self.keeper_gone()),
                Err(_) => delay = MAX_RETRY_DELAY.min(2 * delay),
            }
        }
        Err(self.out_of_reach())
    }

    fn tell(&self, text: String) {
        if let Some(notify) = self.notify.get().filter(|_| self.link.failure().is_none()) {
            notify(text);
        }
    }

    /// If the wire has broken, waits a little for the next.
    pub(super) fn wait_until_up(&self) -> Result<()> {
        if self.link.wait_until_up() { Ok(()) } else { Err(self.explain(self.out_of_reach())) }
    }

    pub(super) fn open(&self, purpose: &Purpose, patience: Patience) -> Result<UnixStream> {
        self.link.open(purpose, patience).cannot("create a socket")
    }

    /// Sends a request, and does not wait for its reply.
    pub(super) fn ask(&self, request: &Request, patience: Patience) -> Result<Asking> {
        let stream = self.open(&Purpose::Request, patience)?;
        if patience == Patience::Limited {
            stream.set_read_timeout(Some(REPLY_TIMEOUT)).cannot("set up a socket")?;
            stream.set_write_timeout(Some(REPLY_TIMEOUT)).cannot("set up a socket")?;
        }
        let asking = Asking::new(stream).cannot("create a socket")?;
        // If this fails, so will the reading of the reply, and with a better reason.
        let _ = asking.send(request);
        Ok(asking)
    }

    /// Waits for a reply that is not a failure.
    pub(super) fn reply(&self, asking: &Asking) -> Result<Reply> {
        match asking.receive() {
            Ok(Reply::Failed(error)) => Err(self.far_error(&error)),
            Ok(reply) => Ok(reply),
            Err(error) => Err(self.explain(Error::new(format!(
                "{} has not answered: {}",
                self.place(),
                error.cause
            )))),
        }
    }

    /// Waits for the reply that a request is done.
    pub(super) fn done(&self, asking: &Asking) -> Result<()> {
        match self.reply(asking)? {
            Reply::Done => Ok(()),
            _ => Err(self.unexpected_reply()),
        }
    }

    /// Sends a request, and waits until it is done.
    pub(super) fn call(&self, request: &Request) -> Result<Asking> {
        let asking = self.ask(request, Patience::Limited)?;
        self.done(&asking)?;
        Ok(asking)
    }

    /// Takes the outcome of sending a tree, and waits for the reply. If the far side has stopped
    /// reading, its reply says why.
    pub(super) fn reply_to_tree<T>(&self, asking: &Asking, sent: &io::Result<T>) -> Result<Reply> {
        use io::ErrorKind::{BrokenPipe, ConnectionReset};
        match sent {
            Err(error) if !matches!(error.kind(), BrokenPipe | ConnectionReset) => Err(Error::new(
                format!("cannot send the sandbox's files to {}: {error}", self.place()),
            )),
            _ => self.reply(asking),
        }
    }

    /// Returns the state of the link in place of an `error`, if that may be its cause.
    pub(super) fn explain(&self, error: Error) -> Error {
        match self.link.failure() {
            Some(failure) => failure,
            None if !self.link.is_up() => self.out_of_reach(),
            None => error,
        }
    }

    /// Marks text as the far side's own, and bounds it.
    pub(super) fn far_text(&self, text: &str) -> String {
        format!("on {}: {}", self.place(), shortened(text, MAX_TEXT_CHARS))
    }

    pub(super) fn far_error(&self, error: &Error) -> Error {
        let hint = error.hint.as_ref().map(|hint| shortened(hint, MAX_TEXT_CHARS));
        Error { hint, ..Error::new(self.far_text(&error.cause)) }
    }

    pub(super) fn unexpected_reply(&self) -> Error {
        Error::new(format!("{} has given an answer that makes no sense", self.place()))
    }

    fn out_of_reach(&self) -> Error {
        Error::new(format!("{} cannot be reached", self.place()))
            .hint("the sandbox's work is safe there; try again when the connection is back")
    }

    fn keeper_gone(&self) -> Error {
        Error::new(format!("the sandbox is no longer running on {}", self.place()))
            .hint("`cofferdam diff` fetches what it has left there")
    }
}
