//! The body of a reply that another thread writes while it is sent.

use std::io::{self, BufWriter, Write};

use bytes::Bytes;
use ecosystems::protocol::WriteBody;
use futures_util::{StreamExt, stream};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use tokio::sync::{Semaphore, mpsc};

use crate::body::Body;

const CHUNK_BYTES: usize = 128 << 10;
const QUEUED_CHUNKS: usize = 4;
/// A client that reads slowly holds a thread, and the gateway needs the others.
static WRITERS: Semaphore = Semaphore::const_new(6);

type Chunk = io::Result<Frame<Bytes>>;

/// Makes the body. `write` is not called until the body is read, which it is not for a HEAD.
pub(super) fn new(write: WriteBody) -> Body {
    let chunks = stream::once(start(write))
        .flat_map(|mut receiver| stream::poll_fn(move |context| receiver.poll_recv(context)));
    StreamBody::new(chunks).boxed_unsync()
}

async fn start(write: WriteBody) -> mpsc::Receiver<Chunk> {
    let permit = WRITERS.acquire().await;
    let (sender, receiver) = mpsc::channel(QUEUED_CHUNKS);
    tokio::task::spawn_blocking(move || {
        let _permit = permit;
        let mut output = BufWriter::with_capacity(CHUNK_BYTES, ChunkSender(&sender));
        // The error breaks the reply off, so that the client does not take a part for the whole.
        if let Err(error) = write(&mut output).and_then(|()| output.flush()) {
            let _ = sender.blocking_send(Err(error));
        }
    });
    receiver
}

struct ChunkSender<'a>(&'a mpsc::Sender<Chunk>);

impl Write for ChunkSender<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let chunk = Frame::data(Bytes::copy_from_slice(bytes));
        self.0.blocking_send(Ok(chunk)).map_err(|_| io::ErrorKind::BrokenPipe)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_body_is_whole_or_ends_in_an_error() {
        let whole = new(Box::new(|output| output.write_all(&vec![7; 3 * CHUNK_BYTES + 1])));
        assert_eq!(whole.collect().await.unwrap().to_bytes(), vec![7; 3 * CHUNK_BYTES + 1]);
        let broken = new(Box::new(|output| {
            output.write_all(b"start")?;
            Err(io::Error::other("broken"))
        }));
        assert!(broken.collect().await.is_err());
    }
}
