//! Takes out of a step's result what its command was only lent. The command may have put links
//! anywhere in that result, so none is followed.

use std::{
    io,
    path::{Path, PathBuf},
};

use rustix::fs::{self, AtFlags};
use workspace::overlay::{Folder, file_type, names_in, remove_entry, split_name};

/// Lists what a folder holds before the command has run, with each folder after its contents.
pub(super) fn list(top: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    list_within(&Folder::open(top)?, Path::new(""), &mut paths)?;
    Ok(paths)
}

fn list_within(folder: &Folder, folder_path: &Path, paths: &mut Vec<PathBuf>) -> io::Result<()> {
    for name in folder.names()? {
        let path = folder_path.join(&name);
        if folder.stat(&name)?.is_some_and(|stat| file_type(&stat).is_dir()) {
            list_within(&folder.child(&name)?, &path, paths)?;
        }
        paths.push(path);
    }
    Ok(())
}

/// Removes the files that [`list`] found, and those of its folders that are then empty.
pub(super) fn remove_listed(top: &Path, paths: &[PathBuf]) -> io::Result<()> {
    for path in paths {
        let (parent, name) = split_name(path)?;
        let Some(folder) = open_within(top, parent)? else { continue };
        match folder.stat(name)? {
            // This fails if the command has put something there.
            Some(stat) if file_type(&stat).is_dir() => {
                let _ = fs::unlinkat(&folder, name, AtFlags::REMOVEDIR);
            }
            _ => remove_entry(&folder, name)?,
        }
    }
    Ok(())
}

/// Removes all that is at a path.
pub(super) fn remove_path(top: &Path, path: &Path) -> io::Result<()> {
    let (parent, name) = split_name(path)?;
    match open_within(top, parent)? {
        Some(folder) => remove_entry(&folder, name),
        None => Ok(()),
    }
}

/// Opens a folder beneath `top`, whatever its mode. Returns `None` if there is none at that path.
fn open_within(top: &Path, path: &Path) -> io::Result<Option<Folder>> {
    let (above, top_name) = split_name(top)?;
    let mut folder = Folder::open(above)?;
    for name in [top_name].into_iter().chain(names_in(path)) {
        if !folder.stat(name)?.is_some_and(|stat| file_type(&stat).is_dir()) {
            return Ok(None);
        }
        folder = folder.unlocked_child(name, 0o700)?;
    }
    Ok(Some(folder))
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::symlink};

    use super::*;

    #[test]
    fn only_what_was_lent_is_removed_and_no_link_is_followed() {
        let scratch = tempfile::tempdir().unwrap();
        let home = scratch.path().join("home");
        let outside = scratch.path().join("outside");
        for folder in
            [home.join("used"), home.join("unused"), home.join("swapped"), outside.clone()]
        {
            fs::create_dir_all(&folder).unwrap();
            fs::write(folder.join("lent"), "").unwrap();
        }
        let lent = list(&home).unwrap();
        fs::write(home.join("used/new"), "").unwrap();
        fs::remove_dir_all(home.join("swapped")).unwrap();
        symlink(&outside, home.join("swapped")).unwrap();

        remove_path(&home, "swapped/lent".as_ref()).unwrap();
        remove_listed(&home, &lent).unwrap();
        assert_eq!(list(&home).unwrap(), ["used/new", "used"].map(PathBuf::from));
        assert!(outside.join("lent").exists());
    }
}
