//! A JSON Lines file in which each line holds the hash of the one before. A chain cannot vouch for
//! its own end, so a second file holds the log's length and the hash of its last line.

use std::{
    fs::File,
    io::{self, Write},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    time::SystemTime,
};

use common::{Context, Result, record};
use serde::Serialize;

use crate::Event;

pub(crate) const VERSION: u32 = 1;

/// Past its shares of the log, an event is counted instead of written.
const SHARE_BYTES: u64 = 8 << 20;

#[derive(Serialize)]
struct Line<'a> {
    version: u32,
    time: String,
    #[serde(flatten)]
    event: &'a Event,
    /// BLAKE3 of the previous line without its newline; empty on the first.
    previous: &'a str,
}

pub struct Log {
    file: File,
    head: File,
    path: PathBuf,
    /// The length of the file and the hash of its last line, when we last wrote.
    end: (u64, String),
    share_bytes: u64,
    flooded: u64,
}

impl Log {
    /// Opens a log to add to it, creating it if need be.
    pub fn open(path: &Path) -> Result<Self> {
        let file = record::private_file().read(true).append(true).create(true).open(path);
        let head = record::private_file().read(true).create(true).open(Self::head_of(path));
        Ok(Self {
            file: file.cannot_at("open the log", path)?,
            head: head.cannot_at("open the head of", path)?,
            path: path.to_owned(),
            end: (0, String::new()),
            share_bytes: SHARE_BYTES,
            flooded: 0,
        })
    }

    pub fn head_of(log: &Path) -> PathBuf {
        log.with_extension("head")
    }

    pub fn append(&mut self, event: &Event) -> Result<()> {
        if event.shares().is_some_and(|shares| self.end.0 > shares * self.share_bytes) {
            self.flooded += 1;
            return Ok(());
        }
        // The supervisor and an `apply` may both be writing.
        self.file.lock().cannot_at("lock the log", &self.path)?;
        let written = self.write_flood_count().and_then(|()| self.write(event));
        self.file.unlock().and(written).cannot_at("write the log", &self.path)
    }

    fn write_flood_count(&mut self) -> io::Result<()> {
        if self.flooded > 0 {
            self.write(&Event::Flooded { events: self.flooded })?;
            self.flooded = 0;
        }
        Ok(())
    }

    fn write(&mut self, event: &Event) -> io::Result<()> {
        let length = self.file.metadata()?.len();
        if length != self.end.0 || length == 0 {
            // If the log was cut or its end edited, the chain must show the break, not heal it.
            self.end = match read_head(&self.head)? {
                Some((stated, hash)) if stated >= length => (length, hash),
                _ if length == 0 => (0, String::new()),
                _ => (length, self.hash_of_last_line(length)?),
            };
        }
        let time = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
        let mut line =
            serde_json::to_vec(&Line { version: VERSION, time, event, previous: &self.end.1 })?;
        let hash = blake3::hash(&line).to_string();
        line.push(b'\n');
        // A full disk must not leave half a line.
        self.file.write_all(&line).inspect_err(|_| drop(self.file.set_len(length)))?;
        self.end = (length + line.len() as u64, hash);
        self.head.write_all_at(
            format!("version {VERSION} {:020} {}\n", self.end.0, self.end.1).as_bytes(),
            0,
        )
    }

    fn hash_of_last_line(&self, length: u64) -> io::Result<String> {
        let mut window = 4096;
        loop {
            let start = length.saturating_sub(window);
            let mut tail = vec![0; (length - start) as usize];
            self.file.read_exact_at(&mut tail, start)?;
            let tail = tail.strip_suffix(b"\n").unwrap_or(&tail);
            match tail.iter().rposition(|byte| *byte == b'\n') {
                Some(newline) => return Ok(blake3::hash(&tail[newline + 1..]).to_string()),
                None if start == 0 => return Ok(blake3::hash(tail).to_string()),
                None => window *= 4,
            }
        }
    }
}

pub(crate) fn read_head(head: &File) -> io::Result<Option<(u64, String)>> {
    let mut bytes = [0; 128];
    let length = head.read_at(&mut bytes, 0)?;
    let text = String::from_utf8_lossy(&bytes[..length]);
    let mut fields = text.split_whitespace().skip(2);
    Ok(fields.next().and_then(|length| Some((length.parse().ok()?, fields.next()?.to_owned()))))
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    fn chained_lines(path: &Path) -> Vec<Value> {
        let mut previous = String::new();
        let check = |line: &str| {
            let value: Value = serde_json::from_str(line).unwrap();
            assert_eq!(
                (&value["version"], &value["previous"]),
                (&1.into(), &previous.as_str().into())
            );
            previous = blake3::hash(line.as_bytes()).to_string();
            value
        };
        std::fs::read_to_string(path).unwrap().lines().map(check).collect()
    }

    #[test]
    fn two_writers_make_one_chain() {
        let folder = tempfile::tempdir().unwrap();
        let file = &folder.path().join("log");
        let mut writers = [Log::open(file).unwrap(), Log::open(file).unwrap()];
        for turn in 0..6 {
            let arguments = vec!["x".repeat(turn * 3000)];
            writers[turn % 2].append(&Event::Command { arguments }).unwrap();
        }
        assert_eq!(chained_lines(file).len(), 6);
    }

    #[test]
    fn a_flood_is_counted() {
        let folder = tempfile::tempdir().unwrap();
        let file = &folder.path().join("log");
        let mut log = Log { share_bytes: 10, ..Log::open(file).unwrap() };
        (0..1000).for_each(|_| log.append(&Event::Visited { port: 1 }).unwrap());
        log.append(&Event::Stopped).unwrap();
        let lines = chained_lines(file);
        assert_eq!((lines.len(), &lines[1]["events"]), (3, &999.into()));
    }
}
