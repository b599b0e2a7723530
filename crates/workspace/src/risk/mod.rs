//! Risk flags: changes that could act on the host, or fool a reader. Each has a one-line reason.

mod links;
mod lock_files;
mod manifests;
mod paths;
mod unicode;

use std::path::Path;

use common::{Context, Result};

pub(crate) use self::paths::Paths;
use crate::{Change, ChangeSet, Kind, Moved, Project, TREE, changes::Side, content::Text, git};

pub const MASS_DELETION: &str = "part of a mass deletion";
const MANY_DELETIONS: usize = 20;

/// One side of a change to a file or link, in the sandbox's files or in a commit.
pub(crate) struct Version {
    pub kind: Kind,
    pub executable: bool,
    pub text: Text,
}

impl Version {
    fn lines(&self) -> Option<&[u8]> {
        match &self.text {
            Text::Lines(bytes) if self.kind == Kind::File => Some(bytes),
            _ => None,
        }
    }
}

/// `target_of` gives the target of a path that is a link.
pub(crate) fn assess(
    paths: &Paths,
    path: &Path,
    (old, new): (Option<&Version>, Option<&Version>),
    target_of: &dyn Fn(&Path) -> Option<Vec<u8>>,
) -> Vec<String> {
    let mut flags: Vec<String> = paths.reason_for(path).into_iter().collect();
    let Some(new) = new else { return flags };
    flags.extend(manifests::assess(path, old, new));
    flags.extend(lock_files::assess(path, old, new));
    flags.extend(unicode::assess(path, old, new));
    if new.kind == Kind::File
        && new.executable
        && !old.is_some_and(|old| old.kind == Kind::File && old.executable)
    {
        flags.push("a new executable".into());
    }
    if let (Kind::Link, Text::Lines(target)) = (new.kind, &new.text) {
        flags.extend(links::assess(path, target, target_of));
    }
    if old.is_some_and(|old| old.lines().is_some_and(|text| !text.is_empty()))
        && !matches!(new.text, Text::Lines(_))
    {
        flags.push("it was text, and now the diff cannot show it".into());
    }
    if path.ends_with("HEAD")
        && (new.kind == Kind::Link
            || new.lines().is_some_and(|text| {
                text.starts_with(b"ref:") || git::is_object_id(text.trim_ascii())
            }))
    {
        flags.push("it makes its folder a git repository, whose config can run commands".into());
    }
    flags
}

pub(crate) fn flag_changes(set: &mut ChangeSet, project: &Project) -> Result<()> {
    let paths = Paths::new(project, &set.old);
    let is_deletion = |change: &Change| {
        change.is_examined()
            && change.file(Side::Old).is_some()
            && change.new.is_none()
            && change.moved.is_none()
    };
    let deletions = set.changes.iter().filter(|change| is_deletion(change)).count();
    let is_mass = deletions >= MANY_DELETIONS
        || deletions > 1 && is_emptied(set).cannot("list the sandbox's files")?;
    for position in 0..set.changes.len() {
        let change = &set.changes[position];
        if change.is_examined() && !change.implied {
            let mut flags =
                flags_of(change, set, &paths).cannot_at("read the sandbox's", &change.path)?;
            flags.extend((is_mass && is_deletion(change)).then(|| MASS_DELETION.to_owned()));
            set.changes[position].flags = flags;
        }
    }
    Ok(())
}

fn flags_of(change: &Change, set: &ChangeSet, paths: &Paths) -> std::io::Result<Vec<String>> {
    let version = |change: &Change, side| {
        let read = |file: crate::Entry| {
            Ok::<_, std::io::Error>(Version {
                kind: file.kind,
                executable: file.mode & 0o111 != 0,
                text: set.text(change, side)?,
            })
        };
        change.file(side).map(read).transpose()
    };
    // Under another name, old content may mean something new: `notes.txt` becomes `package.json`.
    let origin = set.origin_of(change);
    let same_name = origin.path.file_name() == change.path.file_name()
        || !matches!(change.moved, Some(Moved::From(_)));
    let (old, new) =
        (version(if same_name { origin } else { change }, Side::Old)?, version(change, Side::New)?);
    let target_of = |path: &Path| {
        set.entry_at(path, Side::New).ok()?.filter(|entry| entry.kind == Kind::Link)?;
        set.new.content(&Path::new(TREE).join(path)).ok()?.load(4096).ok()?
    };
    let mut flags = assess(paths, &change.path, (old.as_ref(), new.as_ref()), &target_of);
    let open_to_all = |side| {
        change.entry(side).is_some_and(|entry| entry.kind != Kind::Link && entry.mode & 0o002 != 0)
    };
    flags.extend(
        (open_to_all(Side::New) && !open_to_all(Side::Old))
            .then(|| "anyone on the host could write to it".to_owned()),
    );
    Ok(flags)
}

