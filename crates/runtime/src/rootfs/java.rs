//! Java's stores of trusted CAs. They are replaced where they lie, because the only variable that
//! Java reads is `JAVA_TOOL_OPTIONS`, which it announces at every start.

use std::{
    collections::BTreeSet,
    env, fs,
    path::{Path, PathBuf},
};

use common::env::absolute_variable;
use sha1::{Digest, Sha1};

use super::shares::Shares;

/// Folders that hold JDKs. A relative one is in the home.
const JDK_FOLDERS: [&str; 5] = [
    "/usr/lib/jvm",
    ".sdkman/candidates/java",
    ".jdks",
    ".local/share/mise/installs/java",
    ".asdf/installs/java",
];
/// Where a JDK may keep its store.
pub(super) const STORE_PATHS: [&str; 2] = ["lib/security/cacerts", "jre/lib/security/cacerts"];

/// Returns the real path of the store of each Java that the sandbox sees.
pub(super) fn find_stores(shares: &Shares) -> BTreeSet<PathBuf> {
    let mut java_homes = installed_java_homes(shares);
    java_homes.extend(absolute_variable("JAVA_HOME"));
    java_homes.extend(java_home_on_path(shares));
    let store_in = |java_home: &PathBuf| {
        STORE_PATHS.iter().find_map(|store| shares.resolve_automatic(&java_home.join(store)))
    };
    java_homes.iter().filter_map(store_in).filter(|store| shares.shows(store)).collect()
}

fn installed_java_homes(shares: &Shares) -> BTreeSet<PathBuf> {
    let mut java_homes = BTreeSet::new();
    for folder in JDK_FOLDERS {
        let folder = shares.host.home.join(folder);
        if shares.shows(&folder)
            && let Ok(entries) = fs::read_dir(folder)
        {
            let is_folder =
                |entry: &fs::DirEntry| entry.file_type().is_ok_and(|kind| kind.is_dir());
            java_homes.extend(entries.flatten().filter(is_folder).map(|entry| entry.path()));
        }
    }
    java_homes
}

fn java_home_on_path(shares: &Shares) -> Option<PathBuf> {
    let search_path = env::var_os("PATH")?;
    let program = env::split_paths(&search_path)
        .filter(|folder| shares.shows(folder))
        .find_map(|folder| shares.resolve_automatic(&folder.join("java")))?;
    // It is `JAVA_HOME/bin/java`.
    program.ancestors().nth(2).map(Path::to_owned)
}

/// Returns a store of these DER certificates in the JKS format, which every Java reads, under the
/// usual password.
pub(super) fn make_store(certificates: &[Vec<u8>]) -> Vec<u8> {
    const MAGIC: u32 = 0xfeed_feed;
    const VERSION: u32 = 2;
    const TRUSTED_CERTIFICATE: u32 = 2;
    const CREATED_MILLIS: u64 = 0;

    let mut store = Vec::new();
    store.extend(MAGIC.to_be_bytes());
    store.extend(VERSION.to_be_bytes());
    store.extend((certificates.len() as u32).to_be_bytes());
    for (number, der) in certificates.iter().enumerate() {
        store.extend(TRUSTED_CERTIFICATE.to_be_bytes());
        push_text(&mut store, &format!("ca{number}"));
        store.extend(CREATED_MILLIS.to_be_bytes());
        push_text(&mut store, "X.509");
        store.extend((der.len() as u32).to_be_bytes());
        store.extend(der);
    }
    // The format ends with a hash of the password, a fixed phrase and all that came before.
    let password: Vec<_> = "changeit".encode_utf16().flat_map(u16::to_be_bytes).collect();
    let digest = Sha1::new()
        .chain_update(password)
        .chain_update("Mighty Aphrodite")
        .chain_update(&store)
        .finalize();
    store.extend(digest);
    store
}

fn push_text(store: &mut Vec<u8>, text: &str) {
    store.extend((text.len() as u16).to_be_bytes());
    store.extend(text.as_bytes());
}
