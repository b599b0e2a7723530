//! Reads records in the OSV format, and decides which versions they affect.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{ecosystem::Ecosystem, project::json::items, protocol::SourcePackage};

/// The words with which databases class a record as malware. The numbered weaknesses are "embedded
/// malicious code" and its kinds.
const MALWARE_MARKS: [&str; 10] = [
    "malicious",
    "malware",
    "malicious-packages-origins",
    "CWE-506",
    "CWE-507",
    "CWE-508",
    "CWE-509",
    "CWE-510",
    "CWE-511",
    "CWE-512",
];

/// What one OSV record says about one package. It is stored in the index of advisories.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Advisory {
    /// The record's identifier, such as `MAL-2024-1`.
    pub id: String,
    /// Whether the package is malware, and not merely vulnerable.
    pub malware: bool,
    /// The affected versions that the record lists one by one.
    pub versions: Vec<String>,
    /// The events of each affected range: `introduced`, `fixed` or `last_affected`, and a version.
    pub ranges: Vec<Vec<(String, String)>>,
    /// The record's own name for the ecosystem, if that names one release, as `Debian:12` does.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub release: String,
}

/// An advisory, with the package that it is about.
pub struct AffectedPackage {
    /// The package's ecosystem.
    pub ecosystem: Ecosystem,
    /// The package's name, as the record spells it.
    pub name: String,
    /// What the record says about it.
    pub advisory: Advisory,
}

impl Advisory {
    /// Says whether `version` is affected. For malware, one that cannot be compared is, and so is
    /// every version if the record names none.
    pub fn affects(&self, ecosystem: Ecosystem, version: &str) -> bool {
        if self.versions.is_empty() && self.ranges.is_empty() {
            return self.malware;
        }
        let is_listed =
            self.versions.iter().any(|listed| ecosystem.is_same_version(listed, version));
        let covers =
            |events: &Vec<_>| is_in_range(ecosystem, version, events).unwrap_or(self.malware);
        is_listed || self.ranges.iter().any(covers)
    }

    /// Says whether a distribution's source package is affected.
    pub fn affects_source(&self, ecosystem: Ecosystem, source: &SourcePackage) -> bool {
        let applies = self.malware || !self.is_for_another_release(ecosystem, source);
        applies && self.affects(ecosystem, &source.version)
    }

    /// Each release of a distribution mends a flaw in a version of its own. If it is not known where
    /// a package belongs, the records of all releases apply.
    fn is_for_another_release(&self, ecosystem: Ecosystem, source: &SourcePackage) -> bool {
        let Some((distribution, rest)) = self.release.split_once(':') else { return false };
        if source.distribution.parse() != Ok(ecosystem) {
            return false;
        }
        let own_name = source.distribution.split(' ').next().unwrap_or_default();
        let is_same_version = |part: &str| {
            let after = source.distribution_version.strip_prefix(part);
            source.distribution_version.is_empty()
                || after.is_some_and(|after| !after.starts_with(|c: char| c.is_ascii_digit()))
        };
        // Any further word, as in `Ubuntu:Pro:FIPS:22.04:LTS`, names a separate set of packages.
        let fits = |part: &str| ["Pro", "LTS"].contains(&part) || is_same_version(part);
        !distribution.eq_ignore_ascii_case(own_name) || !rest.split(':').all(fits)
    }
}

/// Events come in any order, and the latest one that the version has passed decides.
/// Returns `None` if the version cannot be compared with one of them.
fn is_in_range(ecosystem: Ecosystem, version: &str, events: &[(String, String)]) -> Option<bool> {
    let mut latest_version = None;
    let mut is_affected = false;
    for (kind, event_version) in events {
        let order = compare(ecosystem, event_version, version)?;
        let is_passed = if kind == "last_affected" { order.is_lt() } else { order.is_le() };
        let is_later = latest_version.is_none_or(|latest| {
            let order = compare(ecosystem, event_version, latest);
            order == Some(Ordering::Greater) || (order == Some(Ordering::Equal) && kind != "fixed")
        });
        if is_passed && is_later {
            latest_version = Some(event_version.as_str());
            is_affected = kind == "introduced";
        }
    }
    Some(is_affected)
}

