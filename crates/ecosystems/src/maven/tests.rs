//! The protocol of Maven repositories on saved documents, and the readers of dependencies.

use sha1::{Digest, Sha1};

use super::Maven;
use crate::{
    protocol::Error,
    testing::{FakeRegistry, OLD, REGISTRY, YOUNG},
    tooling::Tooling,
};

const LISTING: &str = "org/demo/lib/maven-metadata.xml";

/// Serves `org.demo:lib`, whose 1.1 is too young.
fn registry(last_updated: &str) -> FakeRegistry {
    let mut registry = FakeRegistry::new("maven");
    registry.add_page(
        LISTING,
        format!(
            "<metadata><artifactId>other</artifactId><versioning><latest>1.1</latest>\
             <release>1.1</release><versions><version>0.9</version><version>1.0</version>\
             <version>1.1</version></versions><lastUpdated>{last_updated}</lastUpdated>\
             </versioning></metadata>"
        ),
    );
    for (version, date) in [("0.9", OLD), ("1.0", OLD), ("1.1", YOUNG)] {
        for ending in ["pom", "pom.sha1", "module", "jar", "jar.asc"] {
            let path = format!("org/demo/lib/{version}/lib-{version}.{ending}");
            registry.add_page(&path, "content");
            registry.add_date(&path, date);
        }
    }
    registry
}

fn without_space(text: &str) -> String {
    text.split_whitespace().collect()
}

#[test]
fn a_young_version_is_left_out_and_the_checksum_is_that_of_what_is_served() {
    let registry = registry("29990101000000");
    let listing = registry.get(LISTING).unwrap().unwrap();
    assert!(without_space(&listing).contains("<latest>1.0</latest><release>1.0</release>"));
    assert!(!listing.contains("1.1"), "{listing}");
    let checksum = registry.get(&format!("{LISTING}.sha1")).unwrap().unwrap();
    assert_eq!(checksum, hex::encode(Sha1::digest(&listing)));
    assert_eq!(registry.withheld(), ["1.1"]);
}

#[test]
fn an_old_listing_needs_no_dates_and_still_loses_what_is_banned() {
    let mut registry = registry("20010101000000");
    registry.banned.push("1.0".into());
    let listing = without_space(&registry.get(LISTING).unwrap().unwrap());
    assert!(listing.contains("<version>0.9</version><version>1.1</version>"), "{listing}");
    assert_eq!(registry.requests(), [LISTING]);
}

#[test]
fn a_listing_with_nothing_left_or_that_is_no_listing_is_not_served() {
    let mut registry = registry("29990101000000");
    registry.banned.extend(["0.9".into(), "1.0".into()]);
    assert!(matches!(registry.get(LISTING), Err(Error::Refused(_))));
    registry.add_page(LISTING, "<html>Please sign in</html>");
    assert!(matches!(registry.get(LISTING), Err(Error::Malformed(_))));
}

#[test]
fn descriptors_checksums_and_signatures_are_vetted_with_their_release() {
    let registry = registry("");
    for ending in ["pom", "pom.sha1", "module", "jar.asc"] {
        let get = |version| registry.get(&format!("org/demo/lib/{version}/lib-{version}.{ending}"));
        assert_eq!(get("1.0").unwrap().unwrap(), "content");
        assert!(matches!(get("1.1"), Err(Error::Refused(_))), "{ending}");
    }
    assert_eq!(registry.get("org/demo/lib/1.0/lib-1.0.jar").unwrap(), None);
}