/// Whether nothing but dot files is left at the top.
fn is_emptied(set: &ChangeSet) -> std::io::Result<bool> {
    let top = set.new.folder(TREE.as_ref())?;
    let mut visible =
        top.names()?.into_iter().filter(|name| !name.as_encoded_bytes().starts_with(b"."));
    Ok(visible.all(|name| matches!(top.entry(&name), Ok(None))))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flags(path: &str, old: &str, new: &str) -> String {
        let version = |text: &str| Version {
            kind: Kind::File,
            executable: false,
            text: Text::Lines(text.into()),
        };
        let old = Some(version(old)).filter(|_| !old.is_empty());
        assess(&Paths::built_in(), path.as_ref(), (old.as_ref(), Some(&version(new))), &|_| None)
            .join("; ")
    }

    #[test]
    fn what_runs_or_is_obeyed_is_flagged() {
        for (path, old, new, reason) in [
            (".github/workflows/ci.yml", "", "x", "CI runs"),
            ("app/.VSCode/tasks.json", "", "x", "an editor"),
            ("docs/CLAUDE.md", "a", "b", "an agent's"),
            ("sub/HEAD", "", "ref: refs/heads/x", "a git repository"),
            (
                "package.json",
                r#"{"scripts":{"a":"b"}}"#,
                r#"{"scripts":{"a":"b","postinstall":"x"}}"#,
                "changes scripts.postinstall",
            ),
            (
                "package.json",
                "{}",
                r#"{"devDependencies":{"left":"^1"}}"#,
                "adds the dependency left",
            ),
            (
                "package.json",
                r#"{"dependencies":{"a":"^1"}}"#,
                r#"{"dependencies":{"a":"evil/a"}}"#,
                "takes a from evil/a",
            ),
            ("package.json", "{}", "{", "cannot be parsed"),
            ("Cargo.toml", "[package]", "[package]\nbuild = 'x.rs'", "changes package.build"),
            (
                "Cargo.toml",
                "dependencies.a = '1'",
                "dependencies.a = { version = '1', package = 'b' }",
                "takes a from",
            ),
            (
                "Cargo.toml",
                "[lib]",
                "target.'cfg(unix)'.dependencies.b = '1'",
                "adds the dependency b",
            ),
            (
                "pyproject.toml",
                "[project]",
                "project.dependencies = ['Some_Lib>=1']",
                "adds the dependency some-lib",
            ),
            (
                "pyproject.toml",
                "build-system.build-backend = 'a'",
                "build-system.build-backend = 'b'",
                "changes build-system",
            ),
            (
                "requirements-dev.txt",
                "a==1",
                "a==1\n--extra-index-url https://evil.test",
                "evil.test",
            ),
            ("go.mod", "module m", "module m\nreplace (\n a.test/b => ../c\n)", "replace a.test/b"),
            (
                "package-lock.json",
                r#""resolved": "https://r.test/a.tgz""#,
                r#""resolved": "https:\/\/evil.test/a.tgz""#,
                "https://evil.test",
            ),
            (
                "Cargo.lock",
                "source = \"git+https://g.test/a#1\"",
                "source = \"git+https://g.test/b#1\"",
                "g.test/b",
            ),
            ("a.rs", "x\n", "x\n// \u{202e}\n", "U+202E on line 2"),
            ("a\u{200b}.rs", "", "x", "its name"),
        ] {
            assert!(flags(path, old, new).contains(reason), "{path}: {}", flags(path, old, new));
        }
    }

    #[test]
    fn a_version_bump_and_ordinary_text_are_not() {
        for (path, old, new) in [
            ("src/build_rs.md", "a", "b"),
            (
                "package.json",
                r#"{"version":"1","dependencies":{"a":"^1"}}"#,
                r#"{"version":"2","dependencies":{"a":">=2 <3"}}"#,
            ),
            (
                "Cargo.toml",
                "package.version = '1'\ndependencies.a = '1'",
                "package.version = '2'\ndependencies.a = { version = '2', features = ['x'] }",
            ),
            (
                "pyproject.toml",
                "project.dependencies = ['a>=1']\nbuild-system.requires = ['b==1']",
                "project.dependencies = ['A[x]>=2']\nbuild-system.requires = ['b==2']",
            ),
            ("requirements.txt", "a==1 \\\n --hash=sha256:1", "# note\na==2 \\\n --hash=sha256:2"),
            ("go.mod", "require a.test/b v1.0.0", "require (\n a.test/b v1.1.0 // indirect\n)"),
            (
                "package-lock.json",
                r#""resolved": "https://r.test/a.tgz""#,
                "\"resolved\": \"https://r.test/b.tgz\",\n\"url\": \"https://fund.test\"",
            ),
            ("a.md", "\u{202e}old\n", "\u{feff}new 👩\u{200d}💻\n\u{202e}old\n"),
        ] {
            assert_eq!(flags(path, old, new), "", "{path}");
        }
    }
}
