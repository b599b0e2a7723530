//! One suite of a repository: its `Release` file, and the indexes that it lists with their hashes.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Mutex,
};

use common::locked;
use futures_util::lock::Mutex as AsyncMutex;
use url::Url;

use super::{
    control::Paragraphs,
    index,
    paths::{self, COMPRESSIONS, SOURCE},
};
use crate::protocol::{Document, Error, Hash, RegistryClient, Result, StoredFile, table::Table};

const FIELDS: &[&str] =
    &["Origin", "Version", "Acquire-By-Hash", "SHA512", "SHA256", "SHA1", "MD5Sum"];
/// The fields that list files, strongest first, each with its algorithm.
const HASH_FIELDS: [(&str, &str); 4] =
    [("SHA512", "sha512"), ("SHA256", "sha256"), ("SHA1", "sha1"), ("MD5Sum", "md5")];
const MALFORMED: Error = Error::Malformed("Release file");
const NOT_LISTED: Error = Error::NotFound("the suite's Release file does not list it");
/// Each table holds a file open.
const MAX_LISTS: usize = 32;

/// What a `Release` or `InRelease` file says. Its signature is for apt to check.
#[derive(Default)]
pub(super) struct ReleaseFile {
    /// Who publishes it, such as `Debian`.
    pub origin: String,
    /// The distribution's version, such as `12.4`.
    pub version: String,
    is_by_hash: bool,
    /// Each index, by its path beneath the suite's folder. A repository may have no `Release` file.
    files: BTreeMap<String, ListedFile>,
    /// The path of each index, by each path that names it by a hash.
    by_hash: HashMap<String, String>,
}

struct ListedFile {
    size: u64,
    /// Its strongest hash.
    hash: Hash,
    /// The path that names it by that hash.
    hash_path: String,
}

impl ReleaseFile {
    pub(super) fn parse(document: &Document) -> Result<Self> {
        let text = String::from_utf8_lossy(&document.bytes);
        let mut paragraphs = Paragraphs::new(signed_text(&text).as_bytes(), FIELDS);
        let Ok(Some(paragraph)) = paragraphs.read() else { return Err(MALFORMED) };
        let mut release = Self {
            origin: paragraph.get("Origin").to_owned(),
            version: paragraph.get("Version").to_owned(),
            is_by_hash: paragraph.get("Acquire-By-Hash") == "yes",
            ..Self::default()
        };
        for (field, algorithm) in HASH_FIELDS {
            for line in paragraph.get(field).lines() {
                let [digest, size, path] = line.split_whitespace().collect::<Vec<_>>()[..] else {
                    return Err(MALFORMED);
                };
                let path = paths::simplify(path);
                let hash_path = format!("{}by-hash/{field}/{digest}", paths::split_file(&path).0);
                let hash = Hash::from_hex(algorithm, digest).ok_or(MALFORMED)?;
                let size = size.parse().map_err(|_| MALFORMED)?;
                release.by_hash.insert(hash_path.clone(), path.clone());
                release.files.entry(path).or_insert(ListedFile { size, hash, hash_path });
            }
        }
        Ok(release)
    }
}

/// Returns the text within an OpenPGP cleartext signature, or all of it if there is none.
fn signed_text(text: &str) -> &str {
    let Some(message) = text.strip_prefix("-----BEGIN PGP SIGNED MESSAGE-----") else {
        return text;
    };
    let after_headers = message.split_once("\n\n").or(message.split_once("\r\n\r\n"));
    let body = after_headers.map_or("", |(_, body)| body);
    body.split("\n-----BEGIN PGP SIGNATURE-----").next().unwrap_or_default()
}

/// A list of packages that may have an archive. The one to look in first is the least.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct List {
    /// Whether its component is not named in the archive's path.
    is_unlikely: bool,
    size: u64,
    /// Its path beneath the suite's folder, without a compression.
    pub stem: String,
}

/// One suite, as it was when its `Release` file was fetched.
pub(super) struct Suite {
    /// The URL of its folder.
    url: Url,
    pub release: ReleaseFile,
    /// The stems of the lists that the client has fetched.
    fetched: Mutex<BTreeSet<String>>,
    /// The table of each list, by its stem. The lock is held while one is made, so that it is made once.
    tables: AsyncMutex<HashMap<String, Table>>,
}

impl Suite {
    pub(super) fn new(url: Url, release: ReleaseFile) -> Self {
        Self { url, release, fetched: Mutex::default(), tables: AsyncMutex::default() }
    }

