//! apt's config in `/etc/apt`: its sources, logins, proxies and certificate authorities.
//!
//! A sandbox sees that folder, so a file with a login is hidden or is replaced by a copy without it.

mod options;
mod sources;

use std::path::{Path, PathBuf};

use self::sources::Source;
use super::paths::{self, MIRROR_LIST};
use crate::config::{
    ConfigReader, Scope,
    netrc::{self, DefaultEntry},
    without_logins,
};

const FOLDER: &str = "/etc/apt";

/// The value of each of apt's options, in the order in which they were set.
type Options = Vec<(String, String)>;

pub(super) fn read(reader: &mut ConfigReader<'_>) {
    // apt reads nothing from a project.
    if reader.scope == Scope::Project {
        return;
    }
    let options = read_options(reader);
    let place = |key: &str, usual: &str| {
        let stated = options.iter().rfind(|(own, _)| own == key);
        Path::new(FOLDER).join(stated.map_or(usual, |(_, value)| value))
    };

    let mut login_files = vec![place("dir::etc::netrc", "auth.conf")];
    login_files.extend(parts(reader, &place("dir::etc::netrcparts", "auth.conf.d"), &["conf"]));
    // Of two logins for one place, apt sends the first and cofferdam the last.
    for path in login_files.into_iter().rev() {
        let text = reader.login_file(path);
        netrc::add_logins(reader, &text, DefaultEntry::Ignored);
    }

    let mut source_files = vec![place("dir::etc::sourcelist", "sources.list")];
    let source_folder = place("dir::etc::sourceparts", "sources.list.d");
    source_files.extend(parts(reader, &source_folder, &["list", "sources"]));
    for path in source_files {
        let text = read_without_showing_logins(reader, &path);
        let is_deb822 = path.extension().is_some_and(|ending| ending == "sources");
        let sources =
            if is_deb822 { sources::parse_deb822(&text) } else { sources::parse_list(&text) };
        for source in sources {
            add_source(reader, &source);
        }
    }
}

/// Returns the files in a folder that apt reads: those with a plain name and one of these endings.
fn parts(reader: &ConfigReader<'_>, folder: &Path, endings: &[&str]) -> Vec<PathBuf> {
    let mut names = reader.source.folder_names(folder);
    names.retain(|name| {
        let ending = name.rsplit_once('.').map_or("", |(_, ending)| ending);
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.:".contains(c));
        is_plain && !name.starts_with('.') && endings.contains(&ending)
    });
    names.iter().map(|name| folder.join(name)).collect()
}

fn read_without_showing_logins(reader: &mut ConfigReader<'_>, path: &Path) -> String {
    let text = reader.user_file(path);
    if without_logins(&text) != text {
        reader.replace_system_file(path.to_owned(), &text);
    }
    text
}

fn read_options(reader: &mut ConfigReader<'_>) -> Options {
    let mut files: Vec<_> = reader.variable("APT_CONFIG").map(PathBuf::from).into_iter().collect();
    files.extend(parts(reader, &Path::new(FOLDER).join("apt.conf.d"), &["", "conf"]));
    files.push(Path::new(FOLDER).join("apt.conf"));

    let mut all = Options::new();
    for path in files {
        let text = reader.user_file(&path);
        let options = options::parse(&text);
        // The gateway takes these over. Inside, they would only lead apt away from it.
        let mut taken_over = String::new();
        for (key, _) in options.iter().filter(|(key, _)| is_about_the_way_out(key)) {
            taken_over += &undo(key);
        }
        if !taken_over.is_empty() {
            reader.replace_system_file(path, &format!("{text}{taken_over}\n"));
        }
        all.extend(options);
    }
    add_ways_out(reader, &all);
    all
}

fn is_about_the_way_out(key: &str) -> bool {
    key.starts_with("acquire::http") && (key.contains("::proxy") || key.ends_with("::cainfo"))
}

/// Returns the line that takes an option back. `#clear` leaves an empty value, which apt misreads as
/// the proxy for a host.
fn undo(key: &str) -> String {
    if key.ends_with("::proxy") || key.contains("::proxy::") {
        format!("\n{key} \"DIRECT\";")
    } else {
        format!("\n#clear {key};")
    }
}

/// Records the proxies and the certificate authorities. What is set for HTTP also holds for HTTPS,
/// unless that has a setting of its own.
fn add_ways_out(reader: &mut ConfigReader<'_>, options: &Options) {
    for (method, schemes) in [("http", &["http", "https"][..]), ("https", &["https"])] {
        for (key, value) in options.iter().filter(|(_, value)| !value.is_empty()) {
            let Some(option) = key.strip_prefix(&format!("acquire::{method}::")) else { continue };
            if option.ends_with("cainfo") {
                reader.add_authority_file(value);
            }
            let host = if option == "proxy" { Some("") } else { option.strip_prefix("proxy::") };
            let Some(host) = host else { continue };
            let proxy = if value.contains("://") { Some(value.as_str()) } else { None };
            for scheme in schemes {
                reader.add_proxy(&format!("{scheme}://{host}"), proxy);
            }
        }
    }
}

fn add_source(reader: &mut ConfigReader<'_>, source: &Source) {
    let uri = source.uri.replace("$(ARCH)", paths::native_architecture());
    let folder = source.release_folder();
    let mirror_list = match uri.strip_prefix("mirror://") {
        Some(rest) => Some(format!("http://{rest}")),
        None => uri.strip_prefix("mirror+").map(str::to_owned),
    };
    let Some(mirror_list) = mirror_list else {
        reader.add_registry_with_indexes(&uri, vec![folder]);
        return;
    };

    if let Some(path) = mirror_list.strip_prefix("file:") {
        let list = read_without_showing_logins(reader, Path::new(path));
        for mirror in list.lines().filter_map(|line| line.split_whitespace().next()) {
            reader.add_registry_with_indexes(mirror, vec![folder.clone()]);
        }
    } else if let Some((place, file)) = mirror_list.trim_end_matches('/').rsplit_once('/') {
        let indexes = vec![format!("{MIRROR_LIST}{file}"), format!("{file}/{folder}")];
        reader.add_registry_with_indexes(place, indexes);
    }
}
