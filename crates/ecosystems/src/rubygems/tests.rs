//! The protocol of gem servers on saved documents, and the readers of config and of a project's files.

use std::io::{Read, Write};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde_json::json;

use super::{RubyGems, marshal};
use crate::{
    protocol::Error,
    testing::{FakeRegistry, FakeUser, OLD, REGISTRY, YOUNG},
    tooling::Tooling,
};

/// What Ruby writes for lib 1.0.0 and 1.1.0, and other 1.0.0 for Java. It has links to earlier objects.
const FULL_INDEX: &[u8] = b"\x04\x08[\x08[\x08I\"\x08lib\x06:\x06ETU:\x11Gem::Version[\x06I\"\n1.0.0\
    \x06;\x00TI\"\truby\x06;\x00T[\x08@\x07U;\x06[\x06I\"\n1.1.0\x06;\x00T@\x0b[\x08I\"\nother\x06;\x00T\
    @\x08I\"\tjava\x06;\x00T";
const SECRET: &str = "dummyZq8x7Lm2Pw9Rt4Yv6Bn1";

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
    packer.write_all(bytes).unwrap();
    packer.finish().unwrap()
}

fn add_gem(registry: &mut FakeRegistry, stem: &str, date: &str) {
    registry.add_page(&format!("gems/{stem}.gem"), "content");
    registry.add_date(&format!("gems/{stem}.gem"), date);
    registry.add_page(&format!("quick/Marshal.4.8/{stem}.gemspec.rz"), "specification");
}

#[test]
fn a_young_release_is_left_out_by_the_index_the_api_or_its_archives_date() {
    let releases = [("1.0", "ruby", OLD), ("1.0-java", "java", YOUNG), ("1.1", "ruby", YOUNG)];
    for dated_by in ["index", "api", "archive"] {
        let mut registry = FakeRegistry::new("rubygems");
        let mut lines = Vec::new();
        let mut listed = Vec::new();
        for (release, platform, date) in releases {
            let field =
                if dated_by == "index" { format!(",created_at:{date}") } else { String::new() };
            lines.push(format!("{release} a:>= 1&< 2|checksum:00ff,ruby:>= 3{field}\n"));
            listed
                .push(json!({ "number": release[..3], "platform": platform, "created_at": date }));
            add_gem(
                &mut registry,
                &format!("lib-{release}"),
                if dated_by == "archive" { date } else { OLD },
            );
        }
        registry.add_page("info/lib", format!("---\n{}", lines.concat()));
        if dated_by == "api" {
            registry.add_page("api/v1/versions/lib.json", json!(listed));
        }
        assert_eq!(
            registry.get("info/lib").unwrap().unwrap(),
            format!("---\n{}", lines[0]),
            "{dated_by}"
        );
        assert_eq!(registry.withheld(), ["1.1"]);

        let archive =
            registry.find_archive(&format!("{REGISTRY}gems/lib-1.0-java.gem")).unwrap().unwrap();
        assert_eq!((&*archive.name, &*archive.release.version), ("lib", "1.0"));
        assert_eq!(archive.release.hash.unwrap().digest, [0, 255]);
        let specification =
            |release| registry.get(&format!("quick/Marshal.4.8/lib-{release}.gemspec.rz"));
        assert_eq!(specification("1.0").unwrap().unwrap(), "specification");
        assert!(matches!(specification("1.0-java"), Err(Error::Refused(_))), "{dated_by}");
    }
}

#[test]
fn a_gem_with_nothing_left_has_an_empty_file_and_a_page_that_is_no_index_is_refused() {
    let mut registry = FakeRegistry::new("rubygems");
    registry.add_page("info/lib", format!("---\n1.0 |created_at:{YOUNG}\n"));
    assert_eq!(registry.get("info/lib").unwrap().unwrap(), "---\n");
    for path in ["info/lib", "specs.4.8.gz"] {
        registry.add_page(path, "<html>Please sign in");
        assert!(matches!(registry.get(path), Err(Error::Malformed(_))), "{path}");
    }
}

#[test]
fn a_name_with_two_readings_is_settled_by_the_index_or_must_pass_as_both() {
    let mut registry = FakeRegistry::new("rubygems");
    add_gem(&mut registry, "a-2-b-1.0", OLD);
    registry.banned.push("2".into());
    let url = format!("{REGISTRY}gems/a-2-b-1.0.gem");
    assert!(matches!(registry.find_archive(&url), Err(Error::Refused(_))));
    registry.add_page("info/a-2-b", "---\n1.0 |checksum:00\n");
    assert_eq!(registry.find_archive(&url).unwrap().unwrap().name, "a-2-b");
}

