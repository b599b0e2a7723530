//! The layer that makes applied changes part of a sandbox's base, so that they are not offered again.

use std::{io, path::Path};

use common::{Context, Result};

use super::{step::State, target::write_copy};
use crate::{
    ChangeSet, Choice, Entry, LayerId, Store, TREE, changes::Side, content::Content, layer::Builder,
};

impl Store {
    /// `references` lists git's own files to take over as well, as paths in a layer.
    pub fn baseline(
        &self,
        set: &ChangeSet,
        choices: &[Choice<'_>],
        references: &[&Path],
    ) -> Result<LayerId> {
        let build = || -> io::Result<LayerId> {
            let (id, layer) = self.new_layer()?;
            let mut builder = Builder::new(layer);
            let mut last_file: Option<&Path> = None;
            for choice in choices {
                let change = choice.change;
                // What was beneath a folder went with it.
                if last_file.is_some_and(|file| change.path.starts_with(file)) {
                    continue;
                }
                let path = Path::new(TREE).join(&change.path);
                match State::of_choice(choice)?.1 {
                    Some(state) if state.kind == crate::Kind::Folder => {
                        builder.folder(&path, state.mode)?
                    }
                    state => {
                        last_file = Some(&change.path);
                        let content = || {
                            choice.partial.clone().map_or_else(
                                || set.content(change, Side::New),
                                |bytes| Ok(Content::Bytes(bytes)),
                            )
                        };
                        put(&mut builder, &path, state, content)?;
                    }
                }
            }
            for path in references {
                let entry = set
                    .new
                    .stat(path)?
                    .as_ref()
                    .and_then(Entry::of)
                    .filter(|entry| !entry.is_folder());
                let state =
                    entry.map(|entry| State::of(entry, &set.new.content(path)?)).transpose()?;
                // A branch `a` may have given way to `a/b`; the folder alone then says so.
                if state.is_some()
                    || !references.iter().any(|other| other != path && other.starts_with(path))
                {
                    put(&mut builder, path, state, || set.new.content(path))
                        .or_else(|error| if state.is_none() { Ok(()) } else { Err(error) })?;
                }
            }
            builder.finish(&set.old).map(|()| id)
        };
        build().cannot("record what is being applied")
    }
}

fn put(
    builder: &mut Builder,
    path: &Path,
    state: Option<State>,
    content: impl FnOnce() -> io::Result<Content>,
) -> io::Result<()> {
    builder.put(path, |folder, name| match state {
        Some(state) => write_copy(content()?, state, folder, name),
        None => crate::layer::make_whiteout(folder, name),
    })
}
