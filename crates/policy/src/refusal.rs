//! Why something was refused, and what would allow it.

use std::fmt;

use common::text::shell_word;

use crate::Rule;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub reason: String,
    pub remedy: Option<Box<Remedy>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remedy {
    /// What a person would most likely type: a flag, or else `setting`.
    pub advice: String,
    /// The narrowest line of config that allows it.
    pub setting: String,
}

impl Refusal {
    /// No setting lifts it.
    pub fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), remedy: None }
    }

    #[must_use]
    pub fn unless_allowed(self, usual: &Rule, narrowest: &Rule) -> Self {
        self.unless_listed("network.allow", narrowest)
            .or_flag(format!("--allow {}", shell_word(&usual.to_string())))
    }

    /// `key` is that of a list in the config.
    #[must_use]
    pub fn unless_listed(self, key: &str, entry: &impl ToString) -> Self {
        // A JSON string is a TOML string too.
        self.unless_set(format!("{key} = [{}]", serde_json::Value::from(entry.to_string())))
    }

    #[must_use]
    pub fn unless_set(self, setting: impl Into<String>) -> Self {
        let setting = setting.into();
        Self { remedy: Some(Box::new(Remedy { advice: setting.clone(), setting })), ..self }
    }

    #[must_use]
    pub fn or_flag(mut self, flag: impl Into<String>) -> Self {
        if let Some(remedy) = &mut self.remedy {
            remedy.advice = flag.into();
        }
        self
    }

    pub fn advice(&self) -> Option<&str> {
        self.remedy.as_ref().map(|remedy| &*remedy.advice)
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.reason)
    }
}
