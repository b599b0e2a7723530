//! Finds the project's files that a set-up command names, since it must run again when they change.
//!
//! No shell is parsed: each word is tried as a path. A shell script or a list of requirements that is
//! found is read in the same way.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use common::Result;
use dockerfile::is_pattern;
use workspace::{PossiblePaths, overlay::file_type};

use super::files::Listing;
use crate::{host::source_tree::SourceTree, store::ProjectContext};

/// How many scripts are read for one command.
const MAX_TEXTS: usize = 200;
const MAX_TEXT_BYTES: u64 = 256 << 10;
/// How many of the folders that one text changes to are tried as the start of its paths.
const MAX_FOLDERS: usize = 16;

/// Lists the files and folders on which a set-up command's result depends, relative to the project.
pub(crate) fn files_named_by(context: &ProjectContext, command: &str) -> Result<Vec<PathBuf>> {
    let root = &context.project.root;
    Ok(find(&SourceTree::of_host(root)?, root, command).into_iter().collect())
}

/// Lists those files, and all that is in those folders. What cannot be read is left out, as it is
/// from the snapshot.
pub(super) fn list_named_files(tree: &SourceTree, root: &Path, command: &str) -> Listing {
    let mut listing = Listing::default();
    for path in find(tree, root, command) {
        let _ = listing.add(tree, &path, &path, &|_| None);
    }
    listing
}

fn find(tree: &SourceTree, root: &Path, command: &str) -> BTreeSet<PathBuf> {
    let mut search = Search { tree, root, found: BTreeSet::new(), unread: Vec::new() };
    search.read(command, None);
    for _ in 0..MAX_TEXTS {
        let Some(file) = search.unread.pop() else { break };
        if let Some(text) = text_that_names_files(tree, &file) {
            search.read(&text, Some(&file));
        }
    }
    search.found
}

struct Search<'a> {
    tree: &'a SourceTree,
    root: &'a Path,
    found: BTreeSet<PathBuf>,
    unread: Vec<PathBuf>,
}

impl Search<'_> {
    /// Tries each word of a text, which is that of a `file` or else the command itself.
    fn read(&mut self, text: &str, file: Option<&Path>) {
        let PossiblePaths { files, folders } = PossiblePaths::in_code(text);
        let mut starts = BTreeSet::from([Path::new("")]);
        starts.extend(file.and_then(Path::parent));
        starts.extend(folders.iter().take(MAX_FOLDERS).map(Path::new));
        for word in &files {
            // A bare `*` in a script is mostly a case that matches anything.
            if is_pattern(word) && !word.contains(char::is_alphanumeric) {
                continue;
            }
            // `build` may be any word, while `./build` is a path. A script mostly names a folder to write to it.
            let may_be_folder = file.is_none() && word.contains('/') && !folders.contains(word);
            for start in &starts {
                for path in self.matches(&start.join(word)) {
                    self.add(path, may_be_folder);
                }
            }
        }
    }

    /// Returns the real paths in the project that a path or pattern leads to.
    fn matches(&self, path: &Path) -> Vec<PathBuf> {
        let absolute = workspace::normalize(&self.root.join(path));
        let Ok(within) = absolute.strip_prefix(self.root) else { return Vec::new() };
        let matches = self.tree.expand(within).unwrap_or_default();
        matches.iter().filter_map(|path| self.tree.resolve(path).ok()?).collect()
    }

    fn add(&mut self, path: PathBuf, may_be_folder: bool) {
        // The whole project would change with every edit.
        if path.as_os_str().is_empty() || path.starts_with(".git") {
            return;
        }
        let Ok(Some(stat)) = self.tree.stat(&path) else { return };
        if file_type(&stat).is_dir() && may_be_folder {
            self.found.insert(path);
        } else if file_type(&stat).is_file() && self.found.insert(path.clone()) {
            self.unread.push(path);
        }
    }
}

/// Reads a file if it is a shell script, or a list that can include another.
fn text_that_names_files(tree: &SourceTree, path: &Path) -> Option<String> {
    let text = String::from_utf8(tree.read(path, MAX_TEXT_BYTES).ok()??).ok()?;
    let ending = path.extension().and_then(|ending| ending.to_str());
    let first_line = text.lines().next()?;
    let names_a_shell =
        first_line.starts_with("#!") && first_line.split(' ').any(|word| word.ends_with("sh"));
    (names_a_shell || matches!(ending, Some("sh" | "bash" | "txt" | "in"))).then_some(text)
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::symlink};

    use super::*;

    #[test]
    fn a_command_names_its_files_and_those_of_its_scripts() {
        let scratch = tempfile::tempdir().unwrap();
        let root = &scratch.path().join("project");
        for (path, text) in [
            ("../outside.txt", ""),
            ("Cargo.lock", ""),
            ("a b.cfg", ""),
            ("build/out", ""),
            ("requirements.txt", "flask\n-r more/base.txt\n"),
            ("more/base.txt", "-r ../requirements.txt\n"),
            (
                "tools/setup",
                "#!/usr/bin/env bash\n. \"$(dirname \"$0\")/lib.sh\"\ncase a in *) ls ./build; esac\n",
            ),
            ("tools/lib.sh", ""),
            ("tools/run.py", "print('Cargo.lock')"),
            ("web/package.json", ""),
        ] {
            fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
            fs::write(root.join(path), text).unwrap();
        }
        symlink("Cargo.lock", root.join("inner")).unwrap();
        symlink(scratch.path().join("outside.txt"), root.join("outer")).unwrap();

        let tree = SourceTree::of_host(root).unwrap();
        for (command, expected) in [
            ("pip install -r requirements.txt", "more/base.txt,requirements.txt"),
            ("./tools/setup", "tools/lib.sh,tools/setup"),
            ("python tools/run.py", "tools/run.py"),
            ("cargo build . # Cargo.lock", "Cargo.lock"),
            ("cp -r ./build 'a b.cfg' /opt", "a b.cfg,build"),
            ("cd web/ && cat package.json", "web/package.json"),
            ("cat \"$PWD/inner\" more/b*.txt", "Cargo.lock,more/base.txt,requirements.txt"),
            ("cat outer ../outside.txt /Cargo.lock ./", ""),
        ] {
            let found: Vec<_> =
                find(&tree, root, command).iter().map(|path| path.display().to_string()).collect();
            assert_eq!(found.join(","), expected, "{command}");
        }
    }
}
