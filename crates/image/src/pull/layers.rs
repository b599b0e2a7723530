//! Fetches and unpacks an image's layers side by side, and adds them to the store in order.
//!
//! A layer streams from its source into a draft, so no archive is ever stored. Its digests are
//! known only at its end, and until they have passed, nothing but this pull looks at the draft.

use std::{
    collections::BTreeMap,
    io::{self, Read},
    panic,
    sync::{
        atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed},
        mpsc::{self, Receiver, RecvTimeoutError, Sender},
    },
    thread,
    time::Duration,
};

use common::{Error, Result};

use crate::{
    errors::from_io,
    layer::{Tree, decompress, fit, unpack},
    limits::{Budget, MAX_BYTES, too_many_bytes},
    oci::{Digest, Verified},
    store::{Draft, LayerKey, Store},
};

const MAX_THREADS: usize = 4;
const REPORT_INTERVAL: Duration = Duration::from_millis(100);

/// A layer that has not been fetched yet.
pub(super) struct LayerPlan<'a> {
    /// Its size as it is sent.
    pub size: u64,
    /// Its digest once it is decompressed.
    pub diff_id: Digest,
    /// Starts to fetch it.
    pub open: Box<dyn Fn() -> Result<Box<dyn Read + 'a>> + Sync + 'a>,
}

/// What to do about a layer that the store already has.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stored {
    Reuse,
    /// Fetch it all the same, so that knowing the digest of a private layer is not enough to get it.
    Prove,
}

/// A layer that has been checked, and has still to be fitted to those below it.
struct Unpacked<'a> {
    tree: Tree<'a>,
    draft: Draft,
}

/// The position of a layer in its image, and how unpacking it went.
type Outcome<'a> = (usize, Result<Unpacked<'a>>);

/// What the threads of one pull share.
struct Work<'a, 'p> {
    store: &'a Store,
    plans: &'a [LayerPlan<'p>],
    keys: &'a [LayerKey],
    /// The positions of the layers to fetch, in order.
    wanted: Vec<usize>,
    /// How many of those have been begun.
    begun: AtomicUsize,
    budget: Budget,
    fetched_bytes: AtomicU64,
    is_cancelled: AtomicBool,
}

/// Puts an image's layers in the store, and returns their keys. `report` is told how many bytes
/// have been fetched, and how many there are.
pub(super) fn store_layers(
    store: &Store,
    plans: &[LayerPlan<'_>],
    stored: Stored,
    report: &mut dyn FnMut(u64, u64),
) -> Result<Vec<LayerKey>> {
    if plans.iter().map(|plan| plan.size).fold(0, u64::saturating_add) > MAX_BYTES {
        return Err(from_io(too_many_bytes()));
    }
    // A layer is fitted to those below it, so they are a part of its key.
    let mut keys = Vec::new();
    let mut wanted = Vec::new();
    for (position, plan) in plans.iter().enumerate() {
        let key = LayerKey::derive("image layer", &keys, &[plan.diff_id.to_string().as_bytes()]);
        keys.push(key);
        if stored == Stored::Prove || !store.find(key)? {
            wanted.push(position);
        }
    }
    let work = Work {
        store,
        plans,
        keys: &keys,
        wanted,
        begun: 0.into(),
        budget: Budget::default(),
        fetched_bytes: 0.into(),
        is_cancelled: false.into(),
    };
    work.run(report)?;
    Ok(keys)
}

impl Work<'_, '_> {
    fn run(&self, report: &mut dyn FnMut(u64, u64)) -> Result<()> {
        thread::scope(|scope| {
            let (sender, receiver) = mpsc::channel();
            let mut threads = Vec::new();
            for _ in 0..MAX_THREADS.min(self.wanted.len()) {
                let sender = sender.clone();
                threads.push(scope.spawn(move || self.unpack_layers(&sender)));
            }
            drop(sender);
            let collected = self.collect(&receiver, report);
            self.is_cancelled.store(true, Relaxed);
            // The scope alone would not wait until the threads have gone, and the caller may fork.
            for thread in threads {
                thread.join().unwrap_or_else(|cause| panic::resume_unwind(cause));
            }
            collected
        })
    }

    fn unpack_layers<'a>(&'a self, outcomes: &Sender<Outcome<'a>>) {
        while let Some(&position) = self.wanted.get(self.begun.fetch_add(1, Relaxed)) {
            if self.is_cancelled.load(Relaxed) {
                return;
            }
            let _ = outcomes.send((position, self.unpack_layer(&self.plans[position])));
        }
    }

    fn unpack_layer(&self, plan: &LayerPlan<'_>) -> Result<Unpacked<'_>> {
        let draft = self.store.draft()?;
        let mut tree = Tree::new(draft.path(), &self.budget).map_err(from_io)?;
        let blob = Counted {
            reader: (plan.open)()?,
            bytes: &self.fetched_bytes,
            is_cancelled: &self.is_cancelled,
        };
        let archive = Verified::new(decompress(blob).map_err(from_io)?, Some(&plan.diff_id), None);
        unpack(archive, &mut tree).map_err(from_io)?;
        Ok(Unpacked { tree, draft })
    }

    /// Adds each layer to the store as soon as those below it are there. So a pull that fails, or
    /// is killed, keeps the layers that it had finished.
    fn collect(
        &self,
        outcomes: &Receiver<Outcome<'_>>,
        report: &mut dyn FnMut(u64, u64),
    ) -> Result<()> {
        let total_bytes = self.wanted.iter().map(|position| self.plans[*position].size).sum();
        let mut arrived = BTreeMap::new();
        let mut remaining = &self.wanted[..];
        while !remaining.is_empty() {
            report(self.fetched_bytes.load(Relaxed), total_bytes);
            let first = match outcomes.recv_timeout(REPORT_INTERVAL) {
                Ok(outcome) => outcome,
                Err(RecvTimeoutError::Timeout) => continue,
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Error::new("a thread has stopped"));
                }
            };
            let mut failure = None;
            for (position, outcome) in [first].into_iter().chain(outcomes.try_iter()) {
                match outcome {
                    Ok(unpacked) => drop(arrived.insert(position, unpacked)),
                    Err(error) => failure = failure.or(Some(in_layer(position, error))),
                }
            }
            let ready: Vec<_> =
                remaining.iter().map_while(|position| arrived.remove_entry(position)).collect();
            remaining = &remaining[ready.len()..];
            let committed = self.commit(ready);
            failure.map_or(committed, Err)?;
        }
        Ok(())
    }

    fn commit(&self, ready: Vec<(usize, Unpacked<'_>)>) -> Result<()> {
        let mut paths = self.store.paths(self.keys);
        let mut drafts = Vec::new();
        for (position, Unpacked { tree, draft }) in ready {
            fit(tree, &paths[..position]).map_err(|error| in_layer(position, from_io(error)))?;
            paths[position] = draft.path().to_owned();
            drafts.push((self.keys[position], draft));
        }
        self.store.commit_all(drafts)
    }
}

fn in_layer(position: usize, error: Error) -> Error {
    Error { cause: format!("layer {}: {}", position + 1, error.cause), ..error }
}

/// A reader that counts its bytes, and fails once the pull has been given up.
struct Counted<'a, R> {
    reader: R,
    bytes: &'a AtomicU64,
    is_cancelled: &'a AtomicBool,
}

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.is_cancelled.load(Relaxed) {
            return Err(io::Error::other("the pull was given up"));
        }
        let length = self.reader.read(buffer)?;
        self.bytes.fetch_add(length as u64, Relaxed);
        Ok(length)
    }
}
