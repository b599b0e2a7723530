//! apt's protocol, archives and config, on saved documents.

use super::{Apt, paths::native_architecture};
use crate::{
    config::ProxyChoice,
    protocol::{Archive, Error, Result},
    registries::{Discovery, add_named_by_image, discover},
    testing::{FakeConfig, FakeRegistry, REGISTRY, pack, plain_tar},
    tooling::Tooling,
};

const ARCHIVE: &str = "pool/main/l/lib/libc%2b%2b_1.0-1%2bb1_all.deb";
const PACKAGES: &str = "Package: libc++\nSource: lib (1:1.0-1)\nVersion: 1:1.0-1+b1\n\
    Description: a\n Filename: no\nFilename: ./pool/main/l/lib/libc++_1.0-1+b1_all.deb\nMD5sum: 11\nSHA256: 00ff\n";
const SOURCES: &str = "Package: lib\nVersion: 1:1.0-1\nDirectory: pool/main/l/lib\n\
    Checksums-Sha256:\n 01 5 lib_1.0-1.dsc\n 02 5 lib_1.0.orig.tar.gz\n";

fn list_folder() -> String {
    format!("dists/stable/main/binary-{}", native_architecture())
}

/// Serves the suite `stable`, with its list by hash alone, beneath `prefix`.
fn repository_at(prefix: &str) -> FakeRegistry {
    let list = format!("binary-{}/Packages", native_architecture());
    let release = format!(
        "-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\nOrigin: Debian\nVersion: 12.4\nAcquire-By-Hash: yes\n\
        SHA256:\n aa 9 main/{list}.xz\n bb 1 contrib/{list}.xz\n cc 1 main/{list}.diff/Index\n\
        \x20dd 1 main/binary-other/Packages.xz\n ee 1 main/source/Sources.gz\n-----BEGIN PGP SIGNATURE-----\n\nabc\n"
    );
    let mut registry = FakeRegistry::new("apt");
    registry.add_page(&format!("{prefix}dists/stable/InRelease"), release);
    let by_hash = format!("{prefix}{}/by-hash/SHA256/aa", list_folder());
    registry.add_bytes(&by_hash, pack("xz", PACKAGES.as_bytes()));
    let sources = format!("{prefix}dists/stable/main/source/Sources.gz");
    registry.add_bytes(&sources, pack("gz", SOURCES.as_bytes()));
    registry
}

fn repository() -> FakeRegistry {
    let mut registry = repository_at("");
    registry.indexes.push("dists/stable/".into());
    registry
}

fn find(registry: &FakeRegistry, path: &str) -> Result<Archive> {
    Ok(registry.find_archive(&format!("{REGISTRY}{path}"))?.unwrap())
}

#[test]
fn an_archive_is_found_with_no_update_and_in_the_likeliest_list_alone() {
    let registry = repository();
    let Archive { name, release, .. } = find(&registry, ARCHIVE).unwrap();
    assert_eq!([name, release.version], ["libc++", "1:1.0-1+b1"]);
    assert_eq!(release.url, format!("{REGISTRY}{}", ARCHIVE.replace("%2b", "%2B")));
    assert_eq!(release.hash.unwrap().digest, [0, 255]);
    let source = release.source.unwrap();
    assert_eq!([source.name, source.version], ["lib", "1:1.0-1"]);
    assert_eq!([source.distribution, source.distribution_version], ["Debian", "12.4"]);

    find(&registry, ARCHIVE).unwrap();
    let list = format!("{}/by-hash/SHA256/aa", list_folder());
    assert_eq!(registry.requests(), ["dists/stable/InRelease", &list]);
}

#[test]
fn the_files_of_a_source_package_are_archives_too() {
    let archive = find(&repository(), "pool/main/l/lib/lib_1.0.orig.tar.gz").unwrap();
    assert_eq!([archive.name, archive.release.version], ["lib", "1:1.0-1"]);
    assert_eq!(archive.release.hash.unwrap().digest, [2]);
}

#[test]
fn a_suite_that_the_config_lacks_counts_once_the_client_has_fetched_it() {
    let registry = repository_at("");
    assert!(matches!(find(&registry, ARCHIVE), Err(Error::Unlisted(_))));
    assert!(registry.get("dists/stable/InRelease").unwrap().unwrap().ends_with("\n\nabc\n"));
    find(&registry, ARCHIVE).unwrap();
}

