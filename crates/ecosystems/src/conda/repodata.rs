//! `repodata.json`, which lists every archive of one channel for one platform.
//!
//! It can have hundreds of megabytes, so it is only ever streamed: once into a table of its archives,
//! and once for each client, with the releases that may not be installed marked as such.

use std::{
    borrow::Cow,
    io::{self, BufRead, Write},
    time::{Duration, SystemTime},
};

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{paths::ArchiveName, scanner::Scanner};
use crate::protocol::{
    BulkVetting, Conversion, Hash, Release, StoredFile, Vetting,
    table::{Table, TableWriter},
    unpack::unpack,
};

/// Makes the table from repodata in any compression. Its key is a package's name.
pub(super) const TO_TABLE: Conversion = Conversion { name: "conda table 1", run: write_table };

/// The members that hold a record for each archive.
const SECTIONS: [&str; 2] = ["packages", "packages.conda"];
/// The members that are passed on as they are. An unknown one may list releases, so it is left out.
const COPIED_MEMBERS: [&str; 3] = ["removed", "repodata_version", "signatures"];
/// The member of `info` that says where the archives are, and the table's key for it.
const BASE_URL: &str = "base_url";
const BASE_URL_KEY: &str = "";
/// A timestamp above this, which is in the year 9999, is in milliseconds.
const MAX_SECONDS: u64 = 253_402_300_799;

/// The parts of a record that vetting needs.
#[derive(Deserialize)]
struct Record<'a> {
    #[serde(borrow)]
    name: Cow<'a, str>,
    #[serde(borrow)]
    version: Cow<'a, str>,
    sha256: Option<&'a str>,
    md5: Option<&'a str>,
    /// When it was built, by the word of whoever built it.
    timestamp: Option<f64>,
    /// When the registry first listed it.
    indexed_timestamp: Option<f64>,
}

impl<'a> Record<'a> {
    /// Returns `None` if it cannot be read, or if it is for another package than its file's name says.
    fn parse(file: &str, json: &'a [u8]) -> Option<Self> {
        let record: Self = serde_json::from_slice(json).ok()?;
        if ArchiveName::parse(file)?.package == record.name { Some(record) } else { None }
    }

    /// Returns when it was published, in seconds since 1970. Zero means that it is not known.
    fn seconds(&self) -> u64 {
        let stated = self.indexed_timestamp.or(self.timestamp).unwrap_or_default() as u64;
        if stated > MAX_SECONDS { (stated / 1000).min(MAX_SECONDS) } else { stated }
    }
}

fn to_time(seconds: u64) -> Option<SystemTime> {
    if seconds == 0 { None } else { Some(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)) }
}

/// Returns the releases of a package. The URL of each is only its file's name.
pub(super) fn releases(table: &Table, package: &str) -> io::Result<Vec<Release>> {
    let mut releases = Vec::new();
    for row in table.rows(package)? {
        let Ok([url, version, seconds, algorithm, digest]) = <[String; 5]>::try_from(row) else {
            return Err(io::ErrorKind::InvalidData.into());
        };
        let published = to_time(seconds.parse().map_err(io::Error::other)?);
        let hash = Hash::from_hex(&algorithm, &digest);
        releases.push(Release { version, url, hash, published, ..Release::default() });
    }
    Ok(releases)
}

/// Returns where the archives are, if that is not beside the repodata. It may be a relative URL.
pub(super) fn base_url(table: &Table) -> io::Result<Option<String>> {
    Ok(table.rows(BASE_URL_KEY)?.into_iter().flatten().next())
}

fn write_table(repodata: &StoredFile, output: &mut dyn Write) -> io::Result<()> {
    let mut scanner = Scanner::new(unpack(repodata.reader())?);
    let mut table = TableWriter::new(output);
    scanner.enter_object()?;
    while let Some(member) = scanner.next_key()? {
        if SECTIONS.contains(&member.as_str()) {
            add_section(&mut scanner, &mut table)?;
        } else if member == "info" {
            let info: Value = serde_json::from_slice(scanner.read_value()?)?;
            if let Some(url) = info[BASE_URL].as_str() {
                table.add(BASE_URL_KEY, &[url])?;
            }
        } else {
            scanner.copy_value(&mut io::sink())?;
        }
    }
    table.finish()
}

