//! The config of npm, pnpm and yarn.

use std::path::PathBuf;

use base64::{Engine, engine::general_purpose::STANDARD};
use policy::Ecosystem::Npm;

use super::reading::{Reading, expand, pairs};

/// Besides registries: what decides which versions are chosen, or how the lock file is written.
const CARRIED: &str = "audit fund update-notifier ignore-scripts engine-strict before min-release-age minimum-release-age \
    save-exact save-prefix package-lock lockfile-version omit-lockfile-registry-resolved replace-registry-host \
    legacy-peer-deps strict-peer-deps strict-peer-dependencies auto-install-peers install-strategy node-linker nodedir";
const ALL: &[&str] = &["npm", "pnpm", "yarn"];

pub(super) fn read(reading: &mut Reading<'_>) {
    npmrc(reading);
    for (name, settles) in [
        ("npm_config_registry", ALL),
        ("NPM_CONFIG_REGISTRY", ALL),
        ("YARN_NPM_REGISTRY_SERVER", &["yarn"]),
        ("COREPACK_NPM_REGISTRY", &[]),
    ] {
        reading.pass(name).into_iter().for_each(|url| reading.registry(Npm, &url, settles));
    }
    let classic = reading.text(reading.site.places.home.join(".yarnrc"), ".yarnrc");
    let named = classic
        .lines()
        .filter_map(|line| line.split_once(' '))
        .filter(|(key, _)| is_registry(key.trim_matches('"')));
    let mut carried = String::new();
    for (key, url) in named {
        reading.registry(
            Npm,
            url.trim().trim_matches('"'),
            if key.contains('@') { &[] } else { &["yarn"] },
        );
        carried += &format!("{key} {url}\n");
    }
    reading.carry(".yarnrc", &carried);
    yarnrc_yml(reading);
}

fn is_registry(key: &str) -> bool {
    key == "registry" || key.starts_with('@') && key.ends_with(":registry")
}

fn npmrc(reading: &mut Reading<'_>) {
    let stated =
        reading.variable("NPM_CONFIG_USERCONFIG").or(reading.variable("npm_config_userconfig"));
    let pairs = pairs(
        &reading
            .text(stated.map_or(reading.site.places.home.join(".npmrc"), PathBuf::from), ".npmrc"),
    );
    let mut carried = String::new();
    for (key, stated) in &pairs {
        let value = expand(stated);
        match key.rsplit_once(':').filter(|_| key.starts_with("//")) {
            Some((place, "_authToken")) => {
                reading.login(Npm, place, format!("Bearer {value}"), &value, stated)
            }
            Some((place, "_auth")) => {
                reading.login(Npm, place, format!("Basic {value}"), &value, stated)
            }
            Some((place, "_password")) => {
                let user = pairs
                    .iter()
                    .find(|(key, _)| *key == format!("{place}:username"))
                    .map_or("", |(_, user)| user);
                let password = STANDARD.decode(value).unwrap_or_default();
                reading.basic_login(
                    Npm,
                    place,
                    &expand(user),
                    &String::from_utf8_lossy(&password),
                    &format!("{user}{stated}"),
                );
            }
            _ if is_registry(key) => {
                reading.registry(Npm, stated, if key == "registry" { ALL } else { &[] })
            }
            _ => {}
        }
        if is_registry(key) || CARRIED.split(' ').any(|carried| carried == key) {
            carried += &format!("{key}={}\n", expand(stated));
        }
    }
    reading.carry(".npmrc", &carried);
}

/// Reads just enough YAML: each `key: value` with the keys of the blocks around it.
fn yarnrc_yml(reading: &mut Reading<'_>) {
    let text = reading.text(reading.site.places.home.join(".yarnrc.yml"), ".yarnrc.yml");
    let (mut blocks, mut entries) = (Vec::<(usize, &str)>::new(), Vec::new());
    for line in
        text.lines().filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#'))
    {
        let depth = line.len() - line.trim_start().len();
        blocks.retain(|(outer, _)| *outer < depth);
        let (key, value) =
            line.trim().split_once(": ").unwrap_or((line.trim().trim_end_matches(':'), ""));
        let [key, value] = [key, value].map(|text| text.trim().trim_matches(['"', '\'']));
        entries.push((blocks.iter().map(|(_, key)| *key).collect::<Vec<_>>(), key, value));
        blocks.push((depth, key));
    }
    let server_of = |block: &[&str]| {
        entries
            .iter()
            .find(|(own, key, _)| own == block && *key == "npmRegistryServer")
            .map(|(.., url)| *url)
    };
    let (mut main, mut scopes) = (String::new(), String::new());
    for (block, key, stated) in &entries {
        let (value, place) = (
            expand(stated),
            if let ["npmRegistries", url] = block[..] { Some(url) } else { server_of(block) },
        );
        match (*key, place, &block[..]) {
            ("npmRegistryServer", _, []) => main = format!("npmRegistryServer: \"{value}\"\n"),
            ("npmRegistryServer", _, ["npmScopes", scope]) => {
                scopes += &format!("  \"{scope}\":\n    npmRegistryServer: \"{value}\"\n")
            }
            ("npmAuthToken", Some(place), _) => {
                reading.login(Npm, place, format!("Bearer {value}"), &value, stated)
            }
            ("npmAuthIdent", Some(place), _) => match value.split_once(':') {
                Some((user, password)) => reading.basic_login(Npm, place, user, password, stated),
                None => reading.login(Npm, place, format!("Basic {value}"), &value, stated),
            },
            _ => {}
        }
        if *key == "npmRegistryServer" {
            reading.registry(Npm, stated, if block.is_empty() { &["yarn"] } else { &[] });
        }
    }
    reading.carry(
        ".yarnrc.yml",
        &if scopes.is_empty() { main } else { format!("{main}npmScopes:\n{scopes}") },
    );
}
