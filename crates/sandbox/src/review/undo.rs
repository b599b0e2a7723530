//! Reverses the last apply, and gives its changes back to their sandbox.

use audit::Event;
use common::{Result, record::Durability};
use workspace::{Journal, Store};

use crate::{
    Name, Site, Stored,
    hold::Hold,
    store::{Claim, Note, Record},
};

pub enum Undone {
    /// With the sandbox in which the changes wait again, unless it was discarded or has moved on.
    Yes(Option<Name>),
    /// Nothing was done, because these have changed since.
    No(Vec<String>),
}

impl Site {
    pub fn undo(&self) -> Result<Undone> {
        let last_note = || self.state.undo_note();
        let held = last_note()?.and_then(|note| Hold::take(self, &note.name).ok());
        let store = self.state.lock()?;
        let obstacles = Journal::of(&store).obstacles_to_undo()?;
        if !obstacles.is_empty() {
            return Ok(Undone::No(obstacles));
        }
        // The sandbox comes first: if this is cut short, it only offers what the host has already.
        let restored = last_note()?
            .map(|note| self.give_back(note, held.as_ref().map(|(_, sandbox)| sandbox), &store))
            .transpose()?
            .flatten();
        Journal::of(&store).undo()?;
        restored.iter().for_each(|sandbox| sandbox.note_in_log(&Event::Undone));
        Ok(Undone::Yes(restored.map(|sandbox| sandbox.name)))
    }

    fn give_back(
        &self,
        note: Note,
        held: Option<&Stored>,
        store: &Store,
    ) -> Result<Option<Stored>> {
        let (sandbox, _claim) =
            match held.filter(|sandbox| sandbox.record.created == note.before.created) {
                Some(sandbox) if sandbox.record.base == note.base_after => (
                    Stored {
                        record: Record { base: note.before.base, ..sandbox.record.clone() },
                        ..sandbox.clone()
                    },
                    None,
                ),
                None if note.removed && store.path_of(note.before.upper).exists() => {
                    // Its name may have been taken since.
                    let claim = Claim::create(&self.state, Some(&note.name), store)
                        .or_else(|_| Claim::create(&self.state, None, store))?;
                    (
                        Stored {
                            name: claim.name.clone(),
                            project: self.state.clone(),
                            record: note.before,
                        },
                        Some(claim),
                    )
                }
                _ => return Ok(None),
            };
        sandbox.save(Durability::Synced)?;
        Ok(Some(sandbox))
    }
}