#[test]
fn an_artifact_has_its_own_date_and_hash_whatever_its_classifier_or_build() {
    for (path, name, version) in [
        ("org/demo/lib/1.0/lib-1.0-linux-x86_64.jar", "org.demo:lib", "1.0"),
        ("org/demo/lib/2-SNAPSHOT/lib-2-20240101.120000-3.aar", "org.demo:lib", "2-SNAPSHOT"),
        ("org/demo/lib_2.12_1.0/1+b/lib-1+b.tar.gz", "org.demo:lib_2.12_1.0", "1+b"),
        ("gradle-8.5-rc-1-bin.zip", "org.gradle:gradle", "8.5-rc-1"),
    ] {
        let mut registry = FakeRegistry::new("maven");
        registry.add_page(path, "content");
        registry.add_date(path, YOUNG);
        registry.add_page(&format!("{path}.md5"), format!("MD5 ({path}) = {}\n", "0f".repeat(16)));
        let url = format!("{REGISTRY}{}", path.replace('+', "%2B"));
        let archive = registry.find_archive(&url).unwrap().unwrap();
        assert_eq!((&*archive.name, &*archive.release.version), (name, version));
        assert_eq!(archive.release.hash.unwrap().digest, [15; 16]);
        assert!(archive.release.published.is_some());
        assert_eq!(registry.find_archive(&url.replace("registry", "other")).unwrap(), None);
    }
}

#[test]
fn other_paths_never_reach_the_registry() {
    let registry = registry("");
    let long = format!("{}/lib/1/lib-1.jar", "a".repeat(400));
    for path in [
        "search",
        "a/b/1/notes.txt",
        "a/%2e%2e/1/b-1.pom",
        "a/../1/b-1.pom",
        "a%20b/c/1/c-1.pom",
        &long,
    ] {
        assert_eq!(registry.get(path).unwrap(), None, "{path}");
    }
    assert_eq!(registry.find_archive(&format!("{REGISTRY}{long}")).unwrap(), None);
    assert!(matches!(registry.get("org/demo/lib/"), Err(Error::Unlisted(_))));
    assert_eq!(registry.requests(), [""; 0]);
}

#[test]
fn a_package_url_has_the_group_the_classifier_and_the_type() {
    assert_eq!(Maven.purl_name("org.demo:lib", ""), "org.demo/lib");
    let qualifiers = |file| Maven.purl_qualifiers(&format!("{REGISTRY}org/lib/1.0/{file}"));
    assert_eq!(qualifiers("lib-1.0.jar"), []);
    assert_eq!(
        qualifiers("lib-1.0-bin.zip"),
        [("classifier", "bin".into()), ("type", "zip".into())]
    );
}

#[test]
fn exact_versions_are_pins_and_ranges_are_not() {
    let pom = |version| {
        format!(
            "<project><properties><v>1.2</v></properties><dependencies><dependency><groupId>g</groupId>\
         <artifactId>a</artifactId><version>{version}</version></dependency></dependencies></project>"
        )
    };
    let catalog = "[versions]\nv = '1.2'\n[libraries]\nx = { module = 'g:a', version.ref = 'v' }";
    let verified = "<v><components><component group='g' name='a' version='1.2'/></components></v>";
    for (file_name, text, expected) in [
        ("pom.xml", &*pom("${v}"), "g:a 1.2"),
        ("pom.xml", &pom("[1,2)"), "g:a "),
        ("build.gradle", "// 'x:y:1'\nimplementation 'g:a:1.2:sources@jar'", "g:a 1.2"),
        ("build.gradle.kts", "implementation(\"g:a:1.+\")", "g:a "),
        ("build.gradle.kts", "id(\"p\") version \"1.2\"", "p:p.gradle.plugin 1.2"),
        ("libs.versions.toml", catalog, "g:a 1.2"),
        ("gradle.lockfile", "# note\ng:a:1.2=runtimeClasspath\nempty=", "g:a 1.2"),
        ("verification-metadata.xml", verified, "g:a 1.2"),
        (
            "gradle-wrapper.properties",
            "distributionUrl=https\\://g.test/gradle-8.5-bin.zip",
            "org.gradle:gradle 8.5",
        ),
    ] {
        let [found] = &Maven.dependency_reader(file_name).unwrap()(text)[..] else {
            panic!("{text}")
        };
        assert_eq!(
            format!("{} {}", found.name, found.pinned.as_deref().unwrap_or_default()),
            expected
        );
    }
}
