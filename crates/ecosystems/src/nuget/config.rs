//! NuGet's config, which is merged from the machine's files, the user's, and one in each folder from
//! the top down to the project.

use std::path::{Path, PathBuf};

use super::service_index;
use crate::{
    config::{Authorization, ConfigReader, DefaultProbe, Fit, Scope, placeholders},
    xml::Element,
};

pub(super) const PROBES: &[DefaultProbe] = &[DefaultProbe {
    name: "dotnet",
    programs: &["dotnet"],
    // It writes its default into a new config, and prints `E` and the URL.
    script: "DOTNET_NOLOGO=1 DOTNET_GENERATE_ASPNET_CERTIFICATE=false DOTNET_CLI_TELEMETRY_OPTOUT=1 \
        DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 \"$0\" nuget list source --format short | grep -m1 https:",
    asks_for: &[],
    read_answer: |reader, line| {
        add_feed(reader, line.rsplit(' ').next().unwrap_or_default());
    },
}];

const USER_FILE: &str = ".nuget/NuGet/NuGet.Config";
/// Mono's tools have this one in its place, in the user's folder of config.
const MONO_FILE: &str = "NuGet/NuGet.Config";
/// Where the sandbox's config goes if the user has no file, so that `dotnet` still writes its default.
const ADDED_FILE: &str = ".nuget/NuGet/config/cofferdam.config";
/// The spellings of a folder's file, in the order in which they are tried.
const FOLDER_FILES: [&str; 3] = ["nuget.config", "NuGet.config", "NuGet.Config"];
const SOURCE_SECTIONS: [&str; 2] = ["packageSources", "auditSources"];
/// The sections that the sandbox gets. Of `config`, which may hold keys, it gets only one setting.
const SANDBOX_SECTIONS: [&str; 6] = [
    "packageSources",
    "auditSources",
    "disabledPackageSources",
    "packageSourceMapping",
    "trustedSigners",
    "config",
];
const SANDBOX_SETTING: &str = "signatureValidationMode";
/// The most sections in a file, and items in a section, that are read.
const MAX_ITEMS: usize = 256;

/// Several files of config, merged. Its children are the sections.
#[derive(Clone, Default)]
struct Config(Element);

/// A folder above the project may be a repository that holds it, so its file counts as the project's.
/// The sandbox cannot see it, and so gets its sources with the user's.
pub(super) fn read(reader: &mut ConfigReader<'_>) {
    let source = reader.source;
    let user_text = source.user_file(&source.home().join(USER_FILE));
    let mut user = Config::default();
    for path in shared_files(reader) {
        let text = source.user_file(&path);
        user.merge(reader, &text, Scope::User);
        // The machine's files are in the sandbox, which has all that it needs of them in the merged one.
        let may_hold_secret =
            ["password", "apikeys", "@"].iter().any(|mark| text.to_lowercase().contains(mark));
        if may_hold_secret && !path.starts_with(source.home()) {
            reader.replace_system_file(path, "<configuration/>\n");
        }
    }
    user.merge(reader, &user_text, Scope::User);
    let mut above = source.project().ancestors().skip(1).collect::<Vec<_>>();
    above.reverse();
    let above = above.iter().map(|folder| folder_file(|name| source.user_file(&folder.join(name))));

    if reader.scope == Scope::Project {
        let mut project = Config::default();
        for text in above.chain([folder_file(|name| source.project_file(name))]) {
            project.merge(reader, &text, Scope::Project);
        }
        project.add_feeds(reader, &user);
        return;
    }

    user.add_feeds(reader, &user);
    let mut seen_inside = user;
    for text in above {
        seen_inside.merge(reader, &text, Scope::Project);
    }
    if user_text.is_empty() {
        seen_inside.add_sandbox_file(reader, ADDED_FILE.as_ref());
    } else {
        reader.found.skipped_probes.insert("dotnet");
        seen_inside.add_sandbox_file(reader, USER_FILE.as_ref());
    }

    let mut mono = Config::default();
    mono.merge(reader, &source.user_file(&source.config_home().join(MONO_FILE)), Scope::User);
    mono.add_feeds(reader, &mono);
    mono.add_sandbox_file(reader, &Path::new(".config").join(MONO_FILE));
    // A check of a signature would otherwise wait for the servers that list revoked certificates.
    reader.add_sandbox_variable("NUGET_CERT_REVOCATION_MODE", "offline");
}

