//! The channels that conda and mamba would use, from `.condarc`, variables and the project's files.

mod logins;
mod settings;

use serde_json::Value;

use self::settings::Settings;
use crate::{
    config::{ConfigReader, DefaultProbe, Scope},
    project::json::{all_strings, entries, items, parse_json},
};

/// Each prints its tool's settings as one line of JSON. The answer is cached, so tokens are taken out.
pub(super) const PROBES: &[DefaultProbe] = &[
    DefaultProbe {
        name: "mamba",
        programs: &["micromamba", "mamba"],
        script: "$0 config list --no-rc --json channel_alias default_channels | tr -d '\\n'",
        asks_for: &[],
        read_answer: read_defaults,
    },
    DefaultProbe {
        name: "conda",
        programs: &["conda"],
        script: "$0 config --json --show channel_alias default_channels | tr -d '\\n ' \
            | sed -E 's#\"(auth|token)\":\"[^\"]*\"#\"\\1\":null#g'",
        asks_for: &[],
        read_answer: read_defaults,
    },
];

/// The project's files that may name channels.
const PROJECT_FILES: [&str; 4] = ["environment.yml", "environment.yaml", ".condarc", ".mambarc"];

pub(super) fn read(reader: &mut ConfigReader<'_>) {
    if reader.scope == Scope::Project {
        return read_project(reader);
    }
    let settings = Settings::read(reader);
    logins::read_login_files(reader);
    if let Some(text) = settings.for_sandbox() {
        reader.add_sandbox_file(".condarc", &text);
    }
    if let Some(file) = settings.text("ssl_verify").filter(|value| value.contains('/')) {
        reader.add_authority_file(file);
    }
    for (place, proxy) in entries(settings.get("proxy_servers")) {
        let place = if place.contains("://") { place.clone() } else { format!("{place}://") };
        reader.add_proxy(&place, proxy.as_str());
    }

    let alias = settings.text("channel_alias");
    add_channels(reader, &settings, alias);
    if alias.is_some() && !settings.get("default_channels").is_null() {
        reader.found.skipped_probes.extend(PROBES.iter().map(|probe| probe.name));
    }
}

/// A channel that the project gives by name is on the user's own server, so only URLs need trust.
fn read_project(reader: &mut ConfigReader<'_>) {
    for name in PROJECT_FILES {
        // Other programs have files of these names too, so one that cannot be parsed is not reported.
        let settings = Settings::parse(&reader.project_file(name)).unwrap_or_default();
        add_channels(reader, &settings, settings.text("channel_alias"));
    }
}

/// Records the server at `alias`, which has every channel that is given by a name alone, and each
/// channel that the settings give.
fn add_channels(reader: &mut ConfigReader<'_>, settings: &Settings, alias: Option<&str>) {
    if let Some(alias) = alias {
        add_channel(reader, alias);
    }
    let custom = settings.get("custom_channels");
    for (name, server) in entries(custom) {
        if let Some(server) = server.as_str() {
            add_channel(reader, &format!("{}/{name}", server.trim_end_matches('/')));
        }
    }
    for key in ["channels", "default_channels", "custom_multichannels", "mirrored_channels"] {
        for channel in all_strings(settings.get(key)) {
            let is_set_elsewhere = ["defaults", "nodefaults", "local"].contains(&channel.as_str())
                || custom.get(&channel).is_some()
                || settings.get("custom_multichannels").get(&channel).is_some();
            if channel.contains("://") {
                add_channel(reader, &channel);
            } else if let Some(alias) = alias.filter(|_| !is_set_elsewhere) {
                // It is listed by itself as well, because it may have a login of its own.
                add_channel(reader, &format!("{}/{channel}", alias.trim_end_matches('/')));
            }
        }
    }
}

fn add_channel(reader: &mut ConfigReader<'_>, stated: &str) {
    let url = logins::take_token(reader, stated);
    reader.add_registry(&url);
}

/// Records those of a tool's built-in servers that the user's config does not replace.
fn read_defaults(reader: &mut ConfigReader<'_>, answer: &str) {
    let defaults = parse_json(answer);
    let settings = Settings::read(&mut ConfigReader::new(reader.source, Scope::User));
    if settings.text("channel_alias").is_none() {
        add_channels(reader, &settings, channel_url(&defaults["channel_alias"]).as_deref());
    }
    if settings.get("default_channels").is_null() {
        for url in items(&defaults["default_channels"]).filter_map(channel_url) {
            add_channel(reader, &url);
        }
    }
}

/// mamba prints a channel as its URL, and conda in parts.
fn channel_url(channel: &Value) -> Option<String> {
    if let Some(url) = channel.as_str() {
        return Some(url.to_owned());
    }
    let name = channel["name"].as_str().unwrap_or_default();
    Some(format!("{}://{}/{name}", channel["scheme"].as_str()?, channel["location"].as_str()?))
}
