//! Reads and writes a file of any size, a piece at a time.

use std::{
    fs::File,
    io::{self, Cursor, Read, Write},
};

use engine::client::{Chunk, PipedProcess};

use super::operation::Operation;
use crate::error::Result;

/// A file in a sandbox that is open for reading. An `io::Error` from it holds an [`Error`](crate::Error).
pub struct FileReader {
    operation: Operation,
    /// `None` once the whole file has come.
    process: Option<PipedProcess>,
    unread: Cursor<Vec<u8>>,
}

impl FileReader {
    /// Waits for the first piece, so that a file that cannot be read fails here.
    pub(crate) fn new(operation: Operation, process: PipedProcess) -> Result<Self> {
        let mut reader = Self { operation, process: Some(process), unread: Cursor::default() };
        reader.fetch()?;
        Ok(reader)
    }

    fn fetch(&mut self) -> Result<()> {
        let Some(mut process) = self.process.take() else { return Ok(()) };
        match process.next_chunk() {
            Some(Chunk::Stdout(bytes)) => self.unread = Cursor::new(bytes),
            Some(Chunk::Stderr(_)) => {}
            None => return self.operation.result(process.wait()).map(drop),
        }
        self.process = Some(process);
        Ok(())
    }
}

impl Read for FileReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.unread.read(buffer)?;
            if count > 0 || buffer.is_empty() || self.process.is_none() {
                return Ok(count);
            }
            self.fetch()?;
        }
    }
}

/// A file in a sandbox that is open for writing. An `io::Error` from it holds an [`Error`](crate::Error).
///
/// Call [`finish`](Self::finish) at the end. If it is dropped instead, the file may lack its last part.
pub struct FileWriter {
    operation: Operation,
    /// The command and its input, or else how it ended.
    state: Result<(PipedProcess, File)>,
}

impl FileWriter {
    /// Waits until the file is open, so that one that cannot be written fails here.
    pub(crate) fn new(
        operation: Operation,
        mut process: PipedProcess,
        input: File,
    ) -> Result<Self> {
        if process.next_chunk().is_none() {
            operation.result(process.wait())?;
            return Err(operation.error("it was not opened"));
        }
        Ok(Self { operation, state: Ok((process, input)) })
    }

    /// Waits until all that was written is in the file.
    pub fn finish(mut self) -> Result<()> {
        self.end()
    }

    fn end(&mut self) -> Result<()> {
        let closed = Err(self.operation.error("it has been closed"));
        let outcome = std::mem::replace(&mut self.state, closed).and_then(|(process, input)| {
            drop(input);
            self.operation.result(process.wait()).map(drop)
        });
        if let Err(error) = &outcome {
            self.state = Err(error.clone());
        }
        outcome
    }
}

impl Write for FileWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (_, input) = self.state.as_mut().map_err(|error| error.clone())?;
        match input.write(bytes) {
            // The command has ended, and its status says why.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                self.end()?;
                Err(error)
            }
            written => written,
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
