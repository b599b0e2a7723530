//! Verifies the objects that a sandbox made, in repositories of our own.
//!
//! Only object files are copied out, so none of the sandbox's config, hooks or alternates is ever
//! read. A loose object can lie about its name, so all are then packed and indexed afresh, which
//! names each by its real hash and checks its form.

use std::{
    fs::{self, File},
    io,
    path::Path,
};

use common::{Context, Result};

use super::{
    Location,
    command::{Git, input},
};
use crate::{ChangeSet, Kind, Project, content::Content};

/// Returns a repository of the verified objects, and those objects as a pack. `range` lists the new
/// tips, and with `^` what the host has.
pub(super) fn verify<'a>(
    set: &ChangeSet,
    location: &Location,
    project: &'a Project,
    range: &[String],
    scratch: &Path,
) -> Result<(Git<'a>, File)> {
    let sha256 = range.first().is_some_and(|id| id.len() == 64);
    let repository = |name: &str| {
        let folder = scratch.join(name);
        make_repository(&folder, &location.common, sha256)
            .cannot_at("create", &folder)
            .map(|()| Git::at(&folder, &project.root))
    };
    let (raw, verified) = (repository("raw")?, repository("verified")?);
    let objects = project.layer_path(&location.common.join("objects")).unwrap_or_default();
    for pack in copy_objects(set, &objects, &scratch.join("raw/objects"))
        .cannot("copy the sandbox's git objects")?
    {
        raw.run_on(&["index-pack", "--stdin"], pack)?;
    }
    let path = scratch.join("pack");
    let pack = File::options()
        .read(true)
        .write(true)
        .create_new(true)
        .open(&path)
        .cannot_at("create", &path)?;
    raw.run_into(
        &["pack-objects", "--quiet", "--revs", "--stdout"],
        input(range.to_vec())?,
        &pack,
    )?;
    verified.run_on(
        &["index-pack", "--stdin", "--strict"],
        File::open(&path).cannot_at("open", &path)?,
    )?;
    verified.run_on(&["rev-list", "--objects", "--quiet", "--stdin"], input(range.to_vec())?)?;
    Ok((verified, pack))
}

pub(super) fn make_repository(folder: &Path, host: &Path, sha256: bool) -> io::Result<()> {
    ["refs", "objects/info", "objects/pack"]
        .iter()
        .try_for_each(|name| fs::create_dir_all(folder.join(name)))?;
    let format = if sha256 {
        "repositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
    } else {
        ""
    };
    fs::write(folder.join("config"), format!("[core]\nbare = true\n{format}"))?;
    fs::write(folder.join("HEAD"), "ref: refs/heads/none\n")?;
    fs::write(
        folder.join("objects/info/alternates"),
        host.join("objects").as_os_str().as_encoded_bytes(),
    )?;
    fs::read(host.join("shallow"))
        .map_or(Ok(()), |shallow| fs::write(folder.join("shallow"), shallow))
}

/// Copies the new loose objects, and returns the new packs.
fn copy_objects(set: &ChangeSet, objects: &Path, into: &Path) -> io::Result<Vec<File>> {
    let (old, new) = (set.old.folder(objects)?, set.new.folder(objects)?);
    let is_hex = |name: &str| name.bytes().all(|byte| byte.is_ascii_hexdigit());
    let mut packs = Vec::new();
    for folder in old.names_that_may_differ(&new)? {
        let (known, made) = (old.child(&folder)?, new.child(&folder)?);
        for name in known.names_that_may_differ(&made)? {
            if known.entry(&name)?.is_some()
                || made.entry(&name)?.is_none_or(|entry| entry.kind != Kind::File)
            {
                continue;
            }
            match (&*folder.to_string_lossy(), &*name.to_string_lossy(), made.content(&name)?) {
                ("pack", name, Content::File(pack)) if name.ends_with(".pack") => packs.push(pack),
                (folder, name, content) if folder.len() == 2 && is_hex(folder) && is_hex(name) => {
                    fs::create_dir_all(into.join(folder))?;
                    content.copy_to(&File::create_new(into.join(folder).join(name))?)?;
                }
                _ => {}
            }
        }
    }
    Ok(packs)
}
