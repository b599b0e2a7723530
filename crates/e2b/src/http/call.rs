//! A request, for code that blocks.

use std::{
    io::{self, Read},
    time::Duration,
};

use bytes::{Buf, Bytes};
use http_body_util::BodyExt;
use hyper::{StatusCode, body::Incoming, http::request::Parts};
use policy::Size;
use serde::de::DeserializeOwned;
use tokio::{runtime::Handle, time::timeout};

use crate::error::{ApiError, Result};

/// A message is held in memory, so it has a lower limit than a file.
pub(super) const MAX_MESSAGE_BYTES: u64 = 8 << 20;
/// How long the rest of a refused body is read. A client that is cut off while it sends would
/// report a broken connection, and not the refusal.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);

/// A request's method, address and headers.
pub(crate) struct Head(pub Parts);

impl Head {
    pub(crate) fn path(&self) -> &str {
        self.0.uri.path()
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.0.headers.get(name)?.to_str().ok()
    }

    /// Returns the host and port that the client asked for.
    pub(crate) fn authority(&self) -> &str {
        let in_address = self.0.uri.authority().map(|authority| authority.as_str());
        in_address.or_else(|| self.header("host")).unwrap_or_default()
    }

    /// Returns the first value of a parameter of the query.
    pub(crate) fn query(&self, name: &str) -> Option<String> {
        self.queries(name).into_iter().next()
    }

    pub(crate) fn queries(&self, name: &str) -> Vec<String> {
        let pairs = url::form_urlencoded::parse(self.0.uri.query().unwrap_or_default().as_bytes());
        pairs.filter(|(key, _)| key == name).map(|(_, value)| value.into_owned()).collect()
    }

    /// Returns a parameter of the query that must be a number.
    pub(crate) fn number(&self, name: &str) -> Result<Option<u64>> {
        let number = self.query(name).map(|text| text.parse()).transpose();
        number.map_err(|_| ApiError::invalid(format!("`{name}` must be a whole number")))
    }
}

/// A request that has been let in.
pub(crate) struct Call {
    pub head: Head,
    pub body: Limited<BodyReader>,
}

impl Call {
    /// Reads the whole body as JSON. No body stands for an empty object.
    pub(crate) fn json<T: DeserializeOwned>(&mut self) -> Result<T> {
        let mut bytes = Vec::new();
        (&mut self.body).take(MAX_MESSAGE_BYTES + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > MAX_MESSAGE_BYTES {
            return Err(message_too_large());
        }
        parse_json(&bytes)
    }
}

pub(super) fn parse_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    serde_json::from_slice(if bytes.is_empty() { b"{}" } else { bytes })
        .map_err(|error| ApiError::invalid(format!("the request's JSON is not valid: {error}")))
}

pub(super) fn message_too_large() -> ApiError {
    let limit = Size(MAX_MESSAGE_BYTES);
    let message = format!("the message is over {limit}; send large data in parts, or as a file");
    ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, message)
}

pub(crate) fn body_too_large(limit: u64) -> ApiError {
    let limit = Size(limit);
    let message = format!("the body is over the server's limit of {limit}; --max-body raises it");
    ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, message)
}

/// A reader that fails once it has given more than the limit on bodies.
pub(crate) struct Limited<R> {
    inner: R,
    count: u64,
    pub limit: u64,
}

impl<R> Limited<R> {
    pub(crate) fn new(inner: R, limit: u64) -> Self {
        Self { inner, count: 0, limit }
    }
}

impl<R: Read> Read for Limited<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer)?;
        self.count += length as u64;
        if self.count > self.limit {
            return Err(io::Error::other(body_too_large(self.limit)));
        }
        Ok(length)
    }
}

/// Reads a request's body, on a thread other than the one that carries its connection.
pub(crate) struct BodyReader {
    /// `None` once it has ended.
    body: Option<Incoming>,
    unread: Bytes,
    runtime: Handle,
}

impl BodyReader {
    /// Must be called on the thread that carries the connection.
    pub(crate) fn new(body: Incoming) -> Self {
        Self { body: Some(body), unread: Bytes::new(), runtime: Handle::current() }
    }
}

impl Read for BodyReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() {
            let Some(body) = &mut self.body else { return Ok(0) };
            match self.runtime.block_on(body.frame()) {
                Some(Ok(frame)) => self.unread = frame.into_data().unwrap_or_default(),
                Some(Err(error)) => return Err(io::Error::new(io::ErrorKind::InvalidData, error)),
                None => self.body = None,
            }
        }
        let length = buffer.len().min(self.unread.len());
        self.unread.copy_to_slice(&mut buffer[..length]);
        Ok(length)
    }
}

impl Drop for BodyReader {
    fn drop(&mut self) {
        let Some(mut body) = self.body.take() else { return };
        self.runtime.spawn(async move {
            let drain = async { while let Some(Ok(_)) = body.frame().await {} };
            let _ = timeout(DRAIN_TIMEOUT, drain).await;
        });
    }
}
