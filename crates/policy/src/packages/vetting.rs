//! Decides whether one release of a package may be installed.

use std::time::{Duration, SystemTime};

use common::text::{count, shell_word};
use ecosystems::{Ecosystem, osv::Advisory};

use super::{bounds::PackageBounds, config::PackagesConfig, spec::PackageSpec};
use crate::refusal::Refusal;

const HOUR_SECONDS: u64 = 3600;
const DAY_SECONDS: u64 = 24 * HOUR_SECONDS;
const YEAR_SECONDS: u64 = 365 * DAY_SECONDS;

/// A package, with what is known about it apart from its registry's word.
pub struct Package {
    /// The ecosystem that it belongs to.
    pub ecosystem: Ecosystem,
    /// Its name, as the sandbox spelled it.
    pub name: String,
    /// The OSV records about any of its versions.
    pub advisories: Vec<Advisory>,
    /// The versions that the user's own lock files name.
    pub pins: Vec<String>,
}

/// The user's policy for the releases of one package, at one moment.
pub struct Vetting {
    package: Package,
    allow: Vec<PackageSpec>,
    deny: Vec<PackageSpec>,
    min_age: Duration,
    is_strict: bool,
    /// The organisation's bounds. `deny` and the others obey them already, but a refusal must name them.
    bounds: PackageBounds,
    now: SystemTime,
}

impl Vetting {
    /// Picks out the settings that apply to `package`. Ages are measured from `now`.
    pub fn new(config: &PackagesConfig, package: Package, now: SystemTime) -> Self {
        let applies = |spec: &&PackageSpec| spec.matches_package(package.ecosystem, &package.name);
        let allow = config.allow.iter().filter(applies).cloned().collect();
        let deny = config.deny.iter().filter(applies).cloned().collect();
        let is_strict = config.strict == Some(true);
        Self {
            package,
            allow,
            deny,
            min_age: config.min_age().0,
            is_strict,
            bounds: PackageBounds::default(),
            now,
        }
    }

    /// Notes the organisation's bounds, so that a refusal which they cause names them.
    #[must_use]
    pub fn under(self, bounds: &PackageBounds) -> Self {
        Self { bounds: bounds.clone(), ..self }
    }

    /// Returns a release's name in messages, such as `npm:left-pad@1.3.0`.
    pub fn label(&self, version: &str) -> String {
        format!("{}:{}@{version}", self.package.ecosystem, self.package.name)
    }

    /// Refuses a version that is denied or is malware. No exception or pin lifts this.
    pub fn check_reputation(&self, version: &str) -> Result<(), Refusal> {
        let mut forbidden = self.bounds.deny.iter();
        if forbidden.any(|spec| self.deny.contains(spec) && spec.matches_version(version)) {
            return Err(Refusal::out_of_bounds(self.label(version)));
        }
        if let Some(spec) = self.deny.iter().find(|spec| spec.matches_version(version)) {
            return Err(Refusal::new(format!("{} is denied by `{spec}`", self.label(version))));
        }
        if let Some(advisory) = self.advisories(version).find(|advisory| advisory.malware) {
            return Err(Refusal::new(format!(
                "{} is malware ({})",
                self.label(version),
                advisory.id
            )));
        }
        Ok(())
    }

    /// Refuses a version that may not be installed, for its reputation or for its age.
    pub fn check(&self, version: &str, published: Option<SystemTime>) -> Result<(), Refusal> {
        self.check_reputation(version)?;
        let Some(problem) = self.describe_age_problem(published) else { return Ok(()) };
        if self.is_exempt_from_age(version) {
            return Ok(());
        }
        let label = self.label(version);
        if self.bounds_forbid_exemption(version) {
            return Err(Refusal::out_of_bounds(format!("{label}, which {problem}")));
        }
        Err(Refusal::new(format!("{label} {problem}"))
            .with_list_entry("packages.allow", &label)
            .with_option(format!("--package {}", shell_word(&label))))
    }

    fn bounds_forbid_exemption(&self, version: &str) -> bool {
        let Package { ecosystem, name, .. } = &self.package;
        let covers = |spec: &PackageSpec| {
            spec.matches_package(*ecosystem, name) && spec.matches_version(version)
        };
        self.bounds.exemptions().is_some_and(|list| !list.iter().any(covers))
    }

    fn describe_age_problem(&self, published: Option<SystemTime>) -> Option<String> {
        let Some(published) = published else {
            let problem = "has no date in its registry, and packages.strict is set";
            return if self.is_strict { Some(problem.into()) } else { None };
        };
        let age = self.now.duration_since(published).unwrap_or_default();
        if age >= self.min_age {
            return None;
        }
        Some(format!(
            "is {} old, under the minimum of {}",
            describe_age(age),
            describe_age(self.min_age)
        ))
    }

