//! Asks a registry when a file was last modified, for the protocols whose listings have no dates.

use std::time::SystemTime;

use hyper::{Method, StatusCode, header};
use url::Url;

use super::source::Source;
use crate::failure::Failure;

/// Returns the `Last-Modified` of what is at `url`. The answer is cached as a document is.
pub(super) async fn modified(source: Source<'_>, url: Url) -> Result<Option<SystemTime>, Failure> {
    let key = source.cache_key(&url, "date")?;
    let cache = &source.state.cache;
    if let Some((_, stated)) = cache.fresh_document(&key).and_then(|cached| cached.read()) {
        return Ok(parse(&stated));
    }
    let (response, _) = match source.read(Method::HEAD, url.clone(), None).await {
        Err(failure) if may_be_against_head(&failure) => {
            source.read(Method::GET, url.clone(), None).await?
        }
        answer => answer?,
    };
    let stated = response.headers().get(header::LAST_MODIFIED);
    let stated = stated.map_or(&[][..], |value| value.as_bytes());
    cache.add_document(&key, &url, stated, source.max_cache_bytes());
    Ok(parse(stated))
}

/// Some servers take no HEAD, and a signed download URL is often good for a GET alone.
fn may_be_against_head(failure: &Failure) -> bool {
    let statuses =
        [StatusCode::FORBIDDEN, StatusCode::METHOD_NOT_ALLOWED, StatusCode::NOT_IMPLEMENTED];
    matches!(failure, Failure::ErrorStatus(status, _) if statuses.contains(status))
}

/// A date that cannot be read counts as now, so that its release is too young to install.
fn parse(stated: &[u8]) -> Option<SystemTime> {
    if stated.is_empty() {
        return None;
    }
    let date = httpdate::parse_http_date(&String::from_utf8_lossy(stated));
    Some(date.unwrap_or_else(|_| SystemTime::now()))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_missing_date_is_told_from_one_that_cannot_be_read() {
        let day_two = SystemTime::UNIX_EPOCH + Duration::from_hours(24);
        assert_eq!(parse(b"Fri, 02 Jan 1970 00:00:00 GMT"), Some(day_two));
        assert_eq!(parse(b""), None);
        let before = SystemTime::now();
        assert!(parse(b"long ago") >= Some(before));
    }
}
