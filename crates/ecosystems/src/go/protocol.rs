//! The protocol of Go's module proxies and checksum databases.

use std::{collections::HashMap, sync::Mutex};

use common::locked;
use url::Url;

use super::{
    info::fetch_info,
    list,
    paths::{self, Query},
};
use crate::{
    protocol::{
        Archive, BoxFuture, Document, JSON, Metadata, MetadataRequest, Protocol, RegistryClient,
        Release, Result, TEXT, Vetting,
    },
    semantic_version,
};

const MAX_REMEMBERED_MODULES: usize = 10_000;

/// The protocol of Go's module proxies and checksum databases.
#[derive(Default)]
pub(super) struct ModuleProxy {
    /// The version of each module that the sandbox was last given.
    served_versions: Mutex<HashMap<String, String>>,
}

impl Protocol for ModuleProxy {
    fn find_archive<'a>(
        &'a self,
        client: &'a dyn RegistryClient,
        _url: &'a Url,
        path: Option<&'a str>,
    ) -> BoxFuture<'a, Result<Option<Archive>>> {
        Box::pin(find_zip(client, path))
    }

    fn serve_metadata<'a>(
        &'a self,
        client: &'a dyn RegistryClient,
        request: MetadataRequest<'a>,
    ) -> BoxFuture<'a, Result<Option<Metadata>>> {
        Box::pin(self.serve(client, request.path))
    }

    fn parse_listing(&self, document: &Document) -> Result<Vec<Release>> {
        list::parse(document)
    }
}

impl ModuleProxy {
    async fn serve(&self, client: &dyn RegistryClient, path: &str) -> Result<Option<Metadata>> {
        let checksum_path = if client.only_checksums() {
            paths::checksum_path(path)
        } else {
            paths::proxied_checksum_path(path)
        };
        if let Some(path) = checksum_path {
            return Ok(Some(client.fetch_unchanged(client.url(&path)?, TEXT).await?));
        }
        let Some((module, query)) = parse_query(client, path) else { return Ok(None) };
        let vetting = client.vetting(&module).await?;
        let reply = match &query {
            Query::List => list::serve(client, &module, &*vetting).await?,
            Query::Latest => self.serve_latest(client, &module, &*vetting).await?,
            Query::Mod(_) => {
                client.fetch_unchanged(client.url(&query.path(&module))?, TEXT).await?
            }
            Query::Info(_) => {
                let (document, release) = fetch_info(client, &module, &query).await?;
                vetting.check(&release.version, release.published)?;
                self.remember(&module, &release.version);
                document.into_reply(JSON)
            }
            Query::Zip(_) => return Ok(None),
        };
        Ok(Some(reply))
    }

    /// `go` asks for this when it finds no tag. If the newest commit is refused, the answer is the
    /// version that is in use already: an error would fail `go get -u`, and a 404 would lead to the
    /// next proxy.
    async fn serve_latest(
        &self,
        client: &dyn RegistryClient,
        module: &str,
        vetting: &dyn Vetting,
    ) -> Result<Metadata> {
        let (document, newest) = fetch_info(client, module, &Query::Latest).await?;
        let Err(refusal) = vetting.check(&newest.version, newest.published) else {
            self.remember(module, &newest.version);
            return Ok(document.into_reply(JSON));
        };
        drop(document);
        let Some(version) = self.version_in_use(module, vetting) else { return Err(refusal) };
        // The refusal stands if that version cannot be had, since a 404 must not reach the client.
        let Ok((document, in_use)) = fetch_info(client, module, &Query::Info(version)).await else {
            return Err(refusal);
        };
        vetting.check(&in_use.version, in_use.published)?;
        vetting.report_withheld(1, &newest)?;
        Ok(document.into_reply(JSON))
    }

    /// Returns the highest version that the project pins or that the sandbox was last given.
    fn version_in_use(&self, module: &str, vetting: &dyn Vetting) -> Option<String> {
        let served = locked(&self.served_versions).get(module).cloned();
        let in_use = vetting.pins().iter().cloned().chain(served);
        let usable =
            in_use.filter(|version| paths::is_version(version) && !vetting.is_banned(version));
        usable.max_by(|a, b| semantic_version::compare_or_by_text(a, b))
    }

    fn remember(&self, module: &str, version: &str) {
        let mut served = locked(&self.served_versions);
        if served.len() < MAX_REMEMBERED_MODULES {
            served.insert(module.to_owned(), version.to_owned());
        }
    }
}

/// A module's archive is always on the proxy itself.
async fn find_zip(client: &dyn RegistryClient, path: Option<&str>) -> Result<Option<Archive>> {
    let Some(path) = path else { return Ok(None) };
    let Some((module, Query::Zip(version))) = parse_query(client, path) else { return Ok(None) };
    let (_, mut release) = fetch_info(client, &module, &Query::Info(version.clone())).await?;
    if release.version != version {
        return Ok(None);
    }
    release.url = client.url(&Query::Zip(version).path(&module))?.into();
    Ok(Some(Archive { name: module, release, sidecar: None }))
}

fn parse_query(client: &dyn RegistryClient, path: &str) -> Option<(String, Query)> {
    if client.only_checksums() { None } else { Query::parse(path) }
}
