//! The lists of packages, `Packages` and `Sources`, as a table of their archives by path.

use std::io::{self, Write};

use super::{
    control::{Paragraph, Paragraphs},
    paths,
};
use crate::protocol::{
    Conversion, Hash, StoredFile,
    table::{Table, TableWriter},
    unpack::unpack,
};

/// Makes the table from a list in any compression.
pub(super) const TO_TABLE: Conversion = Conversion { name: "apt table 1", run: write_table };

#[rustfmt::skip]
const FIELDS: &[&str] = &[
    "Package", "Version", "Source",
    "Filename", "SHA512", "SHA256", "SHA1", "MD5sum",
    "Directory", "Checksums-Sha512", "Checksums-Sha256", "Checksums-Sha1", "Files",
];
/// For each algorithm, strongest first: its field in `Packages`, and its field in `Sources`.
const HASH_FIELDS: [(&str, [&str; 2]); 4] = [
    ("sha512", ["SHA512", "Checksums-Sha512"]),
    ("sha256", ["SHA256", "Checksums-Sha256"]),
    ("sha1", ["SHA1", "Checksums-Sha1"]),
    ("md5", ["MD5sum", "Files"]),
];

/// What a list says about one archive.
pub(super) struct Entry {
    pub name: String,
    pub version: String,
    pub source_name: String,
    pub source_version: String,
    pub hash: Option<Hash>,
}

/// Finds the archive at a decoded path beneath the repository.
pub(super) fn look_up(table: &Table, path: &str) -> io::Result<Option<Entry>> {
    let Some(row) = table.rows(path)?.into_iter().next() else { return Ok(None) };
    let Ok([name, version, source, algorithm, digest]) = <[String; 5]>::try_from(row) else {
        return Err(io::ErrorKind::InvalidData.into());
    };
    // The field is `NAME` or `NAME (VERSION)`, and is left out if both are the package's own.
    let mut source = source.split([' ', '(', ')']).filter(|word| !word.is_empty());
    let source_name = source.next().unwrap_or(&name).to_owned();
    let source_version = source.next().unwrap_or(&version).to_owned();
    let hash = Hash::from_hex(&algorithm, &digest);
    Ok(Some(Entry { name, version, source_name, source_version, hash }))
}

fn write_table(list: &StoredFile, output: &mut dyn Write) -> io::Result<()> {
    let mut paragraphs = Paragraphs::new(unpack(list.reader())?, FIELDS);
    let mut table = TableWriter::new(output);
    while let Some(paragraph) = paragraphs.read()? {
        if paragraph.get("Package").is_empty() {
            return Err(io::Error::other("a paragraph names no package"));
        }
        if paragraph.get("Filename").is_empty() {
            add_source_files(&paragraph, &mut table)?;
        } else {
            add_binary(&paragraph, &mut table)?;
        }
    }
    table.finish()
}

fn add_binary(paragraph: &Paragraph, table: &mut TableWriter<'_>) -> io::Result<()> {
    let mut hashes = HASH_FIELDS.iter().map(|(name, [field, _])| [*name, paragraph.get(field)]);
    let hash = hashes.find(|[_, digest]| !digest.is_empty()).unwrap_or_default();
    add_row(paragraph, paragraph.get("Filename"), hash, table)
}

/// Each line of the field is a digest, a size and a file's name.
fn add_source_files(paragraph: &Paragraph, table: &mut TableWriter<'_>) -> io::Result<()> {
    let stated = HASH_FIELDS.iter().find(|(_, [_, field])| !paragraph.get(field).is_empty());
    let Some((algorithm, [_, field])) = stated else { return Ok(()) };
    for line in paragraph.get(field).lines() {
        if let [digest, _size, file] = line.split_whitespace().collect::<Vec<_>>()[..] {
            let path = format!("{}/{file}", paragraph.get("Directory"));
            add_row(paragraph, &path, [algorithm, digest], table)?;
        }
    }
    Ok(())
}

fn add_row(
    paragraph: &Paragraph,
    path: &str,
    [algorithm, digest]: [&str; 2],
    table: &mut TableWriter<'_>,
) -> io::Result<()> {
    let [name, version, source] = ["Package", "Version", "Source"].map(|name| paragraph.get(name));
    table.add(&paths::simplify(path), &[name, version, source, algorithm, digest])
}
