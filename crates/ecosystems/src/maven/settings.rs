//! Maven's `settings.xml`, and the repositories that its mirrors and servers apply to.

use super::{installation::Installation, password, pom, proxy::Proxy};
use crate::{
    config::{Authorization, ConfigReader, Fit, Scope, placeholders},
    xml::Element,
};

const USER_FILE: &str = ".m2/settings.xml";
const SECURITY_FILE: &str = ".m2/settings-security.xml";
/// Where a project that has settings of its own keeps them.
const PROJECT_FILE: &str = ".mvn/settings.xml";

/// The parts of the settings that the sandbox gets. Servers, proxies and properties may hold secrets.
const SANDBOX_PARTS: [&str; 7] = [
    "mirrors",
    "profiles",
    "activeProfiles",
    "pluginGroups",
    "repositories",
    "pluginRepositories",
    "offline",
];
const SANDBOX_PROFILE_PARTS: [&str; 4] = ["id", "activation", "repositories", "pluginRepositories"];

/// One file of settings.
struct Settings {
    top: Element,
    /// Whose it is.
    scope: Scope,
}

/// A password is encrypted, and the user's master password does not open it.
struct Undecryptable;

/// The files of settings that apply, of which the first counts most.
struct AllSettings(Vec<Settings>);

/// Records the repositories and logins, and returns the proxy.
pub(super) fn read(reader: &mut ConfigReader<'_>) -> Option<Proxy> {
    let poms = pom::read_all(reader);
    let project_text = reader.project_file(PROJECT_FILE);
    if reader.scope == Scope::Project && poms.is_empty() && project_text.is_empty() {
        return None;
    }
    let maven = Installation::find_maven(reader);
    let mut all = AllSettings(Vec::new());
    all.add(reader, &project_text, Scope::Project);
    let user_text = reader.source.user_file(&reader.source.home().join(USER_FILE));
    if let Some(settings) = all.add(reader, &user_text, Scope::User) {
        reader.add_sandbox_file(USER_FILE, &for_sandbox(settings).to_document());
    }
    if let Some(maven) = &maven {
        let path = maven.folder.join("conf/settings.xml");
        if let Some(settings) = all.add(reader, &reader.source.user_file(&path), Scope::User)
            && !(settings.all("servers/server").is_empty()
                && settings.all("proxies/proxy").is_empty())
        {
            reader.replace_system_file(path, &for_sandbox(settings).to_document());
        }
    }

    for settings in &all.0 {
        if settings.scope == reader.scope {
            for mirror in settings.top.all("mirrors/mirror") {
                if mirror.text_at("blocked") != Some("true") {
                    all.open(reader, mirror, &[]);
                }
            }
            all.open_listed(reader, &settings.top, &settings.top);
        }
    }
    if reader.scope == Scope::User
        && let Some(super_pom) = maven.and_then(|maven| maven.super_pom())
    {
        all.open_listed(reader, &super_pom, &super_pom);
    }
    for module in &poms {
        all.open_listed(reader, module, &poms[0]);
    }
    let resolve = |stated: &str| resolve_secret(reader, stated, Scope::User).ok().flatten();
    all.0.iter().find_map(|settings| Proxy::in_settings(&settings.top, &resolve))
}

impl AllSettings {
    /// Adds a file, and returns its top element. The user's variables in their own URLs are filled in.
    fn add(&mut self, reader: &mut ConfigReader<'_>, text: &str, scope: Scope) -> Option<&Element> {
        if text.trim().is_empty() {
            return None;
        }
        let Some(mut top) = Element::parse(text) else {
            let notice = "Maven's settings.xml is not valid XML, so its repositories are not open";
            reader.found.notices.push(notice.into());
            return None;
        };
        if scope == Scope::User {
            let original = top.clone();
            let owners = pom::with_profiles(&original);
            fill_in_urls(&mut top, &|name| {
                let value = pom::property(&owners, name);
                variable(reader, name).or_else(|| with_variables(reader, &value?))
            });
        }
        Some(&self.0.push_mut(Settings { top, scope }).top)
    }

    /// Opens the repositories that `file` lists, but for those that a mirror stands in for.
    /// It inherits the properties of `parent`.
    fn open_listed(&self, reader: &mut ConfigReader<'_>, file: &Element, parent: &Element) {
        for owner in pom::with_profiles(file) {
            for repository in pom::repositories(owner) {
                if !self.is_mirrored(repository) {
                    self.open(reader, repository, &[owner, file, parent]);
                }
            }
        }
    }

    /// Opens a repository or a mirror, with the login of the server that has its id. Its URL may name
    /// the properties of `owners`, but no variable, which would carry its value to the repository.
    fn open(&self, reader: &mut ConfigReader<'_>, repository: &Element, owners: &[&Element]) {
        let stated = repository.text_at("url").unwrap_or_default();
        let filled = placeholders::fill_in(stated, ["${", "}"], |name| pom::property(owners, name));
        let Some(url) = filled.filter(|url| url.starts_with("http") && !url.contains("${")) else {
            return;
        };
        reader.add_registry(&url);
        let id = repository.text_at("id").unwrap_or_default();
        for settings in &self.0 {
            let servers = settings.top.all("servers/server");
            if let Some(server) = servers.iter().find(|server| server.text_at("id") == Some(id)) {
                let login = read_login(reader, server, settings.scope);
                reader.add_login(&url, Fit::Stated, login);
                return;
            }
        }
    }

