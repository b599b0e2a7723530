//! The protocol of NuGet's feeds on saved documents, and the readers of config and of a project's files.

use std::time::SystemTime;

use serde_json::{Value, json};

use super::NuGet;
use crate::{
    protocol::Error,
    testing::{FakeRegistry, FakeUser, OLD, REGISTRY, YOUNG},
    tooling::Tooling,
};

const SECRET: &str = "dummyZq8x7Lm2Pw9Rt4Yv6Bn1";
const USER_FILE: &str = ".nuget/NuGet/NuGet.Config";

fn entry(version: &str, published: &str) -> Value {
    let details = json!({
        "@id": format!("{REGISTRY}catalog/lib.json"), "id": "Lib", "version": version, "published": published,
    });
    json!({ "catalogEntry": details, "commitTimeStamp": YOUNG, "packageContent": "https://files.test/x" })
}

/// Serves `Lib`. Its 1.1.0 is young, 1.2.0 is young and unlisted, and 1.3.0 is not registered yet.
fn registry() -> FakeRegistry {
    let mut registry = FakeRegistry::new("nuget");
    let resources = [
        ("PackageBaseAddress/3.0.0", "flat"),
        ("RegistrationsBaseUrl/3.6.0", "reg/"),
        ("VulnerabilityInfo/6.7.0", "flaws.json"),
        ("Catalog/3.0.0", "catalog.json"),
        ("PackagePublish/2.0.0", "push"),
        ("SearchQueryService", "search"),
    ];
    let resources =
        resources.map(|(kind, path)| json!({ "@type": kind, "@id": format!("{REGISTRY}{path}") }));
    registry.add_page("index.json", format!("\u{feff}{}", json!({ "resources": resources })));
    registry.add_page(
        "flat/lib/index.json",
        json!({ "versions": ["1.0.0", "1.1.0", "1.2.0", "1.3.0"] }),
    );
    registry.add_page("flat/lib/1.0.0/lib.nuspec", "manifest");
    registry.add_page("flat/lib/1.3.0/lib.1.3.0.nupkg", "content");
    let first = json!({ "lower": "1.0.0", "upper": "1.0.0", "items": [entry("1.0.0+build", OLD)] });
    let second =
        json!({ "lower": "1.1.0", "upper": "1.2.0", "@id": format!("{REGISTRY}reg/lib/2.json") });
    registry.add_page("reg/lib/index.json", json!({ "items": [first, second] }));
    let entries = [entry("1.1.0", YOUNG), entry("1.2.0", "1900-01-01T00:00:00+00:00")];
    registry.add_page("reg/lib/2.json", json!({ "items": entries }));
    registry.add_page(
        "catalog/lib.json",
        json!({ "packageHashAlgorithm": "SHA512", "packageHash": "AP8=" }),
    );
    registry.add_page(
        "flaws.json",
        json!([{ "@name": "base", "@id": format!("{REGISTRY}base.json") }]),
    );
    registry.add_page("base.json", "{}");
    registry
}

fn get(registry: &FakeRegistry, path: &str) -> Value {
    serde_json::from_str(&registry.get(path).unwrap().unwrap()).unwrap()
}

#[test]
fn the_service_index_offers_only_reads_at_the_gateways_own_paths() {
    let registry = registry();
    let index = get(&registry, "index.json");
    let urls: Vec<_> = index["resources"]
        .as_array()
        .unwrap()
        .iter()
        .map(|own| own["@id"].as_str().unwrap())
        .collect();
    let paths = ["content/", "registration/", "audit.json"];
    assert_eq!(urls, paths.map(|path| format!("{REGISTRY}cofferdam/{path}")));
    assert_eq!(
        get(&registry, "cofferdam/audit.json")[0]["@id"],
        format!("{REGISTRY}cofferdam/audit/0")
    );
    assert_eq!(get(&registry, "cofferdam/audit/0"), json!({}));
}

#[test]
fn young_versions_are_left_out_even_if_they_are_unlisted() {
    let mut registry = registry();
    registry.banned.push("1.3.0".into());
    assert_eq!(
        get(&registry, "cofferdam/content/lib/index.json"),
        json!({ "versions": ["1.0.0"] })
    );
    let page = &get(&registry, "cofferdam/registration/lib/index.json")["items"][0];
    assert_eq!((&page["count"], &page["upper"]), (&json!(1), &json!("1.0.0")));
    let archive_url = format!("{REGISTRY}cofferdam/content/lib/1.0.0/lib.1.0.0.nupkg");
    assert_eq!(page["items"][0]["packageContent"], archive_url);
    assert_eq!(
        registry.get("cofferdam/content/lib/1.0.0/lib.nuspec").unwrap().unwrap(),
        "manifest"
    );
    assert!(matches!(
        registry.get("cofferdam/content/lib/1.2.0/lib.nuspec"),
        Err(Error::Refused(_))
    ));
}

#[test]
fn an_archive_has_its_date_from_its_page_and_its_hash_from_the_catalog() {
    let registry = registry();
    let find = |folder: &str, version: &str| {
        registry.find_archive(&format!("{REGISTRY}{folder}/lib/{version}/lib.{version}.nupkg"))
    };
    for folder in ["cofferdam/content", "flat"] {
        let archive = find(folder, "1.0.0").unwrap().unwrap();
        assert_eq!(archive.name, "Lib");
        assert_eq!(archive.release.url, format!("{REGISTRY}flat/lib/1.0.0/lib.1.0.0.nupkg"));
        assert_eq!(archive.release.hash.unwrap().digest, [0, 255]);
    }
    assert!(!registry.requests().contains(&"reg/lib/2.json".to_owned()));
    assert_eq!(find("other", "1.0.0").unwrap(), None);
    assert!(matches!(find("flat", "9.0.0"), Err(Error::NotFound(_))));
    let before = SystemTime::now();
    assert!(find("flat", "1.3.0").unwrap().unwrap().release.published >= Some(before));
}

