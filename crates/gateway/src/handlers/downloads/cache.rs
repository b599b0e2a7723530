//! The download cache. An archive is named by its registry and that registry's hash of it, and is
//! checked against the hash again whenever it is used, so no sandbox can poison the next.
//!
//! The cache only saves time, so a failure to write to it or to trim it is ignored.

use std::{
    cmp::Reverse,
    fs::{self, File},
    io::{self, Read, Write},
    path::PathBuf,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::{Duration, SystemTime},
};

use aws_lc_rs::digest::{SHA256, digest};
use bytes::Bytes;
use common::record;
use ecosystems::protocol::Hash;
use tempfile::NamedTempFile;
use url::Url;

/// How long a document is used for. It is as long as npm itself trusts metadata.
const MAX_DOCUMENT_AGE: Duration = Duration::from_secs(300);
/// The age at which documents, and the drafts that a killed gateway left, are removed.
const MAX_LEFTOVER_AGE: Duration = Duration::from_hours(24);
const DOCUMENT_PREFIX: &str = "document-";
const DRAFT_PREFIX: &str = "draft-";

/// The folder in which all sandboxes' archives and documents are cached.
pub(crate) struct Cache {
    folder: PathBuf,
    /// How much more may be written before the folder's size is checked.
    bytes_until_trim: AtomicU64,
}

/// A document in the cache. Its file has a line with its length and its URL, and then its bytes.
/// A document that is too large for memory has no such line.
pub(crate) struct CachedDocument {
    pub file: File,
    pub size: u64,
}

impl CachedDocument {
    /// Returns the document's URL and bytes, or `None` if the file is damaged.
    pub(crate) fn read(mut self) -> Option<(Url, Bytes)> {
        let mut content = Vec::with_capacity(self.size as usize);
        self.file.read_to_end(&mut content).ok()?;
        let content = Bytes::from(content);
        let line_end = content.iter().position(|byte| *byte == b'\n')?;
        let (length, url) = str::from_utf8(&content[..line_end]).ok()?.split_once(' ')?;
        let bytes = content.slice(line_end + 1..);
        if length.parse() != Ok(bytes.len()) {
            return None;
        }
        Some((Url::parse(url).ok()?, bytes))
    }
}

impl Cache {
    pub(crate) fn new(folder: PathBuf) -> Self {
        Self { folder, bytes_until_trim: AtomicU64::new(0) }
    }

    /// Creates a file that is removed again unless it is passed to [`Self::add`].
    pub(crate) fn new_draft(&self) -> io::Result<NamedTempFile> {
        if let Ok(draft) = NamedTempFile::with_prefix_in(DRAFT_PREFIX, &self.folder) {
            return Ok(draft);
        }
        record::private_folder(&self.folder).map_err(io::Error::other)?;
        NamedTempFile::with_prefix_in(DRAFT_PREFIX, &self.folder)
    }

    /// With the registry in the name, one registry cannot claim another's private archive. A weak
    /// hash can be made to collide, so it names only what is at one `url`.
    pub(crate) fn archive_path(&self, registry: &Url, url: &Url, hash: &Hash) -> PathBuf {
        let digest = hex::encode(&hash.digest);
        if !hash.may_name_cache_entry() {
            return self.folder.join(short_hash(&format!("{registry} {url} {digest}")));
        }
        self.folder.join(format!("{}-{digest}", short_hash(registry.as_str())))
    }

    /// Returns the path of what the conversion of this name makes of a file.
    pub(crate) fn converted_path(&self, conversion: &str, file_identity: &str) -> PathBuf {
        let name = short_hash(&format!("{conversion} {file_identity}"));
        self.folder.join(format!("{DOCUMENT_PREFIX}{name}"))
    }

    pub(crate) fn document_path(&self, key: &str) -> PathBuf {
        self.folder.join(format!("{DOCUMENT_PREFIX}{}", short_hash(key)))
    }

    pub(crate) fn fresh_document(&self, key: &str) -> Option<CachedDocument> {
        let file = File::open(self.document_path(key)).ok()?;
        let metadata = file.metadata().ok()?;
        let age = metadata.modified().ok()?.elapsed().ok()?;
        if age >= MAX_DOCUMENT_AGE {
            return None;
        }
        Some(CachedDocument { file, size: metadata.len() })
    }

