//! Stand-ins for the gateway and the engine, which serve saved documents.

mod user;

use std::{
    collections::BTreeMap,
    ffi::OsString,
    future,
    io::{self, Read},
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::{Duration, SystemTime},
};

use common::locked;
use flate2::Compression;
use futures_util::FutureExt;
use url::Url;

pub use self::user::FakeUser;
use crate::{
    Ecosystem,
    config::ConfigSource,
    protocol::{
        Archive, BoxFuture, BulkVetting, Conversion, Document, DocumentCheck, Error, Guess, Hash,
        Listing, MetadataBody, MetadataRequest, Protocol, ReadAt, RegistryClient, Release, Result,
        StoredFile, Vetting, parse_time,
    },
};

pub const REGISTRY: &str = "https://registry.test/";
/// A date at which a release is old enough.
pub const OLD: &str = "2001-01-01T00:00:00Z";
/// A date at which it is not.
pub const YOUNG: &str = "2999-01-01T00:00:00Z";

/// A registry at [`REGISTRY`], with a policy that refuses young and banned versions.
pub struct FakeRegistry {
    protocol: Box<dyn Protocol>,
    base_url: Url,
    pages: BTreeMap<String, Vec<u8>>,
    dates: BTreeMap<String, SystemTime>,
    pub indexes: Vec<String>,
    pub only_checksums: bool,
    pub banned: Vec<String>,
    pub pins: Vec<String>,
    requests: Mutex<Vec<String>>,
    withheld: Mutex<Vec<String>>,
    download_hosts: Mutex<Vec<String>>,
}

impl FakeRegistry {
    pub fn new(ecosystem: &str) -> Self {
        Self {
            protocol: ecosystem.parse::<Ecosystem>().unwrap().new_protocol(),
            base_url: REGISTRY.parse().unwrap(),
            pages: BTreeMap::new(),
            dates: BTreeMap::new(),
            indexes: Vec::new(),
            only_checksums: false,
            banned: Vec::new(),
            pins: Vec::new(),
            requests: Mutex::default(),
            withheld: Mutex::default(),
            download_hosts: Mutex::default(),
        }
    }

    pub fn add_page(&mut self, path: &str, text: impl ToString) {
        self.add_bytes(path, text.to_string().into());
    }

    pub fn add_bytes(&mut self, path: &str, bytes: Vec<u8>) {
        self.pages.insert(path.to_owned(), bytes);
    }

    /// Sets when a file was last modified.
    pub fn add_date(&mut self, path: &str, date: &str) {
        self.dates.insert(path.to_owned(), parse_time(date));
    }

    /// Returns the body of the reply to a request for metadata.
    pub fn get(&self, path: &str) -> Result<Option<String>> {
        self.get_as(path, "")
    }

    pub fn get_as(&self, path: &str, accept: &str) -> Result<Option<String>> {
        Ok(self.get_bytes(path, accept)?.map(|bytes| String::from_utf8(bytes).unwrap()))
    }

    pub fn get_bytes(&self, path: &str, accept: &str) -> Result<Option<Vec<u8>>> {
        let served = self.protocol.serve_metadata(self, MetadataRequest { path, accept });
        let Some(reply) = served.now_or_never().unwrap()? else { return Ok(None) };
        let mut bytes = Vec::new();
        match reply.body {
            MetadataBody::Bytes(whole) => bytes.extend(whole),
            MetadataBody::File(file) => drop(file.reader().read_to_end(&mut bytes).unwrap()),
            MetadataBody::Written(write) => write(&mut bytes).unwrap(),
        }
        Ok(Some(bytes))
    }

    pub fn find_archive(&self, url: &str) -> Result<Option<Archive>> {
        let path = url.strip_prefix(REGISTRY);
        self.protocol.find_archive(self, &url.parse().unwrap(), path).now_or_never().unwrap()
    }

    /// Returns the paths that the registry was asked for.
    pub fn requests(&self) -> Vec<String> {
        locked(&self.requests).clone()
    }

    /// Returns the newest version of each report of withheld releases.
    pub fn withheld(&self) -> Vec<String> {
        locked(&self.withheld).clone()
    }

    fn document(&self, url: Url) -> Result<Document> {
        let path = url.as_str().strip_prefix(REGISTRY).unwrap();
        locked(&self.requests).push(path.to_owned());
        let text = self.pages.get(path).ok_or(Error::NotFound("no such page"))?;
        Ok(Document::new(text.clone().into(), url, Box::new(())))
    }
}