#[test]
fn an_index_is_passed_on_as_it_is_and_its_patches_are_not_offered() {
    let registry = repository();
    let list = registry.get_bytes(&format!("{}/by-hash/SHA256/aa", list_folder()), "");
    assert_eq!(list.unwrap().unwrap(), pack("xz", PACKAGES.as_bytes()));
    for path in ["Packages.diff/Index", "Packages.diff/by-hash/SHA256/cc", "by-hash/SHA256/99"] {
        let answer = registry.get(&format!("{}/{path}", list_folder()));
        assert!(matches!(answer, Err(Error::NotFound(_))), "{path}");
    }
    assert_eq!(registry.requests().len(), 2);
}

#[test]
fn no_text_of_the_sandboxs_but_a_short_suite_reaches_the_registry() {
    let mut registry = repository();
    let long = format!("dists/{}/InRelease", "a".repeat(65));
    let odd = ["dists/a%20note/InRelease", "dists/%2e%2e%2fnote/Release", "note/InRelease"];
    for path in
        odd.into_iter().chain([&long, "note", "dists/note/main/Packages", "dists/stable/note"])
    {
        assert_eq!(registry.get(path).unwrap(), None, "{path}");
    }
    assert!(matches!(find(&registry, "pool/note_1.0_all.deb"), Err(Error::Unlisted(_))));
    assert!(registry.requests().iter().all(|path| !path.contains("note") && path.len() < 70));

    registry.banned.push("1.0".into());
    assert!(matches!(find(&registry, "pool/note_1.0_all.deb"), Err(Error::Refused(_))));
}

#[test]
fn a_flat_repository_needs_no_release_file() {
    let mut registry = FakeRegistry::new("apt");
    registry.indexes.push("own/".into());
    registry.add_bytes("own/Packages.bz2", pack("bz2", PACKAGES.as_bytes()));
    for path in ["InRelease", "Release", "Packages.xz", "Packages.lzma", "en.gz", "pt_BR"] {
        assert!(matches!(registry.get(&format!("own/{path}")), Err(Error::NotFound(_))), "{path}");
    }
    assert!(registry.get_bytes("own/Packages.bz2", "").unwrap().is_some());
    assert_eq!(find(&registry, ARCHIVE).unwrap().name, "libc++");
}

#[test]
fn a_list_of_mirrors_leads_back_to_the_gateway() {
    let mut registry = repository_at("first/");
    registry.indexes = vec!["mirrors list.txt".into(), "list.txt/dists/stable/".into()];
    registry.add_page("list.txt", format!("# note\nftp://a.test\n{REGISTRY}first\tpriority:1\n"));
    assert_eq!(registry.get("list.txt").unwrap().unwrap(), format!("{REGISTRY}list.txt/\n"));
    let archive = find(&registry, &format!("list.txt/{ARCHIVE}")).unwrap();
    assert!(archive.release.url.starts_with(&format!("{REGISTRY}first/pool/")));
}

#[test]
fn an_index_that_cannot_be_understood_lets_no_archive_through() {
    for path in ["dists/stable/InRelease".into(), format!("{}/by-hash/SHA256/aa", list_folder())] {
        let mut registry = repository();
        registry.add_page(&path, "<html>Please sign in");
        assert!(matches!(find(&registry, ARCHIVE), Err(Error::Malformed(_))), "{path}");
    }
}

#[test]
fn maintainer_scripts_are_found_in_each_compression() {
    let member = |name: &str, bytes: &[u8]| {
        let header = format!("{name:<48}{:<10}`\n", bytes.len());
        [header.as_bytes(), bytes, &b"\n"[..bytes.len() % 2]].concat()
    };
    for ending in ["gz", "xz", "zst", ""] {
        for (script, expected) in [("./postinst", true), ("./prerm", false)] {
            let control = pack(ending, &plain_tar(&[("./control", ""), (script, "")]));
            let members = [member("debian-binary", b"2.0"), member("control.tar", &control)];
            let deb = [b"!<arch>\n".to_vec(), members.concat()].concat();
            assert_eq!(Apt.has_install_scripts("a.deb", &mut &deb[..]).unwrap(), expected);
        }
    }
    assert!(Apt.has_install_scripts("a.deb", &mut &b"not an archive"[..]).is_err());
}

