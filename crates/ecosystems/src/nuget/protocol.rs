//! The protocol of NuGet's feeds. An archive is handed over as it is, so its signature stays valid.

use std::collections::HashMap;

use serde_json::{Value, json};
use url::Url;

use super::{
    registration::{self, Entry},
    service_index::{
        AUDIT_PAGE_PATH, AUDIT_PATH, CONTENT_PATH, FILE_NAME, REGISTRATION_PATH, SIGNATURES_PATH,
        ServiceIndex, fetch_json,
    },
    version,
};
use crate::{
    project::json::items,
    protocol::{
        Archive, BoxFuture, Error, JSON, Metadata, MetadataRequest, Protocol, RegistryClient,
        Release, Result, TEXT, is_same_file,
    },
};

const MAX_ID_BYTES: usize = 100;
const NO_SUCH_RESOURCE: Error = Error::NotFound("the feed has no such resource");

/// The protocol of NuGet's feeds.
pub(super) struct Feed;

impl Protocol for Feed {
    fn find_archive<'a>(
        &'a self,
        client: &'a dyn RegistryClient,
        url: &'a Url,
        path: Option<&'a str>,
    ) -> BoxFuture<'a, Result<Option<Archive>>> {
        Box::pin(find_package(client, url, path))
    }

    fn serve_metadata<'a>(
        &'a self,
        client: &'a dyn RegistryClient,
        request: MetadataRequest<'a>,
    ) -> BoxFuture<'a, Result<Option<Metadata>>> {
        Box::pin(serve(client, request.path))
    }
}