/// Returns the machine's files, and the user's additional ones.
fn shared_files(reader: &ConfigReader<'_>) -> Vec<PathBuf> {
    let source = reader.source;
    let machine = reader.user_path("NUGET_COMMON_APPLICATION_DATA", "/etc/opt".into());
    let mut paths = Vec::new();
    for folder in [machine.join("NuGet/Config"), source.home().join(".nuget/NuGet/config")] {
        let names = source.folder_names(&folder);
        let configs = names.iter().filter(|name| name.to_ascii_lowercase().ends_with(".config"));
        paths.extend(configs.map(|name| folder.join(name)));
    }
    paths
}

fn folder_file(read: impl Fn(&str) -> String) -> String {
    FOLDER_FILES.into_iter().map(read).find(|text| !text.is_empty()).unwrap_or_default()
}

/// Opens a feed, and returns its URL as a registry. A source that is a folder needs no opening.
fn add_feed(reader: &mut ConfigReader<'_>, url: &str) -> Option<String> {
    if !url.starts_with("http") {
        return None;
    }
    let Some(folder) =
        url.strip_suffix(service_index::FILE_NAME).filter(|rest| rest.ends_with('/'))
    else {
        reader.found.notices.push(format!(
            "the NuGet source {} is not served, since its URL does not end in /index.json as that of \
             a version 3 feed does",
            reader.resolve_url(url)
        ));
        return None;
    };
    reader.add_registry(folder);
    Some(folder.to_owned())
}

impl Config {
    /// Lays a file of `owner` over those before. Variables in the user's own URLs are filled in.
    fn merge(&mut self, reader: &mut ConfigReader<'_>, text: &str, owner: Scope) {
        let Some(file) = Element::parse(text) else {
            if !text.trim().is_empty() && owner == reader.scope {
                let notice = "a NuGet.Config is not valid XML, so its sources are not open";
                reader.found.notices.push(notice.into());
            }
            return;
        };
        for mut section in file.children.into_iter().take(MAX_ITEMS) {
            if owner == Scope::User && SOURCE_SECTIONS.contains(&section.name.as_str()) {
                for (_, value) in section.children.iter_mut().flat_map(|item| &mut item.attributes)
                {
                    *value = with_variables(reader, value);
                }
            }
            match self.0.child_mut(&section.name) {
                Some(merged) => add_items(merged, section.children),
                None => {
                    let merged = self.0.children.push_mut(Element::with_text(&section.name, ""));
                    add_items(merged, section.children);
                }
            }
        }
    }

    /// Opens the sources that are not disabled. A login that is not here may be the `user`'s.
    fn add_feeds(&self, reader: &mut ConfigReader<'_>, user: &Self) {
        let disabled = self.0.all("disabledPackageSources/add");
        for item in SOURCE_SECTIONS.iter().flat_map(|section| self.0.all(&format!("{section}/add")))
        {
            let name = key(item);
            let stated_url = item.attribute("value").unwrap_or_default();
            if setting(&disabled, name).is_some_and(|value| value.eq_ignore_ascii_case("true")) {
                continue;
            }
            let Some(url) = add_feed(reader, stated_url) else { continue };
            let mut login = login_in_variable(reader, name);
            if login.is_none() && reader.scope == Scope::Project {
                login = self.login(reader, name);
            }
            if login.is_none() {
                // A project chooses the name of its source, so `trust` must show whose login it gets.
                let origin = format!("the source `{name}` in your NuGet.Config");
                login = user.login(reader, name).map(|login| Authorization { origin, ..login });
            }
            reader.add_login(&url, Fit::Stated, login);
        }
    }

