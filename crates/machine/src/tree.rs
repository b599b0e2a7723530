//! Lays programs out as a small root folder.

use std::path::{Path, PathBuf};

use crate::{parts::Tree, program::Program};

/// Puts a program at `place`, with its loader and libraries.
pub(crate) fn add_program(tree: &mut Tree, place: impl Into<PathBuf>, program: &Program) {
    tree.insert(place.into(), program.path.clone());
    add_libraries(tree, program);
}

/// Adds what a program or a plugin loads.
pub(crate) fn add_libraries(tree: &mut Tree, program: &Program) {
    let mut add = |place: PathBuf, file: &PathBuf| {
        // An installation brings a library because the system's is missing or too old for it.
        let is_brought = program.root.parent().is_some() && file.starts_with(&program.root);
        if is_brought || !tree.contains_key(&place) {
            tree.insert(place, file.clone());
        }
    };
    if let Some((named, real)) = &program.loader {
        add(named.strip_prefix("/").unwrap_or(named).to_owned(), real);
    }
    for (name, real) in &program.libraries {
        add(Path::new("lib").join(name), real);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn program(root: &str, library: &str) -> Program {
        let libraries = [("libz.so.1".into(), library.into())].into();
        Program { path: Path::new(root).join("bin/x"), root: root.into(), loader: None, libraries }
    }

    #[test]
    fn a_library_that_an_installation_brings_replaces_the_systems_in_either_order() {
        let mut programs =
            [program("/", "/lib/libz.so.1.2"), program("/vm", "/vm/lib/libz.so.1.3")];
        for _ in 0..2 {
            let mut tree = Tree::new();
            for program in &programs {
                add_libraries(&mut tree, program);
            }
            assert_eq!(tree, Tree::from([("lib/libz.so.1".into(), "/vm/lib/libz.so.1.3".into())]));
            programs.reverse();
        }
    }
}
