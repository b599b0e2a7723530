//! The end of a job's output, which each reader goes through at its own pace.

use std::collections::VecDeque;

use crate::protocol::OutputStream;

/// How much output is kept.
pub(super) const KEPT_BYTES: u64 = 1 << 20;
/// The most that is read or sent at a time. It fits in an empty socket, so sending it never waits.
pub(super) const PIECE_BYTES: usize = 64 << 10;
/// Small pieces are joined, but a command can alternate between its streams.
const MAX_PIECES: usize = 16 << 10;

/// A place in the output of both streams together, in bytes from its start.
pub(super) type Position = u64;

/// Some output of one stream.
#[derive(Debug, PartialEq)]
pub(super) struct Piece {
    pub start: Position,
    pub stream: OutputStream,
    pub bytes: Vec<u8>,
}

impl Piece {
    pub(super) fn end(&self) -> Position {
        self.start + self.bytes.len() as u64
    }
}

/// The latest output of a job, in the order in which it was read.
#[derive(Default)]
pub(super) struct History {
    pieces: VecDeque<Piece>,
}

impl History {
    pub(super) fn end(&self) -> Position {
        self.pieces.back().map_or(0, Piece::end)
    }

    pub(super) fn push(&mut self, stream: OutputStream, bytes: Vec<u8>) {
        match self.pieces.back_mut() {
            Some(last)
                if last.stream == stream && last.bytes.len() + bytes.len() <= PIECE_BYTES =>
            {
                last.bytes.extend(bytes);
            }
            _ => self.pieces.push_back(Piece { start: self.end(), stream, bytes }),
        }
    }

    /// Says whether it has as much as it can keep.
    pub(super) fn is_full(&self) -> bool {
        let kept_after_first = self.pieces.front().map_or(0, |first| self.end() - first.end());
        kept_after_first >= KEPT_BYTES || self.pieces.len() > MAX_PIECES
    }

    /// Forgets the oldest output until there is room, but nothing from `needed` on.
    pub(super) fn make_room(&mut self, needed: Position) {
        while self.is_full() && self.pieces.front().is_some_and(|first| first.end() <= needed) {
            self.pieces.pop_front();
        }
    }

    /// Returns the output at `position`, or the oldest after it if that has been forgotten.
    pub(super) fn read(&self, position: Position) -> Option<Piece> {
        let piece =
            self.pieces.get(self.pieces.partition_point(|piece| piece.end() <= position))?;
        let start = piece.start.max(position);
        let bytes = piece.bytes[(start - piece.start) as usize..].to_vec();
        Some(Piece { start, stream: piece.stream, bytes })
    }
}

#[cfg(test)]
mod tests {
    use super::{OutputStream::*, *};

    #[test]
    fn a_reader_goes_on_from_within_a_piece_that_has_grown() {
        let mut history = History::default();
        history.push(Stdout, b"ab".into());
        let position = history.read(0).unwrap().end();
        assert_eq!(history.read(position), None);
        history.push(Stdout, b"c".into());
        history.push(Stderr, b"d".into());
        assert_eq!(
            history.read(position),
            Some(Piece { start: 2, stream: Stdout, bytes: b"c".into() })
        );
        assert_eq!(history.read(3), Some(Piece { start: 3, stream: Stderr, bytes: b"d".into() }));
    }

    #[test]
    fn only_what_no_reader_needs_is_forgotten() {
        let mut history = History::default();
        for _ in 0..40 {
            history.push(Stdout, vec![0; PIECE_BYTES]);
        }
        history.make_room(1);
        assert!(history.is_full() && history.read(0).unwrap().start == 0);
        history.make_room(history.end());
        assert!(!history.is_full());
        assert_eq!(history.read(0).unwrap().start, history.end() - KEPT_BYTES);
    }

    #[test]
    fn tiny_pieces_are_bounded_too() {
        let mut history = History::default();
        for stream in [Stdout, Stderr].into_iter().cycle().take(3 * MAX_PIECES) {
            history.push(stream, vec![0]);
            history.make_room(history.end());
        }
        assert_eq!(history.pieces.len(), MAX_PIECES);
    }
}
