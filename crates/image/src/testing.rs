//! Builds archives for the tests, and describes what a stack of layers shows.

use std::{os::unix::fs::PermissionsExt, path::Path};

use tar::{EntryType, Header};

use crate::RootView;

/// Makes a tar file from words: `PATH=TEXT` is a file, `PATH/` a folder, `PATH->TARGET` a symbolic
/// link and `PATH=>TARGET` a hard link. Any other is an empty file. Each may end in `#MODE`.
pub(crate) fn archive(words: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    for word in words.split_whitespace() {
        let (word, mode) = word.split_once('#').unwrap_or((word, "755"));
        let mode = u32::from_str_radix(mode, 8).unwrap();
        bytes.extend(if let Some((path, target)) = word.split_once("->") {
            entry(EntryType::Symlink, path, mode, target.as_bytes())
        } else if let Some((path, target)) = word.split_once("=>") {
            entry(EntryType::Link, path, mode, target.as_bytes())
        } else if word.ends_with('/') {
            entry(EntryType::Directory, word, mode, b"")
        } else {
            let (path, text) = word.split_once('=').unwrap_or((word, ""));
            entry(EntryType::Regular, path, mode, text.as_bytes())
        });
    }
    bytes
}

/// Makes one entry, whose path is not checked. A link's content is its target.
pub(crate) fn entry(kind: EntryType, path: &str, mode: u32, mut content: &[u8]) -> Vec<u8> {
    let mut header = Header::new_gnu();
    header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
    if kind.is_symlink() || kind.is_hard_link() {
        header.set_link_name_literal(std::mem::take(&mut content)).unwrap();
    }
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_mtime(1000);
    header.set_size(content.len() as u64);
    header.set_cksum();
    let mut bytes = [header.as_bytes(), content].concat();
    bytes.resize(bytes.len().next_multiple_of(512), 0);
    bytes
}

/// Describes a stack in the words that [`archive`] takes. A folder is listed only if it is empty,
/// or has an unusual mode.
pub(crate) fn describe(view: &RootView) -> String {
    let mut words = Vec::new();
    describe_folder(view, Path::new(""), &mut words);
    words.join(" ")
}

fn describe_folder(view: &RootView, folder: &Path, words: &mut Vec<String>) {
    for name in view.names(folder).unwrap() {
        let path = folder.join(name);
        let shown = path.display();
        let real_path = view.resolve(&path).unwrap();
        if real_path != Path::new("/").join(&path) {
            words.push(format!("{shown}->{}", real_path.display()));
            continue;
        }
        let mode = view.metadata(&path).unwrap().unwrap().permissions().mode() & 0o7777;
        let mode = if mode == 0o755 { String::new() } else { format!("#{mode:o}") };
        if let Some(text) = view.read(&path, 100).unwrap() {
            words.push(format!("{shown}={}{mode}", String::from_utf8(text).unwrap()));
            continue;
        }
        if !mode.is_empty() || view.names(&path).unwrap().is_empty() {
            words.push(format!("{shown}/{mode}"));
        }
        describe_folder(view, &path, words);
    }
}
