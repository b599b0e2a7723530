//! Tells the store of system layers which of them the sandboxes' records still need.

use std::{collections::HashSet, path::Path};

use common::{Error, Result};
use image::{Freed, LayerKey};
use workspace::{Journal, LiveRecord};

use super::{note::UndoNote, project::ProjectState, user_dirs::UserDirs};

/// Removes the system layers that no sandbox, checkpoint or undo needs.
pub(crate) fn free_system_layers(dirs: &UserDirs) -> Result<Freed> {
    if !dirs.system_folder().exists() {
        return Ok(Freed::default());
    }
    dirs.system_store()?.free_unused(|state_folder| {
        // A record that cannot be read might name any layer.
        needed_layers(dirs, state_folder).map_err(|error| Error {
            cause: format!("the system layers were all kept: {}", error.cause),
            ..error
        })
    })
}

fn needed_layers(dirs: &UserDirs, state_folder: &Path) -> Result<HashSet<LayerKey>> {
    let dirs = UserDirs { state: state_folder.to_owned(), ..dirs.clone() };
    let mut needed = HashSet::new();
    for project in ProjectState::all(&dirs) {
        let project = project?;
        // An apply may be turning a record into a note just now, or an undo the other way round. So
        // the notes are read both before and after the records.
        needed.extend(needed_by_notes(&project)?);
        for (_, sandbox) in project.sandboxes() {
            needed.extend(sandbox?.data.system_layers());
        }
        needed.extend(needed_by_notes(&project)?);
    }
    Ok(needed)
}

fn needed_by_notes(project: &ProjectState) -> Result<Vec<LayerKey>> {
    let mut notes: Vec<UndoNote> = Journal::all_notes(project.folder())?;
    for (_, id) in LiveRecord::list(project.folder()) {
        notes.extend(LiveRecord::note(project.folder(), &id)?);
    }
    Ok(notes.iter().flat_map(|note| note.before.system_layers()).collect())
}
