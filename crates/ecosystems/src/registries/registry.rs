//! One registry, as the gateway needs to know it.

use secrets::Secret;
use url::Url;

use crate::{
    config::{PathLogin, ProxyChoice},
    ecosystem::Ecosystem,
};

/// A registry that the gateway serves.
#[derive(Clone, Debug, PartialEq)]
pub struct Registry {
    /// The ecosystem whose protocol it speaks.
    pub ecosystem: Ecosystem,
    /// Its URL, with no login and with a slash at the end.
    pub url: Url,
    /// The whole value of the `Authorization` header that it is sent.
    pub login: Option<Secret>,
    /// The login that it is sent in the path of each URL.
    pub path_login: Option<PathLogin>,
    /// Whether it is a database of checksums, which serves no packages.
    pub only_checksums: bool,
    /// The indexes in it that the config names, in a form that only its protocol reads.
    pub indexes: Vec<String>,
    /// How its package manager reaches it. With `None`, the host's proxy variables decide.
    pub proxy: Option<ProxyChoice>,
    /// Whether only an image names it. It is then closed until a network rule allows it.
    pub needs_rule: bool,
}

impl Registry {
    /// Describes a registry of the user's that takes no login.
    pub fn new(ecosystem: Ecosystem, url: Url) -> Self {
        Self {
            ecosystem,
            url,
            login: None,
            path_login: None,
            only_checksums: false,
            indexes: Vec::new(),
            proxy: None,
            needs_rule: false,
        }
    }

    /// Returns what is secret in the requests to it, if it takes a login in either form.
    pub fn any_login(&self) -> Option<&Secret> {
        self.login.as_ref().or(self.path_login.as_ref().map(|login| &login.token))
    }

    /// Adds those of `indexes` that it does not have yet.
    pub(super) fn add_indexes(&mut self, indexes: Vec<String>) {
        for index in indexes {
            if !self.indexes.contains(&index) {
                self.indexes.push(index);
            }
        }
    }
}
