//! Makes every client inside trust the gateway's CA, beside all that the host trusts.

use std::{fs, path::Path};

use base64::{Engine, engine::general_purpose::STANDARD};
use common::env::Environment;
use jail::{Access, GeneratedFile, Layout, VolumePath};
use pem::{EncodeConfig, LineEnding, Pem};
use policy::{Policy, Rule};

use super::{java, shares::Shares, spec::Certificates};

/// Where the files below are, inside.
pub(crate) const FOLDER: &str = "/run/cofferdam";
/// The gateway's CA and those that the user adds. Node gets this one, because it adds the file to
/// its own list, and a long one slows every start.
pub(super) const EXTRA_FILE: &str = "ca.pem";
/// The same, followed by the system's bundle.
pub(super) const BUNDLE_FILE: &str = "bundle.pem";
const JAVA_STORE_FILE: &str = "cacerts";
/// Within Chromium's folder of settings.
pub(super) const CHROMIUM_POLICY_FILE: &str = "policies/managed/cofferdam.json";

/// Puts our files over the places where clients look for CAs.
pub(super) fn install(
    certificates: &Certificates,
    policy: &Policy,
    shares: &Shares,
    layout: &mut Layout,
) {
    let extra_pem = extra_pem(certificates);
    let bundle = with_host_bundle(certificates, BUNDLE_FILE.as_ref());
    let chromium_policy = chromium_policy(certificates);
    let mut files = vec![
        GeneratedFile::new(EXTRA_FILE, extra_pem),
        bundle,
        GeneratedFile::new(format!("opt/chrome/{CHROMIUM_POLICY_FILE}"), chromium_policy.clone()),
        GeneratedFile::new(
            format!("opt/chrome_for_testing/{CHROMIUM_POLICY_FILE}"),
            chromium_policy,
        ),
    ];
    let java_stores = java::find_stores(shares);
    if !java_stores.is_empty() {
        files.push(GeneratedFile::new(JAVA_STORE_FILE, java_store(certificates, policy)));
    }

    let volume = layout.file_volume(files);
    layout.attach(volume.clone(), FOLDER.as_ref(), Access::Read);
    if let Some(path) = &certificates.system_bundle
        && shares.shows(path)
    {
        layout.replace(path, volume.join(BUNDLE_FILE));
    }
    for path in &java_stores {
        layout.replace(path, volume.join(JAVA_STORE_FILE));
    }
    install_chromium_policy(&volume, layout);
}

/// Returns the gateway's CA and those that the user adds, in DER.
fn extra(certificates: &Certificates) -> Vec<Vec<u8>> {
    [std::slice::from_ref(&certificates.gateway), &certificates.added_by_user].concat()
}

/// Returns the gateway's CA and those that the user adds, in PEM.
pub(super) fn extra_pem(certificates: &Certificates) -> String {
    to_pem(&extra(certificates))
}

/// Describes a file that holds those, followed by the host's bundle.
pub(super) fn with_host_bundle(certificates: &Certificates, name: &Path) -> GeneratedFile {
    let mut bundle = GeneratedFile::new(name, extra_pem(certificates));
    bundle.append_from =
        certificates.system_bundle.as_deref().and_then(Path::to_str).map(str::to_owned);
    bundle
}

/// Returns the content of Java's store.
pub(super) fn java_store(certificates: &Certificates, policy: &Policy) -> Vec<u8> {
    let mut trusted = extra(certificates);
    // Converting the whole bundle takes a millisecond, so it is left out where it has no use.
    if meets_real_servers(policy) {
        trusted.extend((certificates.read_all)());
    }
    java::make_store(&trusted)
}

/// Returns the content of Chromium's policy file.
pub(super) fn chromium_policy(certificates: &Certificates) -> String {
    format!("{{\"CACertificates\": [\"{}\"]}}", STANDARD.encode(&certificates.gateway))
}

/// Returns the variables that name our files. Each overrides its tool's own config, which may name
/// a file that lacks our CA.
pub(crate) fn variables(certificates: &Certificates) -> Environment {
    let mut variables = Environment::new();
    for name in certificates.bundle_variables {
        variables.insert(name.into(), format!("{FOLDER}/{BUNDLE_FILE}").into());
    }
    variables.insert(certificates.node_variable.into(), format!("{FOLDER}/{EXTRA_FILE}").into());
    variables
}

/// Returns whether any TLS goes past the gateway unopened, so that a client checks a real server.
fn meets_real_servers(policy: &Policy) -> bool {
    let network = &policy.network;
    !network.tunnel.is_empty()
        || !network.reach.is_empty()
        || network
            .allow
            .iter()
            .chain(&network.ask)
            .chain(&network.approved)
            .any(Rule::covers_any_protocol)
}

/// Chromium's own store is a database, but it also obeys a policy file. `/etc` is read-only, so the
/// file can only arrive by replacing a folder that exists.
fn install_chromium_policy(volume: &VolumePath, layout: &mut Layout) {
    let mut replace_folder = |folder: &str, ours: &str| {
        if fs::symlink_metadata(folder).is_ok_and(|metadata| metadata.is_dir()) {
            layout.replace(folder.as_ref(), volume.join(ours));
        }
    };
    replace_folder("/etc/chromium", "opt/chrome");
    let is_opt_empty = fs::read_dir("/etc/opt").is_ok_and(|mut entries| entries.next().is_none());
    if is_opt_empty {
        replace_folder("/etc/opt", "opt");
    } else {
        replace_folder("/etc/opt/chrome", "opt/chrome");
    }
}

fn to_pem(certificates: &[Vec<u8>]) -> String {
    let config = EncodeConfig::new().set_line_ending(LineEnding::LF);
    let blocks = certificates.iter().map(|der| Pem::new("CERTIFICATE", der.clone()));
    blocks.map(|block| pem::encode_config(&block, config)).collect()
}