impl RegistryClient for FakeRegistry {
    fn base_url(&self) -> &Url {
        &self.base_url
    }

    fn only_checksums(&self) -> bool {
        self.only_checksums
    }

    fn indexes(&self) -> &[String] {
        &self.indexes
    }

    fn fetch_file(&self, url: Url, _: Option<Hash>) -> BoxFuture<'_, Result<StoredFile>> {
        Box::pin(async move { Ok(stored(self.document(url)?.bytes.into())) })
    }

    fn convert(
        &self,
        file: StoredFile,
        conversion: Conversion,
    ) -> BoxFuture<'_, Result<StoredFile>> {
        let mut bytes = Vec::new();
        let converted = (conversion.run)(&file, &mut bytes).map_err(|_| Error::Malformed("index"));
        Box::pin(future::ready(converted.map(|()| stored(bytes))))
    }

    fn fetch_modified(&self, url: Url) -> BoxFuture<'_, Result<Option<SystemTime>>> {
        let path = url.as_str().strip_prefix(REGISTRY).unwrap();
        locked(&self.requests).push(format!("HEAD {path}"));
        let date = self.dates.get(path).copied();
        let exists = date.is_some() || self.pages.contains_key(path);
        Box::pin(future::ready(if exists {
            Ok(date)
        } else {
            Err(Error::NotFound("no such page"))
        }))
    }

    fn bulk_vetting(&self) -> BoxFuture<'_, Result<Arc<dyn BulkVetting>>> {
        let policy =
            Self { banned: self.banned.clone(), pins: self.pins.clone(), ..Self::new("npm") };
        Box::pin(async move { Ok(Arc::new(policy) as Arc<dyn BulkVetting>) })
    }

    fn fetch(
        &self,
        url: Url,
        _: &'static str,
        check: DocumentCheck,
    ) -> BoxFuture<'_, Result<Document>> {
        Box::pin(async move {
            let document = self.document(url)?;
            check(&document)?;
            Ok(document)
        })
    }

    fn fetch_listing(&self, url: Url, _: &'static str) -> BoxFuture<'_, Result<Listing>> {
        Box::pin(async move {
            let document = self.document(url)?;
            let releases = Arc::new(self.protocol.parse_listing(&document)?);
            Ok(Listing { document, releases })
        })
    }

    fn fetch_releases<'a>(
        &'a self,
        _: Guess<'a>,
        url: Url,
        accept: &'static str,
    ) -> BoxFuture<'a, Result<Arc<Vec<Release>>>> {
        Box::pin(async move { Ok(self.fetch_listing(url, accept).await?.releases) })
    }

    fn vetting<'a>(&'a self, _: &'a str) -> BoxFuture<'a, Result<Box<dyn Vetting + 'a>>> {
        Box::pin(async move { Ok(Box::new(self) as Box<dyn Vetting>) })
    }

    fn is_known_host(&self, url: &Url) -> bool {
        let host = url.host_str().unwrap();
        locked(&self.download_hosts).iter().any(|known| known == host)
    }

    fn add_download_host(&self, url: &Url) {
        locked(&self.download_hosts).push(url.host_str().unwrap().to_owned());
    }

    fn timer(&self, _: Duration) -> BoxFuture<'static, ()> {
        Box::pin(future::pending())
    }
}

impl BulkVetting for FakeRegistry {
    fn for_package(&self, _: &str) -> Result<Box<dyn Vetting + '_>> {
        Ok(Box::new(self))
    }
}

impl Vetting for &FakeRegistry {
    fn check(&self, version: &str, published: Option<SystemTime>) -> Result<()> {
        let is_young = published.is_some_and(|time| time > SystemTime::now());
        if self.is_banned(version) || (is_young && self.needs_date(version)) {
            return Err(Error::Refused("the policy refuses it"));
        }
        Ok(())
    }

    fn is_banned(&self, version: &str) -> bool {
        self.banned.iter().any(|banned| banned == version)
    }

    fn needs_date(&self, version: &str) -> bool {
        !self.is_banned(version) && self.pins.iter().all(|pin| pin != version)
    }

    fn pins(&self) -> &[String] {
        &self.pins
    }

