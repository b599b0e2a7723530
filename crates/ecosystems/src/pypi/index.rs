//! Reads and writes one project's page of a simple index, in JSON or in HTML.
//!
//! Each file has its own date, because a wheel can be added to an old release.

use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use url::Url;

use super::{
    html::{Entry, read_anchor, write_anchor},
    names::split_file_name,
};
use crate::protocol::{Document, Error, Hash, Release, Result, parse_time};

const MALFORMED: Error = Error::Malformed("index");

/// The two forms of a page.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum PageFormat {
    Json,
    Html,
}

impl PageFormat {
    pub(super) fn content_type(self) -> &'static str {
        match self {
            Self::Json => "application/vnd.pypi.simple.v1+json",
            Self::Html => "text/html; charset=utf-8",
        }
    }
}

#[derive(Deserialize)]
struct JsonPage<'a> {
    #[serde(borrow)]
    files: Vec<&'a RawValue>,
}

/// Returns one release for each file on the page.
pub(super) fn parse_releases(document: &Document) -> Result<Vec<Release>> {
    let mut releases = Vec::new();
    visit_entries(document, |entry| releases.push(read_release(&entry)))?;
    Ok(releases)
}

fn read_release(entry: &Entry) -> Release {
    let text = |key: &str| entry.get(key).and_then(Value::as_str);
    let stated_digest = |algorithm: &str| {
        let digest = entry.get("hashes")?.get(algorithm)?.as_str()?;
        Some(hex::decode(digest).unwrap_or_default())
    };
    let version =
        text("filename").and_then(split_file_name).map_or("unknown", |(_, version)| version);
    Release {
        version: version.to_owned(),
        url: text("url").unwrap_or_default().to_owned(),
        hash: Hash::strongest(stated_digest),
        published: text("upload-time").map(parse_time),
        ..Release::default()
    }
}

/// Writes a new page with the files that are kept. `is_kept` has the order of [`parse_releases`].
pub(super) fn write_page(
    document: &Document,
    project: &str,
    is_kept: &[bool],
    format: PageFormat,
) -> Result<Vec<u8>> {
    let mut page = String::with_capacity(document.bytes.len() + 200);
    page += &match format {
        PageFormat::Json => {
            format!(r#"{{"meta":{{"api-version":"1.0"}},"name":"{project}","files":["#)
        }
        PageFormat::Html => "<!DOCTYPE html>\n<html><body>\n".into(),
    };
    let mut is_kept = is_kept.iter();
    visit_entries(document, |entry| {
        if is_kept.next() == Some(&true) {
            page += &match format {
                PageFormat::Json => format!("{},", Value::Object(entry)),
                PageFormat::Html => write_anchor(&entry),
            };
        }
    })?;
    if page.ends_with(',') {
        page.pop();
    }
    page += match format {
        PageFormat::Json => "]}",
        PageFormat::Html => "</body></html>\n",
    };
    Ok(page.into_bytes())
}

/// Calls `visit` with each entry, with its URL made absolute. A page may be too large to keep them all.
fn visit_entries(document: &Document, mut visit: impl FnMut(Entry)) -> Result<()> {
    let text = str::from_utf8(&document.bytes).map_err(|_| MALFORMED)?;
    let text = text.trim_start_matches('\u{feff}').trim_start();
    if text.starts_with('{') {
        let page: JsonPage<'_> = serde_json::from_str(text).map_err(|_| MALFORMED)?;
        for file in page.files {
            let entry = serde_json::from_str(file.get()).map_err(|_| MALFORMED)?;
            visit(with_absolute_url(entry, &document.url).ok_or(MALFORMED)?);
        }
        return Ok(());
    }

    let lower_case = text.to_ascii_lowercase();
    if !lower_case.contains("<a") && !lower_case.contains("<html") {
        return Err(MALFORMED);
    }
    for (start, opening) in lower_case.match_indices("<a") {
        let tag = &text[start + opening.len()..];
        if tag.starts_with(char::is_whitespace)
            && let Some(entry) = read_anchor(tag)
            && let Some(entry) = with_absolute_url(entry, &document.url)
        {
            visit(entry);
        }
    }
    Ok(())
}

fn with_absolute_url(mut entry: Entry, page_url: &Url) -> Option<Entry> {
    let mut url = page_url.join(entry.get("url")?.as_str()?).ok()?;
    url.set_fragment(None);
    entry.insert("url".into(), String::from(url).into());
    Some(entry)
}
