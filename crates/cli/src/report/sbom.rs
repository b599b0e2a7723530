//! Writes the packages that a sandbox fetched as a software bill of materials, in CycloneDX 1.6.

use std::{collections::BTreeMap, time::SystemTime};

use audit::{Package, Tally};
use ecosystems::Ecosystem;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

/// The characters that are percent-encoded in a package URL's name and version.
const PURL_ESCAPES: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'/').remove(b':');

/// Returns the whole document for the project called `project`.
pub fn render(tally: &Tally, project: &str) -> Value {
    let tool =
        json!({ "type": "application", "name": "cofferdam", "version": env!("CARGO_PKG_VERSION") });
    let components: Vec<_> = tally.packages.values().map(component).collect();
    json!({
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {
            "timestamp": humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
            "tools": { "components": [tool] },
            "component": { "type": "application", "name": project },
        },
        "components": components,
        "vulnerabilities": vulnerabilities(tally),
    })
}

/// Lists each advisory once, with the packages that it affects.
fn vulnerabilities(tally: &Tally) -> Vec<Value> {
    let mut affected = BTreeMap::<&String, Vec<Value>>::new();
    for package in tally.packages.values() {
        for id in package.advisories.iter().flatten() {
            affected.entry(id).or_default().push(json!({ "ref": reference(package) }));
        }
    }
    affected.iter().map(|(id, packages)| json!({ "id": id, "affects": packages })).collect()
}

/// Returns a package's key within the document. It has the hash, since one version may have
/// several archives.
fn reference(package: &Package) -> String {
    format!("{} {}", package.label(), package.hash)
}

fn component(package: &Package) -> Value {
    let properties = [
        ("published", package.published.clone().unwrap_or("unknown".into())),
        ("install_scripts", package.install_scripts.to_string()),
        ("existing", package.existing.to_string()),
        ("advisories_checked", package.advisories.is_some().to_string()),
    ]
    .map(|(name, value)| json!({ "name": format!("cofferdam:{name}"), "value": value }));
    json!({
        "type": "library",
        "bom-ref": reference(package),
        "name": package.name,
        "version": package.version,
        "purl": package_url(package),
        "hashes": hashes(package),
        "externalReferences": [{ "type": "distribution", "url": package.url }],
        "properties": properties,
    })
}

fn package_url(package: &Package) -> String {
    let encode = |text: &str| utf8_percent_encode(text, PURL_ESCAPES).to_string();
    let version = encode(&package.version);
    let Ok(ecosystem) = package.ecosystem.parse::<Ecosystem>() else {
        return format!("pkg:{}/{}@{version}", package.ecosystem, encode(&package.name));
    };
    let name = encode(&ecosystem.purl_name(&package.name, &package.url));
    let mut url = format!("pkg:{}/{name}@{version}", ecosystem.purl_type());
    for (position, (key, value)) in ecosystem.purl_qualifiers(&package.url).iter().enumerate() {
        let separator = if position == 0 { '?' } else { '&' };
        url += &format!("{separator}{key}={}", encode(value));
    }
    url
}

fn hashes(package: &Package) -> Value {
    let (algorithm, digest) = package.hash.split_once(':').unwrap_or_default();
    // CycloneDX has no name for this algorithm.
    if algorithm == "sha224" {
        return json!([]);
    }
    json!([{ "alg": algorithm.to_uppercase().replace("SHA", "SHA-"), "content": digest }])
}

#[cfg(test)]
mod tests {
    use audit::Event;

    use super::*;
    use crate::report::testing::{package, tally};

    #[test]
    fn package_urls_have_the_registered_type_and_are_encoded() {
        assert_eq!(package_url(&package("@acme/lib")), "pkg:npm/%40acme/lib@1.0.0");
        let module = Package { ecosystem: "go".into(), ..package("mod.test/lib") };
        assert_eq!(package_url(&module), "pkg:golang/mod.test/lib@1.0.0");
        for (ecosystem, path, expected) in [
            ("apt", "ubuntu/pool/l/lib_1.0.0_all.deb", "pkg:deb/ubuntu/lib@1.0.0?arch=all"),
            (
                "conda",
                "own/noarch/lib-1.0.0-py_0.conda",
                "pkg:conda/lib@1.0.0?build=py_0&channel=own&subdir=noarch&type=conda",
            ),
        ] {
            let url = format!("https://registry.test/{path}");
            let package = Package { ecosystem: ecosystem.into(), url, ..package("lib") };
            assert_eq!(package_url(&package), expected);
        }
    }

    #[test]
    fn an_advisory_refers_to_each_component_that_it_affects() {
        let affected = |name| Package { advisories: Some(vec!["GHSA-1".into()]), ..package(name) };
        let events = [affected("a"), affected("b")].map(|package| Event::Package { package });
        let document = render(&tally(events), "demo");
        let references = [0, 1].map(|i| json!({ "ref": document["components"][i]["bom-ref"] }));
        assert_eq!(document["vulnerabilities"], json!([{ "id": "GHSA-1", "affects": references }]));
        assert_eq!(document["components"][0]["hashes"][0]["alg"], "SHA-512");
    }
}
