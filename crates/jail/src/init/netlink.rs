//! Just enough netlink to send a fixed batch of messages and learn whether each was accepted.

use std::io;

use rustix::net::{self, AddressFamily, Protocol, RecvFlags, SendFlags, SocketFlags, SocketType};

const HEADER_BYTES: usize = 16;
pub(super) const CREATE: u16 = (libc::NLM_F_CREATE | libc::NLM_F_APPEND) as u16;

#[derive(Default)]
pub(super) struct Batch(Vec<u8>);

impl Batch {
    /// `fixed` is the family's own header, which comes before the attributes.
    pub(super) fn message(
        &mut self,
        kind: u16,
        flags: u16,
        fixed: &[u8],
        fill: impl FnOnce(&mut Self),
    ) {
        let start = self.0.len();
        self.0.extend([0; 4]);
        self.0.extend(kind.to_ne_bytes());
        self.0.extend((flags | libc::NLM_F_REQUEST as u16).to_ne_bytes());
        self.0.extend([0; 8]);
        self.0.extend(fixed);
        fill(self);
        let length = (self.0.len() - start) as u32;
        self.0[start..start + 4].copy_from_slice(&length.to_ne_bytes());
    }

    pub(super) fn bytes(&mut self, kind: u16, value: &[u8]) -> &mut Self {
        self.attribute(kind, |batch| batch.0.extend(value))
    }

    pub(super) fn text(&mut self, kind: u16, value: &str) -> &mut Self {
        self.attribute(kind, |batch| batch.0.extend(value.bytes().chain([0])))
    }

    /// In network byte order, as nftables wants its numbers.
    pub(super) fn number(&mut self, kind: u16, value: u32) -> &mut Self {
        self.bytes(kind, &value.to_be_bytes())
    }

    pub(super) fn nested<T>(
        &mut self,
        kind: u16,
        fill: impl FnOnce(&mut Self) -> &mut T,
    ) -> &mut Self {
        self.attribute(kind | libc::NLA_F_NESTED as u16, |batch| {
            fill(batch);
        })
    }

    fn attribute(&mut self, kind: u16, fill: impl FnOnce(&mut Self)) -> &mut Self {
        let start = self.0.len();
        self.0.extend([0; 2]);
        self.0.extend(kind.to_ne_bytes());
        fill(self);
        let length = (self.0.len() - start) as u16;
        self.0[start..start + 2].copy_from_slice(&length.to_ne_bytes());
        self.0.resize(self.0.len().next_multiple_of(4), 0);
        self
    }

    /// The kernel handles the batch within `send`, and answers only what it refuses.
    pub(super) fn send(&self, protocol: Option<Protocol>) -> io::Result<()> {
        let socket = net::socket_with(
            AddressFamily::NETLINK,
            SocketType::RAW,
            SocketFlags::CLOEXEC,
            protocol,
        )?;
        net::send(&socket, &self.0, SendFlags::empty())?;
        let mut answer = [0; HEADER_BYTES + 4];
        match net::recv(&socket, &mut answer, RecvFlags::DONTWAIT) {
            Err(rustix::io::Errno::AGAIN) => Ok(()),
            Err(errno) => Err(errno.into()),
            Ok(_) => {
                let [.., a, b, c, d] = answer;
                Err(io::Error::from_raw_os_error(-i32::from_ne_bytes([a, b, c, d])))
            }
        }
    }
}
