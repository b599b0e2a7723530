//! A connection that has changed protocol. WebSocket frames are undone so that the sieves see whole
//! messages; as an intermediary may, a message is sent on in fragments of our own.

use std::io;

use http_body_util::BodyExt;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};

use super::{bounds::MOST_HELD_BYTES, of_reader, sifted::sifted};
use crate::{secrets::Sieve, tools::Inspector};

const PIECE_BYTES: u64 = 64 << 10;
const FINAL: u8 = 0x80;
const MASKED: u8 = 0x80;
const CONTROL: u8 = 0x08;

/// `sieves` are for what goes out and what comes in.
pub(super) async fn join(
    client: OnUpgrade,
    server: OnUpgrade,
    sieves: [Option<Sieve>; 2],
    inspector: Option<Inspector>,
    is_websocket: bool,
) {
    let Ok((client, server)) = tokio::try_join!(client, server) else { return };
    let (from_client, to_client) = tokio::io::split(TokioIo::new(client));
    let (from_server, to_server) = tokio::io::split(TokioIo::new(server));
    let [outward, inward] = sieves;
    let _ = tokio::try_join!(
        pass(from_client, to_server, outward, inspector, is_websocket),
        pass(from_server, to_client, inward, None, is_websocket)
    );
}

async fn pass(
    from: impl AsyncRead + Unpin + Send + 'static,
    mut to: impl AsyncWrite + Unpin,
    sieve: Option<Sieve>,
    inspector: Option<Inspector>,
    is_websocket: bool,
) -> io::Result<()> {
    let mut from = BufReader::new(from);
    match sieve.filter(|sieve| !sieve.is_idle() || inspector.is_some()) {
        None => drop(tokio::io::copy(&mut from, &mut to).await?),
        Some(sieve) if is_websocket => pass_frames(&mut from, &mut to, sieve, inspector).await?,
        Some(_) if inspector.is_some() => return Err(io::ErrorKind::InvalidData.into()),
        Some(sieve) => {
            let mut body = sifted(of_reader(from), sieve);
            while let Some(frame) = body.frame().await {
                to.write_all(&frame?.into_data().unwrap_or_default()).await?;
                to.flush().await?;
            }
        }
    }
    to.shutdown().await
}

async fn pass_frames(
    from: &mut (impl AsyncRead + Unpin),
    to: &mut (impl AsyncWrite + Unpin),
    mut sieve: Sieve,
    inspector: Option<Inspector>,
) -> io::Result<()> {
    let mut message = Message::default();
    while let Ok(first) = from.read_u8().await {
        let second = from.read_u8().await?;
        let mut left = match second & !MASKED {
            126 => from.read_u16().await?.into(),
            127 => from.read_u64().await?,
            length => length.into(),
        };
        let mask =
            if second & MASKED != 0 { Some(from.read_u32().await?.to_be_bytes()) } else { None };
        let mut opcode = first & !FINAL;
        // The reserved bits mean compression, which was never offered.
        if opcode > 0x0f || opcode & CONTROL != 0 && left > 125 {
            return Err(io::ErrorKind::InvalidData.into());
        }
        loop {
            let mut piece = vec![0; left.min(PIECE_BYTES) as usize];
            from.read_exact(&mut piece).await?;
            apply_mask(&mut piece, mask);
            left -= piece.len() as u64;
            let is_last = left == 0 && first & FINAL != 0;
            let passed = if opcode & CONTROL != 0 {
                sieve.whole(&piece)
            } else {
                sieve.push(piece.into(), is_last)
            };
            let (first, passed) = (opcode | if is_last { FINAL } else { 0 }, passed?);
            match inspector.as_ref().filter(|_| opcode & CONTROL == 0) {
                None => to.write_all(&frame(first, mask, &passed)).await?,
                Some(inspector) => {
                    message.add(opcode, &passed, inspector).await?;
                    if is_last {
                        let whole = std::mem::take(&mut message).judged(inspector).await?;
                        to.write_all(&frame(whole.opcode | FINAL, mask, &whole.payload)).await?;
                    }
                }
            }
            to.flush().await?;
            opcode = 0;
            if left == 0 {
                break;
            }
        }
    }
    Ok(())
}

/// One that is held until it has been inspected whole.
#[derive(Default)]
struct Message {
    opcode: u8,
    payload: Vec<u8>,
    room: Option<tokio::sync::OwnedSemaphorePermit>,
}

impl Message {
    async fn add(&mut self, opcode: u8, piece: &[u8], inspector: &Inspector) -> io::Result<()> {
        let bytes = self.payload.len() + piece.len();
        if bytes > MOST_HELD_BYTES {
            return Err(io::ErrorKind::InvalidData.into());
        } else if bytes as u64 > PIECE_BYTES && self.room.is_none() {
            // Its size is not known in advance.
            self.room = inspector.caller.state.bounds.hold_whole(u64::MAX).await;
        }
        self.opcode = if self.opcode == 0 { opcode } else { self.opcode };
        self.payload.extend_from_slice(piece);
        Ok(())
    }

    async fn judged(self, inspector: &Inspector) -> io::Result<Self> {
        let refused = |failure| {
            inspector.caller.report(Some(&inspector.request), &failure);
            io::ErrorKind::PermissionDenied.into()
        };
        inspector.judge(&self.payload).await.map(|()| self).map_err(refused)
    }
}

fn frame(first: u8, mask: Option<[u8; 4]>, payload: &[u8]) -> Vec<u8> {
    let masked = if mask.is_some() { MASKED } else { 0 };
    let mut frame = match payload.len() {
        length @ ..126 => vec![first, masked | length as u8],
        length @ ..65536 => [&[first, masked | 126][..], &(length as u16).to_be_bytes()].concat(),
        length => [&[first, masked | 127][..], &(length as u64).to_be_bytes()].concat(),
    };
    frame.extend(mask.into_iter().flatten());
    let start = frame.len();
    frame.extend_from_slice(payload);
    apply_mask(&mut frame[start..], mask);
    frame
}

fn apply_mask(bytes: &mut [u8], mask: Option<[u8; 4]>) {
    bytes.iter_mut().zip(mask.iter().flatten().cycle()).for_each(|(byte, key)| *byte ^= key);
}
