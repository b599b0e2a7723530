//! The server's key, and all that is derived from it: tokens, signatures and sealed variables.
//!
//! No token is stored. Each is a keyed hash of what it opens, so a new key ends them all.

use std::collections::BTreeMap;

use aws_lc_rs::{
    aead::{AES_256_GCM, Aad, RandomizedNonceKey},
    digest::{SHA256, digest},
};
use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use common::{Context, Error, Result};
use serde::{Deserialize, Serialize};

use crate::options::KEY_VARIABLE;

const MIN_KEY_LENGTH: usize = 16;

/// Environment variables, by name.
pub(crate) type Variables = BTreeMap<String, String>;

/// What a token opens.
#[derive(Clone, Copy)]
pub(crate) enum Scope {
    /// One sandbox's commands, files and ports.
    Sandbox,
    /// Only one sandbox's ports.
    Ports,
    /// One upload, for one build of a template.
    Upload,
}

/// Variables that are encrypted, since a client may put secrets in them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SealedVariables {
    nonce: [u8; 12],
    content: String,
}

/// Checks and makes the server's credentials.
pub(crate) struct Keys {
    key: String,
    for_tokens: [u8; 32],
    for_sealing: RandomizedNonceKey,
}

impl Keys {
    /// `secret` is the machine's own. Without it, a token would let its holder test guesses at `key`.
    pub(crate) fn new(key: String, secret: &[u8; 32]) -> Result<Self> {
        if key.len() < MIN_KEY_LENGTH || !key.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::new(format!(
                "{KEY_VARIABLE} must hold a key of at least {MIN_KEY_LENGTH} letters, digits or signs"
            ))
            .hint(format!("make one with `export {KEY_VARIABLE}=e2b_$(openssl rand -hex 20)`")));
        }
        let for_tokens = blake3::derive_key("cofferdam serve 1: tokens", secret);
        let for_sealing = blake3::derive_key("cofferdam serve 1: variables", secret);
        Ok(Self {
            for_tokens: blake3::keyed_hash(&for_tokens, key.as_bytes()).into(),
            for_sealing: RandomizedNonceKey::new(&AES_256_GCM, &for_sealing)
                .map_err(|_| Error::new("cannot make the key for variables"))?,
            key,
        })
    }

    pub(crate) fn is_key(&self, presented: &str) -> bool {
        is_same(presented, &self.key)
    }

    /// Returns the token that opens `scope` of the sandbox or upload called `subject`.
    pub(crate) fn token(&self, scope: Scope, subject: &str) -> String {
        let prefix = match scope {
            Scope::Sandbox => "sandbox",
            Scope::Ports => "ports",
            Scope::Upload => "upload",
        };
        let hash = blake3::keyed_hash(&self.for_tokens, format!("{prefix}:{subject}").as_bytes());
        hash.to_hex().to_string()
    }

    pub(crate) fn is_token(&self, presented: &str, scope: Scope, subject: &str) -> bool {
        is_same(presented, &self.token(scope, subject))
    }

    /// Says whether a URL was signed with the token of the sandbox `id`.
    pub(crate) fn has_signed(&self, url: &SignedUrl, id: &str) -> bool {
        is_same(&url.signature, &url.signature_by(&self.token(Scope::Sandbox, id)))
    }

    pub(crate) fn seal(&self, variables: &Variables) -> Result<SealedVariables> {
        let mut bytes = serde_json::to_vec(variables).cannot("write the variables")?;
        let nonce = self.for_sealing.seal_in_place_append_tag(Aad::empty(), &mut bytes);
        let nonce = nonce.map_err(|_| Error::new("cannot encrypt the variables"))?;
        Ok(SealedVariables { nonce: *nonce.as_ref(), content: STANDARD_NO_PAD.encode(bytes) })
    }

    pub(crate) fn unseal(&self, sealed: &SealedVariables) -> Result<Variables> {
        let open = || {
            let mut bytes = STANDARD_NO_PAD.decode(&sealed.content).ok()?;
            let nonce = (&sealed.nonce).into();
            let plain = self.for_sealing.open_in_place(nonce, Aad::empty(), &mut bytes).ok()?;
            serde_json::from_slice(plain).ok()
        };
        open().ok_or_else(|| {
            Error::new("the stored variables cannot be decrypted")
                .hint("restore cofferdam/undo-key-1 in the server's data folder")
        })
    }
}

/// The parts of a URL that reads or writes one file, and that a client has signed.
pub(crate) struct SignedUrl {
    pub path: String,
    /// `read` or `write`.
    pub operation: &'static str,
    pub user: String,
    /// When it stops working, in seconds since 1970.
    pub expiry: Option<u64>,
    pub signature: String,
}

impl SignedUrl {
    fn signature_by(&self, token: &str) -> String {
        let mut text = format!("{}:{}:{}:{token}", self.path, self.operation, self.user);
        if let Some(expiry) = self.expiry {
            text += &format!(":{expiry}");
        }
        format!("v1_{}", STANDARD_NO_PAD.encode(digest(&SHA256, text.as_bytes())))
    }
}

/// Compares in a time that depends on neither the content nor the place of a difference. BLAKE3's
/// hashes have such an `==`, and hashing first makes the lengths equal.
fn is_same(presented: &str, expected: &str) -> bool {
    blake3::hash(presented.as_bytes()) == blake3::hash(expected.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keys(key: &str, secret: u8) -> Keys {
        Keys::new(key.into(), &[secret; 32]).unwrap()
    }

    #[test]
    fn a_key_must_be_long_and_fit_in_a_header() {
        for key in ["", "short", "sixteen and more, with spaces", "0123456789abcdef\n"] {
            assert!(Keys::new(key.into(), &[0; 32]).is_err(), "{key:?}");
        }
        let keys = keys("0123456789abcdef", 0);
        assert!(keys.is_key("0123456789abcdef"));
        assert!(!keys.is_key("0123456789abcde") && !keys.is_key("0123456789abcdef0"));
    }

    #[test]
    fn a_token_opens_one_scope_of_one_subject_under_one_key() {
        let own = keys("0123456789abcdef", 0);
        let token = own.token(Scope::Ports, "a");
        assert!(own.is_token(&token, Scope::Ports, "a"));
        assert!(!own.is_token(&token, Scope::Ports, "b"));
        assert!(!own.is_token(&token, Scope::Sandbox, "a"));
        assert!(!keys("0123456789abcdeF", 0).is_token(&token, Scope::Ports, "a"));
        assert!(!keys("0123456789abcdef", 1).is_token(&token, Scope::Ports, "a"));
    }

    #[test]
    fn sealed_variables_survive_a_new_key_but_need_the_machines_secret() {
        let variables = Variables::from([("NAME".into(), "value".into())]);
        let sealed = keys("0123456789abcdef", 0).seal(&variables).unwrap();
        assert_eq!(keys("fedcba9876543210", 0).unseal(&sealed).unwrap(), variables);
        assert!(keys("0123456789abcdef", 1).unseal(&sealed).is_err());
    }
}
