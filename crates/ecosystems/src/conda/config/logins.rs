//! The logins of conda and mamba: tokens in URLs, the files that their login commands write, and `.netrc`.

use base64::{Engine, engine::general_purpose::STANDARD};
use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::Url;

use crate::{
    config::{
        Authorization, ConfigReader, Fit,
        netrc::{self, DefaultEntry},
    },
    project::json::{entries, parse_json},
};

/// What comes before a token in the path of a URL.
const TOKEN_MARK: &str = "/t/";

/// Returns the text with no `/t/TOKEN` in any URL.
pub(super) fn without_tokens(text: &str) -> String {
    let mut parts = text.split(TOKEN_MARK);
    let mut result = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        result += &part[token_length(part)..];
    }
    result
}

fn token_length(text: &str) -> usize {
    text.find(|c: char| c.is_whitespace() || "/\"'".contains(c)).unwrap_or(text.len())
}

/// Records the token in a channel's URL, if it has one, and returns the URL without it.
pub(super) fn take_token(reader: &mut ConfigReader<'_>, stated: &str) -> String {
    let bare = without_tokens(stated);
    if let Some((before, after)) = stated.split_once(TOKEN_MARK)
        && let Ok(server) = Url::parse(&format!("{before}/"))
    {
        let login = Authorization::in_path(server.path(), &after[..token_length(after)], "");
        reader.add_login(&bare, Fit::Stated, login);
    }
    bare
}

pub(super) fn read_login_files(reader: &mut ConfigReader<'_>) {
    netrc::read(reader, DefaultEntry::Ignored);
    read_token_files(reader);
    let text = reader.login_file(reader.source.home().join(".mamba/auth/authentication.json"));
    for (place, login) in entries(&parse_json(&text)) {
        let place = place.split_once("://").map_or(place.as_str(), |(_, rest)| rest);
        reader.add_login(&format!("//{place}"), Fit::Stated, read_mamba_login(login));
    }
}

/// Reads the files that `anaconda login` writes. Each is named by the URL of a server's API.
fn read_token_files(reader: &mut ConfigReader<'_>) {
    let source = reader.source;
    let folders = [
        source.config_home().join("binstar"),
        source.home().join(".continuum/anaconda-client/tokens"),
    ];
    for folder in folders {
        for name in source.folder_names(&folder) {
            let Some(api) = name.strip_suffix(".token") else { continue };
            let api = percent_decode_str(api).decode_utf8_lossy();
            // The channels are where the URL has `conda` in the place of `api`.
            let server = match api.trim_end_matches('/').strip_suffix("/api") {
                Some(start) => format!("{start}/conda/"),
                None => format!("{}/", api.replace("://api.", "://conda.").trim_end_matches('/')),
            };
            let Ok(url) = Url::parse(&server) else { continue };
            let token = reader.login_file(folder.join(&name));
            let login = Authorization::in_path(url.path(), token.trim(), "");
            reader.add_login(&server, Fit::Stated, login);
        }
    }
}

/// Reads one entry of what `mamba auth login` writes.
fn read_mamba_login(login: &Value) -> Option<Authorization> {
    let field = |name: &str| login[name].as_str().unwrap_or_default();
    match field("type") {
        "CondaToken" => Authorization::in_path("/", field("token"), ""),
        "BearerToken" => {
            Authorization::new(format!("Bearer {}", field("token")), field("token"), "")
        }
        "BasicHTTPAuthentication" => {
            let password = String::from_utf8(STANDARD.decode(field("password")).ok()?).ok()?;
            Authorization::basic(field("user"), &password, "")
        }
        _ => None,
    }
}
