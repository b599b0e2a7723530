//! Reads the body of a reply, and asks for the rest if it breaks off.

use std::{
    io::{self, Read},
    thread,
};

use common::{Error, Result};
use gateway::session::Reply;
use url::Url;

use super::transport::{Call, PAUSES, Transport, server_of};

/// How often one download may break off, however far it gets each time.
const MAX_BREAKS: usize = 20;

/// The headers of a request.
pub(super) type Headers = Vec<(&'static str, String)>;

/// A body that is being read. `request` sends its request with some more headers, and returns a
/// reply with the status 200 or 206.
pub(super) struct Download<'a, F> {
    request: F,
    reply: Reply<'a>,
    position: u64,
    /// How many bytes at the start of `reply` an earlier one has already given.
    repeated: u64,
    breaks: usize,
    breaks_in_a_row: usize,
}

impl<'a, F: Fn(Headers) -> Result<Reply<'a>>> Download<'a, F> {
    /// Sends the first request.
    pub(super) fn start(request: F) -> Result<Self> {
        let reply = request(Vec::new())?;
        Ok(Self { request, reply, position: 0, repeated: 0, breaks: 0, breaks_in_a_row: 0 })
    }

    fn resume(&mut self, cause: &io::Error) -> Result<()> {
        let Some(pause) = PAUSES.get(self.breaks_in_a_row).filter(|_| self.breaks < MAX_BREAKS)
        else {
            return Err(Error::new(format!("a download broke off: {cause}"))
                .hint("check the network, and try again"));
        };
        thread::sleep(*pause);
        self.breaks += 1;
        self.breaks_in_a_row += 1;
        self.reply = (self.request)(vec![("range", format!("bytes={}-", self.position))])?;
        // A server is free to ignore the range.
        self.repeated = if self.reply.status() == 206 { 0 } else { self.position };
        Ok(())
    }

    fn read_reply(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.repeated > 0 {
            io::copy(&mut self.reply.by_ref().take(self.repeated), &mut io::sink())?;
            self.repeated = 0;
        }
        self.reply.read(buffer)
    }
}

impl<'a, F: Fn(Headers) -> Result<Reply<'a>>> Read for Download<'a, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.read_reply(buffer) {
                Ok(length) => {
                    self.position += length as u64;
                    self.breaks_in_a_row = 0;
                    return Ok(length);
                }
                Err(cause) => self.resume(&cause).map_err(io::Error::other)?,
            }
        }
    }
}

/// Downloads the file at an HTTPS URL, with no login.
pub(crate) fn download<'a>(transport: &'a Transport, url: &str) -> Result<impl Read + use<'a>> {
    let url = Url::parse(url).ok().filter(|url| url.scheme() == "https");
    let home = url.as_ref().and_then(server_of);
    let (Some(url), Some(home)) = (url, home) else {
        return Err(Error::new("it is no https:// URL").hint("check the URL"));
    };
    Download::start(move |headers| {
        let reply = transport.send(Call { headers, ..Call::get(&home, url.clone()) })?.reply;
        match reply.status() {
            200 | 206 => Ok(reply),
            status => Err(Error::new(format!("{home} answered {status}")).hint("check the URL")),
        }
    })
}