    fn login(&self, reader: &mut ConfigReader<'_>, source_name: &str) -> Option<Authorization> {
        let mut entries =
            self.0.all("packageSourceCredentials").into_iter().flat_map(|all| &all.children);
        let entry =
            entries.find(|entry| decode_name(&entry.name).eq_ignore_ascii_case(source_name))?;
        let settings = entry.all("add");
        let user = setting(&settings, "Username")?;
        let Some(password) = setting(&settings, "ClearTextPassword") else {
            reader.found.notices.push(format!(
                "the password of the NuGet source `{source_name}` is encrypted for Windows, so it is \
                 not sent; write it as ClearTextPassword, which may be %NAME%"
            ));
            return None;
        };
        let as_variables = |text| {
            placeholders::fill_in(text, ["%", "%"], |name| {
                reader.source.variable(name).map(|_| format!("${{{name}}}"))
            })
        };
        let stated: String = [user, password].into_iter().filter_map(as_variables).collect();
        Authorization::basic(
            &with_variables(reader, user),
            &with_variables(reader, password),
            &stated,
        )
    }

    fn add_sandbox_file(&self, reader: &mut ConfigReader<'_>, path: &Path) {
        let mut subset =
            Element { name: "configuration".into(), ..self.0.subset(&SANDBOX_SECTIONS) };
        if let Some(settings) = subset.child_mut("config") {
            settings.children.retain(|item| key(item).eq_ignore_ascii_case(SANDBOX_SETTING));
        }
        if !self.0.children.is_empty() {
            reader.add_sandbox_file(path, &subset.to_document());
        }
    }
}

/// `clear` drops all earlier items, and an item replaces an earlier one with its key.
fn add_items(section: &mut Element, items: Vec<Element>) {
    for item in items.into_iter().take(MAX_ITEMS) {
        if item.name == "clear" {
            section.children.clear();
        }
        let is_replaced = |earlier: &Element| {
            earlier.name == item.name && key(earlier).eq_ignore_ascii_case(key(&item))
        };
        section.children.retain(|earlier| !is_replaced(earlier));
        section.children.push(item);
    }
}

fn key(item: &Element) -> &str {
    item.attribute("key").or(item.attribute("name")).unwrap_or_default()
}

fn setting<'a>(items: &[&'a Element], name: &str) -> Option<&'a str> {
    items.iter().find(|item| key(item).eq_ignore_ascii_case(name))?.attribute("value")
}

/// The variable's value is like `Username=NAME;Password=SECRET`.
fn login_in_variable(reader: &ConfigReader<'_>, source_name: &str) -> Option<Authorization> {
    let variable = format!("NuGetPackageSourceCredentials_{source_name}");
    let value = reader.source.variable(&variable)?.into_string().ok()?;
    let (user, rest) = value.trim().strip_prefix("Username=")?.split_once(';')?;
    let password = rest.trim_start().strip_prefix("Password=")?;
    let password = password.split(";ValidAuthenticationTypes=").next()?;
    Authorization::basic(user, password, &format!("${{{variable}}}"))
}

/// A text that names a variable which is not set stays as it is.
fn with_variables(reader: &ConfigReader<'_>, text: &str) -> String {
    let value_of = |name: &str| reader.source.variable(name)?.into_string().ok();
    placeholders::fill_in(text, ["%", "%"], value_of).unwrap_or_else(|| text.to_owned())
}

/// In an element's name, a space is `_x0020_`.
fn decode_name(name: &str) -> String {
    let character =
        |digits: &str| char::from_u32(u32::from_str_radix(digits, 16).ok()?).map(String::from);
    placeholders::fill_in(name, ["_x", "_"], character).unwrap_or_else(|| name.to_owned())
}
