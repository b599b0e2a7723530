//! Finds what to leave out of a list of versions that has no dates, where each date costs a request.
//!
//! A client may pick any version in a list: a range takes the highest of an older minor version. So
//! a short list is dated whole. In a long one, each minor version is dated from its top down to the
//! first release that is old enough.

use std::time::{Duration, SystemTime};

use futures_util::{StreamExt, future::BoxFuture, stream};

use super::{
    client::{RegistryClient, Vetting},
    error::Result,
    release::Release,
};

const MAX_DATED_WHOLE: usize = 32;
const MAX_MINOR_VERSIONS: usize = 256;
const MAX_REQUESTS_AT_ONCE: usize = 8;
/// What is not dated by then stays in the list, and is vetted when it is fetched.
const DATING_TIMEOUT: Duration = Duration::from_secs(30);

/// A function that asks the registry when a release was published.
pub(crate) type FetchDate<'a> =
    dyn Fn(&'a Release) -> BoxFuture<'a, Result<Option<SystemTime>>> + Sync + 'a;

/// Returns the releases that are banned or too young, the latter with their dates. `releases` has
/// the highest version first, and so has the result.
pub(crate) async fn find_withheld<'a>(
    client: &dyn RegistryClient,
    vetting: &dyn Vetting,
    releases: &'a [Release],
    fetch_date: &FetchDate<'a>,
) -> Vec<Release> {
    // In a short list, each release is a series by itself.
    let is_long = releases.len() > MAX_DATED_WHOLE;
    let all_series = releases.chunk_by(|a, b| is_long && major_and_minor(a) == major_and_minor(b));
    let mut searches = Vec::new();
    for series in all_series.take(MAX_MINOR_VERSIONS) {
        searches.push(find_young_at_top(vetting, series, fetch_date));
    }
    let results = stream::iter(searches).buffer_unordered(MAX_REQUESTS_AT_ONCE);
    let young: Vec<Release> = results.take_until(client.timer(DATING_TIMEOUT)).concat().await;

    let mut withheld = Vec::new();
    for release in releases {
        let is_same =
            |dated: &&Release| dated.version == release.version && dated.url == release.url;
        if let Some(dated) = young.iter().find(is_same) {
            withheld.push(dated.clone());
        } else if vetting.is_banned(&release.version) {
            withheld.push(release.clone());
        }
    }
    withheld
}

async fn find_young_at_top<'a>(
    vetting: &dyn Vetting,
    series: &'a [Release],
    fetch_date: &FetchDate<'a>,
) -> Vec<Release> {
    let mut young = Vec::new();
    for release in series.iter().take(MAX_DATED_WHOLE) {
        if !vetting.needs_date(&release.version) {
            continue;
        }
        // Registries list versions that they cannot serve. One of those must not spoil the list.
        let Ok(published) = fetch_date(release).await else { continue };
        if vetting.check(&release.version, published).is_err() {
            young.push(Release { published, ..release.clone() });
        } else if !has_qualifier(&release.version) {
            break;
        }
    }
    young
}

/// Says whether a version is more than numbers, as a prerelease is. A lower one may then be younger.
fn has_qualifier(version: &str) -> bool {
    let without_build = version.split('+').next().unwrap_or(version);
    without_build.trim_start_matches('v').contains(|c: char| !c.is_ascii_digit() && c != '.')
}

fn major_and_minor(release: &Release) -> Vec<&str> {
    release.version.split('.').take(2).collect()
}