    fn is_mirrored(&self, repository: &Element) -> bool {
        let id = repository.text_at("id").unwrap_or_default();
        let is_plain_http = repository.text_at("url").is_some_and(|url| url.starts_with("http:"));
        let is_local = repository.text_at("url").is_some_and(|url| url.contains("//127.0.0.1"));
        let covers = |patterns: &Element| {
            let patterns: Vec<_> = patterns.text.split(',').map(str::trim).collect();
            let matches = |pattern: &&str| match *pattern {
                "*" => true,
                "external:*" => !is_local,
                "external:http:*" => !is_local && is_plain_http,
                other => other == id,
            };
            patterns.iter().any(matches) && !patterns.contains(&format!("!{id}").as_str())
        };
        self.0.iter().flat_map(|settings| settings.top.all("mirrors/mirror/mirrorOf")).any(covers)
    }
}

/// Returns the value of `env.NAME`.
fn variable(reader: &ConfigReader<'_>, name: &str) -> Option<String> {
    reader.source.variable(name.strip_prefix("env.")?)?.into_string().ok()
}

fn with_variables(reader: &ConfigReader<'_>, stated: &str) -> Option<String> {
    placeholders::fill_in(stated, ["${", "}"], |name| variable(reader, name))
}

fn fill_in_urls(element: &mut Element, value_of: &dyn Fn(&str) -> Option<String>) {
    if element.name == "url"
        && let Some(url) = placeholders::fill_in(&element.text, ["${", "}"], value_of)
    {
        element.text = url;
    }
    for child in &mut element.children {
        fill_in_urls(child, value_of);
    }
}

/// Reads a `server` in a file of settings that belongs to `owner`.
fn read_login(
    reader: &mut ConfigReader<'_>,
    server: &Element,
    owner: Scope,
) -> Option<Authorization> {
    let id = server.text_at("id")?;
    let headers = server.all("configuration/httpHeaders/property");
    let is_login = |header: &&&Element| {
        header.text_at("name").is_some_and(|name| name.eq_ignore_ascii_case("authorization"))
    };
    let mut login = if let Some(header) = headers.iter().find(is_login) {
        let stated = header.text_at("value")?;
        let value = with_variables(reader, stated)?;
        let token = value.rsplit(' ').next().unwrap_or_default();
        Authorization::new(value.clone(), token, &stated.replace("${env.", "${"))?
    } else if server.text_at("password").is_none() && !headers.is_empty() {
        reader.found.notices.push(format!(
            "Maven's server `{id}` logs in with a header of its own, which is not sent; give it a \
             username and password, or an Authorization header"
        ));
        return None;
    } else {
        read_basic_login(reader, server, owner)?
    };
    // A project chooses which server its repository is, so `trust` must show that.
    if owner == Scope::User {
        login.origin = format!("the server `{id}` in your settings.xml");
    }
    Some(login)
}

fn read_basic_login(
    reader: &mut ConfigReader<'_>,
    server: &Element,
    owner: Scope,
) -> Option<Authorization> {
    let stated_user = server.text_at("username")?;
    let stated_password = server.text_at("password").unwrap_or_default();
    let user = with_variables(reader, stated_user)?;
    let Ok(password) = resolve_secret(reader, stated_password, owner) else {
        reader.found.notices.push(format!(
            "the password of Maven's server `{}` cannot be decrypted with ~/{SECURITY_FILE}, so it is \
             not sent; write it as ${{env.NAME}}",
            server.text_at("id")?
        ));
        return None;
    };
    let stated = format!("{stated_user}{stated_password}").replace("${env.", "${");
    Authorization::basic(&user, &password?, &stated)
}

/// Fills in the variables in a value, and decrypts it if it is the user's. Returns `None` if a
/// variable is not set.
fn resolve_secret(
    reader: &ConfigReader<'_>,
    stated: &str,
    owner: Scope,
) -> Result<Option<String>, Undecryptable> {
    let value = if stated.contains("${env.") {
        with_variables(reader, stated)
    } else {
        Some(stated.to_owned())
    };
    match value {
        Some(value) if owner == Scope::User && password::is_encrypted(&value) => {
            decrypt(reader, &value).map(Some).ok_or(Undecryptable)
        }
        other => Ok(other),
    }
}

fn decrypt(reader: &ConfigReader<'_>, encrypted: &str) -> Option<String> {
    let source = reader.source;
    let mut security = Element::parse(&source.user_file(&source.home().join(SECURITY_FILE)))?;
    if let Some(path) = security.text_at("relocation") {
        security = Element::parse(&source.user_file(&source.home().join(path)))?;
    }
    password::decrypt(encrypted, security.text_at("master")?)
}

fn for_sandbox(settings: &Element) -> Element {
    let mut subset = settings.subset(&SANDBOX_PARTS);
    for profiles in subset.children.iter_mut().filter(|part| part.name == "profiles") {
        for profile in &mut profiles.children {
            *profile = profile.subset(&SANDBOX_PROFILE_PARTS);
        }
    }
    subset
}