    pub(crate) fn add_document(&self, key: &str, url: &Url, bytes: &[u8], max_bytes: u64) {
        if let Ok(draft) = self.write_document(url, bytes) {
            self.add(draft, self.document_path(key), bytes.len() as u64, max_bytes);
        }
    }

    fn write_document(&self, url: &Url, bytes: &[u8]) -> io::Result<NamedTempFile> {
        let mut draft = self.new_draft()?;
        draft.write_all(format!("{} {url}\n", bytes.len()).as_bytes())?;
        draft.write_all(bytes)?;
        Ok(draft)
    }

    /// Keeps a draft of `size` bytes at `path`, unless it would fill over half of the cache.
    pub(crate) fn add(&self, draft: NamedTempFile, path: PathBuf, size: u64, max_bytes: u64) {
        if size > max_bytes / 2 {
            return;
        }
        if draft.persist(path).is_err() {
            return;
        }
        let counted =
            self.bytes_until_trim.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(size));
        if counted.is_err() {
            let headroom = max_bytes / 16;
            self.bytes_until_trim.store(headroom, Relaxed);
            self.trim_to(max_bytes - headroom);
        }
    }

    /// Removes leftovers, and the files that were used longest ago.
    fn trim_to(&self, max_bytes: u64) {
        let Ok(entries) = fs::read_dir(&self.folder) else { return };
        let mut files: Vec<_> =
            entries.flatten().filter_map(|entry| Some((entry.metadata().ok()?, entry))).collect();
        files.sort_by_key(|(metadata, _)| {
            Reverse(metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH))
        });
        let mut total_bytes = 0;
        for (metadata, entry) in files {
            let name = entry.file_name();
            let has_prefix = |prefix: &str| name.as_encoded_bytes().starts_with(prefix.as_bytes());
            let age = metadata.modified().ok().and_then(|time| time.elapsed().ok());
            let is_old = age.is_some_and(|age| age > MAX_LEFTOVER_AGE);
            // A recent draft may be another sandbox's download.
            let must_go = if has_prefix(DRAFT_PREFIX) {
                is_old
            } else {
                total_bytes += metadata.len();
                total_bytes > max_bytes || (is_old && has_prefix(DOCUMENT_PREFIX))
            };
            if must_go {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}

fn short_hash(text: &str) -> String {
    hex::encode(&digest(&SHA256, text.as_bytes()).as_ref()[..16])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set_age(path: PathBuf, age: Duration) {
        File::open(path).unwrap().set_modified(SystemTime::now() - age).unwrap();
    }

    #[test]
    fn a_document_is_used_only_while_it_is_fresh_and_whole() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::new(folder.path().join("packages"));
        let url = Url::parse("https://registry.test/a").unwrap();
        cache.add_document("key", &url, b"text", 1000);
        assert_eq!(cache.fresh_document("key").unwrap().read(), Some((url.clone(), "text".into())));
        assert!(cache.fresh_document("other key").is_none());

        set_age(cache.document_path("key"), MAX_DOCUMENT_AGE);
        assert!(cache.fresh_document("key").is_none());
        fs::write(cache.document_path("key"), format!("4 {url}\nte")).unwrap();
        assert_eq!(cache.fresh_document("key").unwrap().read(), None);
    }

    #[test]
    fn leftovers_and_the_files_used_longest_ago_make_room() {
        let folder = tempfile::tempdir().unwrap();
        for (name, bytes, hours) in [
            ("recent", 400, 1),
            ("draft-recent", 900, 2),
            ("document-old", 1, 30),
            ("draft-old", 1, 30),
            ("old-and-small", 1, 40),
            ("old-and-large", 600, 50),
        ] {
            fs::write(folder.path().join(name), vec![0; bytes]).unwrap();
            set_age(folder.path().join(name), Duration::from_hours(hours));
        }
        let cache = Cache::new(folder.path().to_owned());
        cache.add(cache.new_draft().unwrap(), folder.path().join("new"), 1, 1000);
        cache.add(cache.new_draft().unwrap(), folder.path().join("too-large"), 501, 1000);
        let mut names: Vec<_> =
            fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().file_name()).collect();
        names.sort();
        assert_eq!(names, ["draft-recent", "new", "old-and-small", "recent"]);
    }
}
