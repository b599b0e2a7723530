//! Reads a log line by line, even while it grows.

use std::{
    fs::File,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
};

use common::{
    Context, Error, Result,
    record::{self, DecodeError, Record},
};
use serde::{Deserialize, Serialize};

use crate::{event::Event, head::VERSION};

/// One line of a log. Each states its own version, since a later cofferdam may add to an earlier log.
#[derive(Serialize, Deserialize)]
pub struct Entry {
    /// When it was written, in RFC 3339 and UTC.
    pub time: String,
    /// What happened.
    #[serde(flatten)]
    pub event: Event,
    /// The hash of the line before, or `""` on the first.
    pub(crate) previous: String,
}

impl Record for Entry {
    const VERSION: u32 = VERSION;
}

/// A log that is open for reading.
pub struct Reader {
    file: BufReader<File>,
    path: PathBuf,
    /// The start of a line that its writer has not finished.
    partial_line: Vec<u8>,
    lines_read: usize,
}

impl Reader {
    /// Opens the log at `path`, at its first line.
    pub fn open(path: &Path) -> Result<Self> {
        let file = BufReader::new(File::open(path).cannot_at("read", path)?);
        Ok(Self { file, path: path.to_owned(), partial_line: Vec::new(), lines_read: 0 })
    }

    /// The next whole line, without its newline. `None` means the end for now: more may follow later.
    pub fn next_line(&mut self) -> Result<Option<Vec<u8>>> {
        self.file.read_until(b'\n', &mut self.partial_line).cannot_at("read", &self.path)?;
        if !self.partial_line.ends_with(b"\n") {
            return Ok(None);
        }
        self.partial_line.pop();
        self.lines_read += 1;
        Ok(Some(std::mem::take(&mut self.partial_line)))
    }

    /// How many lines have been read.
    pub fn lines_read(&self) -> usize {
        self.lines_read
    }

    /// The next line, decoded. `None` means the end for now: more may follow later.
    pub fn next_entry(&mut self) -> Result<Option<Entry>> {
        let Some(line) = self.next_line()? else { return Ok(None) };
        match record::decode(&line, &self.path) {
            Ok(entry) => Ok(Some(entry)),
            Err(DecodeError::Unsupported(error)) => Err(error),
            Err(DecodeError::Damaged(_)) => {
                let cause =
                    format!("record {} of {} is damaged", self.lines_read, self.path.display());
                Err(Error::new(cause).hint("`cofferdam log --json` prints the records as they are"))
            }
        }
    }
}
