//! Typed messages, with descriptors, over a Unix socket.

use std::{
    io::{self, IoSlice, IoSliceMut, Read},
    marker::PhantomData,
    mem::MaybeUninit,
    os::{
        fd::{AsFd, BorrowedFd, OwnedFd},
        unix::net::UnixStream,
    },
};

use rustix::{
    io::retry_on_intr,
    net::{
        RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, ReturnFlags, SendAncillaryBuffer,
        SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
    },
};
use serde::{Serialize, de::DeserializeOwned};

/// More than the kernel lets a command's arguments and environment hold.
const MOST_BYTES: usize = 16 << 20;
/// SCM_MAX_FD.
const MOST_DESCRIPTORS: usize = 253;
const CONTROL_BYTES: usize = rustix::cmsg_space!(ScmRights(MOST_DESCRIPTORS));

/// One end of a conversation: it sends `Out` and receives `In`.
pub struct Channel<Out, In> {
    socket: UnixStream,
    messages: PhantomData<fn(Out) -> In>,
}

impl<Out: Serialize, In: DeserializeOwned> Channel<Out, In> {
    pub fn pair() -> io::Result<(Self, Channel<In, Out>)> {
        let (ours, theirs) = UnixStream::pair()?;
        Ok((OwnedFd::from(ours).into(), OwnedFd::from(theirs).into()))
    }

    pub fn send(&self, message: &Out) -> io::Result<()> {
        self.send_with(message, &[])
    }

    pub fn send_with(&self, message: &Out, descriptors: &[BorrowedFd<'_>]) -> io::Result<()> {
        let mut bytes = postcard::to_extend(message, vec![0; 4]).map_err(io::Error::other)?;
        let length = (bytes.len() - 4) as u32;
        bytes[..4].copy_from_slice(&length.to_le_bytes());

        let mut space = [MaybeUninit::uninit(); CONTROL_BYTES];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if !descriptors.is_empty() && !control.push(SendAncillaryMessage::ScmRights(descriptors)) {
            return Err(io::Error::other("too many descriptors in one message"));
        }
        let mut rest = &bytes[..];
        while !rest.is_empty() {
            let data = [IoSlice::new(rest)];
            let sent = retry_on_intr(|| sendmsg(self, &data, &mut control, SendFlags::NOSIGNAL))?;
            rest = &rest[sent..];
            control.clear();
        }
        Ok(())
    }

    /// `None` once the other end has gone.
    pub fn receive(&self) -> io::Result<Option<(In, Vec<OwnedFd>)>> {
        let mut header = [0; 4];
        let mut space = [MaybeUninit::uninit(); CONTROL_BYTES];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let flags = RecvFlags::CMSG_CLOEXEC;
        let received = match retry_on_intr(|| {
            recvmsg(self, &mut [IoSliceMut::new(&mut header)], &mut control, flags)
        }) {
            Err(rustix::io::Errno::CONNRESET) => return Ok(None),
            Ok(received) if received.bytes == 0 => return Ok(None),
            received => received?,
        };
        let mut descriptors = Vec::new();
        for message in control.drain() {
            if let RecvAncillaryMessage::ScmRights(rights) = message {
                descriptors.extend(rights);
            }
        }
        if received.flags.contains(ReturnFlags::CTRUNC) {
            return Err(rustix::io::Errno::MFILE.into());
        }
        (&self.socket).read_exact(&mut header[received.bytes..])?;
        let length = u32::from_le_bytes(header) as usize;
        if length > MOST_BYTES {
            return Err(io::Error::other("an oversized control message"));
        }
        let mut bytes = vec![0; length];
        (&self.socket).read_exact(&mut bytes)?;
        Ok(Some((postcard::from_bytes(&bytes).map_err(io::Error::other)?, descriptors)))
    }
}

impl<Out, In> From<OwnedFd> for Channel<Out, In> {
    fn from(socket: OwnedFd) -> Self {
        Self { socket: socket.into(), messages: PhantomData }
    }
}

impl<Out, In> From<Channel<Out, In>> for OwnedFd {
    fn from(channel: Channel<Out, In>) -> Self {
        channel.socket.into()
    }
}

impl<Out, In> AsFd for Channel<Out, In> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_message_arrives_whole_with_its_descriptors() {
        let (ours, theirs) = Channel::<String, ()>::pair().unwrap();
        let sender = std::thread::spawn(move || {
            ours.send_with(&"x".repeat(3 << 20), &[io::stdin().as_fd()]).unwrap();
        });
        let (text, descriptors) = theirs.receive().unwrap().unwrap();
        assert_eq!((text.len(), descriptors.len()), (3 << 20, 1));
        sender.join().unwrap();
        assert!(theirs.receive().unwrap().is_none());
    }

    #[test]
    fn an_absurd_length_is_refused_before_it_is_allocated() {
        let (ours, theirs) = Channel::<(), ()>::pair().unwrap();
        rustix::io::write(&ours, &[0xff; 4]).unwrap();
        assert!(theirs.receive().is_err());
    }
}
