//! The Go module proxy and checksum database. A proxy states no hashes; `go` checks them itself.

use percent_encoding::percent_decode_str;
use policy::Ecosystem;
use serde::Deserialize;

use super::{
    Source,
    archive::Archive,
    garbage,
    listing::{Release, parse_time},
    upstream::Document,
};
use crate::{http::Reply, state::Failure};

const ANYTHING: &str = "*/*";
const TEXT: &str = "text/plain";
/// A list has no dates, so each costs a request. Past this many young versions, the rest are left
/// to be refused when they are fetched.
const MOST_DATED: usize = 32;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Info {
    version: String,
    time: Option<String>,
}

/// In a URL, each capital is `!` and its small letter.
fn unescape(text: &str) -> Option<String> {
    let text = percent_decode_str(text).decode_utf8().ok()?;
    let is_plain = !text.contains("..")
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.~/!+".contains(c));
    let mut parts = text.split('!').filter(|_| is_plain);
    let first = parts.next()?.to_owned();
    parts.try_fold(first, |text, part| Some(text + &part.get(..1)?.to_uppercase() + &part[1..]))
}

/// `rest` names a `.info` or `@latest`.
async fn info(source: &Source<'_>, rest: &str) -> Result<(Document, Release), Failure> {
    let read = |document: &Document| {
        serde_json::from_slice::<Info>(&document.bytes).map_err(|_| garbage("version info"))
    };
    let (document, Info { version, time }) =
        source.document(source.url(rest)?, ANYTHING, read).await?;
    Ok((
        document,
        Release {
            version,
            url: String::new(),
            hash: None,
            published: time.as_deref().map(parse_time),
            has_scripts: false,
        },
    ))
}

fn is_of_checksums(path: &str) -> bool {
    ["latest", "supported"].contains(&path)
        || ["lookup/", "tile/"].iter().any(|start| path.starts_with(start))
}

pub(super) async fn metadata(source: Source<'_>, rest: &str) -> Result<Option<Reply>, Failure> {
    let as_it_is = || async {
        Ok(Some(
            source.document(source.url(rest)?, ANYTHING, |_| Ok(())).await?.0.reply(TEXT, None),
        ))
    };
    let proxied = rest.strip_prefix("sumdb/").and_then(|rest| Some(rest.split_once('/')?.1));
    if let Some(path) = proxied.or(source.registry.only_checksums.then_some(rest)) {
        return if is_of_checksums(path) { as_it_is().await } else { Ok(None) };
    }
    let Some((escaped, file)) =
        rest.split_once("/@v/").or(rest.strip_suffix("/@latest").map(|module| (module, ".info")))
    else {
        return Ok(None);
    };
    let Some(module) =
        unescape(escaped).filter(|_| unescape(file).is_some() && !file.contains('/'))
    else {
        return Ok(None);
    };
    let vetting = source.vetting(&module).await?;
    if file.ends_with(".mod") {
        return as_it_is().await;
    } else if file.ends_with(".info") {
        let (document, release) = info(&source, rest).await?;
        vetting.check(&release.version, release.published)?;
        return Ok(Some(document.reply("application/json", None)));
    } else if file != "list" {
        return Ok(None);
    }

    let read = |document: &Document| {
        let listed = str::from_utf8(&document.bytes)
            .map_err(|_| garbage("list of versions"))?
            .lines()
            .filter_map(|line| line.split(' ').next());
        let is_version = |version: &&str| Ecosystem::Go.compare(version, version).is_some();
        Ok(listed.filter(is_version).map(str::to_owned).collect::<Vec<_>>())
    };
    let (document, mut versions) = source.document(source.url(rest)?, ANYTHING, read).await?;
    versions.sort_by(|a, b| Ecosystem::Go.compare(b, a).unwrap_or(b.cmp(a)));
    let (mut list, mut refusals, mut is_settled) = (String::new(), Vec::new(), false);
    for (position, version) in versions.iter().enumerate() {
        let mut verdict = vetting.check_reputation(version);
        if verdict.is_ok() && !is_settled && position < MOST_DATED {
            verdict = vetting.check(
                version,
                info(&source, &format!("{escaped}/@v/{version}.info")).await?.1.published,
            );
            is_settled = verdict.is_ok() && !version.contains('-');
        }
        match verdict {
            Ok(()) => list += &format!("{version}\n"),
            Err(refusal) => refusals.push(refusal),
        }
    }
    refusals
        .first()
        .map_or(Ok(()), |newest| source.report_withheld(&module, refusals.len(), newest))?;
    Ok(Some(document.reply(TEXT, Some(list.into()))))
}

pub(super) async fn archive(
    source: Source<'_>,
    rest: Option<&str>,
) -> Result<Option<Archive>, Failure> {
    let Some(stem) =
        rest.and_then(|rest| rest.strip_suffix(".zip")).filter(|_| !source.registry.only_checksums)
    else {
        return Ok(None);
    };
    let Some((Some(name), Some(version))) =
        stem.split_once("/@v/").map(|(module, version)| (unescape(module), unescape(version)))
    else {
        return Ok(None);
    };
    let (_, release) = info(&source, &format!("{stem}.info")).await?;
    let url = source.url(&format!("{stem}.zip"))?.into();
    Ok((release.version == version).then_some(Archive {
        name,
        release: Release { url, ..release },
        sidecar: None,
    }))
}