/// In OSV, `0` comes before every version.
fn compare(ecosystem: Ecosystem, a: &str, b: &str) -> Option<Ordering> {
    match (a, b) {
        ("0", "0") => Some(Ordering::Equal),
        ("0", _) => Some(Ordering::Less),
        (_, "0") => Some(Ordering::Greater),
        _ => ecosystem.compare(a, b),
    }
}

/// Returns the packages that one record affects. A withdrawn record affects none, and packages of
/// unknown ecosystems are left out.
pub fn read_record(text: &str) -> serde_json::Result<Vec<AffectedPackage>> {
    let record: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
    let Some(id) = record["id"].as_str() else { return Ok(Vec::new()) };
    if !record["withdrawn"].is_null() {
        return Ok(Vec::new());
    }
    let ids = [vec![id.to_owned()], texts(&record["aliases"]), texts(&record["upstream"])].concat();
    let is_malware = ids.iter().any(|id| id.starts_with("MAL-")) || is_classed_as_malware(&record);

    let mut packages = Vec::new();
    for affected in items(&record["affected"]) {
        let package = &affected["package"];
        let stated_ecosystem = package["ecosystem"].as_str().unwrap_or_default();
        let Ok(ecosystem) = stated_ecosystem.parse() else { continue };
        let Some(name) = package["name"].as_str() else { continue };
        let version_ranges = items(&affected["ranges"]).filter(|range| range["type"] != "GIT");
        let mut advisory = Advisory {
            id: id.to_owned(),
            malware: is_malware || is_classed_as_malware(affected),
            versions: texts(&affected["versions"]),
            ranges: version_ranges.map(read_events).collect(),
            release: String::new(),
        };
        if stated_ecosystem.contains(':') {
            advisory.release = stated_ecosystem.to_owned();
            // Distributions also list every version in their ranges, which would swell the index.
            if !advisory.malware && !advisory.ranges.is_empty() {
                advisory.versions.clear();
            }
        }
        packages.push(AffectedPackage { ecosystem, name: name.to_owned(), advisory });
    }
    Ok(packages)
}

fn read_events(range: &Value) -> Vec<(String, String)> {
    items(&range["events"]).filter_map(read_event).collect()
}

fn read_event(event: &Value) -> Option<(String, String)> {
    for kind in ["introduced", "fixed", "last_affected"] {
        if let Some(version) = event[kind].as_str() {
            return Some((kind.to_owned(), version.to_owned()));
        }
    }
    None
}

fn texts(list: &Value) -> Vec<String> {
    items(list).filter_map(Value::as_str).map(str::to_owned).collect()
}

/// OSV has no field for malware, so each database says it somewhere in a part of its own.
/// `entry` is a record, or one of the packages that it affects.
fn is_classed_as_malware(entry: &Value) -> bool {
    has_malware_mark(&entry["database_specific"]) || has_malware_mark(&entry["ecosystem_specific"])
}