/// What a well-formed path asks for, other than an archive.
enum Request<'a> {
    ServiceIndex,
    Versions { id: &'a str },
    Registration { id: &'a str },
    Manifest { id: &'a str, version: &'a str },
    Audit,
    AuditPage(u8),
    Signatures,
}

impl<'a> Request<'a> {
    fn parse(path: &'a str) -> Option<Self> {
        if let Some(rest) = path.strip_prefix(CONTENT_PATH) {
            return match rest.split('/').collect::<Vec<_>>()[..] {
                [id, FILE_NAME] if is_id(id) => Some(Self::Versions { id }),
                [id, version, file]
                    if is_release(id, version) && file == format!("{id}.nuspec") =>
                {
                    Some(Self::Manifest { id, version })
                }
                _ => None,
            };
        }
        if let Some(rest) = path.strip_prefix(REGISTRATION_PATH) {
            let (id, FILE_NAME) = rest.split_once('/')? else { return None };
            return is_id(id).then_some(Self::Registration { id });
        }
        match path {
            FILE_NAME => Some(Self::ServiceIndex),
            AUDIT_PATH => Some(Self::Audit),
            SIGNATURES_PATH => Some(Self::Signatures),
            _ => path.strip_prefix(AUDIT_PAGE_PATH)?.parse().ok().map(Self::AuditPage),
        }
    }
}

/// In a path, an id is in lower case.
fn is_id(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "._-".contains(c);
    (1..=MAX_ID_BYTES).contains(&text.len())
        && !text.starts_with('.')
        && text.chars().all(is_allowed)
}

fn is_release(id: &str, version: &str) -> bool {
    is_id(id) && version::is_valid_in_path(version)
}

fn archive_path(id: &str, version: &str) -> String {
    format!("{id}/{version}/{id}.{version}.nupkg")
}

/// Takes the gateway's own URL for an archive, and the feed's, which some tools have stored.
async fn find_package(
    client: &dyn RegistryClient,
    url: &Url,
    path_on_registry: Option<&str>,
) -> Result<Option<Archive>> {
    let [_, version, id, _] = url.path().rsplitn(4, '/').collect::<Vec<_>>()[..] else {
        return Ok(None);
    };
    let path = archive_path(id, version);
    if !is_release(id, version) || !url.path().ends_with(&path) {
        return Ok(None);
    }
    let index = ServiceIndex::fetch(client).await?;
    let real_url = index.content_url(&path)?;
    let is_own_url = path_on_registry == Some(&format!("{CONTENT_PATH}{path}"));
    if !is_own_url && !is_same_file(real_url.as_str(), url) {
        return Ok(None);
    }

    let (mut release, entry) = look_up(client, &index, id, version).await?;
    let mut name = id.to_owned();
    if let Some(entry) = entry {
        if release.hash.is_none() && index.has_catalog() {
            release.hash = entry.fetch_hash(client).await?;
        }
        if entry.id.eq_ignore_ascii_case(id) {
            name = entry.id;
        }
    }
    release.url = real_url.into();
    Ok(Some(Archive { name, release, sidecar: None }))
}

/// Returns what the feed says about one version, with its entry if it is registered.
async fn look_up(
    client: &dyn RegistryClient,
    index: &ServiceIndex,
    id: &str,
    version: &str,
) -> Result<(Release, Option<Entry>)> {
    let version = version::normalise(version).unwrap_or_default();
    let entries = or_empty(registration::fetch_entries(client, index, id, Some(&version)).await)?;
    if let Some(entry) = entries.into_iter().find(|entry| entry.release.version == version) {
        return Ok((entry.release.clone(), Some(entry)));
    }
    // This also tells a version that the feed does not have from one that is too new.
    let modified = client.fetch_modified(index.content_url(&archive_path(id, &version))?).await?;
    let published = modified.or(registration::date_if_unregistered(index));
    Ok((Release { version, published, ..Release::default() }, None))
}

fn or_empty(entries: Result<Vec<Entry>>) -> Result<Vec<Entry>> {
    if matches!(entries, Err(Error::NotFound(_))) { Ok(Vec::new()) } else { entries }
}

async fn serve(client: &dyn RegistryClient, path: &str) -> Result<Option<Metadata>> {
    let Some(request) = Request::parse(path) else { return Ok(None) };
    let index = ServiceIndex::fetch(client).await?;
    let json = |text: String| Metadata::small(JSON, text);
    let reply = match request {
        Request::ServiceIndex => json(index.for_sandbox(client.base_url())),
        Request::Versions { id } => json(list_versions(client, &index, id).await?),
        Request::Registration { id } => json(write_registration(client, &index, id).await?),
        Request::Manifest { id, version } => {
            let (release, _) = look_up(client, &index, id, version).await?;
            client.vetting(id).await?.check(&release.version, release.published)?;
            let url = index.content_url(&format!("{id}/{version}/{id}.nuspec"))?;
            client.fetch_unchanged(url, TEXT).await?
        }
        Request::Audit => json(write_audit_index(client, &index).await?),
        Request::AuditPage(number) => {
            let pages = fetch_audit_pages(client, &index).await?;
            let url = pages.get(usize::from(number)).and_then(|page| page["@id"].as_str());
            let url = Url::parse(url.ok_or(NO_SUCH_RESOURCE)?).map_err(|_| NO_SUCH_RESOURCE)?;
            client.fetch_unchanged(url, JSON).await?
        }
        Request::Signatures => {
            client.fetch_unchanged(index.signatures_url().ok_or(NO_SUCH_RESOURCE)?, JSON).await?
        }
    };
    Ok(Some(reply))
}

/// Writes the list from which a restore picks a version.
async fn list_versions(
    client: &dyn RegistryClient,
    index: &ServiceIndex,
    id: &str,
) -> Result<String> {
    let list = fetch_json(client, index.content_url(&format!("{id}/{FILE_NAME}"))?).await?;
    let listed = list["versions"].as_array().ok_or(Error::Malformed("list of versions"))?;
    let versions: Vec<_> =
        listed.iter().filter_map(|item| version::normalise(item.as_str()?)).collect();

    let vetting = client.vetting(id).await?;
    let mut dates = HashMap::new();
    if versions.iter().any(|version| vetting.needs_date(version)) {
        for entry in or_empty(registration::fetch_entries(client, index, id, None).await)? {
            dates.insert(entry.release.version, entry.release.published);
        }
    }
    let mut releases = Vec::new();
    for version in versions {
        let published =
            dates.get(&version).copied().unwrap_or(registration::date_if_unregistered(index));
        releases.push(Release { version, published, ..Release::default() });
    }
    let is_kept = vetting.select(&releases)?;
    let kept = releases.iter().zip(is_kept).filter(|(_, is_kept)| *is_kept);
    let kept: Vec<_> = kept.map(|(release, _)| &release.version).collect();
    Ok(json!({ "versions": kept }).to_string())
}

/// Writes a registration that has all its entries in one page, so that no other URL is needed.
async fn write_registration(
    client: &dyn RegistryClient,
    index: &ServiceIndex,
    id: &str,
) -> Result<String> {
    let entries = registration::fetch_entries(client, index, id, None).await?;
    let releases: Vec<_> = entries.iter().map(|entry| entry.release.clone()).collect();
    let is_kept = client.vetting(id).await?.select(&releases)?;

    let base_url = client.base_url();
    let mut versions = Vec::new();
    let mut texts = Vec::new();
    for (entry, _) in entries.iter().zip(is_kept).filter(|(_, is_kept)| *is_kept) {
        let version = &entry.release.version;
        texts.push(
            entry.for_sandbox(&format!("{base_url}{CONTENT_PATH}{}", archive_path(id, version))),
        );
        versions.push(version);
    }
    let (Some(lower), Some(upper)) = (versions.first(), versions.last()) else {
        return Err(Error::NotFound("the package has no versions"));
    };
    let page_url = json!(format!("{base_url}{REGISTRATION_PATH}{id}/{FILE_NAME}#page"));
    Ok(format!(
        r#"{{"count":1,"items":[{{"@id":{page_url},"lower":"{lower}","upper":"{upper}","count":{},"items":[{}]}}]}}"#,
        texts.len(),
        texts.join(",")
    ))
}

/// Writes the list of the pages of vulnerabilities. A client downloads them whole, and sends nothing.
async fn write_audit_index(client: &dyn RegistryClient, index: &ServiceIndex) -> Result<String> {
    let mut pages = fetch_audit_pages(client, index).await?;
    for (number, page) in pages.iter_mut().enumerate() {
        page["@id"] = json!(format!("{}{AUDIT_PAGE_PATH}{number}", client.base_url()));
    }
    Ok(Value::Array(pages).to_string())
}

async fn fetch_audit_pages(
    client: &dyn RegistryClient,
    index: &ServiceIndex,
) -> Result<Vec<Value>> {
    let list = fetch_json(client, index.audit_url().ok_or(NO_SUCH_RESOURCE)?).await?;
    Ok(items(&list).filter(|page| page.is_object()).cloned().collect())
}