fn add_section(scanner: &mut Scanner<impl BufRead>, table: &mut TableWriter<'_>) -> io::Result<()> {
    scanner.enter_object()?;
    while let Some(file) = scanner.next_key()? {
        let Some(record) = Record::parse(&file, scanner.read_value()?) else { continue };
        let [algorithm, digest] = match (record.sha256, record.md5) {
            (Some(digest), _) => ["sha256", digest],
            (None, Some(digest)) => ["md5", digest],
            (None, None) => ["", ""],
        };
        let seconds = record.seconds().to_string();
        table.add(&record.name, &[&file, &record.version, &seconds, algorithm, digest])?;
    }
    Ok(())
}

/// Writes the repodata that a client gets.
pub(super) fn write_vetted(
    repodata: &StoredFile,
    policy: &dyn BulkVetting,
    output: &mut dyn Write,
) -> io::Result<()> {
    let mut scanner = Scanner::new(unpack(repodata.reader())?);
    scanner.enter_object()?;
    let mut object = ObjectWriter::begin(output)?;
    while let Some(member) = scanner.next_key()? {
        if SECTIONS.contains(&member.as_str()) {
            write_section(&mut scanner, policy, object.member(&member)?)?;
        } else if member == "info" {
            // The client then asks the channel itself for archives, and the gateway knows where they are.
            let mut info: Value = serde_json::from_slice(scanner.read_value()?)?;
            if let Some(fields) = info.as_object_mut() {
                fields.remove(BASE_URL);
            }
            serde_json::to_writer(object.member(&member)?, &info)?;
        } else if COPIED_MEMBERS.contains(&member.as_str()) {
            scanner.copy_value(object.member(&member)?)?;
        } else {
            scanner.copy_value(&mut io::sink())?;
        }
    }
    object.end()
}

/// A release that may not be installed stays, and depends on a package that cannot exist. A solver
/// then passes it over, or else names that package, and so the reason, in its error. Had it been left
/// out, a solver might turn to another channel's package of the same name.
fn write_section(
    scanner: &mut Scanner<impl BufRead>,
    policy: &dyn BulkVetting,
    output: &mut dyn Write,
) -> io::Result<()> {
    scanner.enter_object()?;
    let mut section = ObjectWriter::begin(output)?;
    let mut last_package: Option<(String, Box<dyn Vetting + '_>)> = None;
    while let Some(file) = scanner.next_key()? {
        let json = scanner.read_value()?;
        let Some(record) = Record::parse(&file, json) else { continue };
        // The records of one package are next to each other.
        let (name, vetting) = match last_package.take() {
            Some((name, vetting)) if name == record.name => (name, vetting),
            _ => {
                let vetting = policy.for_package(&record.name);
                let vetting =
                    vetting.map_err(|_| io::Error::other("the advisories cannot be read"))?;
                (record.name.to_string(), vetting)
            }
        };
        let output = section.member(&file)?;
        match impossible_dependency(&record, &*vetting) {
            Some(dependency) => {
                let mut fields: Map<String, Value> = serde_json::from_slice(json)?;
                fields.insert("depends".into(), json!([dependency]));
                serde_json::to_writer(output, &fields)?;
            }
            None => output.write_all(json)?,
        }
        last_package = Some((name, vetting));
    }
    section.end()
}

/// Returns `None` if the release may be installed. A name that begins with two underscores is a
/// virtual package, which describes the system and does not come from a channel.
fn impossible_dependency(record: &Record<'_>, vetting: &dyn Vetting) -> Option<&'static str> {
    let published = to_time(record.seconds());
    if vetting.check(&record.version, published).is_ok() {
        None
    } else if vetting.is_banned(&record.version) {
        Some("__cofferdam_refuses_it_as_denied_or_malware")
    } else if published.is_some() {
        Some("__cofferdam_refuses_it_as_too_young")
    } else {
        Some("__cofferdam_refuses_it_as_undated")
    }
}

/// Writes the punctuation of a JSON object.
struct ObjectWriter<'a> {
    output: &'a mut dyn Write,
    is_empty: bool,
}

impl<'a> ObjectWriter<'a> {
    fn begin(output: &'a mut dyn Write) -> io::Result<Self> {
        output.write_all(b"{")?;
        Ok(Self { output, is_empty: true })
    }

    /// Writes a key, and returns where to write its value.
    fn member(&mut self, key: &str) -> io::Result<&mut dyn Write> {
        if !self.is_empty {
            self.output.write_all(b",")?;
        }
        self.is_empty = false;
        serde_json::to_writer(&mut *self.output, key)?;
        self.output.write_all(b":")?;
        Ok(&mut *self.output)
    }

    fn end(self) -> io::Result<()> {
        self.output.write_all(b"}")
    }
}
