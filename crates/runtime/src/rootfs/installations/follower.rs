//! Follows a pointer to a program, and decides which of the files around that program belong to it.
//!
//! The user's own pointers may lead to any program. A project's may lead only to a Python, which is
//! known by its content. Either way only folders of programs and libraries are chosen, never the
//! folder that holds them, unless all of it is clearly one program's.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{
    route::{Bounds, Route, names_in, read_start},
    shapes::{
        LIBRARY_FOLDERS, VENV_FILE, interpreter_of, is_program, is_python, is_python_name, is_venv,
        own_folder_of, prefix_of,
    },
};

/// A script's interpreter may be a script, and a virtual environment may be made from another.
const MAX_DEPTH: usize = 4;
const MAX_HEAD_BYTES: u64 = 4096;

/// What a chosen path is, which says how it is shown and searched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::rootfs) enum Part {
    /// A folder of programs or libraries.
    Installed,
    /// A single program, or a folder whose layout is not known.
    Unknown,
    /// A conda installation or environment.
    Conda,
}

/// All that some pointers lead to.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(in crate::rootfs) struct Found {
    /// The files and folders to show. No path has a link in it.
    pub parts: BTreeMap<PathBuf, Part>,
    /// The links that lead there, each with its target.
    pub links: BTreeMap<PathBuf, PathBuf>,
}

/// Says who could have made a pointer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    User,
    Project,
}

/// Follows pointers of one origin, and gathers the result.
pub(super) struct Follower<'a> {
    bounds: &'a Bounds<'a>,
    origin: Origin,
    pub found: Found,
    /// The paths whose change could change the result.
    pub consulted: BTreeSet<PathBuf>,
    followed: BTreeSet<PathBuf>,
    depth: usize,
}

impl<'a> Follower<'a> {
    pub(super) fn new(bounds: &'a Bounds<'a>, origin: Origin) -> Self {
        Self {
            bounds,
            origin,
            found: Found::default(),
            consulted: BTreeSet::new(),
            followed: BTreeSet::new(),
            depth: 0,
        }
    }

    /// Adds what it takes to run the program at an absolute path.
    pub(super) fn follow_program(&mut self, path: &Path) {
        if self.depth == MAX_DEPTH || !self.followed.insert(path.to_owned()) {
            return;
        }
        let route = Route::follow(path, self.bounds);
        self.note_consulted(&route);
        if !self.may_take(&route) {
            return;
        }

        self.depth += 1;
        for stop in route.stops() {
            self.add_venv_around(stop);
        }
        if !self.bounds.is_system(&route.end) && !self.bounds.is_in_project(&route.end) {
            self.add_installation(&route.end);
        }
        self.add_links(&route);
        self.follow_interpreter(&route.end);
        self.depth -= 1;
    }

    /// Adds what it takes to run the interpreter of a file, if that is a script.
    pub(super) fn follow_interpreter(&mut self, file: &Path) {
        if let Some(interpreter) = interpreter_of(&read_start(file, MAX_HEAD_BYTES)) {
            self.follow_program(&interpreter);
        }
    }

    /// Adds the Python that a virtual environment was made from. `venv` has no link in it.
    pub(super) fn follow_venv(&mut self, venv: &Path) {
        let config = read_start(&venv.join(VENV_FILE), MAX_HEAD_BYTES);
        let config = String::from_utf8_lossy(&config);
        for (key, value) in config.lines().filter_map(|line| line.split_once('=')) {
            let path = Path::new(value.trim());
            match key.trim() {
                _ if !path.is_absolute() => {}
                "executable" | "base-executable" => self.follow_program(path),
                "home" => {
                    self.follow_program(&path.join("python3"));
                    self.follow_program(&path.join("python"));
                }
                _ => {}
            }
        }
        self.follow_program(&venv.join("bin/python"));
    }

    fn note_consulted(&mut self, route: &Route) {
        let mut paths: Vec<_> = route.links.iter().map(|(link, _)| link).collect();
        if !route.is_whole && !(self.bounds.is_off_limits)(&route.end) {
            paths.push(&route.end);
        }
        self.consulted
            .extend(paths.into_iter().filter(|path| !self.bounds.is_system(path)).cloned());
    }