#[test]
fn other_paths_never_reach_the_registry() {
    let registry = registry();
    let long = format!("cofferdam/content/{}/index.json", "a".repeat(101));
    for path in [
        "push",
        "search",
        "cofferdam/content/../index.json",
        "cofferdam/content/a/b/a.nuspec",
        "cofferdam/audit/999",
        &long,
    ] {
        assert_eq!(registry.get(path).unwrap(), None, "{path}");
    }
    assert_eq!(registry.requests(), [""; 0]);
}

#[test]
fn build_files_and_analyzers_are_found_anywhere_in_the_archive() {
    for (name, expected) in
        [("build/Lib.targets", true), ("analyzers/dotnet/a.dll", true), ("lib/a.dll", false)]
    {
        // The record lies across the end of the first chunk.
        let mut archive = vec![0; (1 << 20) - 40];
        archive.extend(
            [&b"PK\x01\x02"[..], &[0; 24], &[name.len() as u8], &[0; 17], name.as_bytes()].concat(),
        );
        assert_eq!(NuGet.has_install_scripts("", &mut &*archive).unwrap(), expected, "{name}");
    }
}

fn config(sources: &str, rest: &str) -> String {
    format!("<configuration><packageSources>{sources}</packageSources>{rest}</configuration>")
}

fn source(name: &str, host: &str) -> String {
    format!("<add key='{name}' value='https://{host}.test/v3/index.json'/>")
}

fn credentials(password: &str) -> String {
    format!(
        "<packageSourceCredentials><My_x0020_Corp><add key='Username' value='me'/>\
         <add key='ClearTextPassword' value='{password}'/></My_x0020_Corp></packageSourceCredentials>"
    )
}

#[test]
fn the_users_files_are_merged_and_the_sandbox_gets_no_secret_of_them() {
    let rest = format!(
        "{}<disabledPackageSources><add key='off' value='true'/></disabledPackageSources>\
         <config><add key='http_proxy.password' value='{SECRET}'/>\
         <add key='signatureValidationMode' value='require'/></config>",
        credentials("%T%")
    );
    let old = "<add key='old' value='https://old.test/api/v2'/>";
    let files = [
        ("/etc/opt/NuGet/Config/a.config", &*config(&source("gone", "gone"), "")),
        (
            ".nuget/NuGet/config/b.config",
            &config(&format!("<clear/>{}", source("my corp", "earlier")), ""),
        ),
        (USER_FILE, &config(&(source("My Corp", "corp") + &source("off", "off") + old), &rest)),
    ];
    let mut user = FakeUser::new(&files, &format!("T={SECRET}"));
    user.probe = ("dotnet", "E https://default.test/v3/index.json");
    assert_eq!(user.registries(), [format!("https://corp.test/v3/ me:{SECRET}")]);
    assert!(user.notices().contains("https://old.test/api/v2 is not served"));
    let inside = user.seen_inside();
    assert!(inside.contains("https://corp.test/v3/index.json") && inside.contains("require"));
    assert!(!inside.contains(SECRET) && !inside.contains("Username"), "{inside}");

    let mut new_user = FakeUser::new(&[], "");
    new_user.probe = user.probe;
    assert_eq!(new_user.registries(), ["https://default.test/v3/"]);
}

#[test]
fn sources_in_and_above_the_project_and_the_logins_that_they_pick_wait_for_trust() {
    let files = [
        (USER_FILE, &*config("", &credentials(SECRET))),
        ("NuGet.Config", &config(&source("above", "above"), "")),
        ("project/nuget.config", &config(&source("My Corp", "own"), "")),
    ];
    let user = FakeUser::new(&files, "NuGetPackageSourceCredentials_above=Username=a;Password=b");
    assert_eq!(user.registries(), [""; 0]);
    let logins = [
        "a login for above.test/v3/ from your $NuGetPackageSourceCredentials_above",
        "a login for own.test/v3/ from the source `My Corp` in your NuGet.Config",
    ];
    assert_eq!(user.asked_by_project()[2..], logins);
    let expected =
        ["https://above.test/v3/ a:b".to_owned(), format!("https://own.test/v3/ me:{SECRET}")];
    assert_eq!(user.registries_with_trust(), expected);
    assert!(user.seen_inside().contains("https://above.test/v3/index.json"));
}

#[test]
fn plain_versions_are_pins_and_floating_ones_are_not() {
    let project = |version| {
        format!(
            "<Project><ItemGroup><PackageReference Include='A' Version='{version}'/></ItemGroup></Project>"
        )
    };
    for (file_name, text, expected) in [
        ("App.csproj", &*project("1.2"), Some("1.2")),
        ("App.csproj", &project("1.*"), None),
        ("packages.config", "<packages><package id='A' version='1.2'/></packages>", Some("1.2")),
        (
            "packages.lock.json",
            r#"{"dependencies": {"net8.0": {"A": {"resolved": "1.2"}}}}"#,
            Some("1.2"),
        ),
    ] {
        let [found] = &NuGet.dependency_reader(file_name).unwrap()(text)[..] else {
            panic!("{text}")
        };
        assert_eq!((&*found.name, found.pinned.as_deref()), ("A", expected));
    }
}
