//! Copies files into a layer on other threads, while the scan goes on. A batch is all of one folder,
//! because the kernel lets one thread at a time create files there.

use std::{
    ffi::OsString,
    io,
    sync::{
        Arc, Mutex, OnceLock,
        mpsc::{self, SyncSender, TrySendError},
    },
    thread::{self, JoinHandle},
};

use common::locked;
use rustix::fs::Stat;

use super::copy::Source;
use crate::{folder::Folder, layer};

const BATCH_FILES: usize = 32;
/// A small change is not worth a thread.
const BATCHES_ALONE: usize = 4;

type Failure = Arc<Mutex<Option<io::Error>>>;

/// A folder of the new layer. It gets its mode and times when the last file in it has been made.
pub(super) struct Target {
    pub folder: Folder,
    pub like: OnceLock<Stat>,
    failure: Failure,
}

impl Target {
    fn note(&self, outcome: io::Result<()>) {
        if let Err(error) = outcome {
            locked(&self.failure).get_or_insert(error);
        }
    }
}

impl Drop for Target {
    fn drop(&mut self) {
        self.note(self.like.get().map_or(Ok(()), |like| layer::finish_folder(&self.folder, like)));
    }
}

struct Batch(Arc<Target>, Vec<(Source, OsString)>);

impl Batch {
    fn copy(self) {
        self.0.note(
            self.1.into_iter().try_for_each(|(source, name)| source.copy(&self.0.folder, &name)),
        );
    }
}

#[derive(Default)]
pub(super) struct Copier {
    batch: Option<Batch>,
    batches: usize,
    workers: Option<(SyncSender<Batch>, Vec<JoinHandle<()>>)>,
    failure: Failure,
}

impl Copier {
    pub(super) fn target(&self, folder: Folder) -> Arc<Target> {
        Arc::new(Target { folder, like: OnceLock::new(), failure: self.failure.clone() })
    }

    /// The error may be that of an earlier file.
    pub(super) fn add(
        &mut self,
        source: Source,
        into: Arc<Target>,
        name: OsString,
    ) -> io::Result<()> {
        if let Some(batch) = self
            .batch
            .take_if(|batch| !Arc::ptr_eq(&batch.0, &into) || batch.1.len() == BATCH_FILES)
        {
            self.hand_out(batch);
        }
        self.batch.get_or_insert_with(|| Batch(into, Vec::new())).1.push((source, name));
        self.outcome()
    }

    fn hand_out(&mut self, batch: Batch) {
        self.batches += 1;
        if self.batches <= BATCHES_ALONE {
            return batch.copy();
        }
        let (queue, _) = self.workers.get_or_insert_with(|| {
            let (queue, batches) = mpsc::sync_channel::<Batch>(super::threads() - 1);
            let batches = Arc::new(Mutex::new(batches));
            let start = |_| {
                let batches = batches.clone();
                thread::Builder::new()
                    .spawn(move || {
                        std::iter::from_fn(|| batches.lock().ok()?.recv().ok())
                            .for_each(Batch::copy)
                    })
                    .ok()
            };
            (queue, (1..super::threads()).filter_map(start).collect())
        });
        if let Err(TrySendError::Full(batch) | TrySendError::Disconnected(batch)) =
            queue.try_send(batch)
        {
            batch.copy();
        }
    }

    /// Returns when nothing more will be written.
    pub(super) fn finish(&mut self) -> io::Result<()> {
        self.batch.take().into_iter().for_each(Batch::copy);
        let workers = self.workers.take().map(|(_, workers)| workers).unwrap_or_default();
        match workers.into_iter().filter_map(|worker| worker.join().err()).count() {
            0 => self.outcome(),
            _ => Err(io::Error::other("a thread that copied files failed")),
        }
    }

    fn outcome(&self) -> io::Result<()> {
        locked(&self.failure).take().map_or(Ok(()), Err)
    }
}