    fn is_exempt_from_age(&self, version: &str) -> bool {
        self.pins().iter().any(|pin| self.package.ecosystem.is_same_version(pin, version))
            || self.allow.iter().any(|spec| spec.matches_version(version))
    }

    /// Says whether the verdict on a version depends on when it was published.
    pub fn needs_date(&self, version: &str) -> bool {
        let has_age_rule = self.is_strict || !self.min_age.is_zero();
        has_age_rule && self.check_reputation(version).is_ok() && !self.is_exempt_from_age(version)
    }

    /// Returns the versions that the user's own lock files name.
    pub fn pins(&self) -> &[String] {
        &self.package.pins
    }

    /// Returns the OSV records that affect a version.
    pub fn advisories(&self, version: &str) -> impl Iterator<Item = &Advisory> {
        let Package { ecosystem, advisories, .. } = &self.package;
        advisories.iter().filter(move |advisory| advisory.affects(*ecosystem, version))
    }
}

/// Writes an age in one unit, such as "3 days".
pub fn describe_age(age: Duration) -> String {
    let seconds = age.as_secs();
    let (number, unit) = if seconds < HOUR_SECONDS {
        (seconds / 60, "minute")
    } else if seconds < DAY_SECONDS {
        (seconds / HOUR_SECONDS, "hour")
    } else if seconds < 2 * YEAR_SECONDS {
        (seconds / DAY_SECONDS, "day")
    } else {
        (seconds / YEAR_SECONDS, "year")
    };
    count(number as usize, unit)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Vets `npm:a`, of which 2.0.0 and 4.0.0 are pinned, and 4.0.0 is malware.
    fn vetting(settings: &str) -> Vetting {
        let versions = vec!["4.0.0".into()];
        let package = Package {
            ecosystem: "npm".parse().unwrap(),
            name: "a".into(),
            advisories: vec![Advisory {
                id: "MAL-1".into(),
                malware: true,
                versions,
                ..Advisory::default()
            }],
            pins: vec!["2.0.0".into(), "4.0.0".into()],
        };
        Vetting::new(&toml::from_str(settings).unwrap(), package, SystemTime::now())
    }

    fn check(vetting: &Vetting, version: &str, days_old: Option<u64>) -> Result<(), Refusal> {
        let published = days_old.map(|days| vetting.now - Duration::from_secs(days * DAY_SECONDS));
        vetting.check(version, published)
    }

    #[test]
    fn a_pin_or_an_exception_lifts_the_age_and_nothing_else() {
        let vetting =
            vetting("allow = ['npm:a@3.*', 'npm:a@4.*']\ndeny = ['npm:a@3.1.0']\nstrict = true");
        for (version, days_old, expected) in [
            ("1.0.0", Some(1), "npm:a@1.0.0 is 1 day old, under the minimum of 3 days"),
            ("1.0.0", Some(3), ""),
            ("1.0.0", None, "npm:a@1.0.0 has no date in its registry, and packages.strict is set"),
            ("2.0.0", Some(0), ""),
            ("3.0.0", None, ""),
            ("3.1.0", Some(9), "npm:a@3.1.0 is denied by `npm:a@3.1.0`"),
            ("4.0.0", Some(9), "npm:a@4.0.0 is malware (MAL-1)"),
        ] {
            let reason = check(&vetting, version, days_old).err().map(|refusal| refusal.reason);
            assert_eq!(reason.unwrap_or_default(), expected);
        }
    }

    #[test]
    fn a_pin_does_not_lift_a_denial() {
        assert!(check(&vetting("deny = ['NPM:A']"), "2.0.0", Some(9)).is_err());
    }

    #[test]
    fn the_refusal_of_a_young_release_names_its_exception() {
        let refusal = check(&vetting(""), "1.0.0", Some(1)).unwrap_err();
        assert_eq!(refusal.advice(), Some("--package npm:a@1.0.0"));
    }

    #[test]
    fn a_date_is_needed_only_where_it_could_change_the_verdict() {
        let usual = vetting("");
        assert!(usual.needs_date("1.0.0") && check(&usual, "1.0.0", None).is_ok());
        assert!(!usual.needs_date("2.0.0") && !usual.needs_date("4.0.0"));
        assert!(!vetting("min_age = 0").needs_date("1.0.0"));
        assert!(vetting("min_age = 0\nstrict = true").needs_date("1.0.0"));
    }
}
