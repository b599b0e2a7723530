//! The Connect protocol in its JSON form, by which clients reach commands and files.
//!
//! A plain call is a POST of one JSON message. In a stream, each message has a header of five bytes:
//! its flags and its length. A last message, with a flag of its own, says how the stream ended.

use std::{
    io::Read,
    time::{Duration, Instant},
};

use hyper::StatusCode;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{
    call::{Head, MAX_MESSAGE_BYTES, message_too_large, parse_json},
    reply::{BodySender, Reply},
};
use crate::error::{ApiError, Result};

const STREAM_TYPE: &str = "application/connect+json";
const END_FLAG: u8 = 2;
/// Proxies close a response that is silent for long.
const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(25);
/// How long a stream's producer may wait, before it looks whether the client has gone.
pub(crate) const CHECK_INTERVAL: Duration = Duration::from_millis(500);

/// How a request's error is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Protocol {
    Rest,
    ConnectCall,
    ConnectStream,
}

impl Protocol {
    pub(crate) fn of(head: &Head) -> Self {
        let services = ["/process.Process/", "/filesystem.Filesystem/"];
        if !services.iter().any(|service| head.path().starts_with(service)) {
            Self::Rest
        } else if head.header("content-type").is_some_and(|kind| kind.starts_with(STREAM_TYPE)) {
            Self::ConnectStream
        } else {
            Self::ConnectCall
        }
    }

    pub(crate) fn error(self, error: &ApiError) -> Reply {
        match self {
            Self::Rest => Reply::error(error),
            // A proxy's log should still show a wrong credential as a 401.
            Self::ConnectStream if error.status != StatusCode::UNAUTHORIZED => {
                Reply::whole(StatusCode::OK, STREAM_TYPE, end_message(Some(error)))
            }
            _ => Reply::coded_error(error, code_of(error.status).into()),
        }
    }
}

/// Reads the next message of a stream, or returns `None` at its end.
pub(crate) fn read_message<T: DeserializeOwned>(stream: &mut dyn Read) -> Result<Option<T>> {
    let mut flags = [0];
    if stream.read(&mut flags)? == 0 {
        return Ok(None);
    }
    if flags != [0] {
        return Err(ApiError::unsupported("compressed messages"));
    }
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let length = u32::from_be_bytes(length);
    if u64::from(length) > MAX_MESSAGE_BYTES {
        return Err(message_too_large());
    }
    let mut bytes = vec![0; length as usize];
    stream.read_exact(&mut bytes)?;
    parse_json(&bytes).map(Some)
}

/// Reads the message with which a stream must begin.
pub(crate) fn first_message<T: DeserializeOwned>(stream: &mut dyn Read) -> Result<T> {
    read_message(stream)?.ok_or_else(|| ApiError::invalid("the request has no message"))
}

/// Answers with a stream, whose messages `produce` sends.
pub(crate) fn stream(produce: impl FnOnce(&mut Messages) -> Result<()> + 'static) -> Reply {
    Reply::stream(STREAM_TYPE, |body| {
        let mut messages = Messages { body, last_sent: Instant::now() };
        let outcome = produce(&mut messages);
        messages.body.send(end_message(outcome.err().as_ref()));
    })
}

/// Sends the messages of a stream.
pub(crate) struct Messages {
    body: BodySender,
    last_sent: Instant,
}

impl Messages {
    /// Fails if the client has gone.
    pub(crate) fn send(&mut self, message: &Value) -> Result<()> {
        self.last_sent = Instant::now();
        if self.body.send(frame(0, message)) { Ok(()) } else { Err(client_gone()) }
    }

    /// Sends `keep_alive` if the stream has been silent for long. Fails if the client has gone.
    pub(crate) fn idle(&mut self, keep_alive: &Value) -> Result<()> {
        if self.body.has_client_gone() {
            return Err(client_gone());
        }
        if self.last_sent.elapsed() >= KEEP_ALIVE_INTERVAL {
            self.send(keep_alive)?;
        }
        Ok(())
    }
}

fn client_gone() -> ApiError {
    ApiError::invalid("the client has gone")
}

fn frame(flags: u8, message: &Value) -> Vec<u8> {
    let text = message.to_string();
    [&[flags], &(text.len() as u32).to_be_bytes()[..], text.as_bytes()].concat()
}

fn end_message(error: Option<&ApiError>) -> Vec<u8> {
    let end = match error {
        Some(error) => {
            json!({ "error": { "code": code_of(error.status), "message": error.message } })
        }
        None => json!({}),
    };
    frame(END_FLAG, &end)
}

fn code_of(status: StatusCode) -> &'static str {
    match status.as_u16() {
        400 | 413 => "invalid_argument",
        401 => "unauthenticated",
        403 => "permission_denied",
        404 => "not_found",
        409 => "already_exists",
        429 => "resource_exhausted",
        501 => "unimplemented",
        502 | 503 => "unavailable",
        504 => "deadline_exceeded",
        _ => "internal",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_is_read_message_by_message() {
        let bytes = [frame(0, &json!(1)), frame(0, &json!(2))].concat();
        let mut stream = &bytes[..];
        let mut next = || read_message::<u8>(&mut stream).unwrap();
        assert_eq!([next(), next(), next()], [Some(1), Some(2), None]);
    }

    #[test]
    fn a_message_that_is_cut_short_too_long_or_compressed_is_refused() {
        for (mut bytes, status) in [
            (&b"\0\0\0"[..], 400),
            (b"\0\0\0\0\x02{", 400),
            (b"\0\xff\xff\xff\xff", 413),
            (b"\x01\0\0\0\x02{}", 501),
        ] {
            assert_eq!(read_message::<Value>(&mut bytes).unwrap_err().status, status);
        }
    }
}
