//! Gradle's config: the repositories in the user's init scripts and in the project's scripts, and the
//! properties and variables from which those take their logins. No script is run.

use std::path::Path;

use url::Url;

use super::{
    installation::Installation,
    properties::{self, Properties},
    proxy::Proxy,
    script::{self, Repository, Token},
};
use crate::config::{Authorization, ConfigReader, Fit, Scope, placeholders};

const PROPERTIES_FILE: &str = "gradle.properties";
/// A variable with this and then a name sets the property of that name.
const PROPERTY_VARIABLE: &str = "ORG_GRADLE_PROJECT_";
/// The folders of a project that may have scripts, besides those that its settings include.
const PROJECT_FOLDERS: [&str; 3] = ["", "buildSrc/", "build-logic/"];
const MAX_SUBPROJECTS: usize = 64;
/// A property whose name has one of these words, and whose value is a URL, is the URL of a repository.
/// Any other URL may be a secret, as a webhook's is.
const REPOSITORY_WORDS: [&str; 5] = ["repo", "maven", "mirror", "nexus", "artifactory"];
/// What the sandbox has in place of a user name or a password. A script fails if it finds none.
const STAND_IN: &str = "cofferdam";
/// The gateway checks a whole archive before it sends a byte.
const TIMEOUT_PROPERTY: &str = "systemProp.org.gradle.internal.http.socketTimeout=600000\n";
const SANDBOX_SCRIPT: &str = include_str!("init.gradle");

/// One script, with the properties that it can read.
struct Script<'a> {
    tokens: Vec<Token<'a>>,
    user_properties: &'a Properties,
    project_properties: &'a Properties,
    /// Whose it is.
    scope: Scope,
}

/// A user name or a password.
struct Credential {
    value: String,
    /// Which of the user's properties or variables it is, in words for the user.
    origin: Option<String>,
}

/// Records the repositories and logins, and returns the proxy.
pub(super) fn read(reader: &mut ConfigReader<'_>) -> Option<Proxy> {
    let source = reader.source;
    let user_home = reader.user_path("GRADLE_USER_HOME", source.home().join(".gradle"));
    let user_properties = read_user_properties(reader, &user_home);
    let project_properties = properties::parse(&source.project_file(PROPERTIES_FILE));
    let no_properties = Properties::new();
    let mut user_urls = Vec::new();
    let mut sandbox_properties = user_properties.clone();
    sandbox_properties.retain(|name, value| is_repository_url(name, value));

    let init_scripts =
        read_init_scripts(reader, &user_home).into_iter().map(|text| (text, Scope::User));
    let project_scripts =
        read_project_scripts(reader).into_iter().map(|text| (text, Scope::Project));
    for (text, scope) in init_scripts.chain(project_scripts).collect::<Vec<_>>() {
        let script = Script {
            tokens: script::tokenize(&text),
            user_properties: &user_properties,
            project_properties: if scope == Scope::User {
                &no_properties
            } else {
                &project_properties
            },
            scope,
        };
        for repository in script::find_repositories(&script.tokens) {
            for name in script.login_properties(&repository) {
                sandbox_properties.entry(name).or_insert_with(|| STAND_IN.to_owned());
            }
            if scope == reader.scope
                && let Some(url) = script.url(reader, &repository)
            {
                reader.add_registry(&url);
                reader.add_login(&url, Fit::Stated, script.login(reader, &repository));
                user_urls.push(reader.resolve_url(&url));
            }
        }
    }

    if reader.scope == Scope::User {
        let gradle = Installation::find_gradle(reader, &user_home);
        for url in gradle.iter().flat_map(Installation::gradle_urls) {
            reader.add_registry(&url);
        }
        if gradle.is_some() || !sandbox_properties.is_empty() || !user_urls.is_empty() {
            let folder = user_home.strip_prefix(source.home()).unwrap_or(Path::new(".gradle"));
            add_sandbox_files(reader, folder, &sandbox_properties, &user_urls);
        }
    }
    Proxy::in_properties(&user_properties)
}

