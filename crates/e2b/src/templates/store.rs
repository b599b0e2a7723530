//! The templates and snapshots that clients have made, by name.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use common::{
    locked,
    name::Name,
    record::{Durability, Record},
    time::now_millis,
};
use serde::{Deserialize, Serialize};

use crate::{
    error::{ApiError, Result},
    keys::{SealedVariables, Variables},
    sandboxes::{recipe::Recipe, record::RecordFolder, served::Host},
};

pub(crate) const MAX_TEMPLATES: usize = 256;
const MAX_NAME_BYTES: usize = 128;

/// A template that a client has built, or a snapshot of one of its sandboxes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Template {
    pub name: String,
    /// The stopped sandbox that has its files. That name is also the id of its build.
    pub sandbox: Name,
    pub recipe: Recipe,
    pub variables: SealedVariables,
    /// The sandbox of which it is a snapshot, if it is one.
    pub snapshot_of: Option<Name>,
    /// When it was finished, in milliseconds since 1970. It is `None` while it is being made.
    pub finished: Option<u64>,
}

impl Record for Template {
    const VERSION: u32 = 1;
}

/// What a new sandbox starts from.
pub(crate) struct Origin {
    pub recipe: Recipe,
    pub variables: Variables,
    /// The sandbox whose files it gets. A template of the user's own has none.
    pub sandbox: Option<Name>,
}

/// The finished templates and snapshots.
pub(crate) struct Store {
    host: Arc<Host>,
    /// Has a record for each template's sandbox, from before that is made until after it has gone.
    records: RecordFolder,
    by_id: Mutex<BTreeMap<String, Template>>,
}

impl Store {
    /// Reads the templates, and removes those that a kill of the server left unfinished or replaced.
    pub(crate) fn load(host: Arc<Host>, records: RecordFolder) -> common::Result<Self> {
        let mut templates = records.load_all::<Template>(host.launcher.warn)?;
        templates.sort_by_key(|template| template.finished);
        let store = Self { host, records, by_id: Mutex::default() };
        for template in templates {
            if template.finished.is_some() && store.host.launcher.exists(&template.sandbox) {
                store.insert(template);
            } else {
                store.free(&template);
            }
        }
        Ok(store)
    }

    /// Finds a template by its name or its id.
    pub(crate) fn find(&self, name: &str) -> Option<Template> {
        let by_id = locked(&self.by_id);
        by_id.get(&id_of(name)).or_else(|| by_id.get(name)).cloned()
    }

    pub(crate) fn all(&self) -> Vec<Template> {
        locked(&self.by_id).values().cloned().collect()
    }

    /// Returns the user's own template with this name or id, if there is one.
    pub(crate) fn find_own(&self, name: &str) -> Option<&str> {
        let id = id_of(name);
        self.host.launcher.template_names().find(|own| [&id, name].contains(&&*id_of(own)))
    }

    /// Returns what a sandbox of the template with this name or id starts from.
    pub(crate) fn origin(&self, name: &str) -> Result<Origin> {
        if let Some(own) = self.find_own(name) {
            let recipe = Recipe::on_base(own);
            return Ok(Origin { recipe, variables: Variables::new(), sandbox: None });
        }
        let template = self.find(name).ok_or_else(|| no_such_template(name))?;
        let variables = self.host.keys.unseal(&template.variables)?;
        Ok(Origin { recipe: template.recipe, variables, sandbox: Some(template.sandbox) })
    }

    /// Fails unless a client may make a template with this name.
    pub(crate) fn check_new_name(&self, name: &str) -> Result<()> {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.:/".contains(&byte);
        if name.is_empty() || name.len() > MAX_NAME_BYTES || !name.bytes().all(is_plain) {
            return Err(ApiError::invalid(format!(
                "a template's name is up to {MAX_NAME_BYTES} letters, digits and signs of `-_.:/`"
            )));
        }
        self.check_not_own(name)?;
        if self.find(name).is_none() && locked(&self.by_id).len() >= MAX_TEMPLATES {
            return Err(ApiError::too_many(format!(
                "the server is at its limit of {MAX_TEMPLATES} templates and snapshots; delete one"
            )));
        }
        Ok(())
    }

    /// Has `make` create the template's sandbox, and then stores the template in place of any with
    /// its name. If that fails, nothing of it is left.
    pub(crate) fn add(
        &self,
        mut template: Template,
        make: impl FnOnce(&mut Template) -> Result<()>,
    ) -> Result<()> {
        let id = template.sandbox.to_string();
        self.records.save(&id, &template, Durability::Cached)?;
        let made = make(&mut template).and_then(|()| {
            template.finished = Some(now_millis());
            Ok(self.records.save(&id, &template, Durability::Synced)?)
        });
        match made {
            Ok(()) => self.insert(template),
            Err(_) => self.free(&template),
        }
        made
    }

    pub(crate) fn remove(&self, name: &str) -> Result<()> {
        self.check_not_own(name)?;
        let template = self.find(name).ok_or_else(|| no_such_template(name))?;
        let removed = locked(&self.by_id).remove(&id_of(&template.name));
        if let Some(removed) = removed {
            self.free(&removed);
        }
        Ok(())
    }

    fn check_not_own(&self, name: &str) -> Result<()> {
        match self.find_own(name) {
            Some(own) => Err(ApiError::forbidden(format!(
                "the template {own} is the server's own, and a client cannot change it"
            ))),
            None => Ok(()),
        }
    }

    fn insert(&self, template: Template) {
        let replaced = locked(&self.by_id).insert(id_of(&template.name), template);
        if let Some(replaced) = replaced {
            self.free(&replaced);
        }
    }

    /// Removes a template's sandbox. Its forks keep the layers that they use.
    fn free(&self, template: &Template) {
        match self.host.launcher.discard(&template.sandbox, None) {
            Ok(()) => self.records.remove(template.sandbox.as_str()),
            Err(error) => self.host.launcher.warn_once(&error.message),
        }
    }
}

/// Returns the id of the template with this name. The tag `default` is the same as none.
pub(crate) fn id_of(name: &str) -> String {
    let name = name.strip_suffix(":default").unwrap_or(name);
    blake3::hash(name.as_bytes()).to_hex()[..20].to_owned()
}

pub(crate) fn no_such_template(name: &str) -> ApiError {
    ApiError::not_found(format!(
        "the template {name} was not found; build it, or give the server --template {name}=FILE"
    ))
}
