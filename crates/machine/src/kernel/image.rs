//! Reads a kernel's release from its image.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

/// An x86 image has this mark, and then the offset of its version.
const X86_MARK: (usize, &[u8]) = (0x202, b"HdrS");
const X86_VERSION_POINTER: usize = 0x20e;
/// That offset counts from here.
const X86_SETUP_START: usize = 0x200;
const X86_HEADER_BYTES: u64 = 128 << 10;
/// The start of an uncompressed kernel's first message.
const BANNER: &[u8] = b"Linux version ";
const MAX_IMAGE_BYTES: u64 = 128 << 20;
const MAX_RELEASE_BYTES: usize = 64;
/// A compressed image for arm64 starts as a gzip file or as an EFI program.
const COMPRESSED_MARKS: [&[u8]; 2] = [b"\x1f\x8b", b"MZ"];

/// Returns the release of the kernel in a file, or `None` if it holds no kernel.
pub(super) fn release(path: &Path) -> io::Result<Option<String>> {
    if !path.metadata()?.is_file() {
        return Ok(None);
    }
    let mut file = File::open(path)?;
    let mut bytes = Vec::new();
    (&mut file).take(X86_HEADER_BYTES).read_to_end(&mut bytes)?;
    if let Some(release) = from_x86_header(&bytes) {
        return Ok(Some(release));
    }
    file.take(MAX_IMAGE_BYTES).read_to_end(&mut bytes)?;
    let is_compressed = COMPRESSED_MARKS.iter().any(|mark| bytes.starts_with(mark));
    Ok(from_banner(&bytes).or_else(|| from_name(path).filter(|_| is_compressed)))
}

fn from_x86_header(bytes: &[u8]) -> Option<String> {
    let (offset, mark) = X86_MARK;
    if !bytes.get(offset..)?.starts_with(mark) {
        return None;
    }
    let pointer = u16::from_le_bytes(*bytes.get(X86_VERSION_POINTER..)?.first_chunk()?);
    first_word(bytes.get(X86_SETUP_START + usize::from(pointer)..)?)
}

fn from_banner(bytes: &[u8]) -> Option<String> {
    (0..bytes.len()).find_map(|start| first_word(bytes[start..].strip_prefix(BANNER)?))
}

/// Distributions name an image `vmlinuz-RELEASE` or `RELEASE/vmlinuz`.
fn from_name(path: &Path) -> Option<String> {
    let name = path.file_name()?.as_encoded_bytes();
    match name.strip_prefix(b"vmlinuz-") {
        Some(release) => first_word(release),
        None => first_word(path.parent()?.file_name()?.as_encoded_bytes()),
    }
}

/// Returns the first word if it can be a release, which becomes the name of a folder.
fn first_word(bytes: &[u8]) -> Option<String> {
    let word = bytes.split(|byte| b" \0".contains(byte)).next()?;
    let is_plain = word.iter().all(|byte| byte.is_ascii_alphanumeric() || b"._+-~".contains(byte));
    let is_release = is_plain && word.first()?.is_ascii_digit() && word.len() <= MAX_RELEASE_BYTES;
    is_release.then(|| String::from_utf8_lossy(word).into_owned())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn x86_image(version: &str) -> Vec<u8> {
        let mut bytes = vec![0; 0x300];
        bytes[0x202..0x206].copy_from_slice(b"HdrS");
        bytes[0x20f] = 1;
        bytes.extend(version.as_bytes());
        bytes
    }

    #[test]
    fn the_release_comes_from_the_header_the_banner_or_the_name() {
        let folder = tempfile::tempdir().unwrap();
        for (name, content, expected) in [
            ("vmlinuz-5", x86_image("6.1.0-9-cloud (a@b) #1"), Some("6.1.0-9-cloud")),
            ("Image", b"..Linux version %s ..Linux version 6.8+ (a@b)".to_vec(), Some("6.8+")),
            ("vmlinuz-6.9-generic", b"\x1f\x8b..".to_vec(), Some("6.9-generic")),
            ("vmlinuz-6.9-generic", b"some text".to_vec(), None),
            ("a", x86_image("6/../../etc"), None),
            ("a", x86_image("")[..0x20f].to_vec(), None),
            ("a", Vec::new(), None),
        ] {
            let path = folder.path().join(name);
            fs::write(&path, content).unwrap();
            assert_eq!(release(&path).unwrap().as_deref(), expected, "{name}");
        }
        assert_eq!(release(folder.path()).unwrap(), None);
    }
}