fn read_user_properties(reader: &ConfigReader<'_>, user_home: &Path) -> Properties {
    let mut found = Properties::new();
    for variable in reader.source.variable_names() {
        if let Some(name) = variable.strip_prefix(PROPERTY_VARIABLE)
            && let Some(value) = reader.source.variable(&variable)
        {
            found.insert(name.to_owned(), value.to_string_lossy().into_owned());
        }
    }
    found.extend(properties::parse(&reader.source.user_file(&user_home.join(PROPERTIES_FILE))));
    found
}

fn read_init_scripts(reader: &ConfigReader<'_>, user_home: &Path) -> Vec<String> {
    let folder = user_home.join("init.d");
    let mut paths = vec![user_home.join("init.gradle"), user_home.join("init.gradle.kts")];
    for name in reader.source.folder_names(&folder) {
        if script::is_script(&name) {
            paths.push(folder.join(name));
        }
    }
    paths.iter().map(|path| reader.user_file(path)).collect()
}

/// They are read in the user's scope too, for the names of the properties that they need.
fn read_project_scripts(reader: &ConfigReader<'_>) -> Vec<String> {
    let read = |folder: &str, stem: &str| {
        let groovy = reader.source.project_file(&format!("{folder}{stem}.gradle"));
        groovy + &reader.source.project_file(&format!("{folder}{stem}.gradle.kts"))
    };
    let settings = read("", "settings");
    if settings.is_empty() {
        return vec![read("", "build")];
    }
    let mut scripts = Vec::new();
    for folder in PROJECT_FOLDERS {
        scripts.extend([read(folder, "settings"), read(folder, "build")]);
    }
    for folder in subproject_folders(&settings).iter().take(MAX_SUBPROJECTS) {
        scripts.push(read(folder, "build"));
    }
    scripts
}

/// Returns the folder for each path, such as `:libs:core`, that a script of settings includes.
fn subproject_folders(settings: &str) -> Vec<String> {
    let mut folders = Vec::new();
    let mut is_in_list = false;
    for token in script::tokenize(settings) {
        match token {
            Token::Word(word) => is_in_list = word == "include",
            Token::Text(path) if is_in_list => {
                folders.push(format!("{}/", path.trim_start_matches(':').replace(':', "/")));
            }
            _ => {}
        }
    }
    folders
}

fn is_repository_url(name: &str, value: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let is_plain_url = value.starts_with("http") && !value.contains(['?', ' ', '\n', '\\']);
    is_plain_url && REPOSITORY_WORDS.iter().any(|word| name.contains(word))
}