    fn select(&self, releases: &[Release]) -> Result<Vec<bool>> {
        let passes = |release: &Release| self.check(&release.version, release.published).is_ok();
        Ok(releases.iter().map(passes).collect())
    }

    fn report_withheld(&self, _: usize, newest: &Release) -> Result<()> {
        assert!(self.check(&newest.version, newest.published).is_err());
        locked(&self.withheld).push(newest.version.clone());
        Ok(())
    }
}

impl ReadAt for Vec<u8> {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.get(offset as usize..).unwrap_or_default().read(buffer)
    }
}

/// Makes a file that is in memory.
pub fn stored(bytes: Vec<u8>) -> StoredFile {
    StoredFile { size: bytes.len() as u64, content: Arc::new(bytes), identity: String::new() }
}

/// Compresses bytes in the format of the files that have this ending.
pub fn pack(ending: &str, bytes: &[u8]) -> Vec<u8> {
    let mut encoder: Box<dyn Read> = match ending {
        "gz" => Box::new(flate2::read::GzEncoder::new(bytes, Compression::fast())),
        "xz" => Box::new(liblzma::read::XzEncoder::new(bytes, 0)),
        "zst" => Box::new(zstd::stream::read::Encoder::new(bytes, 1).unwrap()),
        "bz2" => Box::new(bzip2::read::BzEncoder::new(bytes, bzip2::Compression::fast())),
        _ => Box::new(bytes),
    };
    let mut packed = Vec::new();
    encoder.read_to_end(&mut packed).unwrap();
    packed
}

/// Packs files, by their paths and texts, as a tar archive with no compression.
pub fn plain_tar(files: &[(&str, &str)]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (path, text) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        builder.append_data(&mut header, path, text.as_bytes()).unwrap();
    }
    builder.into_inner().unwrap()
}

/// Packs files, by their names and texts, as a gzipped tar archive with one top folder.
pub fn tarball(files: &[(&str, &str)]) -> Vec<u8> {
    let paths: Vec<_> = files.iter().map(|(name, _)| format!("top/{name}")).collect();
    let in_folder: Vec<_> =
        paths.iter().zip(files).map(|(path, (_, text))| (&**path, *text)).collect();
    pack("gz", &plain_tar(&in_folder))
}

/// A user whose home is `/home`, with a project in `/home/project`.
pub struct FakeConfig {
    /// The text of each file, by its path in the home or by its whole path.
    pub files: BTreeMap<PathBuf, String>,
    pub variables: BTreeMap<String, String>,
}

impl ConfigSource for FakeConfig {
    fn home(&self) -> &Path {
        Path::new("/home")
    }

    fn config_home(&self) -> &Path {
        Path::new("/home/.config")
    }

    fn project(&self) -> &Path {
        Path::new("/home/project")
    }

    fn variable(&self, name: &str) -> Option<OsString> {
        self.variables.get(name).map(OsString::from)
    }

    fn variable_names(&self) -> Vec<String> {
        self.variables.keys().cloned().collect()
    }

    fn user_file(&self, path: &Path) -> String {
        let path = path.strip_prefix(self.home()).unwrap_or(path);
        self.files.get(path).cloned().unwrap_or_default()
    }

    fn folder_names(&self, path: &Path) -> Vec<String> {
        let mut names = Vec::new();
        for file in self.files.keys().map(|file| self.home().join(file)) {
            if let Some(name) = file.strip_prefix(path).ok().and_then(|rest| rest.iter().next()) {
                names.push(name.to_string_lossy().into_owned());
            }
        }
        names.dedup();
        names
    }

    /// Any file in a folder called `bin` counts as a program.
    fn find_program(&self, name: &str) -> Option<PathBuf> {
        let file = self.files.keys().find(|file| file.ends_with(Path::new("bin").join(name)))?;
        Some(self.home().join(file))
    }

    /// A member is a file whose path is the archive's, `!` and its name.
    fn zip_member(&self, archive: &Path, member: &str) -> Vec<u8> {
        self.user_file(format!("{}!{member}", archive.display()).as_ref()).into()
    }

    fn project_file(&self, name: &str) -> String {
        self.user_file(&self.home().join("project").join(name))
    }

    fn is_loopback(&self, host: &str) -> bool {
        ["localhost", "127.0.0.1"].contains(&host)
    }
}
