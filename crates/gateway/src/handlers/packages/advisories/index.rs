//! Opens an index of advisories, and looks packages up in it.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, BufRead, BufReader},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use common::{
    Context, Error, Result,
    record::{self, Durability},
};
use ecosystems::{Ecosystem, osv::Advisory};

use super::{
    builder,
    format::{
        BUCKETS, FORMAT_VERSION, Header, OFFSET_BYTES, READER_VERSION, bucket_number, package_key,
    },
};

/// An open index of OSV records.
pub struct Advisories {
    file: File,
    path: PathBuf,
    header: Header,
    /// Where in the file the table of offsets begins.
    table_start: u64,
}

impl Advisories {
    /// Opens an index. Returns `None` if there is none, or one in another format.
    pub fn open(path: &Path) -> Option<Self> {
        let file = File::open(path).ok()?;
        let mut line = Vec::new();
        BufReader::new(&file).read_until(b'\n', &mut line).ok()?;
        let header: Header = serde_json::from_slice(&line).ok()?;
        if header.version != FORMAT_VERSION {
            return None;
        }
        Some(Self { file, path: path.to_owned(), header, table_start: line.len() as u64 })
    }

    /// Indexes a folder, a zip file or one record, and saves the index at `path`.
    ///
    /// A record that cannot be read fails the whole, since it might be the one that matters. The old
    /// index then stays.
    pub fn build(source: &Path, path: &Path) -> Result<Self> {
        let bytes = builder::build(source)?;
        record::private_folder(path.parent().unwrap_or(path))?;
        record::replace_file(path, &bytes, Durability::Synced)?;
        Self::open(path).ok_or_else(|| Error::new(format!("cannot read {}", path.display())))
    }

    /// Says whether an earlier version of cofferdam made it, and so may have missed some malware.
    pub fn is_outdated(&self) -> bool {
        self.header.reader_version < READER_VERSION
    }

    /// Returns how many advisories it has for each ecosystem.
    pub fn records(&self) -> &BTreeMap<Ecosystem, usize> {
        &self.header.records
    }

    /// Says whether it has any advisory for an ecosystem.
    pub(crate) fn covers(&self, ecosystem: Ecosystem) -> bool {
        self.header.records.contains_key(&ecosystem)
    }

    /// Returns the advisories about any version of a package.
    pub(crate) fn look_up(&self, ecosystem: Ecosystem, name: &str) -> Result<Vec<Advisory>> {
        if !self.covers(ecosystem) {
            return Ok(Vec::new());
        }
        self.read_advisories(&package_key(ecosystem, name))
            .cannot_at("read the advisories in", &self.path)
    }

    fn read_advisories(&self, key: &str) -> io::Result<Vec<Advisory>> {
        let bucket = self.read_bucket(bucket_number(key))?;
        let mut advisories = Vec::new();
        for line in bucket.split(|byte| *byte == b'\n') {
            if let Some(json) = line.strip_prefix(key.as_bytes()) {
                advisories.push(serde_json::from_slice(json)?);
            }
        }
        Ok(advisories)
    }

    fn read_bucket(&self, number: usize) -> io::Result<Vec<u8>> {
        let mut offsets = [[0; OFFSET_BYTES as usize]; 2];
        self.file.read_exact_at(
            offsets.as_flattened_mut(),
            self.table_start + OFFSET_BYTES * number as u64,
        )?;
        let [start, end] = offsets.map(u32::from_le_bytes);
        let buckets_start = self.table_start + OFFSET_BYTES * (BUCKETS as u64 + 1);
        let mut bucket = vec![0; end.saturating_sub(start) as usize];
        self.file.read_exact_at(&mut bucket, buckets_start + u64::from(start))?;
        Ok(bucket)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use serde_json::json;

    use super::*;

    #[test]
    fn a_package_is_found_by_any_spelling_and_a_broken_record_leaves_the_old_index() {
        let folder = tempfile::tempdir().unwrap();
        let source = folder.path().join("osv");
        let path = folder.path().join("index");
        fs::create_dir(&source).unwrap();
        let cause = || Advisories::build(&source, &path).err().unwrap().cause;
        assert!(cause().contains("has no OSV records for npm, PyPI"));

        let affected = json!([{ "package": { "ecosystem": "PyPI", "name": "Bad_Lib" } }]);
        fs::write(
            source.join("a.json"),
            json!({ "id": "MAL-1", "affected": affected }).to_string(),
        )
        .unwrap();
        Advisories::build(&source, &path).unwrap();
        fs::write(source.join("broken.json"), "{").unwrap();
        assert!(cause().contains("broken.json is not an OSV record"));

        let index = Advisories::open(&path).unwrap();
        let pypi = "pypi".parse().unwrap();
        let npm = "npm".parse().unwrap();
        assert!(index.covers(pypi) && !index.covers(npm) && !index.is_outdated());
        assert_eq!(index.look_up(pypi, "bad.lib").unwrap()[0].id, "MAL-1");
        assert_eq!(index.look_up(pypi, "bad").unwrap(), []);
        assert_eq!(index.look_up(npm, "bad-lib").unwrap(), []);
    }
}
