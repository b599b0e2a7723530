//! Undoes a body's compression as it arrives, a bounded piece at a time.

use std::{
    io::{self, Write},
    pin::Pin,
    task::{Context, Poll, ready},
};

use bytes::{Buf, Bytes};
use flate2::write::{MultiGzDecoder, ZlibDecoder};
use http_body_util::BodyExt;
use hyper::{HeaderMap, body::Frame, header};

use super::body::Body;
use crate::state::Failure;

/// Deflate grows by 1,032 times at most.
const STEP_BYTES: usize = 1 << 10;

/// Also corrects the headers. Fails for an encoding that cannot be undone.
pub(crate) fn inflated(headers: &mut HeaderMap, body: Body) -> Result<Body, Failure> {
    let stated = [header::CONTENT_ENCODING, header::TRANSFER_ENCODING]
        .iter()
        .flat_map(|name| headers.get_all(name));
    let stated: Vec<_> = stated
        .map(|value| String::from_utf8_lossy(value.as_bytes()).to_ascii_lowercase())
        .collect();
    let codings = stated.iter().flat_map(|list| list.split(',')).map(str::trim);
    let decoder = match codings
        .filter(|coding| !["", "identity", "chunked"].contains(coding))
        .collect::<Vec<_>>()[..]
    {
        _ if hyper::body::Body::is_end_stream(&body) => return Ok(body),
        [] => return Ok(body),
        ["gzip" | "x-gzip"] => Decoder::Gzip(MultiGzDecoder::new(Vec::new())),
        ["deflate"] => Decoder::Zlib(ZlibDecoder::new(Vec::new())),
        _ => {
            return Err(Failure::Unreachable(
                "its body is compressed in a way that cannot be checked".into(),
            ));
        }
    };
    [header::CONTENT_ENCODING, header::CONTENT_LENGTH]
        .iter()
        .for_each(|name| drop(headers.remove(name)));
    Ok(Inflated { body: Some(body), decoder, input: Bytes::new() }.boxed_unsync())
}

enum Decoder {
    Gzip(MultiGzDecoder<Vec<u8>>),
    Zlib(ZlibDecoder<Vec<u8>>),
}

impl Decoder {
    /// `None` is the end of the input.
    fn step(&mut self, input: Option<&[u8]>) -> io::Result<Vec<u8>> {
        let feed =
            |writer: &mut dyn Write, input| writer.write_all(input).and_then(|()| writer.flush());
        let (outcome, output) = match (self, input) {
            (Self::Gzip(decoder), Some(input)) => (feed(decoder, input), decoder.get_mut()),
            (Self::Zlib(decoder), Some(input)) => (feed(decoder, input), decoder.get_mut()),
            (Self::Gzip(decoder), None) => (decoder.try_finish(), decoder.get_mut()),
            (Self::Zlib(decoder), None) => (decoder.try_finish(), decoder.get_mut()),
        };
        outcome.map(|()| std::mem::take(output))
    }
}

struct Inflated {
    body: Option<Body>,
    decoder: Decoder,
    input: Bytes,
}

impl hyper::body::Body for Inflated {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, io::Error>>> {
        let this = self.get_mut();
        while let Some(body) = &mut this.body {
            if this.input.is_empty() {
                match ready!(Pin::new(body).poll_frame(context)).transpose()? {
                    Some(frame) => this.input = frame.into_data().unwrap_or_default(),
                    None => this.body = None,
                }
            }
            let step = this.input.len().min(STEP_BYTES);
            let output = this.decoder.step(this.body.is_some().then(|| &this.input[..step]))?;
            this.input.advance(step);
            if !output.is_empty() {
                return Poll::Ready(Some(Ok(Frame::data(output.into()))));
            }
        }
        Poll::Ready(None)
    }
}