/// `files` are in `/etc/apt`.
fn config(files: &[(&str, &str)]) -> FakeConfig {
    let files =
        files.iter().map(|(path, text)| (format!("/etc/apt/{path}").into(), (*text).into()));
    FakeConfig { files: files.collect(), variables: Default::default() }
}

fn discovered(files: &[(&str, &str)]) -> Discovery {
    discover(&config(files), &[], &mut |_| Ok(Vec::new())).unwrap()
}

fn described(discovery: &Discovery) -> Vec<String> {
    let registries = discovery.registries.iter();
    registries.map(|registry| format!("{} {}", registry.url, registry.indexes.join(","))).collect()
}

#[test]
fn sources_are_read_in_both_formats_and_through_lists_of_mirrors() {
    let discovery = discovered(&[
        (
            "sources.list",
            "deb [a=b c=d] http://a.test/d one main # x\ndeb-src http://a.test/d/ two main\n#deb http://no.test x\ndeb file:/srv ./",
        ),
        (
            "sources.list.d/b.sources",
            "URIs: https://b.test\n mirror+file:/etc/apt/own.txt\nSuites: ./ sub/\n\nEnabled: no\nURIs: http://no.test\nSuites: x",
        ),
        ("sources.list.d/c.list", "deb mirror://c.test/lists/near.txt one main"),
        ("sources.list.d/d.list.save", "deb http://no.test x main"),
        ("own.txt", "# note\nhttps://mirror.test/m\tpriority:1\n"),
    ]);
    let expected = [
        "http://a.test/d/ dists/one/,dists/two/",
        "https://b.test/ ,sub/",
        "https://mirror.test/m/ ,sub/",
        "http://c.test/lists/ mirrors near.txt,near.txt/dists/one/",
    ];
    assert_eq!(described(&discovery), expected);
    assert!(discovery.system_files.is_empty());
}

#[test]
fn logins_and_proxies_are_taken_over_and_are_not_shown_inside() {
    let discovery = discovered(&[
        (
            "sources.list",
            "deb https://me:s3cret@a.test/ x y\ndeb https://b.test/own x y\ndeb http://c.test x y",
        ),
        ("auth.conf.d/b.conf", "machine https://b.test/own login me password s3cret"),
        (
            "apt.conf.d/01proxy",
            r#"Acquire::http { Proxy "http://me:s3cret@p.test"; Proxy::c.test "DIRECT"; };"#,
        ),
    ]);
    let [a, b, c] = &discovery.registries[..] else { panic!("{:?}", described(&discovery)) };
    assert!(a.login.is_some() && a.login == b.login && c.login.is_none());
    assert!(
        matches!(&a.proxy, Some(ProxyChoice::Through(url)) if url.expose().ends_with("@p.test"))
    );
    assert_eq!(c.proxy, Some(ProxyChoice::Direct));

    assert_eq!(discovery.login_files, [std::path::Path::new("/etc/apt/auth.conf.d/b.conf")]);
    let shown = discovery.system_files.iter().map(|(_, bytes)| String::from_utf8_lossy(bytes));
    let shown: String = shown.collect();
    assert!(
        shown.contains("deb https://a.test/")
            && shown.contains(r#"acquire::http::proxy "DIRECT";"#)
    );
    assert!(!shown.contains("s3cret"));
}

#[test]
fn an_image_opens_no_host_that_the_user_has_not() {
    let mut discovery = discovered(&[("sources.list", "deb https://own.test/debian one main")]);
    let sources = "deb https://own.test/debian two main\ndeb http://own.test/debian three main\n\
        deb https://own.test/other x y\ndeb https://own.test:8443/debian x y\n\
        deb https://me:theirs@else.test x y\ndeb http://127.0.0.1:5432 x y";
    let proxy = r#"Acquire::http::Proxy "http://else.test";"#;
    let image = config(&[("sources.list", sources), ("apt.conf", proxy)]);
    add_named_by_image(&mut discovery.registries, &image);

    let needs_rule: Vec<_> = discovery.registries.iter().map(|own| own.needs_rule).collect();
    assert_eq!(needs_rule, [false, false, true, true, true]);
    assert_eq!(discovery.registries[0].indexes, ["dists/one/", "dists/two/"]);
    assert!(discovery.registries.iter().all(|own| own.login.is_none() && own.proxy.is_none()));
}