    fn may_take(&self, route: &Route) -> bool {
        if !route.is_whole || !is_program(&route.end) {
            return false;
        }
        match self.origin {
            // Whoever wrote the project would choose where the rest of the way leads.
            Origin::User => !route.stops().any(|stop| self.bounds.is_in_project(stop)),
            Origin::Project => is_python(&route.end),
        }
    }

    fn add_links(&mut self, route: &Route) {
        for (link, target) in &route.links {
            if !self.bounds.is_system(link) && !self.bounds.is_in_project(link) {
                self.found.links.insert(link.clone(), target.clone());
            }
        }
    }

    /// Python finds its virtual environment by the path that it was started under, even a link.
    fn add_venv_around(&mut self, program: &Path) {
        let Some(venv) = prefix_of(program).filter(|prefix| is_venv(prefix)) else { return };
        if self.bounds.is_in_project(venv) || self.bounds.is_general(venv) {
            return;
        }
        // That is another project's, and none of this one's business.
        let is_in_checkout = venv.ancestors().take(2).any(|folder| folder.join(".git").exists());
        if self.origin == Origin::Project && is_in_checkout {
            return;
        }
        self.add_prefix(venv);
        self.follow_venv(venv);
    }

    fn add_installation(&mut self, program: &Path) {
        let is_modules = |folder: &&Path| folder.ends_with("node_modules");
        let modules = program.ancestors().filter(is_modules).last();
        if let Some(modules) = modules.filter(|_| self.origin == Origin::User) {
            self.add_part(modules, Part::Installed);
        } else if let Some(prefix) = prefix_of(program) {
            self.add_from_prefix(prefix, program);
        } else if let Some(folder) = own_folder_of(program, self.bounds) {
            self.add_part(folder, Part::Unknown);
        } else {
            self.add_part(program, Part::Unknown);
        }
    }

    fn add_from_prefix(&mut self, prefix: &Path, program: &Path) {
        if is_venv(prefix) {
            // `add_venv_around` has judged it.
        } else if self.bounds.is_general(prefix) {
            self.add_part(program, Part::Unknown);
            self.add_python_libraries(prefix, program);
        } else if self.origin == Origin::User && prefix.join("conda-meta").is_dir() {
            self.add_part(prefix, Part::Conda);
        } else if LIBRARY_FOLDERS.iter().any(|name| prefix.join(name).exists()) {
            self.add_prefix(prefix);
            self.add_part(program.parent().unwrap_or(program), Part::Installed);
        } else {
            self.consulted.insert(prefix.to_owned());
            self.add_part(program, Part::Unknown);
        }
    }

    fn add_prefix(&mut self, prefix: &Path) {
        self.consulted.insert(prefix.to_owned());
        for name in ["bin"].iter().chain(&LIBRARY_FOLDERS) {
            self.add_within(prefix, &prefix.join(name));
        }
    }

    /// Adds only a Python's own files, from a prefix that it shares with much else.
    fn add_python_libraries(&mut self, prefix: &Path, program: &Path) {
        if !is_python(program) {
            return;
        }
        for folder in [prefix.join("lib"), prefix.join("include")] {
            let is_pythons = |name: &String| is_python_name(name.trim_start_matches("lib"));
            for name in names_in(&folder).filter(is_pythons) {
                self.add_within(prefix, &folder.join(name));
            }
        }
    }

    /// Adds a part of an installation, unless it is a link that leads out of it.
    fn add_within(&mut self, prefix: &Path, path: &Path) {
        let route = Route::follow(path, self.bounds);
        let is_among_parts = |stop: &Path| {
            let first = stop.strip_prefix(prefix).ok().and_then(|within| within.iter().next());
            first.is_some_and(|name| {
                name == "bin" || LIBRARY_FOLDERS.iter().any(|part| name == *part)
            })
        };
        if route.is_whole && route.stops().all(is_among_parts) {
            self.add_part(&route.end, Part::Installed);
            self.add_links(&route);
        }
    }

    fn add_part(&mut self, path: &Path, part: Part) {
        if !self.bounds.is_system(path) && !self.bounds.is_in_project(path) {
            self.found.parts.insert(path.to_owned(), part);
        }
    }
}
