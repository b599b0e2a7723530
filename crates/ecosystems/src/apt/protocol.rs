//! The protocol of apt's repositories.
//!
//! Their indexes are signed, so they are passed on as they are, and a release is refused only when
//! its archive is asked for. No file is fetched unless an index lists it, so the only text that a
//! sandbox can send is the name of a suite.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex},
};

use common::locked;
use url::Url;

use super::{
    index,
    paths::{self, ArchiveName, MIRROR_LIST},
    suite::{ReleaseFile, Suite},
};
use crate::protocol::{
    ACCEPT_ANY, Archive, BINARY, BoxFuture, Document, Error, Metadata, MetadataRequest, Protocol,
    RegistryClient, Release, Result, SourcePackage, TEXT,
};

/// The files that describe a suite, in the order in which apt tries them.
const RELEASE_FILES: [&str; 2] = ["InRelease", "Release"];
const SIGNATURE_FILE: &str = "Release.gpg";
const MAX_SUITES: usize = 32;
const UNLISTED: Error = Error::Unlisted("no current index lists it; run `apt-get update`");

/// The protocol of apt's repositories.
#[derive(Default)]
pub(super) struct Repositories {
    /// Each repository, by the URL at which the sandbox asks for it.
    known: Mutex<HashMap<Url, Arc<Repository>>>,
}

struct Repository {
    /// Where its files are fetched from.
    url: Url,
    /// The folders of the suites that the config names.
    configured: Vec<String>,
    /// The suites that have been read, by their folders. Each stays until the client updates it.
    suites: Mutex<BTreeMap<String, Arc<Suite>>>,
}

impl Protocol for Repositories {
    fn find_archive<'a>(
        &'a self,
        client: &'a dyn RegistryClient,
        _url: &'a Url,
        path: Option<&'a str>,
    ) -> BoxFuture<'a, Result<Option<Archive>>> {
        Box::pin(async move {
            let Some(path) = path.map(paths::decode) else { return Ok(None) };
            let Some(name) = ArchiveName::parse(&path) else { return Ok(None) };
            let (repository, path) = self.locate(client, &path).await?;
            let found = repository.find_archive(client, &path, name.architecture).await;
            if found.is_err() {
                // A network rule may yet allow it, but not past a denial.
                client.vetting(name.package).await?.check_banned(name.version)?;
            }
            found.map(Some)
        })
    }

    fn serve_metadata<'a>(
        &'a self,
        client: &'a dyn RegistryClient,
        request: MetadataRequest<'a>,
    ) -> BoxFuture<'a, Result<Option<Metadata>>> {
        Box::pin(async move {
            let path = paths::decode(request.path);
            if mirror_lists(client).any(|list| list == path) {
                // The one mirror that apt hears of is the gateway, so that no download goes past it.
                let own_folder = client.url(&format!("{}/", request.path))?;
                return Ok(Some(Metadata::small(TEXT, format!("{own_folder}\n"))));
            }
            let (repository, path) = self.locate(client, &path).await?;
            repository.serve_index(client, &path).await
        })
    }
}

impl Repositories {
    /// Returns the repository that a path is in, and the path beneath that.
    async fn locate(
        &self,
        client: &dyn RegistryClient,
        path: &str,
    ) -> Result<(Arc<Repository>, String)> {
        let mirror_list = mirror_lists(client).find(|list| path.starts_with(&format!("{list}/")));
        let prefix = mirror_list.map(|list| format!("{list}/")).unwrap_or_default();
        let path_beneath = paths::simplify(&path[prefix.len()..]);
        let asked_url = client.url(&prefix)?;
        if let Some(known) = locked(&self.known).get(&asked_url) {
            return Ok((known.clone(), path_beneath));
        }

        let url = match mirror_list {
            Some(list) => {
                let check = |list: &Document| first_mirror(list).map(drop);
                first_mirror(&client.fetch(client.url(list)?, ACCEPT_ANY, check).await?)?
            }
            None => asked_url.clone(),
        };
        let folders = client.indexes().iter().filter(|index| !index.starts_with(MIRROR_LIST));
        let configured = folders.filter_map(|folder| folder.strip_prefix(&prefix));
        let configured = configured.take(MAX_SUITES).map(str::to_owned).collect();
        let repository = Arc::new(Repository { url, configured, suites: Mutex::default() });
        let repository = locked(&self.known).entry(asked_url).or_insert(repository).clone();
        Ok((repository, path_beneath))
    }
}

fn mirror_lists(client: &dyn RegistryClient) -> impl Iterator<Item = &str> {
    client.indexes().iter().filter_map(|index| index.strip_prefix(MIRROR_LIST))
}

fn first_mirror(list: &Document) -> Result<Url> {
    let text = String::from_utf8_lossy(&list.bytes);
    let mut first_words = text.lines().filter_map(|line| line.split_whitespace().next());
    let stated = first_words.find(|word| word.starts_with("http")).unwrap_or_default();
    let folder = format!("{}/", stated.trim_end_matches('/'));
    Url::parse(&folder).map_err(|_| Error::Malformed("list of mirrors"))
}