    /// Gets the index at a path beneath the suite's folder, for the client. Returns `None` if the
    /// path is no index's.
    pub(super) async fn fetch_for_client(
        &self,
        client: &dyn RegistryClient,
        path: &str,
    ) -> Result<Option<StoredFile>> {
        let listed_path = self.release.by_hash.get(path).map_or(path, String::as_str);
        // The patches of an index are not in the Release file. Without them, apt takes it whole.
        if listed_path.contains(".diff/") {
            return Err(NOT_LISTED);
        }
        let listed = self.release.files.get(listed_path);
        let stem = paths::list_stem(listed_path);
        let is_without_release =
            self.release.files.is_empty() && stem.is_some() && paths::is_short_path(path);
        if listed.is_none() && !is_without_release {
            return if is_tried_by_apt(path) { Err(NOT_LISTED) } else { Ok(None) };
        }
        let hash = listed.map(|listed| listed.hash.clone());
        let file = client.fetch_file(self.url_of(path)?, hash).await?;
        let mut fetched = locked(&self.fetched);
        if let Some(stem) = stem
            && fetched.len() < MAX_LISTS
        {
            fetched.insert(stem.to_owned());
        }
        Ok(Some(file))
    }

    /// Returns the lists that may have the archive at `path`, whose name gives `architecture`.
    pub(super) fn lists_for(&self, path: &str, architecture: Option<&str>) -> Vec<List> {
        let fetched = locked(&self.fetched).clone();
        let mut sizes: BTreeMap<&str, u64> = fetched.iter().map(|stem| (&**stem, 0)).collect();
        if self.release.files.is_empty() {
            sizes.extend([("Packages", 0), ("Sources", 0)]);
        }
        for (listed_path, file) in &self.release.files {
            if let Some(stem) = paths::list_stem(listed_path) {
                sizes.insert(stem, file.size);
            }
        }

        let folders = [architecture.unwrap_or("all"), "all", paths::native_architecture()];
        let folders = folders.map(|architecture| format!("binary-{architecture}/"));
        let is_source = architecture == Some(SOURCE);
        let mut lists = Vec::new();
        for (stem, size) in sizes {
            let is_of_architecture = !stem.contains("binary-")
                || fetched.contains(stem)
                || folders.iter().any(|folder| stem.contains(folder));
            let is_of_kind = stem.ends_with("Sources") == is_source
                && stem.contains("debian-installer/") == path.ends_with(".udeb");
            if is_of_architecture && is_of_kind {
                let component = stem.split('/').next().unwrap_or_default();
                let is_unlikely = path.split('/').all(|segment| segment != component);
                lists.push(List { is_unlikely, size, stem: stem.to_owned() });
            }
        }
        lists
    }

    /// Returns the table of a list.
    pub(super) async fn table(&self, client: &dyn RegistryClient, stem: &str) -> Result<Table> {
        let mut tables = self.tables.lock().await;
        if let Some(table) = tables.get(stem) {
            return Ok(table.clone());
        }
        let list = self.fetch_list(client, stem).await?;
        let table = Table(client.convert(list, index::TO_TABLE).await?);
        if tables.len() >= MAX_LISTS {
            tables.clear();
        }
        tables.insert(stem.to_owned(), table.clone());
        Ok(table)
    }

    /// Asks for a list as apt would, so that the copy which apt was sent is found in the cache.
    async fn fetch_list(&self, client: &dyn RegistryClient, stem: &str) -> Result<StoredFile> {
        for compression in COMPRESSIONS {
            let path = format!("{stem}{compression}");
            let listed = self.release.files.get(&path);
            if listed.is_none() && !self.release.files.is_empty() {
                continue;
            }
            let hash_path = listed.filter(|_| self.release.is_by_hash).map(|file| &file.hash_path);
            for path in hash_path.into_iter().chain([&path]) {
                let hash = listed.map(|listed| listed.hash.clone());
                match client.fetch_file(self.url_of(path)?, hash).await {
                    Err(Error::NotFound(_)) => {}
                    answer => return answer,
                }
            }
        }
        Err(Error::NotFound("the registry does not have that list of packages"))
    }

    fn url_of(&self, path: &str) -> Result<Url> {
        self.url.join(&paths::encode(path)).map_err(|_| MALFORMED)
    }
}

/// apt asks for these on the chance that they exist, and takes anything but a 404 amiss.
fn is_tried_by_apt(path: &str) -> bool {
    let (folder, file) = paths::split_file(path);
    let starts = ["Packages", "Sources", "Translation-", "Contents-", "Components-", "Commands-"];
    let is_translation = folder.is_empty() && is_language(file);
    folder.contains("by-hash/")
        || is_translation
        || starts.iter().any(|start| file.starts_with(start))
}

/// A flat repository names its translations `en`, `pt_BR.xz` and the like.
fn is_language(file: &str) -> bool {
    let language = file.split(['.', '_']).next().unwrap_or_default();
    language.len() == 2 && language.chars().all(|c| c.is_ascii_lowercase())
}
