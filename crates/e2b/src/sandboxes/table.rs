//! All the server's sandboxes, and the limit on their number.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard},
};

use common::{locked, name::Name, record::Durability, time::now_millis};

use super::{
    record::ServedRecord,
    served::{Host, Served, no_such_sandbox},
};
use crate::{
    error::{ApiError, Result},
    metrics::Census,
    options::Limits,
};

/// The sandboxes of one server.
pub(crate) struct Table {
    host: Arc<Host>,
    limits: Limits,
    entries: Mutex<Entries>,
}

#[derive(Default)]
struct Entries {
    served: BTreeMap<String, Arc<Served>>,
    /// The idempotency key, if any, of each sandbox that is starting or is building a template.
    places: Vec<Option<String>>,
}

/// A place under the limit, for a sandbox that is not in the table.
pub(crate) struct Place {
    table: Arc<Table>,
    idempotency_key: Option<String>,
}

impl Drop for Place {
    fn drop(&mut self) {
        let places = &mut locked(&self.table.entries).places;
        if let Some(position) = places.iter().position(|key| *key == self.idempotency_key) {
            places.swap_remove(position);
        }
    }
}

impl Table {
    /// Takes up the sandboxes that an earlier run of the server has left.
    pub(crate) fn load(host: Arc<Host>, limits: Limits) -> common::Result<Self> {
        let mut entries = Entries::default();
        for mut record in host.records.load_all::<ServedRecord>(host.launcher.warn)? {
            let id = record.id.to_string();
            if !host.launcher.exists(&record.id) {
                host.records.remove(&id);
                continue;
            }
            // Its client had no way to ask for more time, so its work is kept.
            if record.paused.is_none() && record.is_due() {
                record.paused = Some(now_millis());
                host.records.save(&id, &record, Durability::Cached)?;
            }
            entries.served.insert(id, Arc::new(Served::new(host.clone(), record, limits.rate)));
        }
        Ok(Self { host, limits, entries: entries.into() })
    }

    pub(crate) fn get(&self, id: &str) -> Result<Arc<Served>> {
        let served = locked(&self.entries).served.get(id).cloned();
        served.filter(|served| !served.is_gone()).ok_or_else(|| no_such_sandbox(id))
    }

    pub(crate) fn all(&self) -> Vec<Arc<Served>> {
        self.current_entries().served.values().cloned().collect()
    }

    /// Takes a place under the limit, or refuses at once.
    pub(crate) fn take_place(self: &Arc<Self>) -> Result<Place> {
        self.take_place_in(&mut self.current_entries(), None)
    }

    /// Starts a new sandbox: afresh, or with the files of the sandbox `original`.
    pub(crate) fn create(
        self: &Arc<Self>,
        record: ServedRecord,
        original: Option<&Name>,
    ) -> Result<Arc<Served>> {
        let mut entries = self.current_entries();
        let key = &record.idempotency_key;
        if key.is_some() {
            let has_key = |served: &&Arc<Served>| served.inspect(|it| it.idempotency_key == *key);
            if let Some(earlier) = entries.served.values().find(has_key) {
                return Ok(earlier.clone());
            }
            if entries.places.contains(key) {
                let message = "a request with this idempotency key is under way";
                return Err(ApiError::too_many(message).transient());
            }
        }
        let _place = self.take_place_in(&mut entries, key.clone())?;
        drop(entries);

        let served = Arc::new(Served::new(self.host.clone(), record, self.limits.rate));
        if let Err(error) = served.create(original) {
            let _ = served.kill("failed_to_start");
            return Err(error);
        }
        locked(&self.entries).served.insert(served.id.to_string(), served.clone());
        Ok(served)
    }

    /// Pauses or removes each sandbox whose time is up.
    pub(crate) fn expire(&self) {
        for served in self.all().into_iter().filter(|served| served.inspect(ServedRecord::is_due)) {
            if let Err(error) = served.expire() {
                self.host.launcher.warn_once(&format!("sandbox {}: {error}", served.id));
            }
        }
    }

    pub(crate) fn census(&self) -> Census {
        let all = self.all();
        let paused = all.iter().filter(|served| served.inspect(|it| it.paused.is_some())).count();
        Census { running: all.len() - paused, paused, limit: self.limits.sandboxes }
    }

    fn take_place_in(
        self: &Arc<Self>,
        entries: &mut Entries,
        idempotency_key: Option<String>,
    ) -> Result<Place> {
        let limit = self.limits.sandboxes;
        if entries.served.len() + entries.places.len() >= limit {
            return Err(ApiError::too_many(format!(
                "the server is at its limit of {limit} sandboxes, running or paused; \
                 kill one, or raise --max-sandboxes"
            )));
        }
        entries.places.push(idempotency_key.clone());
        Ok(Place { table: self.clone(), idempotency_key })
    }

    /// Locks the entries, and first drops those whose sandboxes have gone.
    fn current_entries(&self) -> MutexGuard<'_, Entries> {
        let mut entries = locked(&self.entries);
        entries.served.retain(|_, served| !served.is_gone());
        entries
    }
}
