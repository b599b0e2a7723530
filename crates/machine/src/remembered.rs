//! Saves the result of a search, so that a later start only has to check that nothing changed.

use std::{
    env, iter,
    path::{Path, PathBuf},
};

use common::{
    Result,
    record::{self, Durability, Record},
    stamp::Stamp,
};
use serde::{Deserialize, Serialize};

use crate::{
    cache::{self, FOUND, PACKAGES},
    parts::{Parts, Request, Tree},
    search::{Search, VARIABLES},
};

/// It is written anew whenever the host's libraries change.
const LIBRARY_INDEX: &str = "/etc/ld.so.cache";

#[derive(Serialize, Deserialize)]
struct Found {
    /// What else the search looked at.
    consulted: Vec<Stamp>,
    hypervisor: Vec<Entry>,
    guest: Vec<Entry>,
    kernel_release: String,
    mke2fs: Stamp,
}

impl Record for Found {
    const VERSION: u32 = 1;
}

#[derive(Serialize, Deserialize)]
struct Entry {
    #[serde(with = "common::raw_path")]
    place: PathBuf,
    source: Stamp,
}

/// The saved result for one request.
pub(crate) struct Memory<'a> {
    request: &'a Request<'a>,
    own_program: &'a Path,
    file: PathBuf,
}

impl<'a> Memory<'a> {
    pub(crate) fn new(request: &'a Request<'a>, own_program: &'a Path) -> Self {
        let inputs = (request.kernel, request.docker, own_program, VARIABLES.map(env::var_os));
        let key = cache::key(&format!("{inputs:?}"), request.boot_program);
        Self { request, own_program, file: request.cache.join(FOUND).join(format!("{key}.json")) }
    }

    /// Returns the saved parts, if they are still what a search would find.
    pub(crate) fn recall(&self) -> Option<Parts> {
        let found: Found = record::load(&self.file).ok()??;
        let entries = found.hypervisor.iter().chain(&found.guest);
        let mut sources = entries.map(|entry| &entry.source).chain(iter::once(&found.mke2fs));
        // The search may have been made for another project.
        let is_usable = |source: &Stamp| {
            source.is_current()
                && (source.path == self.own_program || self.request.may_use(&source.path))
        };
        if !sources.all(is_usable) || !found.consulted.iter().all(Stamp::is_current) {
            return None;
        }
        Some(Parts {
            hypervisor: to_tree(found.hypervisor),
            guest: to_tree(found.guest),
            kernel_release: found.kernel_release,
            mke2fs: found.mke2fs.path,
        })
    }

    pub(crate) fn save(&self, parts: &Parts, search: &Search<'_>) -> Result<()> {
        let mut consulted = search.take_stamps();
        // The search itself changes the cache, so only its final state counts.
        consulted.retain(|stamp| !stamp.path.starts_with(self.request.cache));
        consulted.push(Stamp::of(&self.request.cache.join(PACKAGES)));
        consulted.push(Stamp::of(LIBRARY_INDEX.as_ref()));
        let found = Found {
            consulted,
            hypervisor: to_entries(&parts.hypervisor),
            guest: to_entries(&parts.guest),
            kernel_release: parts.kernel_release.clone(),
            mke2fs: Stamp::of(&parts.mke2fs),
        };
        record::save(&self.file, &found, Durability::Cached)
    }
}

fn to_entries(tree: &Tree) -> Vec<Entry> {
    tree.iter()
        .map(|(place, path)| Entry { place: place.clone(), source: Stamp::of(path) })
        .collect()
}

fn to_tree(entries: Vec<Entry>) -> Tree {
    entries.into_iter().map(|entry| (entry.place, entry.source.path)).collect()
}
