//! The `[packages]` table of an organisation's bounds.

use serde::{Deserialize, Serialize};

use super::spec::PackageSpec;
use crate::values::{paths::HostPath, units::Age};

/// The bounds on which packages a sandbox may install.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a [packages] table")]
pub struct PackageBounds {
    pub(crate) enabled: Option<bool>,
    pub(crate) min_age: Option<Age>,
    pub(crate) allow: Option<Vec<PackageSpec>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) deny: Vec<PackageSpec>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) advisories: Vec<HostPath>,
    pub(crate) strict: Option<bool>,
}

impl PackageBounds {
    /// The only packages that may be exempt from vetting, or `None` if any may. An exemption would
    /// undo a bound on their age, so such a bound allows none that the file does not list.
    pub(crate) fn exemptions(&self) -> Option<Vec<PackageSpec>> {
        let bounds_age = self.min_age.is_some() || self.strict == Some(true);
        self.allow.clone().or(bounds_age.then(Vec::new))
    }
}
