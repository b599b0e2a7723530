//! What every connection of one sandbox shares: its rules, its names and its log.

use std::sync::{Mutex, MutexGuard, PoisonError};

use audit::Event;
use policy::{Host, NetworkRules, Refusal};

use crate::{names::Names, proxy::Proxies};

pub(crate) struct State {
    pub rules: NetworkRules,
    pub proxies: Proxies,
    names: Mutex<Names>,
    record: Box<dyn Fn(Event) -> common::Result<()> + Send + Sync>,
}

/// Why a connection was not made.
pub(crate) enum Failure {
    Refused(Refusal),
    Unreachable(String),
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl Failure {
    /// A refusal that no rule can lift.
    pub(crate) fn forbidden(reason: impl Into<String>) -> Self {
        Self::Refused(Refusal { reason: reason.into(), remedy: None })
    }
}

impl State {
    pub(crate) fn new(
        rules: NetworkRules,
        record: impl Fn(Event) -> common::Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self {
            rules,
            proxies: Proxies::from_environment(),
            names: Mutex::default(),
            record: Box::new(record),
        }
    }

    pub(crate) fn names(&self) -> MutexGuard<'_, Names> {
        self.names.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// What cannot be logged may not happen.
    pub(crate) fn record(&self, event: Event) -> Result<(), Failure> {
        (self.record)(event).map_err(|error| Failure::Unreachable(error.cause))
    }

    pub(crate) fn report(&self, host: &Host, port: u16, failure: &Failure) {
        match failure {
            Failure::Refused(refusal) => {
                self.refused(host.to_string(), Some(port), refusal.clone())
            }
            Failure::Unreachable(reason) => {
                let _ = self.record(Event::Unreachable {
                    host: host.to_string(),
                    port,
                    reason: reason.clone(),
                });
            }
        }
    }

    pub(crate) fn refused(&self, host: String, port: Option<u16>, refusal: Refusal) {
        let _ = self.record(Event::Refused {
            host,
            port,
            reason: refusal.reason,
            remedy: refusal.remedy,
        });
    }
}
