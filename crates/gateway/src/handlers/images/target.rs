//! Recognises the requests of the OCI distribution API that only read.

use ecosystems::protocol::Hash;

const MAX_NAME_BYTES: usize = 255;
const MAX_TAG_BYTES: usize = 128;
/// The algorithms of the OCI image format, each with the length of its digest in hexadecimal.
const ALGORITHMS: [(&str, usize); 2] = [("sha256", 64), ("sha512", 128)];

/// What a path asks for.
#[derive(Debug, PartialEq)]
pub(super) enum Target<'a> {
    /// `/v2/`, with which a client asks whether it must log in.
    Ping,
    /// Something in the repository of this name.
    In(&'a str, Item<'a>),
}

/// Something that a repository holds.
#[derive(Debug, PartialEq)]
pub(super) enum Item<'a> {
    /// The manifest or index that has this tag.
    Tagged(&'a str),
    /// The manifest or index that has this digest.
    Manifest(Hash),
    /// A layer or a configuration.
    Blob(Hash),
    /// The list of its tags.
    Tags,
    /// The list of the manifests that refer to another, such as its signatures.
    Referrers,
}

impl<'a> Target<'a> {
    /// Returns `None` for every path that is not exactly one of the API's.
    pub(super) fn parse(path: &'a str) -> Option<Self> {
        let rest = path.strip_prefix("/v2/")?;
        if rest.is_empty() {
            return Some(Self::Ping);
        }
        let (rest, last) = rest.rsplit_once('/')?;
        let (name, kind) = rest.rsplit_once('/')?;
        let item = match (kind, parse_digest(last)) {
            ("manifests", Some(digest)) => Item::Manifest(digest),
            ("manifests", None) if is_tag(last) => Item::Tagged(last),
            ("blobs", Some(digest)) => Item::Blob(digest),
            ("referrers", Some(_)) => Item::Referrers,
            ("tags", None) if last == "list" => Item::Tags,
            _ => return None,
        };
        is_name(name).then_some(Self::In(name, item))
    }
}

/// Parses `ALGORITHM:HEX`.
pub(super) fn parse_digest(text: &str) -> Option<Hash> {
    let (stated, digits) = text.split_once(':')?;
    let (algorithm, _) = ALGORITHMS.into_iter().find(|known| *known == (stated, digits.len()))?;
    let digest = hex::decode(digits).ok().filter(|digest| hex::encode(digest) == digits)?;
    Some(Hash { algorithm, digest })
}

/// Writes a digest as `ALGORITHM:HEX`.
pub(super) fn digest_text(digest: &Hash) -> String {
    format!("{}:{}", digest.algorithm, hex::encode(&digest.digest))
}

/// A name becomes part of a token's scope, where a colon, comma or space could ask for more.
fn is_name(name: &str) -> bool {
    let is_letter = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_component = |component: &str| {
        component.starts_with(is_letter)
            && component.ends_with(is_letter)
            && component.chars().all(|c| is_letter(c) || "._-".contains(c))
    };
    name.len() <= MAX_NAME_BYTES && name.split('/').all(is_component)
}

fn is_tag(tag: &str) -> bool {
    let is_letter = |c: char| c.is_ascii_alphanumeric() || c == '_';
    tag.len() <= MAX_TAG_BYTES
        && tag.starts_with(is_letter)
        && tag.chars().all(|c| is_letter(c) || ".-".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_well_formed_reads_of_a_repository_are_recognised() {
        let digest = format!("sha256:{}", "ab".repeat(32));
        let hash = || parse_digest(&digest).unwrap();
        assert_eq!(digest_text(&hash()), digest);
        for (path, expected) in [
            ("/v2/", Some(Target::Ping)),
            ("/v2/a/blobs/manifests/V_1.0", Some(Target::In("a/blobs", Item::Tagged("V_1.0")))),
            ("/v2/a-b/manifests/@", Some(Target::In("a-b", Item::Manifest(hash())))),
            ("/v2/a/blobs/@", Some(Target::In("a", Item::Blob(hash())))),
            ("/v2/a/referrers/@", Some(Target::In("a", Item::Referrers))),
            ("/v2/a/tags/list", Some(Target::In("a", Item::Tags))),
            ("/v2/_catalog", None),
            ("/v2/a/blobs/uploads/1", None),
            ("/v2/a/blobs/latest", None),
            ("/v2/a/blobs/@0", None),
            ("/v2/a/blobs/sha1:abababababababababababababababababababab", None),
            ("/v2/a:push/manifests/1", None),
            ("/v2/a%20b/manifests/1", None),
            ("/v2/a/../b/manifests/1", None),
            ("/v2/a//b/manifests/1", None),
            ("/v2/a/manifests/..", None),
            ("/v2//manifests/1", None),
            ("/v1/a/manifests/1", None),
        ] {
            assert_eq!(Target::parse(&path.replace('@', &digest)), expected, "{path}");
        }
        assert_eq!(parse_digest(&digest.replace('b', "B")), None);
    }
}
