//! The config of `gem` and Bundler.

use std::{collections::BTreeMap, path::PathBuf};

use percent_encoding::percent_decode_str;
use url::Url;

use super::gemfile;
use crate::{
    config::{Authorization, ConfigReader, DefaultProbe, Fit, Scope, without_logins},
    yaml::Yaml,
};

/// It prints the default source, and where RubyGems looks for that source's index, which is on
/// another host.
pub(super) const PROBES: &[DefaultProbe] = &[DefaultProbe {
    name: "gem",
    programs: &["ruby"],
    script: "\"$0\" -rrubygems/remote_fetcher -e 'source = Gem.default_sources.first; \
        Gem::RemoteFetcher.fetcher.define_singleton_method(:fetch_path) { |index, *| \
        puts \"#{source} #{index + %(.)}\"; exit }; Gem::Source.new(source).dependency_resolver_set'",
    asks_for: &[],
    read_answer: add_default,
}];

const SYSTEM_GEMRC: &str = "/etc/gemrc";
const BUNDLER_FILE: &str = ".bundle/config";
const MIRROR_KEY: &str = "mirror.";
/// The starts of the settings that have a dot and are not a host's login.
const OTHER_DOTTED_KEYS: [&str; 4] = [MIRROR_KEY, "build.", "local.", "override."];

/// Bundler's settings, by their names as variables.
type BundlerSettings = BTreeMap<String, String>;

pub(super) fn read(reader: &mut ConfigReader<'_>) {
    let gemrc_files = read_gemrc_files(reader);
    let sources = gem_sources(&gemrc_files);
    for source in &sources {
        reader.add_registry(source);
    }
    if !sources.is_empty() {
        let list: String = sources.iter().map(|source| format!("- {source}\n")).collect();
        reader.add_sandbox_file(".gemrc", &format!(":sources:\n{list}"));
    }
    for gemrc in &gemrc_files {
        if let Some(path) = gemrc.get(&[":ssl_ca_cert"]) {
            reader.add_authority_file(path);
        }
        let proxy = gemrc.get(&[":http_proxy"]).or(gemrc.get(&["http_proxy"]));
        if let Some(url) = proxy.filter(|url| url.starts_with("http")) {
            reader.add_proxy("https://", Some(url));
        }
    }
    let system_text = reader.user_file(SYSTEM_GEMRC);
    if without_logins(&system_text) != system_text {
        reader.replace_system_file(SYSTEM_GEMRC.into(), &system_text);
    }

    let settings = read_bundler_settings(reader, reader.scope);
    add_bundler_settings(reader, &settings);
    if reader.scope == Scope::Project {
        add_project_sources(reader, settings);
    }
}

/// The default is open unless the user has listed sources without it, or has a mirror for Bundler
/// and lists none.
fn add_default(reader: &mut ConfigReader<'_>, answer: &str) {
    let urls: Vec<_> = answer.split(' ').collect();
    let listed = gem_sources(&read_gemrc_files(reader));
    let is_used = if listed.is_empty() {
        !is_mirrored(&read_bundler_settings(reader, Scope::User), urls[0])
    } else {
        listed.iter().any(|source| is_same_host(source, urls[0]))
    };
    if is_used {
        for url in urls {
            reader.add_registry(url);
        }
    }
}

/// Returns the user's files for `gem`, of which the last counts most.
fn read_gemrc_files(reader: &mut ConfigReader<'_>) -> Vec<Yaml> {
    let source = reader.source;
    let mut paths = vec![
        SYSTEM_GEMRC.into(),
        source.config_home().join("gem/gemrc"),
        source.home().join(".gemrc"),
    ];
    paths.extend(reader.variable("GEMRC").unwrap_or_default().split(':').map(PathBuf::from));
    paths.retain(|path| path.is_absolute() && !source.is_in_project(path));
    let texts: Vec<_> = paths.iter().map(|path| reader.user_file(path)).collect();
    texts.iter().map(|text| reader.parse_yaml(text, "your .gemrc")).collect()
}

fn gem_sources(gemrc_files: &[Yaml]) -> Vec<String> {
    let mut sources = Vec::new();
    for gemrc in gemrc_files {
        let listed =
            (0..).map_while(|position: usize| gemrc.get(&[":sources", &position.to_string()]));
        let listed: Vec<_> = listed.map(str::to_owned).collect();
        if !listed.is_empty() {
            sources = listed;
        }
    }
    sources
}

