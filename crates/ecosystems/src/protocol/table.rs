//! A table on disk, in which the few rows about one package are found among hundreds of thousands.
//!
//! The file has three parts. First come the rows, each a line of fields between tabs, of which the
//! first is its key. A directory follows, with an entry for each run of rows that have the same key:
//! the key's checksum and the run's offset, sorted. Last comes the offset of the directory.

use std::io::{self, BufRead, Read, Write};

use super::stored::StoredFile;

/// The largest registries have under a million archives in one index.
const MAX_ROWS: usize = 3_000_000;
const MAX_ROW_BYTES: usize = 1024;
const NUMBER_BYTES: u64 = 4;
const ENTRY_BYTES: u64 = 2 * NUMBER_BYTES;

/// An entry of the directory.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    checksum: u32,
    offset: u32,
}

/// Writes a table, a row at a time.
pub(crate) struct TableWriter<'a> {
    output: &'a mut dyn Write,
    directory: Vec<Entry>,
    last_key: Option<String>,
    rows: usize,
    /// The limits on rows keep this within its type.
    offset: u32,
}

impl<'a> TableWriter<'a> {
    pub(crate) fn new(output: &'a mut dyn Write) -> Self {
        Self { output, directory: Vec::new(), last_key: None, rows: 0, offset: 0 }
    }

    /// Adds a row. One that is too long, or that holds a tab or a line break, is left out.
    pub(crate) fn add(&mut self, key: &str, fields: &[&str]) -> io::Result<()> {
        let row = format!("{key}\t{}\n", fields.join("\t"));
        let separators = row.bytes().filter(|byte| matches!(byte, b'\t' | b'\n')).count();
        if row.len() > MAX_ROW_BYTES || separators != fields.len() + 1 {
            return Ok(());
        }
        self.rows += 1;
        if self.rows > MAX_ROWS {
            return Err(io::Error::other("it lists too many archives"));
        }
        if self.last_key.as_deref() != Some(key) {
            self.directory.push(Entry { checksum: checksum(key), offset: self.offset });
            self.last_key = Some(key.to_owned());
        }
        self.offset += row.len() as u32;
        self.output.write_all(row.as_bytes())
    }

    /// Writes the directory, without which the table cannot be read.
    pub(crate) fn finish(mut self) -> io::Result<()> {
        self.directory.sort_unstable();
        for entry in &self.directory {
            self.output.write_all(&entry.checksum.to_le_bytes())?;
            self.output.write_all(&entry.offset.to_le_bytes())?;
        }
        self.output.write_all(&self.offset.to_le_bytes())
    }
}

/// A table that a [`TableWriter`] wrote.
#[derive(Clone)]
pub(crate) struct Table(pub StoredFile);

impl Table {
    /// Returns the fields of each row that has this key.
    pub(crate) fn rows(&self, key: &str) -> io::Result<Vec<Vec<String>>> {
        let directory_end = self.0.size.saturating_sub(NUMBER_BYTES);
        let directory_start = u64::from(self.number_at(directory_end)?);
        let entries = directory_end.saturating_sub(directory_start) / ENTRY_BYTES;
        let entry_at = |position: u64| directory_start + position * ENTRY_BYTES;
        let wanted = checksum(key);

        let mut low = 0;
        let mut high = entries;
        while low < high {
            let middle = low.midpoint(high);
            if self.number_at(entry_at(middle))? < wanted {
                low = middle + 1;
            } else {
                high = middle;
            }
        }

        let mut rows = Vec::new();
        for position in low..entries {
            if self.number_at(entry_at(position))? != wanted {
                break;
            }
            let run_start = u64::from(self.number_at(entry_at(position) + NUMBER_BYTES)?);
            let run = self.0.reader_from(run_start).take(directory_start.saturating_sub(run_start));
            read_run(run, key, &mut rows)?;
        }
        Ok(rows)
    }

    fn number_at(&self, offset: u64) -> io::Result<u32> {
        let mut bytes = [0; NUMBER_BYTES as usize];
        self.0.unbuffered_from(offset).read_exact(&mut bytes)?;
        Ok(u32::from_le_bytes(bytes))
    }
}

/// Adds rows until one has another key.
fn read_run(run: impl BufRead, key: &str, rows: &mut Vec<Vec<String>>) -> io::Result<()> {
    for line in run.split(b'\n') {
        let line = line?;
        let line = String::from_utf8_lossy(&line);
        let mut fields = line.split('\t');
        if fields.next() != Some(key) {
            break;
        }
        rows.push(fields.map(str::to_owned).collect());
    }
    Ok(())
}

fn checksum(key: &str) -> u32 {
    let mut checksum = flate2::Crc::new();
    checksum.update(key.as_bytes());
    checksum.sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::stored;

    fn table(rows: &[(&str, &str)]) -> Table {
        let mut bytes = Vec::new();
        let mut writer = TableWriter::new(&mut bytes);
        for (key, field) in rows {
            writer.add(key, &[field]).unwrap();
        }
        writer.finish().unwrap();
        Table(stored(bytes))
    }

    #[test]
    fn every_row_of_a_key_is_found_and_no_other() {
        // These two words have the same checksum.
        let rows = [("a", "1"), ("a", "2"), ("plumless", "3"), ("buckeroo", "4"), ("a", "5")];
        let table = table(&rows);
        assert_eq!(checksum("plumless"), checksum("buckeroo"));
        assert_eq!(table.rows("a").unwrap(), [["1"], ["2"], ["5"]]);
        assert_eq!(table.rows("buckeroo").unwrap(), [["4"]]);
        assert!(table.rows("b").unwrap().is_empty());
    }

    #[test]
    fn a_field_cannot_forge_a_row() {
        let table = table(&[("a", "1\na\t2"), ("a", &"x".repeat(MAX_ROW_BYTES))]);
        assert!(table.rows("a").unwrap().is_empty());
    }
}
