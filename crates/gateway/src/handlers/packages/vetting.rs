//! Gathers the user's policy for a package, applies it to its listing, and logs what is left out.

use std::{sync::Arc, time::SystemTime};

use audit::Event;
use ecosystems::{
    Ecosystem,
    dependencies::Dependencies,
    osv::Advisory,
    protocol::{Archive, BulkVetting, Release, Result, Vetting},
};
use policy::Package;

use super::{advisories::Advisories, errors::to_protocol_error};
use crate::context::{host_services::HostServices, settings::ActiveSettings};

/// The user's policy for all the packages of one ecosystem.
pub(super) struct Vetter {
    pub ecosystem: Ecosystem,
    pub advisories: Arc<[Advisories]>,
    pub dependencies: Arc<Dependencies>,
    pub settings: Arc<ActiveSettings>,
    pub host_services: Arc<dyn HostServices>,
}

impl Vetter {
    /// Returns the policy for every release of a package.
    pub(super) fn for_name(&self, name: &str) -> common::Result<policy::Vetting> {
        Ok(self.with_advisories(name, self.look_up(name)?))
    }

    /// Returns the policy for one archive. If it was built from a source package, it has that
    /// package's advisories, and of those under its own name only the ones about malware.
    pub(super) fn for_archive(&self, archive: &Archive) -> common::Result<policy::Vetting> {
        let Archive { name, release, .. } = archive;
        let Some(source) = &release.source else { return self.for_name(name) };
        let mut advisories = self.look_up(name)?;
        advisories.retain(|advisory| advisory.malware);
        for advisory in self.look_up(&source.name)? {
            if advisory.affects_source(self.ecosystem, source) {
                let versions = vec![release.version.clone()];
                advisories.push(Advisory { versions, ranges: Vec::new(), ..advisory });
            }
        }
        Ok(self.with_advisories(name, advisories))
    }

    /// Returns the policy for a package as a protocol sees it.
    pub(super) fn logged(&self, name: &str) -> Result<LoggedVetting<'static>> {
        let host_services = self.host_services.clone();
        Ok(LoggedVetting {
            policy: self.for_name(name).map_err(to_protocol_error)?,
            package: format!("{}:{name}", self.ecosystem),
            log: Box::new(move |event| host_services.record(event)),
        })
    }

    fn look_up(&self, name: &str) -> common::Result<Vec<Advisory>> {
        let mut advisories = Vec::new();
        for index in self.advisories.iter() {
            advisories.extend(index.look_up(self.ecosystem, name)?);
        }
        Ok(advisories)
    }

    fn with_advisories(&self, name: &str, advisories: Vec<Advisory>) -> policy::Vetting {
        let ecosystem = self.ecosystem;
        let pins = self.dependencies.pins(ecosystem, name).unwrap_or_default().to_vec();
        let package = Package { ecosystem, name: name.to_owned(), advisories, pins };
        let bounds = self.settings.rules.bounds.packages();
        policy::Vetting::new(&self.settings.packages, package, SystemTime::now()).under(bounds)
    }
}

impl BulkVetting for Vetter {
    fn for_package(&self, package: &str) -> Result<Box<dyn Vetting + '_>> {
        Ok(Box::new(self.logged(package)?))
    }
}

/// The user's policy for one package, as a protocol sees it.
pub(super) struct LoggedVetting<'a> {
    pub policy: policy::Vetting,
    /// The package's name in the log, such as `npm:left-pad`.
    pub package: String,
    /// Writes an event to the sandbox's log.
    pub log: Box<dyn Fn(Event) -> common::Result<()> + Send + Sync + 'a>,
}

impl Vetting for LoggedVetting<'_> {
    fn check(&self, version: &str, published: Option<SystemTime>) -> Result<()> {
        self.policy.check(version, published).map_err(to_protocol_error)
    }

    fn is_banned(&self, version: &str) -> bool {
        self.policy.check_reputation(version).is_err()
    }

    fn needs_date(&self, version: &str) -> bool {
        self.policy.needs_date(version)
    }

    fn pins(&self) -> &[String] {
        self.policy.pins()
    }

    fn select(&self, releases: &[Release]) -> Result<Vec<bool>> {
        let mut is_kept = Vec::with_capacity(releases.len());
        let mut withheld = Vec::new();
        for release in releases {
            let passes = self.policy.check(&release.version, release.published).is_ok();
            is_kept.push(passes);
            if !passes {
                withheld.push(release);
            }
        }
        if let Some(newest) = withheld.iter().max_by_key(|release| release.published) {
            if withheld.len() == releases.len() {
                // Nothing is left to install, so the client gets the refusal of the newest.
                self.check(&newest.version, newest.published)?;
            }
            self.report_withheld(withheld.len(), newest)?;
        }
        Ok(is_kept)
    }

    fn report_withheld(&self, count: usize, newest: &Release) -> Result<()> {
        let Err(refusal) = self.policy.check(&newest.version, newest.published) else {
            return Ok(());
        };
        let event = Event::Withheld {
            package: self.package.clone(),
            releases: count,
            remedy: refusal.advice().map(str::to_owned),
            reason: refusal.reason,
        };
        (self.log)(event).map_err(to_protocol_error)
    }
}

#[cfg(test)]
mod tests {
    use std::{sync::Mutex, time::Duration};

    use policy::PackagesConfig;

    use super::*;
    use crate::handlers::packages::errors::to_failure;

    /// Selects among releases of these ages in days. Also returns what was logged.
    fn select(ages: &[u64]) -> (Result<Vec<bool>>, Vec<Event>) {
        let now = SystemTime::now();
        let release = |days: &u64| Release {
            version: format!("1.0.{days}"),
            published: Some(now - Duration::from_hours(24 * days)),
            ..Release::default()
        };
        let ecosystem = "npm".parse().unwrap();
        let package =
            Package { ecosystem, name: "a".into(), advisories: Vec::new(), pins: Vec::new() };
        let events = Mutex::new(Vec::new());
        let log = |event| {
            events.lock().unwrap().push(event);
            Ok(())
        };
        let policy = policy::Vetting::new(&PackagesConfig::default(), package, now);
        let releases: Vec<_> = ages.iter().map(release).collect();
        let selected =
            LoggedVetting { policy, package: "npm:a".into(), log: Box::new(log) }.select(&releases);
        (selected, events.into_inner().unwrap())
    }

    #[test]
    fn what_is_left_out_is_logged_once_with_the_reason_for_the_newest() {
        let (selected, events) = select(&[1, 30, 2]);
        assert_eq!(selected.unwrap(), [false, true, false]);
        let [Event::Withheld { releases: 2, remedy, .. }] = &events[..] else {
            panic!("{events:?}")
        };
        assert_eq!(remedy.as_deref(), Some("--package npm:a@1.0.1"));
        assert!(select(&[30]).1.is_empty());
    }

    #[test]
    fn if_nothing_is_left_the_client_is_told_why() {
        let (selected, events) = select(&[2, 1]);
        assert!(to_failure(selected.unwrap_err()).reason().starts_with("npm:a@1.0.1 is 1 day old"));
        assert!(events.is_empty());
    }
}
