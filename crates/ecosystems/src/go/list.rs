//! Serves a module's list of versions, without those that may not be installed.

use super::{
    info::fetch_info,
    paths::{Query, is_version},
};
use crate::{
    protocol::{
        ACCEPT_ANY, BoxFuture, Document, Error, Metadata, RegistryClient, Release, Result, TEXT,
        Vetting, dating,
    },
    semantic_version,
};

/// Returns one release for each version in a list, with no date.
pub(super) fn parse(document: &Document) -> Result<Vec<Release>> {
    let text = str::from_utf8(&document.bytes).map_err(|_| Error::Malformed("list of versions"))?;
    let first_words = text.lines().filter_map(|line| line.split(' ').next());
    let versions = first_words.filter(|word| is_version(word));
    Ok(versions
        .map(|version| Release { version: version.to_owned(), ..Release::default() })
        .collect())
}

/// Serves the list, with the highest version first.
pub(super) async fn serve(
    client: &dyn RegistryClient,
    module: &str,
    vetting: &dyn Vetting,
) -> Result<Metadata> {
    let url = client.url(&Query::List.path(module))?;
    let document = client.fetch(url, ACCEPT_ANY, |document| parse(document).map(drop)).await?;
    let mut releases = parse(&document)?;
    // Dating takes more documents, which must not wait for the memory that this one has.
    drop(document);
    releases.sort_by(|a, b| semantic_version::compare_or_by_text(&b.version, &a.version));
    let fetch_date = |release: &Release| -> BoxFuture<'_, _> {
        let query = Query::Info(release.version.clone());
        Box::pin(async move { Ok(fetch_info(client, module, &query).await?.1.published) })
    };
    let withheld = dating::find_withheld(client, vetting, &releases, &fetch_date).await;
    if let Some(newest) = withheld.first() {
        vetting.report_withheld(withheld.len(), newest)?;
    }

    let mut list = String::new();
    for release in &releases {
        if withheld.iter().all(|other| other.version != release.version) {
            list += &format!("{}\n", release.version);
        }
    }
    Ok(Metadata::small(TEXT, list))
}
