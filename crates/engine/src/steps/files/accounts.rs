//! Looks up an image's users and groups, and the owners of its files.

use std::path::PathBuf;

use common::{Error, Result};
use image::RootView;

use super::listing::Item;
use crate::host::source_tree::SourceTree;

const USERS: &str = "/etc/passwd";
const GROUPS: &str = "/etc/group";
const MAX_LIST_BYTES: u64 = 4 << 20;
// The positions of fields in those lists.
const ID: usize = 2;
const USERS_GROUP: usize = 3;
const USERS_HOME: usize = 5;

/// The user and group that a file seems to belong to. The default is root.
#[derive(Clone, Copy, Default)]
pub(in crate::steps) struct Owner {
    pub uid: u32,
    pub gid: u32,
}

impl Owner {
    /// Looks up `USER` or `USER:GROUP` in a system. Each may be a name or a number.
    pub(super) fn find(text: &str, system: &RootView) -> Result<Self> {
        let (user, group) = text.split_once(':').unwrap_or((text, ""));
        let uid = id_of(user, USERS, system)?;
        if !group.is_empty() {
            return Ok(Self { uid, gid: id_of(group, GROUPS, system)? });
        }
        let gid = field_of(user, USERS, USERS_GROUP, system)?.and_then(|gid| gid.parse().ok());
        Ok(Self { uid, gid: gid.unwrap_or(uid) })
    }

    /// Returns the owner that an item of a system layer has.
    pub(in crate::steps) fn of(tree: &SourceTree, item: &Item) -> Self {
        let read = || {
            let mut value = [0; 32];
            let file = tree.open(&item.source).ok()?;
            let length = rustix::fs::fgetxattr(file, jail::OWNER_ATTRIBUTE, &mut value).ok()?;
            let (uid, gid) = str::from_utf8(&value[..length]).ok()?.split_once(':')?;
            Some(Self { uid: uid.parse().ok()?, gid: gid.parse().ok()? })
        };
        read().unwrap_or_default()
    }
}

/// Returns the home of a user, who is named as `USER` names one.
pub(in crate::steps) fn home_of(text: &str, system: &RootView) -> Result<PathBuf> {
    let user = text.split(':').next().filter(|user| !user.is_empty()).unwrap_or("root");
    let usual = if matches!(user, "root" | "0") { "/root" } else { "/" };
    Ok(field_of(user, USERS, USERS_HOME, system)?.as_deref().unwrap_or(usual).into())
}

fn id_of(name: &str, list: &str, system: &RootView) -> Result<u32> {
    if name == "root" {
        return Ok(0);
    }
    let listed = field_of(name, list, ID, system)?;
    listed.as_deref().unwrap_or(name).parse().map_err(|_| {
        Error::new(format!("the image's {list} has no {name}"))
            .hint("add it in an earlier step, or give its number")
    })
}

/// Returns one field of the entry that has this name or id in a list.
fn field_of(name: &str, list: &str, position: usize, system: &RootView) -> Result<Option<String>> {
    let bytes = system.read(list.as_ref(), MAX_LIST_BYTES)?.unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    let mut entries = text.lines().map(|line| line.split(':').collect::<Vec<_>>());
    let entry = entries.find(|fields| fields[0] == name || fields.get(ID) == Some(&name));
    Ok(entry.and_then(|fields| Some((*fields.get(position)?).to_owned())))
}
