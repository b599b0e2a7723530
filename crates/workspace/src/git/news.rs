//! What the host's repositories have gained between two snapshots, to be brought into a sandbox.

use std::{fs::File, path::Path};

use common::{Context, Result};

use super::{
    Location, Tip,
    command::{Git, input},
    references::References,
};
use crate::{ChangeSet, Project};

pub struct HostNews {
    pub location: Location,
    pub tips: Vec<Tip>,
    /// The branch that is checked out, before and now.
    pub current: [Option<String>; 2],
    /// The objects that the older snapshot lacks.
    pub pack: File,
}

impl ChangeSet {
    /// Both sides of this set must be snapshots of the host.
    pub fn host_news(&self, project: &Project, scratch: &Path) -> Result<Vec<HostNews>> {
        let mut news = Vec::new();
        for (number, location) in self.repositories(project).into_keys().enumerate() {
            let read = |view| {
                References::read(view, &location, project).cannot("read the host's repository")
            };
            let (before, after) = (read(&self.old)?, read(&self.new)?);
            let tips = after.tips.into_iter().map(|(name, new)| Tip {
                old: before.tips.get(&name).cloned(),
                name,
                new,
            });
            let tips: Vec<_> = tips
                .filter(|tip| {
                    tip.old.as_ref() != Some(&tip.new) && !tip.name.starts_with("refs/stash/")
                })
                .collect();
            if before.current.is_none() || tips.is_empty() && before.current == after.current {
                continue;
            }
            let (host, current) = (
                Git::at(&location.git_folder, &project.root),
                [before.current.clone(), after.current],
            );
            let range = tips.iter().map(|tip| tip.new.clone()).chain(
                super::history::still_in(&host, before)?.into_iter().map(|id| format!("^{id}")),
            );
            let path = scratch.join(format!("pack{number}"));
            let pack = File::create_new(&path).cannot_at("create", &path)?;
            host.run_into(
                &["pack-objects", "--quiet", "--revs", "--stdout"],
                input(range)?,
                &pack,
            )?;
            news.push(HostNews {
                location,
                tips,
                current,
                pack: File::open(&path).cannot_at("open", &path)?,
            });
        }
        Ok(news)
    }
}