#[test]
fn a_small_old_index_is_filtered_and_a_large_one_passes_as_it_is() {
    let mut registry = FakeRegistry::new("rubygems");
    for (stem, date) in [("lib-1.0.0", OLD), ("lib-1.1.0", YOUNG), ("other-1.0.0-java", OLD)] {
        add_gem(&mut registry, stem, date);
    }
    registry.add_bytes("specs.4.8.gz", gzip(FULL_INDEX));
    let packed = registry.get_bytes("specs.4.8.gz", "").unwrap().unwrap();
    let mut served = Vec::new();
    GzDecoder::new(&*packed).read_to_end(&mut served).unwrap();
    let entries = marshal::parse(&served, 9).unwrap();
    let shown: Vec<_> =
        entries.iter().map(|e| format!("{} {} {}", e.name, e.version, e.platform)).collect();
    assert_eq!(shown, ["lib 1.0.0 ruby", "other 1.0.0 java"]);

    let large = gzip(&marshal::write(&vec![entries[0].clone(); 1001]));
    registry.add_bytes("specs.4.8.gz", large.clone());
    assert_eq!(registry.get_bytes("specs.4.8.gz", "").unwrap().unwrap(), large);
    assert!((0..FULL_INDEX.len()).all(|length| marshal::parse(&FULL_INDEX[..length], 9).is_none()));
}

#[test]
fn other_paths_never_reach_the_registry() {
    let registry = FakeRegistry::new("rubygems");
    let long = format!("info/{}", "a".repeat(129));
    for path in
        ["api/v1/gems", "api/v1/api_key", "info/..", "info/a/b", "info/a%20b", "gems/a.gem", &long]
    {
        assert_eq!(registry.get(path).unwrap(), None, "{path}");
        assert_eq!(registry.find_archive(&format!("{REGISTRY}{path}")).unwrap(), None, "{path}");
    }
    assert!(matches!(registry.get("api/v1/dependencies"), Err(Error::NotFound(_))));
    assert_eq!(registry.requests(), [""; 0]);
}

#[test]
fn extensions_and_plugins_are_found_in_the_archive() {
    for (specification, expected) in [
        ("extensions: []\nfiles:\n- lib/a.rb\n", false),
        ("extensions:\n- ext/extconf.rb\n", true),
        ("extensions: []\nfiles:\n- lib/rubygems_plugin.rb\n", true),
        ("{extensions: [a]}", true),
    ] {
        let packed = gzip(specification.as_bytes());
        let mut header = tar::Header::new_gnu();
        header.set_size(packed.len() as u64);
        let mut builder = tar::Builder::new(Vec::new());
        builder.append_data(&mut header, "metadata.gz", &*packed).unwrap();
        let found = RubyGems.has_install_scripts("", &mut &*builder.into_inner().unwrap());
        assert_eq!(found.unwrap(), expected, "{specification}");
    }
}

#[test]
fn the_default_and_its_index_are_open_unless_the_user_has_replaced_them() {
    let default = ["https://gems.test/", "https://index.gems.test/"];
    let mirror = "---\nBUNDLE_MIRROR__HTTPS://GEMS__TEST/: \"https://corp.test\"\n";
    for (file, expected) in [
        ((".gemrc", "gem: --no-document"), &default[..]),
        ((".gemrc", ":sources:\n- https://gems.test/"), &default),
        ((".gemrc", ":sources:\n- https://corp.test"), &["https://corp.test/"]),
        ((".bundle/config", mirror), &["https://corp.test/"]),
    ] {
        let mut user = FakeUser::new(&[file], "");
        user.probe = ("gem", "https://gems.test/ https://index.gems.test/");
        assert_eq!(user.registries(), expected, "{file:?}");
    }
}

#[test]
fn logins_come_from_urls_and_bundlers_settings_and_stay_outside() {
    let mirror = "BUNDLE_MIRROR__ALL: https://my-corp.test\n";
    for (file, variables) in [
        ((".gemrc", format!(":sources:\n- https://me:{SECRET}@my-corp.test")), String::new()),
        (
            (".bundle/config", format!("{mirror}BUNDLE_HTTPS://MY___CORP__TEST/: m%65:{SECRET}")),
            String::new(),
        ),
        ((".bundle/config", mirror.to_owned()), format!("BUNDLE_MY___CORP__TEST=me:{SECRET}")),
    ] {
        let user = FakeUser::new(&[(file.0, &file.1)], &variables);
        assert_eq!(user.registries(), [format!("https://my-corp.test/ me:{SECRET}")]);
        let inside = user.seen_inside();
        assert!(inside.contains("https://my-corp.test") && !inside.contains(SECRET), "{inside}");
    }
}

#[test]
fn a_projects_sources_wait_for_trust_and_its_lock_file_pins() {
    let gemfile = "source 'https://a.test'\n# source 'https://old.test'\ngem 'x', source: \"https://b.test\"\n\
        source \"https://#{ENV['T']}@c.test\" do\nend\n";
    let lock_file = "GIT\n  remote: https://git.test/y\n  specs:\n    y (9)\n\nGEM\n  remote: https://c.test/\n  \
        specs:\n    x (1.2-java)\n      z (>= 1)\n\nBUNDLED WITH\n   2.5.1\n";
    let files = [("project/Gemfile", gemfile), ("project/Gemfile.lock", lock_file)];
    let user = FakeUser::new(&files, "BUNDLE_B__TEST=token");
    assert_eq!(user.registries(), [""; 0]);
    assert_eq!(
        user.registries_with_trust(),
        ["https://a.test/", "https://b.test/ token:", "https://c.test/"]
    );

    let found = RubyGems.dependency_reader("Gemfile.lock").unwrap()(lock_file);
    let pins: Vec<_> = found.iter().map(|gem| (&*gem.name, gem.pinned.as_deref())).collect();
    assert_eq!(pins, [("x", Some("1.2")), ("bundler", Some("2.5.1"))]);
}
