//! Checkpoints, rewinds and forks of a sandbox's files. Each is a list of frozen layers.

use std::fs::File;

use audit::Event;
use common::{Context, Error, Result, record::Durability};
use workspace::Store;

use crate::{
    Name, Site, Stored,
    hold::Hold,
    store::{Checkpoint, Claim, Record, now},
};

/// Past this many mounted layers, the writable one is copied instead of being added to them.
const MOST_LAYERS: usize = 96;

impl Site {
    /// Replaces any checkpoint of that name.
    pub fn checkpoint(&self, sandbox: &Name, name: &Name) -> Result<()> {
        let (hold, mut sandbox) = Hold::take(self, sandbox)?;
        let store = self.state.lock()?;
        let checkpoint = freeze_files(&mut sandbox, &hold, &store, name)?;
        sandbox.record.checkpoints.retain(|earlier| earlier.name != *name);
        sandbox.record.checkpoints.push(checkpoint);
        sandbox.save(Durability::Synced)?;
        sandbox.note_in_log(&Event::Checkpointed { name: name.to_string() });
        store.remove_unused(|| self.state.layers_in_use())
    }

    /// Stops the sandbox's processes, and drops what it wrote in the project since the checkpoint.
    pub fn rewind(&self, sandbox: &Name, name: &Name) -> Result<()> {
        let before = self.state.open(sandbox)?;
        find_checkpoint(&before, name)?;
        if before.record.disposable {
            return Err(Error::new(format!(
                "{sandbox} was started with --rm, and would be gone once stopped"
            ))
            .hint("use `cofferdam fork` to keep its files"));
        }
        let _claim = self.stop_and_claim(sandbox)?;
        let (mut sandbox, store) = (self.state.open(sandbox)?, self.state.lock()?);
        let Checkpoint { base, lower, hidden, .. } = find_checkpoint(&sandbox, name)?;
        sandbox.record = Record {
            base,
            lower,
            hidden,
            upper: store.empty_layer()?,
            last_used: now(),
            ..sandbox.record
        };
        sandbox.save(Durability::Synced)?;
        sandbox.note_in_log(&Event::Rewound { name: name.to_string() });
        store.remove_unused(|| self.state.layers_in_use())
    }

    /// A new, stopped sandbox with the same files and policy, and a clean home.
    pub fn fork(&self, sandbox: &Name, name: Option<&Name>) -> Result<Name> {
        let (hold, mut original) = Hold::take(self, sandbox)?;
        let store = self.state.lock()?;
        let claim = Claim::create(&self.state, name, &store)?;
        let Checkpoint { lower, .. } = freeze_files(&mut original, &hold, &store, &claim.name)?;
        original.save(Durability::Synced)?;
        let record = Record {
            created: now(),
            last_used: now(),
            named: name.is_some(),
            disposable: false,
            started_in_boot: None,
            lower,
            upper: store.empty_layer()?,
            ..original.record
        };
        let fork = Stored { name: claim.name.clone(), project: original.project, record };
        fork.note_in_log(&Event::Forked { from: sandbox.to_string() });
        fork.save(Durability::Synced).map(|()| fork.name)
    }
}

fn freeze_files(
    sandbox: &mut Stored,
    hold: &Hold,
    store: &Store,
    name: &Name,
) -> Result<Checkpoint> {
    let record = &mut sandbox.record;
    let is_untouched =
        store.path_of(record.upper).read_dir().is_ok_and(|mut entries| entries.next().is_none());
    let lower = match hold {
        _ if is_untouched => record.lower.clone(),
        Hold::Stopped(_) if record.lower.len() < MOST_LAYERS => {
            record.lower.push(std::mem::replace(&mut record.upper, store.empty_layer()?));
            record.lower.clone()
        }
        _ => {
            let copy = store.copy_layer(record.upper)?;
            File::open(store.folder())
                .and_then(|folder| Ok(rustix::fs::syncfs(folder)?))
                .cannot_at("sync", store.folder())?;
            [&record.lower[..], &[copy]].concat()
        }
    };
    Ok(Checkpoint {
        name: name.clone(),
        base: record.base.clone(),
        lower,
        hidden: record.hidden.clone(),
    })
}

fn find_checkpoint(sandbox: &Stored, name: &Name) -> Result<Checkpoint> {
    let missing = || {
        let hint = match &sandbox.checkpoints().map(Name::as_str).collect::<Vec<_>>()[..] {
            [] => "make one with `cofferdam checkpoint NAME`".to_owned(),
            names => format!("its checkpoints are: {}", names.join(", ")),
        };
        Error::new(format!("{} has no checkpoint named {name}", sandbox.name)).hint(hint)
    };
    sandbox
        .record
        .checkpoints
        .iter()
        .find(|checkpoint| checkpoint.name == *name)
        .cloned()
        .ok_or_else(missing)
}
