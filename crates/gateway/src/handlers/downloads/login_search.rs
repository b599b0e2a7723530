//! Looks for a registry's login in its replies. Metadata can name any page of the registry as an
//! archive, and a page may echo the request's headers.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, BufReader, Read, Seek},
    sync::{Arc, Mutex},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use common::locked;
use secrets::{Secret, SecretDetector};

use crate::http::compression::Coding;

/// An archive is unpacked no further than this for the search.
const MAX_UNPACKED_BYTES: usize = 1 << 30;
const ZIP_MAGIC: &[u8] = b"PK\x03\x04";
const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";
/// How a packed file begins. The last three are xz, bzip2 and ar.
const PACKED_MAGICS: [&[u8]; 6] = [ZIP_MAGIC, GZIP_MAGIC, ZSTD_MAGIC, b"\xfd7zX", b"BZh", b"!<ar"];

/// The search for each login, built when it is first needed.
#[derive(Default)]
pub(crate) struct LoginSearches(Mutex<HashMap<String, Arc<LoginSearch>>>);

impl LoginSearches {
    /// `header` is the whole value of `Authorization`.
    pub(crate) fn get(&self, header: &Secret) -> Arc<LoginSearch> {
        let mut searches = locked(&self.0);
        let search = searches.entry(header.expose().to_owned());
        search.or_insert_with(|| Arc::new(LoginSearch::new(header.expose()))).clone()
    }
}

/// A search for the forms in which one login may come back.
pub(crate) struct LoginSearch {
    /// Finds the forms that no package holds by chance.
    unmistakable: SecretDetector,
    /// Also finds a weak password by itself, which may be a word in a package's code.
    all: SecretDetector,
}

impl LoginSearch {
    /// `header` is the whole value of `Authorization`.
    pub(crate) fn new(header: &str) -> Self {
        let (scheme, token) = header.split_once(' ').unwrap_or(("", header));
        let mut texts = vec![header.to_owned()];
        let mut secret = token.to_owned();
        if scheme.eq_ignore_ascii_case("basic")
            && let Ok(decoded) = STANDARD.decode(token)
            && let Ok(pair) = String::from_utf8(decoded)
            && let Some((user, password)) = pair.split_once(':')
        {
            secret = if password.is_empty() { user.to_owned() } else { password.to_owned() };
            texts.push(token.trim_end_matches('=').to_owned());
            texts.push(pair);
        }
        let keys = [Secret::new(token), Secret::new(&secret)];
        let unmistakable = SecretDetector::for_login(&texts, &keys);
        texts.push(secret);
        Self { unmistakable, all: SecretDetector::for_login(&texts, &keys) }
    }

    pub(crate) fn is_in_document(&self, bytes: &[u8]) -> bool {
        is_in_content(&self.unmistakable, io::Cursor::new(bytes), None).unwrap_or(true)
    }

    /// `coding` is the one that the reply stated. What is not packed is no real archive, so a weak
    /// password in it counts too.
    pub(crate) fn is_in_archive(&self, file: &File, coding: Option<Coding>) -> io::Result<bool> {
        let mut file = BufReader::new(file);
        let magic = read_magic(&mut file)?;
        let is_packed = PACKED_MAGICS.iter().any(|known| magic.starts_with(known));
        let detector = if is_packed { &self.unmistakable } else { &self.all };
        is_in_content(detector, file, coding)
    }
}

/// Returns the first bytes of the content, and leaves it at its start.
fn read_magic(content: &mut (impl Read + Seek)) -> io::Result<Vec<u8>> {
    let mut magic = Vec::new();
    content.rewind()?;
    content.by_ref().take(4).read_to_end(&mut magic)?;
    content.rewind()?;
    Ok(magic)
}

fn coding_of(magic: &[u8]) -> Option<Coding> {
    let known = [(GZIP_MAGIC, Coding::Gzip), (ZSTD_MAGIC, Coding::Zstd)];
    known.into_iter().find(|(start, _)| magic.starts_with(start)).map(|(_, coding)| coding)
}

/// Searches the bytes themselves, and whatever they unpack to. What is damaged is searched as far as
/// it can be unpacked.
fn is_in_content(
    detector: &SecretDetector,
    mut content: impl Read + Seek,
    stated_coding: Option<Coding>,
) -> io::Result<bool> {
    let magic = read_magic(&mut content)?;
    let mut scan = Scan { detector: detector.clone(), is_found: false, bytes_left: usize::MAX };
    scan.read(&mut content)?;

    scan.bytes_left = MAX_UNPACKED_BYTES;
    if let Some(coding) = stated_coding.or(coding_of(&magic)) {
        content.rewind()?;
        let _ = coding.decompress(content, |piece| scan.push(piece));
    } else if magic.starts_with(ZIP_MAGIC)
        && let Ok(mut archive) = zip::ZipArchive::new(content)
    {
        for position in 0..archive.len() {
            if let Ok(mut member) = archive.by_index(position) {
                let _ = scan.read(&mut member);
            }
        }
    }
    Ok(scan.is_found)
}

/// One pass over some content, which ends at a find or when it has no bytes left.
struct Scan {
    detector: SecretDetector,
    is_found: bool,
    bytes_left: usize,
}

impl Scan {
    /// Scans the next piece, and says whether to go on.
    fn push(&mut self, piece: &[u8]) -> bool {
        self.is_found |= self.detector.finds(piece);
        self.bytes_left = self.bytes_left.saturating_sub(piece.len());
        !self.is_found && self.bytes_left > 0
    }

    fn read(&mut self, source: &mut impl Read) -> io::Result<()> {
        let mut buffer = [0; 16 << 10];
        loop {
            let length = source.read(&mut buffer)?;
            if length == 0 || !self.push(&buffer[..length]) {
                return Ok(());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_is_found_in_part_or_escaped_and_ordinary_text_is_not_taken_for_it() {
        let basic = |pair: &str| format!("Basic {}", STANDARD.encode(pair));
        let key = "Bearer cmVmdGtuOjAxOjE3Zq8x+7Lm2Pw9Rt4Yv6+Bn1Kc3Hd5+Jf0Gs2A+x9==";
        for (header, text, is_found) in [
            (key.into(), key.replace('+', "\\u002B"), true),
            (key.into(), key.replace('+', "&#43;"), true),
            (key.into(), STANDARD.encode(format!("a: {key}")), true),
            (key.into(), "such as Bearer cmVmdGtuOjAxOjE3...".into(), false),
            ("Bearer short".into(), "authorization: Bearer short".into(), true),
            (basic("me:pass1"), basic("me:pass1").replace("Basic ", ""), true),
            (basic("me:pass1"), hex::encode(basic("me:pass1")), true),
            (basic("me:Zq8x7Lm2Pw9Rt4Yv6"), "Zq8x7Lm2Pw9Rt4Yv6".into(), true),
            (basic("maintainer:password"), "a maintainer needs a password".into(), false),
        ] {
            assert_eq!(
                LoginSearch::new(&header).is_in_document(text.as_bytes()),
                is_found,
                "{text}"
            );
        }
    }
}
