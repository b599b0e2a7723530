//! What each kind of pointer leads to, in a scratch home.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
};

use super::*;

struct Home {
    path: PathBuf,
    _scratch: tempfile::TempDir,
}

impl Home {
    fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        Self { path: scratch.path().canonicalize().unwrap(), _scratch: scratch }
    }

    fn prepare(&self, path: &str) -> PathBuf {
        let path = self.path.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    fn expand(&self, text: &str) -> String {
        text.replace('~', self.path.to_str().unwrap())
    }

    fn file(&self, path: &str, content: &str) {
        fs::write(self.prepare(path), self.expand(content)).unwrap();
    }

    fn program(&self, path: &str, content: &str) {
        self.file(path, content);
        fs::set_permissions(self.path.join(path), fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn link(&self, path: &str, target: &str) {
        symlink(self.expand(target), self.prepare(path)).unwrap();
    }

    fn python(&self, prefix: &str) {
        self.program(&format!("{prefix}/bin/python3"), "\x7fELF");
        self.file(&format!("{prefix}/lib/python3.12/os.py"), "");
    }

    /// Lists the parts, and then the links, each marked with `@`.
    fn list(&self, follow: impl Fn(&Bounds<'_>) -> Found) -> String {
        let project = self.path.join("project");
        let found = follow(&Bounds {
            home: &self.path,
            projects: vec![&project],
            system: ["/usr", "/bin"].map(Path::new).into(),
            is_off_limits: &|path| path.starts_with(self.path.join(".ssh")),
        });
        let name = |path: &PathBuf| path.strip_prefix(&self.path).unwrap().display().to_string();
        let mut names: Vec<_> = found.parts.keys().map(name).collect();
        names.extend(found.links.keys().map(|link| format!("@{}", name(link))));
        names.join(" ")
    }

    fn shown_for_path(&self) -> String {
        let folders = [self.path.join("bin")];
        self.list(|bounds| follow_programs(&folders, &[], bounds, &self.path.join("cache")))
    }

    fn shown_for_project(&self) -> String {
        self.list(|bounds| follow_project(None, bounds))
    }
}

#[test]
fn a_link_leads_to_a_program_and_its_libraries_through_other_links() {
    let home = Home::new();
    home.program("tool/2/bin/tool", "");
    home.file("tool/2/share/words", "");
    home.file("tool/2/etc/token", "");
    home.link("tool/current", "2");
    home.link("bin/tool", "../tool/current/bin/tool");
    assert_eq!(home.shown_for_path(), "tool/2/bin tool/2/share @tool/current");
}

#[test]
fn a_folder_is_shown_whole_only_if_it_is_clearly_one_programs() {
    for (program, expected) in [
        ("apps/zig-linux-0.14/zig", "apps/zig-linux-0.14"),
        ("cloud-cli/2.1/dist/cloud", "cloud-cli/2.1/dist"),
        ("js/node_modules/a/node_modules/b/cli.js", "js/node_modules"),
        ("Downloads/tool", "Downloads/tool"),
        ("journal/journal", "journal/journal"),
        ("dotfiles/bin/tool", "dotfiles/bin/tool"),
        ("tool", "tool"),
        (".ssh/tool", ""),
        ("project/tool", ""),
    ] {
        let home = Home::new();
        home.program(program, "");
        home.file("Downloads/other.jar", "");
        home.link("bin/name", &format!("~/{program}"));
        assert_eq!(home.shown_for_path(), expected);
    }
}

#[test]
fn a_link_to_what_is_no_program_or_through_the_project_leads_nowhere() {
    let home = Home::new();
    home.file("diary", "");
    home.link("bin/diary", "~/diary");
    home.program("private/script", "");
    home.link("project/out", "~/private");
    home.link("alias", "project");
    home.link("bin/script", "~/alias/out/script");
    home.link("bin/circle", "circle");
    assert_eq!(home.shown_for_path(), "");
}

#[test]
fn a_script_leads_to_its_environment_and_that_to_its_python() {
    for head in ["#!~/env/bin/python -u\n", "#!/bin/sh\n'''exec' \"~/env/bin/python\" \"$0\"\n"] {
        let home = Home::new();
        home.python("python");
        home.file("env/pyvenv.cfg", "home = ~/python/bin\n");
        home.link("env/bin/python", "~/python/bin/python3");
        home.program("bin/tool", head);
        assert_eq!(
            home.shown_for_path(),
            "env/bin env/pyvenv.cfg python/bin python/lib @env/bin/python"
        );
    }
}

#[test]
fn a_projects_environments_lead_to_their_pythons() {
    for venv in [".venv", "anything", "backend/.venv", ".tox/py312"] {
        let home = Home::new();
        home.python("python");
        home.file(&format!("project/{venv}/pyvenv.cfg"), "home = ~/python/bin\n");
        assert_eq!(home.shown_for_project(), "python/bin python/lib");
    }
}

#[test]
fn a_python_among_the_users_other_files_is_shown_alone() {
    let home = Home::new();
    home.python(".local");
    home.file(".local/lib/notes", "");
    home.file(".local/share/mail", "");
    home.file("project/.venv/pyvenv.cfg", "home = ~/.local/bin\n");
    assert_eq!(home.shown_for_project(), ".local/bin/python3 .local/lib/python3.12");
}

#[test]
fn a_project_cannot_point_at_anything_else() {
    let home = Home::new();
    home.file("documents/lib/letter", "");
    home.program("documents/bin/python3", "#!/bin/sh");
    home.file(
        "project/a/pyvenv.cfg",
        "home = ~/documents/bin\nexecutable = ~/documents/lib/letter",
    );
    home.link("project/a/bin/python", "~/documents/bin/python3");
    home.link("project/.venv", "~/documents");

    home.python("project/fake");
    home.link("project/fake/share", "~/documents");
    home.file("project/b/pyvenv.cfg", "home = ~/project/fake/bin");

    home.file("other/.git/HEAD", "");
    home.file("other/.venv/pyvenv.cfg", "");
    home.program("other/.venv/bin/python", "\x7fELF");
    home.link("project/env", "~/other/.venv");
    assert_eq!(home.shown_for_project(), "");

    home.python("clone");
    home.file("project/d/pyvenv.cfg", "home = ~/documents/../clone/bin");
    assert_eq!(home.shown_for_project(), "");

    home.link("clone/share", "~/documents");
    home.link("clone/include", ".");
    home.file("project/c/pyvenv.cfg", "home = ~/clone/bin");
    assert_eq!(home.shown_for_project(), "clone/bin clone/lib");
}