impl Repository {
    async fn serve_index(
        &self,
        client: &dyn RegistryClient,
        path: &str,
    ) -> Result<Option<Metadata>> {
        let (folder, file) = paths::split_file(path);
        let is_configured = self.configured.iter().any(|configured| configured == folder);
        if is_configured || paths::is_suite_folder(folder) {
            if RELEASE_FILES.contains(&file) {
                let (document, _) = self.fetch_release(client, folder, file).await?;
                return Ok(Some(document.into_reply(BINARY)));
            }
            if file == SIGNATURE_FILE {
                let signature = client.fetch(self.url_of(path)?, ACCEPT_ANY, |_| Ok(())).await?;
                return Ok(Some(signature.into_reply(BINARY)));
            }
        }

        let holding = self.folders().into_iter().filter(|folder| path.starts_with(folder));
        let Some(folder) = holding.max_by_key(String::len) else { return Ok(None) };
        let suite = self.suite(client, &folder).await?;
        let file = suite.fetch_for_client(client, &path[folder.len()..]).await?;
        Ok(file.map(|file| Metadata::from_file(BINARY, file)))
    }

    /// Looks for an archive in the lists of every known suite. A list that cannot be read fails the
    /// search only if no other has the archive.
    async fn find_archive(
        &self,
        client: &dyn RegistryClient,
        path: &str,
        architecture: Option<&str>,
    ) -> Result<Archive> {
        let mut first_error = None;
        let mut lists = Vec::new();
        for folder in self.folders() {
            match self.suite(client, &folder).await {
                Ok(suite) => {
                    let in_suite = suite.lists_for(path, architecture).into_iter();
                    lists.extend(in_suite.map(|list| (list, suite.clone())));
                }
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        lists.sort_by(|(a, _), (b, _)| a.cmp(b));

        for (list, suite) in lists {
            match self.find_in_list(client, &suite, &list.stem, path).await {
                Ok(Some(archive)) => return Ok(archive),
                Ok(None) | Err(Error::NotFound(_)) => {}
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        Err(first_error.unwrap_or(UNLISTED))
    }

    async fn find_in_list(
        &self,
        client: &dyn RegistryClient,
        suite: &Suite,
        stem: &str,
        path: &str,
    ) -> Result<Option<Archive>> {
        let table = suite.table(client, stem).await?;
        let entry = index::look_up(&table, path).map_err(|_| Error::Malformed("cached index"))?;
        let Some(entry) = entry else { return Ok(None) };
        let source = SourcePackage {
            name: entry.source_name,
            version: entry.source_version,
            distribution: suite.release.origin.clone(),
            distribution_version: suite.release.version.clone(),
        };
        let release = Release {
            version: entry.version,
            url: self.url_of(path)?.into(),
            hash: entry.hash,
            source: Some(Box::new(source)),
            ..Release::default()
        };
        Ok(Some(Archive { name: entry.name, release, sidecar: None }))
    }

    /// Returns the folders of the suites that the config names or the client has fetched.
    fn folders(&self) -> Vec<String> {
        let mut folders: Vec<_> = locked(&self.suites).keys().cloned().collect();
        folders.extend(self.configured.iter().cloned());
        folders.sort();
        folders.dedup();
        folders
    }

    /// Returns a suite, and reads it first if the client has not: apt may have its lists already.
    async fn suite(&self, client: &dyn RegistryClient, folder: &str) -> Result<Arc<Suite>> {
        if let Some(suite) = locked(&self.suites).get(folder) {
            return Ok(suite.clone());
        }
        for file in RELEASE_FILES {
            match self.fetch_release(client, folder, file).await {
                Err(Error::NotFound(_)) => {}
                fetched => return Ok(fetched?.1),
            }
        }
        self.remember(folder, ReleaseFile::default())
    }

    async fn fetch_release(
        &self,
        client: &dyn RegistryClient,
        folder: &str,
        file: &str,
    ) -> Result<(Document, Arc<Suite>)> {
        let url = self.url_of(&format!("{folder}{file}"))?;
        let check = |document: &Document| ReleaseFile::parse(document).map(drop);
        let document = client.fetch(url, ACCEPT_ANY, check).await?;
        let suite = self.remember(folder, ReleaseFile::parse(&document)?)?;
        Ok((document, suite))
    }

    fn remember(&self, folder: &str, release: ReleaseFile) -> Result<Arc<Suite>> {
        let suite = Arc::new(Suite::new(self.url_of(folder)?, release));
        let mut suites = locked(&self.suites);
        if suites.len() >= MAX_SUITES {
            suites.pop_first();
        }
        suites.insert(folder.to_owned(), suite.clone());
        Ok(suite)
    }

    fn url_of(&self, path: &str) -> Result<Url> {
        self.url.join(&paths::encode(path)).map_err(|_| Error::Refused("its URL is malformed"))
    }
}
