//! A gem's file in the compact index, which has a line for each version and platform:
//! `VERSION[-PLATFORM] DEPENDENCIES|checksum:HASH,ruby:RANGE,created_at:DATE`.

use std::{cmp::Ordering, collections::HashMap};

use serde::Deserialize;

use super::{names::GemFile, version};
use crate::protocol::{
    ACCEPT_ANY, BoxFuture, Document, Error, Hash, JSON, Metadata, RegistryClient, Release, Result,
    TEXT, Vetting, dating, parse_time,
};

/// The line after which the releases begin.
const HEADER_END: &str = "---\n";

/// A gem's file. Each release has the path of its archive as its URL.
pub(super) struct Info {
    lines: Vec<String>,
    /// The release of each line.
    pub releases: Vec<Release>,
}

/// One entry of the older API's list of a gem's versions.
#[derive(Deserialize)]
struct ApiVersion {
    number: String,
    platform: String,
    created_at: String,
}

impl Info {
    pub(super) async fn fetch(client: &dyn RegistryClient, name: &str) -> Result<Self> {
        let url = client.url(&format!("info/{name}"))?;
        let document = client.fetch(url, ACCEPT_ANY, |document| lines(document).map(drop)).await?;
        let mut info = Self { lines: Vec::new(), releases: Vec::new() };
        for line in lines(&document)? {
            info.lines.push(line.to_owned());
            info.releases.push(parse_line(name, line));
        }
        Ok(info)
    }

    /// Fills in missing dates from the registry's API. Many registries have none, so no failure counts.
    pub(super) async fn add_dates_from_api(&mut self, client: &dyn RegistryClient, name: &str) {
        if self.releases.iter().all(|release| release.published.is_some()) {
            return;
        }
        let Ok(url) = client.url(&format!("api/v1/versions/{name}.json")) else { return };
        let Ok(document) = client.fetch(url, JSON, |_| Ok(())).await else { return };
        let listed: Vec<ApiVersion> = serde_json::from_slice(&document.bytes).unwrap_or_default();
        let mut dates = HashMap::new();
        for entry in &listed {
            let file = GemFile { name, version: &entry.number, platform: Some(&entry.platform) };
            dates.insert(file.path(), parse_time(&entry.created_at));
        }
        for release in &mut self.releases {
            release.published = release.published.or(dates.get(&release.url).copied());
        }
    }
}

/// Serves a gem's file without what may not be installed.
///
/// It is served even if nothing is left. Bundler reads the file of every gem that any version ever
/// depended on, and gives up at the first refusal.
pub(super) async fn serve(client: &dyn RegistryClient, name: &str) -> Result<Metadata> {
    let mut info = Info::fetch(client, name).await?;
    let vetting = client.vetting(name).await?;
    if info.releases.iter().any(|release| vetting.needs_date(&release.version)) {
        info.add_dates_from_api(client, name).await;
    }
    let withheld = withhold(client, &*vetting, info.releases.clone()).await?;
    let mut text = HEADER_END.to_owned();
    for (line, release) in info.lines.iter().zip(&info.releases) {
        if withheld.iter().all(|path| *path != release.url) {
            text.push_str(line);
            text.push('\n');
        }
    }
    Ok(Metadata::small(TEXT, text))
}

/// Logs the releases of one gem that may not be installed, and returns their paths. One that has no
/// date is dated by its archive.
pub(super) async fn withhold(
    client: &dyn RegistryClient,
    vetting: &dyn Vetting,
    mut releases: Vec<Release>,
) -> Result<Vec<String>> {
    releases.retain(|release| version::compare(&release.version, "0").is_some());
    releases.sort_by(highest_first);
    let (mut withheld, undated): (Vec<_>, Vec<_>) =
        releases.into_iter().partition(|release| release.published.is_some());
    withheld.retain(|release| vetting.check(&release.version, release.published).is_err());
    let fetch_date = |release: &Release| -> BoxFuture<'_, _> {
        let url = client.url(&release.url);
        Box::pin(async move { client.fetch_modified(url?).await })
    };
    withheld.append(&mut dating::find_withheld(client, vetting, &undated, &fetch_date).await);
    if let Some(highest) = withheld.first() {
        vetting.report_withheld(withheld.len(), highest)?;
    }
    Ok(withheld.into_iter().map(|release| release.url).collect())
}

fn highest_first(a: &Release, b: &Release) -> Ordering {
    version::compare(&b.version, &a.version).unwrap_or(Ordering::Equal)
}

fn lines(document: &Document) -> Result<impl Iterator<Item = &str>> {
    let text = str::from_utf8(&document.bytes).unwrap_or_default();
    let mut lines = text.lines();
    if !lines.any(|line| line == HEADER_END.trim_end()) {
        return Err(Error::Malformed("index"));
    }
    Ok(lines.filter(|line| !line.is_empty()))
}

fn parse_line(name: &str, line: &str) -> Release {
    let file = GemFile::new(name, line.split(' ').next().unwrap_or(line));
    let mut release =
        Release { version: file.version.to_owned(), url: file.path(), ..Release::default() };
    let fields = line.split_once('|').map_or("", |(_, fields)| fields);
    for (key, value) in fields.split(',').filter_map(|field| field.split_once(':')) {
        match key {
            "checksum" if !value.is_empty() => {
                let digest = hex::decode(value).unwrap_or_default();
                release.hash = Some(Hash { algorithm: "sha256", digest });
            }
            "created_at" => release.published = Some(parse_time(value)),
            _ => {}
        }
    }
    release
}
