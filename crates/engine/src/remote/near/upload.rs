//! Sends a project's files and a system's layers, as far as the far side lacks them.

use std::{
    fs::{self, File},
    io::BufWriter,
    os::unix::ffi::OsStrExt,
    path::Path,
};

use common::{
    Context, Result,
    record::{self, Durability},
};
use serde::{Deserialize, Serialize};
use workspace::{
    View,
    transfer::{Care, Inventory, Tree, send_tree},
};

use super::connection::Connection;
use crate::remote::{
    greeting::FAR_ARGUMENT,
    link::Patience,
    messages::{RawPath, Reply, Request},
};
use crate::store::ProjectState;

/// Within a project's state folder: what has been sent to each machine.
const SENT_FOLDER: &str = "sent";

/// The files of a project that were last sent to one machine. It is a cache.
#[derive(Default, Serialize, Deserialize)]
struct LastSent {
    /// The number under which the far side keeps them.
    version: Option<u64>,
    inventory: Inventory,
}

/// Gives the run the files that `stack` shows. Only that is read, so whatever its upper layers mask or
/// hide never leaves this machine. `state` is the project's state folder.
pub(super) fn send_project(
    connection: &Connection,
    root: &RawPath,
    state: &Path,
    stack: &View,
) -> Result<()> {
    if connection.transport.has_own_machine() {
        return send_afresh(connection, root, stack).map(drop);
    }
    let folder = state
        .join(SENT_FOLDER)
        .join(key_of(format!("{FAR_ARGUMENT} {}", connection.place()).as_bytes()));
    record::private_folder(&folder)?;
    // Sandboxes that start together take turns, so that only the first sends much.
    let lock = File::open(&folder).cannot_at("open", &folder)?;
    lock.lock().cannot_at("lock", &folder)?;
    let path = folder.join("inventory");
    let stored = fs::read(&path).unwrap_or_default();

    let mut last: LastSent = postcard::from_bytes(&stored).unwrap_or_default();
    if !send_difference(connection, root, stack, &mut last)? {
        last = send_afresh(connection, root, stack)?;
    }
    match postcard::to_stdvec(&last) {
        Ok(bytes) if bytes != stored => record::replace_file(&path, &bytes, Durability::Cached),
        _ => Ok(()),
    }
}

fn send_afresh(connection: &Connection, root: &RawPath, stack: &View) -> Result<LastSent> {
    let mut sent = LastSent::default();
    let is_stored = send_difference(connection, root, stack, &mut sent)?;
    if is_stored { Ok(sent) } else { Err(connection.unexpected_reply()) }
}

/// Returns false if the far side no longer has what was `last` sent.
fn send_difference(
    connection: &Connection,
    root: &RawPath,
    stack: &View,
    last: &mut LastSent,
) -> Result<bool> {
    let version = u64::from_ne_bytes(common::random::bytes().cannot("name the files")?);
    let request = Request::Files { project: root.clone(), base: last.version, version };
    let asking = connection.ask(&request, Patience::Limited)?;
    let sent = send_tree(
        Tree::Stack(stack),
        &mut last.inventory,
        Care::Still,
        &mut BufWriter::new(asking.stream()),
    );
    match (connection.reply_to_tree(&asking, &sent)?, sent) {
        (Reply::Missing, _) => Ok(false),
        (Reply::Done, Ok(has_changed)) => {
            if has_changed || last.version.is_none() {
                last.version = Some(version);
            }
            Ok(true)
        }
        _ => Err(connection.unexpected_reply()),
    }
}

/// Sends a frozen layer of a system, unless the far side has it. Returns its key there.
pub(super) fn send_layer(connection: &Connection, layer: &Path) -> Result<String> {
    // A layer never changes, and the name of its folder is never used for another.
    let key = key_of(layer.as_os_str().as_bytes());
    let asking = connection.ask(&Request::Layer { key: key.clone() }, Patience::Limited)?;
    let mut reply = connection.reply(&asking)?;
    if matches!(reply, Reply::Missing) {
        let stream = &mut BufWriter::new(asking.stream());
        let sent = send_tree(Tree::Folder(layer), &mut Inventory::default(), Care::Still, stream);
        reply = connection.reply_to_tree(&asking, &sent)?;
    }
    if matches!(reply, Reply::Done) { Ok(key) } else { Err(connection.unexpected_reply()) }
}

/// Forgets what has been sent of a project, so that the next run on any machine sends all of it.
pub(crate) fn forget_sent_files(state: &ProjectState) -> Result<()> {
    workspace::remove_tree(&state.folder().join(SENT_FOLDER))
}

fn key_of(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex()[..32].to_owned()
}