fn has_malware_mark(value: &Value) -> bool {
    let is_mark = |word: &str| MALWARE_MARKS.iter().any(|mark| mark.eq_ignore_ascii_case(word));
    match value {
        Value::String(word) => is_mark(word),
        Value::Array(values) => values.iter().any(has_malware_mark),
        Value::Object(fields) => fields.iter().any(|(key, value)| {
            let is_set = *value == true || value.as_array().is_some_and(|list| !list.is_empty());
            (is_set && is_mark(key)) || has_malware_mark(value)
        }),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// `events` is like `introduced=0 fixed=1.2.0`.
    fn advisory(events: &str) -> Advisory {
        let pairs = events.split(' ').map(|event| event.split_once('=').unwrap());
        let events = pairs.map(|(kind, version)| (kind.to_owned(), version.to_owned())).collect();
        Advisory { ranges: vec![events], ..Advisory::default() }
    }

    #[test]
    fn ranges_are_read_as_osv_defines_them() {
        let advisory = advisory(
            "fixed=1.2.0 introduced=0 introduced=2.0.0 last_affected=2.1.0 introduced=3.0.0 last_affected=3.0.0",
        );
        for (version, expected) in [
            ("0.0.0-a", true),
            ("1.2.0-rc.1", true),
            ("1.2.0", false),
            ("2.1.0", true),
            ("2.1.1", false),
            ("3.0.0", true),
            ("3.0.1", false),
            ("odd", false),
        ] {
            assert_eq!(advisory.affects("npm".parse().unwrap(), version), expected, "{version}");
        }
    }

    #[test]
    fn a_doubt_counts_against_malware() {
        let pypi = "pypi".parse().unwrap();
        let with_range = Advisory { malware: true, ..advisory("introduced=1.0 fixed=2.0") };
        assert!(with_range.affects(pypi, "odd"));
        assert!(!with_range.affects(pypi, "2.0"));
        assert!(Advisory { malware: true, ..Advisory::default() }.affects(pypi, "1.0"));
        assert!(!Advisory::default().affects(pypi, "1.0"));
    }

    #[test]
    fn malware_is_known_however_its_database_marks_it() {
        let malicious = json!({ "categories": ["malicious"] });
        let weakness = json!({ "cwes": [{ "cweId": "CWE-506" }] });
        let flaw = json!({ "categories": ["denial-of-service"], "malicious": false });
        for (mut record, about_package, expected) in [
            (json!({ "id": "MAL-1" }), &Value::Null, true),
            (json!({ "id": "DB-1", "aliases": ["MAL-1"] }), &Value::Null, true),
            (json!({ "id": "DB-1", "database_specific": malicious }), &Value::Null, true),
            (json!({ "id": "DB-1" }), &malicious, true),
            (json!({ "id": "DB-1" }), &weakness, true),
            (json!({ "id": "DB-1" }), &flaw, false),
        ] {
            let package = json!({ "ecosystem": "crates.test", "name": "a" });
            record["affected"] =
                json!([{ "package": package, "database_specific": about_package }]);
            let packages = read_record(&record.to_string()).unwrap();
            assert_eq!(packages[0].advisory.malware, expected, "{record}");
        }
    }

    #[test]
    fn a_flaw_in_one_release_of_a_distribution_is_not_held_against_another() {
        for (release, distribution, version, expected) in [
            ("Debian:12", "Debian", "12.4", true),
            ("Debian:12", "Debian", "12-updates", true),
            ("Debian:12", "Debian", "", true),
            ("Debian:12", "Own mirror", "3", true),
            ("Ubuntu:Pro:22.04:LTS", "Ubuntu", "22.04", true),
            ("Debian:13", "Debian", "12.4", false),
            ("Debian:1", "Debian", "12.4", false),
            ("Ubuntu:22.04:LTS", "Debian", "", false),
            ("Ubuntu:Pro:FIPS:22.04:LTS", "Ubuntu", "22.04", false),
        ] {
            let source = SourcePackage {
                name: "a".into(),
                version: "1:1.0~rc1-1".into(),
                distribution: distribution.into(),
                distribution_version: version.into(),
            };
            let flaw = Advisory { release: release.into(), ..advisory("introduced=0 fixed=1:1.0") };
            let apt = release.parse().unwrap();
            assert_eq!(flaw.affects_source(apt, &source), expected, "{release} {source:?}");
            assert!(Advisory { malware: true, ..flaw }.affects_source(apt, &source));
        }
    }

    #[test]
    fn a_withdrawn_record_affects_nothing() {
        let affected = json!([{ "package": { "ecosystem": "npm", "name": "a" } }]);
        let record = json!({ "id": "MAL-1", "withdrawn": "2024-01-01", "affected": affected });
        assert!(read_record(&record.to_string()).unwrap().is_empty());
    }
}