impl Script<'_> {
    /// Returns the first thing in the repository's URL expression that is an HTTP URL.
    fn url(&self, reader: &ConfigReader<'_>, repository: &Repository<'_>) -> Option<String> {
        let mut candidates = repository.url.iter().filter_map(|token| match *token {
            Token::Text(text) if text.contains(['/', '$']) => {
                placeholders::fill_in(&with_braces(text), ["${", "}"], |name| {
                    self.url_part(reader, name)
                })
            }
            Token::Text(name) | Token::Word(name) => self.url_part(reader, name),
            _ => None,
        });
        candidates.find(|url| url.starts_with("http") && !url.contains('$'))
    }

    /// A project's URL cannot hold just any value of the user's, or it would carry it to the server.
    fn url_part(&self, reader: &ConfigReader<'_>, name: &str) -> Option<String> {
        let own = self.user_properties.get(name);
        let own = own.filter(|value| self.scope == Scope::User || is_repository_url(name, value));
        let property = own.or(self.project_properties.get(name)).cloned();
        self.constant(name).or(property).or_else(|| reader.variable(name))
    }

    /// Returns the text that the script assigns to a name, as in `def name = 'text'`.
    fn constant(&self, name: &str) -> Option<String> {
        self.tokens.windows(4).find_map(|tokens| match *tokens {
            [
                Token::Word("def" | "val" | "ext" | "String"),
                Token::Word(own),
                Token::Text(text),
                Token::End,
            ] if own == name => Some(text.to_owned()),
            _ => None,
        })
    }

    /// Returns the names of the user's properties from which a repository takes its login.
    fn login_properties(&self, repository: &Repository<'_>) -> Vec<String> {
        let mut names = named_credentials(repository).map(Vec::from).unwrap_or_default();
        names.extend(repository.user.iter().chain(repository.password).filter_map(name_in));
        names.retain(|name| self.user_properties.contains_key(name));
        names
    }

    fn login(
        &self,
        reader: &ConfigReader<'_>,
        repository: &Repository<'_>,
    ) -> Option<Authorization> {
        let [user, password] = match named_credentials(repository) {
            Some(names) => names.map(|name| self.credential(reader, &[Token::Word(&name)])),
            None => {
                [repository.user, repository.password].map(|value| self.credential(reader, value))
            }
        };
        let [user, password] = [user?, password?];
        let mut login = Authorization::basic(&user.value, &password.value, "")?;
        // A project chooses which of the user's values it is sent, so `trust` must show them.
        let origins: Vec<_> = [user.origin, password.origin].into_iter().flatten().collect();
        if !origins.is_empty() {
            login.origin = origins.join(" and ");
        }
        Some(login)
    }

    /// Takes the first property or variable that an expression names and that is set, or else its
    /// one text.
    fn credential(
        &self,
        reader: &ConfigReader<'_>,
        expression: &[Token<'_>],
    ) -> Option<Credential> {
        let literal = |value: String| Some(Credential { value, origin: None });
        let mut follows_environment = false;
        for token in expression {
            let Some(name) = name_in(token) else { continue };
            if follows_environment && let Some(value) = reader.source.variable(&name) {
                let value = value.into_string().ok()?;
                return Some(Credential { value, origin: Some(format!("your ${name}")) });
            }
            follows_environment = ["getenv", "env", "environmentVariable"].contains(&name.as_str());
            if let Some(value) = self.user_properties.get(&name).cloned() {
                return Some(Credential {
                    value,
                    origin: Some(format!("your Gradle property {name}")),
                });
            }
            if let Some(value) =
                self.constant(&name).or(self.project_properties.get(&name).cloned())
            {
                return literal(value);
            }
        }
        let [Token::Text(text)] = expression else { return None };
        if text.starts_with('$') { None } else { literal((*text).to_owned()) }
    }
}

/// Returns the names of the two properties that `credentials(PasswordCredentials)` reads.
fn named_credentials(repository: &Repository<'_>) -> Option<[String; 2]> {
    if !repository.has_named_credentials {
        return None;
    }
    let name = if let [Token::Text(name)] = repository.name { name } else { "maven" };
    Some(["Username", "Password"].map(|ending| format!("{name}{ending}")))
}

/// Returns the name that a token may stand for: `name`, `'name'`, `"$name"` or `"${name}"`.
fn name_in(token: &Token<'_>) -> Option<String> {
    let (Token::Word(text) | Token::Text(text)) = token else { return None };
    Some(text.trim_matches(['$', '{', '}']).to_owned())
}

/// Writes each `$name` as `${name}`.
fn with_braces(text: &str) -> String {
    let mut parts = text.split('$');
    let mut result = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let end = part.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(part.len());
        match part.split_at(end) {
            ("", rest) => result.push_str(&format!("${rest}")),
            (name, rest) => result.push_str(&format!("${{{name}}}{rest}")),
        }
    }
    result
}

/// An init script may hold any secret, so the sandbox gets a new one that has only its repositories.
fn add_sandbox_files(
    reader: &mut ConfigReader<'_>,
    folder: &Path,
    properties: &Properties,
    urls: &[String],
) {
    let mut text = TIMEOUT_PROPERTY.to_owned();
    for (name, value) in properties {
        text.push_str(&format!("{name}={value}\n"));
    }
    reader.add_sandbox_file(folder.join(PROPERTIES_FILE), &text);

    let mut quoted = Vec::new();
    for url in urls.iter().filter_map(|url| Url::parse(url).ok()) {
        let url = format!("'{}'", url.as_str().replace('\'', "%27").replace('\\', "%5C"));
        if !quoted.contains(&url) {
            quoted.push(url);
        }
    }
    if !quoted.is_empty() {
        let script = SANDBOX_SCRIPT.replace("URLS", &quoted.join(", "));
        reader.add_sandbox_file(folder.join("init.d/cofferdam.gradle"), &script);
    }
}
