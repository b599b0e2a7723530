//! Just enough netlink to send a fixed batch of messages, and to learn whether all were accepted.
//!
//! A message is a `nlmsghdr`, a header that its family defines, and a list of attributes. An
//! attribute is a length, a kind and a value, which may itself be a list of attributes.

use std::io;

use rustix::{
    io::Errno,
    net::{self, AddressFamily, Protocol, RecvFlags, SendFlags, SocketFlags, SocketType},
};

/// The size of a `nlmsghdr`.
const HEADER_BYTES: usize = 16;
/// The flags of a message that adds an object.
pub(crate) const CREATE: u16 = (libc::NLM_F_CREATE | libc::NLM_F_APPEND) as u16;

/// Messages that are sent to the kernel together.
#[derive(Default)]
pub(crate) struct Batch {
    buffer: Vec<u8>,
}

impl Batch {
    /// Adds a message, whose attributes `write_attributes` adds.
    pub(crate) fn message(
        &mut self,
        kind: u16,
        flags: u16,
        family_header: &[u8],
        write_attributes: impl FnOnce(&mut Self),
    ) {
        let start = self.buffer.len();
        // The length is filled in below.
        self.buffer.extend([0; 4]);
        self.buffer.extend(kind.to_ne_bytes());
        self.buffer.extend((flags | libc::NLM_F_REQUEST as u16).to_ne_bytes());
        // The sequence number and the sender's port are not needed.
        self.buffer.extend([0; 8]);
        self.buffer.extend(family_header);
        write_attributes(self);
        let length = (self.buffer.len() - start) as u32;
        self.buffer[start..start + 4].copy_from_slice(&length.to_ne_bytes());
    }

    /// Adds an attribute whose value is these bytes.
    pub(crate) fn bytes(&mut self, kind: u16, value: &[u8]) {
        self.attribute(kind, |batch| batch.buffer.extend(value));
    }

    /// Adds an attribute whose value is a C string.
    pub(crate) fn text(&mut self, kind: u16, value: &str) {
        self.attribute(kind, |batch| {
            batch.buffer.extend(value.as_bytes());
            batch.buffer.push(0);
        });
    }

    /// Adds an attribute whose value is a number in network byte order, as nftables wants it.
    pub(crate) fn number(&mut self, kind: u16, value: u32) {
        self.bytes(kind, &value.to_be_bytes());
    }

    /// Adds an attribute whose value is the attributes that `write_attributes` adds.
    pub(crate) fn nested(&mut self, kind: u16, write_attributes: impl FnOnce(&mut Self)) {
        self.attribute(kind | libc::NLA_F_NESTED as u16, write_attributes);
    }

    fn attribute(&mut self, kind: u16, write_value: impl FnOnce(&mut Self)) {
        let start = self.buffer.len();
        // The length is filled in below, and does not count the padding.
        self.buffer.extend([0; 2]);
        self.buffer.extend(kind.to_ne_bytes());
        write_value(self);
        let length = (self.buffer.len() - start) as u16;
        self.buffer[start..start + 2].copy_from_slice(&length.to_ne_bytes());
        self.buffer.resize(self.buffer.len().next_multiple_of(4), 0);
    }

    /// Sends the batch, and returns the first error. With no `protocol` it goes to NETLINK_ROUTE.
    pub(crate) fn send(&self, protocol: Option<Protocol>) -> io::Result<()> {
        let socket = net::socket_with(
            AddressFamily::NETLINK,
            SocketType::RAW,
            SocketFlags::CLOEXEC,
            protocol,
        )?;
        // The kernel handles the batch within this call, and answers only what it refuses.
        net::send(&socket, &self.buffer, SendFlags::empty())?;
        let mut answer = [0; HEADER_BYTES + 4];
        match net::recv(&socket, &mut answer, RecvFlags::DONTWAIT) {
            Err(Errno::AGAIN) => Ok(()),
            Err(errno) => Err(errno.into()),
            Ok(_) => {
                // The negated error number follows the header.
                let [.., a, b, c, d] = answer;
                Err(io::Error::from_raw_os_error(-i32::from_ne_bytes([a, b, c, d])))
            }
        }
    }
}
