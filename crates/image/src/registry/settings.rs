//! The user's logins and CAs for registries, for the pulls that a sandbox's gateway makes.

use common::Result;
use gateway::registry_auth::Login;
use policy::Host;
use workspace::HostPrograms;

use super::{folders::UserFolders, logins::Logins, routes::Endpoint};
use crate::reference::Authority;

const HTTPS_PORT: u16 = 443;

/// What Docker and the containers tools know about registries on the host.
pub struct RegistrySettings {
    /// Where they are configured.
    pub folders: UserFolders,
    /// Where credential helpers are taken from.
    pub programs: HostPrograms,
}

impl RegistrySettings {
    /// Returns the login for a repository. It may run a credential helper.
    pub fn login(&self, host: &Host, port: u16, repository: &str) -> Result<Option<Login>> {
        let server = Authority { host: host.clone(), port: (port != HTTPS_PORT).then_some(port) };
        let endpoint = Endpoint { server, path: repository.to_owned() };
        Logins::new(&self.folders, &self.programs).find(&endpoint)
    }

    /// Returns the CAs, in PEM, that count for one registry alone.
    pub fn authorities(&self, host: &Host, port: u16) -> Vec<u8> {
        self.folders.authorities(host, port)
    }
}
