//! One stream of a link, as a request and its reply use it: typed messages, and then perhaps bytes.

use std::{
    io,
    os::{fd::OwnedFd, unix::net::UnixStream},
};

use common::{Context, Error, Result};
use jail::Channel;
use serde::{Serialize, de::DeserializeOwned};

/// A stream on which `Out` is sent and `In` is received. Nothing is read ahead of a message.
pub(super) struct Exchange<Out, In> {
    channel: Channel<Out, In>,
    stream: UnixStream,
}

impl<Out: Serialize, In: DeserializeOwned> Exchange<Out, In> {
    pub(super) fn new(stream: UnixStream) -> io::Result<Self> {
        Ok(Self { channel: OwnedFd::from(stream.try_clone()?).into(), stream })
    }

    pub(super) fn send(&self, message: &Out) -> Result<()> {
        self.channel.send(message).cannot("send a message")
    }

    pub(super) fn receive(&self) -> Result<In> {
        let received = self.channel.receive().cannot("read a message")?;
        received.map(|(message, _)| message).ok_or_else(|| Error::new("the other side has hung up"))
    }

    pub(super) fn stream(&self) -> &UnixStream {
        &self.stream
    }

    pub(super) fn into_stream(self) -> UnixStream {
        self.stream
    }
}
