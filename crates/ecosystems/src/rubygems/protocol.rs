//! The protocol of gem servers: the compact index, the old indexes, specifications and archives.

use url::Url;

use super::{
    full_index,
    info::{self, Info},
    names::{GemFile, is_name},
};
use crate::protocol::{
    Archive, BINARY, BoxFuture, Error, Metadata, MetadataRequest, Protocol, RegistryClient,
    Release, Result, TEXT,
};

/// The protocol of gem servers.
pub(super) struct GemServer;

impl Protocol for GemServer {
    fn find_archive<'a>(
        &'a self,
        client: &'a dyn RegistryClient,
        _url: &'a Url,
        path: Option<&'a str>,
    ) -> BoxFuture<'a, Result<Option<Archive>>> {
        let stem = path.and_then(|path| path.strip_prefix("gems/")?.strip_suffix(".gem"));
        Box::pin(find_gem(client, stem.unwrap_or_default()))
    }

    fn serve_metadata<'a>(
        &'a self,
        client: &'a dyn RegistryClient,
        request: MetadataRequest<'a>,
    ) -> BoxFuture<'a, Result<Option<Metadata>>> {
        Box::pin(serve(client, request.path))
    }
}

/// A request for a range gets the whole file, with no tag, which Bundler then takes in place of its
/// copy. `versions` states the checksum of each gem's unfiltered file. A filtered one never has that,
/// so Bundler asks for it again each time, and sees a version once it is old enough or is allowed.
async fn serve(client: &dyn RegistryClient, path: &str) -> Result<Option<Metadata>> {
    let specification =
        path.strip_prefix("quick/Marshal.4.8/").and_then(|rest| rest.strip_suffix(".gemspec.rz"));
    if let Some(stem) = specification {
        return serve_specification(client, stem, path).await;
    }
    if let Some(name) = path.strip_prefix("info/").filter(|name| is_name(name)) {
        return Ok(Some(info::serve(client, name).await?));
    }
    let reply = match path {
        "versions" | "names" => client.fetch_unchanged(client.url(path)?, TEXT).await?,
        // Older versions of `gem` take any answer here to mean that there is a compact index.
        "" => {
            client.fetch_modified(client.url("versions")?).await?;
            Metadata::small(TEXT, String::new())
        }
        // Its query could carry anything. After a 404, clients use the old indexes.
        "api/v1/dependencies" => return Err(Error::NotFound("the dependency API is not served")),
        _ if full_index::FILES.contains(&path) => full_index::serve(client, path).await?,
        _ => return Ok(None),
    };
    Ok(Some(reply))
}

async fn serve_specification(
    client: &dyn RegistryClient,
    stem: &str,
    path: &str,
) -> Result<Option<Metadata>> {
    let Some(Archive { name, release, .. }) = find_gem(client, stem).await? else {
        return Ok(None);
    };
    client.vetting(&name).await?.check(&release.version, release.published)?;
    Ok(Some(client.fetch_unchanged(client.url(path)?, BINARY).await?))
}

/// Finds the release whose file has this name, without its ending.
async fn find_gem(client: &dyn RegistryClient, stem: &str) -> Result<Option<Archive>> {
    let readings = GemFile::readings(stem);
    let Some(likeliest) = readings.first() else { return Ok(None) };
    let path = format!("gems/{stem}.gem");
    for file in &readings {
        if let Some(release) = find_in_index(client, file.name, &path).await? {
            return Ok(Some(to_archive(client, file.name, release).await?));
        }
    }

    // With no index to say which gem it is, every reading must pass.
    let release =
        Release { version: likeliest.version.to_owned(), url: path, ..Release::default() };
    let archive = to_archive(client, likeliest.name, release).await?;
    for file in &readings[1..] {
        client.vetting(file.name).await?.check(file.version, archive.release.published)?;
    }
    Ok(Some(archive))
}

async fn find_in_index(
    client: &dyn RegistryClient,
    name: &str,
    path: &str,
) -> Result<Option<Release>> {
    let mut info = match Info::fetch(client, name).await {
        Err(Error::NotFound(_)) => return Ok(None),
        other => other?,
    };
    info.releases.retain(|release| release.url == path);
    info.add_dates_from_api(client, name).await;
    Ok(info.releases.pop())
}

/// Makes the release's path a URL. If the index gives no date, the archive's own counts.
async fn to_archive(
    client: &dyn RegistryClient,
    name: &str,
    mut release: Release,
) -> Result<Archive> {
    let url = client.url(&release.url)?;
    if release.published.is_none() {
        release.published = client.fetch_modified(url.clone()).await?;
    }
    release.url = url.into();
    Ok(Archive { name: name.to_owned(), release, sidecar: None })
}