/// Reads the settings of `owner`, whichever scope is being read.
fn read_bundler_settings(reader: &mut ConfigReader<'_>, owner: Scope) -> BundlerSettings {
    let source = reader.source;
    let text = match owner {
        Scope::Project => source.project_file(BUNDLER_FILE),
        Scope::User => {
            let folder = reader.user_path("BUNDLE_USER_HOME", source.home().join(".bundle"));
            let path = reader.user_path("BUNDLE_USER_CONFIG", folder.join("config"));
            source.user_file(&path)
        }
    };
    let yaml = reader.parse_yaml(&text, "Bundler's config");
    let mut settings = BundlerSettings::new();
    for key in yaml.keys(&[]) {
        settings.extend(yaml.get(&[key]).map(|value| (key.to_owned(), value.to_owned())));
    }
    if owner == Scope::User {
        for name in source.variable_names().into_iter().filter(|name| name.starts_with("BUNDLE_")) {
            let value = source.variable(&name).unwrap_or_default();
            settings.insert(name, value.to_string_lossy().into_owned());
        }
    }
    settings
}

/// Records the mirrors, logins and certificate authority. The sandbox gets only the mirrors.
fn add_bundler_settings(reader: &mut ConfigReader<'_>, settings: &BundlerSettings) {
    let mut sandbox_text = String::new();
    for (variable, value) in settings {
        let key = setting_name(variable);
        if key.starts_with(MIRROR_KEY) && value.starts_with("http") {
            reader.add_registry(value);
            sandbox_text.push_str(&format!("{variable}: \"{value}\"\n"));
        } else if key == "ssl_ca_cert" {
            reader.add_authority_file(value);
        } else if key.starts_with("http") && key.contains("://") {
            reader.add_login(&key, Fit::Stated, login(value));
        } else if is_host(&key) {
            reader.add_login(&format!("//{key}"), Fit::Host, login(value));
        }
    }
    if !sandbox_text.is_empty() {
        reader.add_sandbox_file(BUNDLER_FILE, &format!("---\n{sandbox_text}"));
    }
}

/// Turns `BUNDLE_MY___GEMS__TEST` into `my-gems.test`.
fn setting_name(variable: &str) -> String {
    let key = variable.strip_prefix("BUNDLE_").unwrap_or(variable);
    key.replace("___", "-").replace("__", ".").to_ascii_lowercase()
}

fn is_host(key: &str) -> bool {
    // Such as `gem.test` and `gem.mit`, which are for new gems.
    let is_for_new_gems = key.strip_prefix("gem.").is_some_and(|rest| !rest.contains('.'));
    key.contains('.')
        && !is_for_new_gems
        && !OTHER_DOTTED_KEYS.iter().any(|start| key.starts_with(start))
}

/// `stated` is `USER:PASSWORD` or a token, escaped as in a URL.
fn login(stated: &str) -> Option<Authorization> {
    let (user, password) = stated.split_once(':').unwrap_or((stated, ""));
    let [user, password] =
        [user, password].map(|text| percent_decode_str(text).decode_utf8_lossy());
    Authorization::basic(&user, &password, "")
}

fn add_project_sources(reader: &mut ConfigReader<'_>, mut settings: BundlerSettings) {
    settings.append(&mut read_bundler_settings(reader, Scope::User));
    let gemfiles = ["Gemfile", "gems.rb"].map(|name| reader.project_file(name));
    let lock_files = ["Gemfile.lock", "gems.locked"].map(|name| reader.project_file(name));
    let named = gemfiles.iter().flat_map(|text| gemfile::sources(text));
    let locked = lock_files.iter().flat_map(|text| gemfile::locked_sources(text));
    for source in named.chain(locked).filter(|source| !is_mirrored(&settings, source)) {
        reader.add_registry(source);
    }
}

/// A mirror is set for `all`, for a URL or for a host.
fn is_mirrored(settings: &BundlerSettings, source: &str) -> bool {
    let source = source.trim_end_matches('/').to_ascii_lowercase();
    settings.keys().map(|variable| setting_name(variable)).any(|key| {
        let Some(mirrored) = key.strip_prefix(MIRROR_KEY) else { return false };
        mirrored == "all"
            || mirrored.trim_end_matches('/') == source
            || is_same_host(&format!("https://{mirrored}"), &source)
    })
}

fn is_same_host(a: &str, b: &str) -> bool {
    matches!((Url::parse(a), Url::parse(b)), (Ok(a), Ok(b)) if a.host() == b.host())
}
