//! Makes the clients of an image trust the gateway's CA, wherever its distribution keeps CAs.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use jail::GeneratedFile;

use super::{contents::Contents, own_layer::OwnLayer};
use crate::rootfs::{
    certificates::{
        BUNDLE_FILE, CHROMIUM_POLICY_FILE, EXTRA_FILE, chromium_policy, extra_pem, java_store,
        with_host_bundle,
    },
    java::STORE_PATHS,
    spec::{RootSource, RootSpec},
};

/// Where the bundle is in Debian and Alpine, Red Hat's systems, SUSE, and the BSD tradition. An image
/// with none gets the first.
const BUNDLES: [&str; 5] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];
/// The folders from which distributions make their bundle anew, as when a package is installed.
const DEBIAN_ANCHORS: &str = "/usr/local/share/ca-certificates";
const OTHER_ANCHORS: [&str; 2] = ["/etc/pki/ca-trust/source/anchors", "/etc/pki/trust/anchors"];
/// The stores that a distribution's JDKs share.
const SYSTEM_JAVA_STORES: [&str; 2] =
    ["/etc/ssl/certs/java/cacerts", "/etc/pki/ca-trust/extracted/java/cacerts"];
/// Folders that hold JDKs.
const JDK_FOLDERS: [&str; 3] = ["/usr/lib/jvm", "/usr/java", "/opt/java"];
const CHROMIUM_FOLDERS: [&str; 3] =
    ["/etc/chromium", "/etc/opt/chrome", "/etc/opt/chrome_for_testing"];

/// Adds our CAs to each of the image's stores. Returns the files that the variables name.
pub(super) fn install(
    spec: &RootSpec<'_>,
    source: &RootSource,
    image: &Contents,
    own: &mut OwnLayer<'_>,
) -> Vec<GeneratedFile> {
    let certificates = &spec.certificates;
    let extra = extra_pem(certificates);
    let mut named_bundle = None;
    for path in real_files(image, BUNDLES.map(PathBuf::from)) {
        let Some(theirs) = image.read(&path) else { continue };
        let content = [extra.as_bytes(), &theirs].concat();
        named_bundle.get_or_insert_with(|| GeneratedFile::new(BUNDLE_FILE, content.clone()));
        own.add(GeneratedFile::new(path, content));
    }
    if named_bundle.is_none() {
        own.add(with_host_bundle(certificates, BUNDLES[0].as_ref()));
    }

    let other_anchors = OTHER_ANCHORS.into_iter().filter(|folder| image.is_folder(folder));
    for folder in other_anchors.chain([DEBIAN_ANCHORS]) {
        own.add(GeneratedFile::new(Path::new(folder).join("cofferdam.crt"), extra.clone()));
    }
    for folder in CHROMIUM_FOLDERS {
        let path = Path::new(folder).join(CHROMIUM_POLICY_FILE);
        own.add(GeneratedFile::new(path, chromium_policy(certificates)));
    }
    let java_stores = find_java_stores(source, image);
    if !java_stores.is_empty() {
        let content = java_store(certificates, spec.policy);
        for path in java_stores {
            own.add(GeneratedFile::new(path, content.clone()));
        }
    }

    let bundle =
        named_bundle.unwrap_or_else(|| with_host_bundle(certificates, BUNDLE_FILE.as_ref()));
    vec![GeneratedFile::new(EXTRA_FILE, extra), bundle]
}

fn find_java_stores(source: &RootSource, image: &Contents) -> BTreeSet<PathBuf> {
    let mut java_homes = Vec::from_iter(source.variables.get("JAVA_HOME").map(PathBuf::from));
    for folder in JDK_FOLDERS {
        java_homes.extend(image.names(folder).iter().map(|name| Path::new(folder).join(name)));
    }
    if let Some(search_path) = source.variables.get("PATH")
        && let Some(program) = image.find_program("java", search_path)
        && let Some(real) = image.resolve(&program)
    {
        // It is `JAVA_HOME/bin/java`.
        java_homes.extend(real.ancestors().nth(2).map(Path::to_owned));
    }
    let in_jdks = java_homes.iter().flat_map(|home| STORE_PATHS.map(|store| home.join(store)));
    real_files(image, in_jdks.chain(SYSTEM_JAVA_STORES.map(PathBuf::from)))
}

/// Returns the regular files that these paths lead to, each once.
fn real_files(image: &Contents, paths: impl IntoIterator<Item = PathBuf>) -> BTreeSet<PathBuf> {
    let files = paths.into_iter().filter(|path| image.is_file(path));
    files.filter_map(|path| image.resolve(&path)).collect()
}
