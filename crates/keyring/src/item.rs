//! One secret in the keyring, and the calls of the Secret Service that find, read and write it.

use std::{collections::BTreeMap, fmt, io, time::Duration};

use common::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};
use zbus::{OwnedObjectPath, OwnedVariant, Type, Variant};

use crate::bus::{Bus, Method};

/// How long the user has to answer the desktop's prompt for the keyring's password.
const UNLOCK_TIMEOUT: Duration = Duration::from_secs(60);
const SERVICE_PATH: &str = "/org/freedesktop/secrets";
/// The path that stands for no object.
const NO_OBJECT: &str = "/";

const SEARCH_ITEMS: Method =
    Method { interface: "org.freedesktop.Secret.Service", name: "SearchItems" };
const OPEN_SESSION: Method =
    Method { interface: "org.freedesktop.Secret.Service", name: "OpenSession" };
const UNLOCK: Method = Method { interface: "org.freedesktop.Secret.Service", name: "Unlock" };
const PROMPT: Method = Method { interface: "org.freedesktop.Secret.Prompt", name: "Prompt" };
const GET_SECRET: Method = Method { interface: "org.freedesktop.Secret.Item", name: "GetSecret" };
const SET_SECRET: Method = Method { interface: "org.freedesktop.Secret.Item", name: "SetSecret" };

/// A secret in the keyring, named by some of its attributes. They must match no other item.
#[derive(Clone, Debug)]
pub struct Item(pub BTreeMap<String, String>);

/// Whether the keyring has an item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    /// It has none with those attributes.
    Missing,
    /// It has the item, but the user must first unlock it.
    Locked,
    /// The item can be read.
    Unlocked,
}

/// The paths of the items that a search found.
#[derive(Deserialize, Type)]
struct Matches {
    unlocked: Vec<OwnedObjectPath>,
    locked: Vec<OwnedObjectPath>,
}

/// A secret as it crosses the bus.
#[derive(Deserialize, Serialize, Type)]
struct Transfer {
    session: OwnedObjectPath,
    cipher_parameters: Vec<u8>,
    value: Vec<u8>,
    content_type: String,
}

impl Item {
    /// Looks for the item, without prompting the user. If there is no keyring, the error has the
    /// kind [`ErrorKind::NotFound`].
    pub fn presence(&self) -> Result<Presence> {
        let bus = Bus::connect().map_err(unusable)?;
        let matches = self.search(&bus).map_err(unusable)?;
        if !matches.unlocked.is_empty() {
            return Ok(Presence::Unlocked);
        }
        Ok(if matches.locked.is_empty() { Presence::Missing } else { Presence::Locked })
    }

    /// Returns the secret. If it is locked, the desktop first asks the user to unlock it.
    pub fn read(&self) -> Result<Vec<u8>> {
        let bus = Bus::connect().map_err(unusable)?;
        let path = self.find_unlocked(&bus)?;
        get_secret(&bus, &path).map_err(unusable)
    }

    /// Replaces the secret with `text`. The item keeps its label and all its attributes.
    pub fn write(&self, text: &str) -> Result<()> {
        let bus = Bus::connect().map_err(unusable)?;
        let path = self.find_unlocked(&bus)?;
        set_secret(&bus, &path, text).map_err(unusable)
    }

    /// Returns the path of the one item that matches, once it is unlocked.
    fn find_unlocked(&self, bus: &Bus) -> Result<String> {
        let mut matches = self.search(bus).map_err(unusable)?;
        if matches.unlocked.is_empty() && !matches.locked.is_empty() {
            // However the prompt ends, a second search shows whether it worked.
            let _ = unlock(bus, &matches.locked);
            matches = self.search(bus).map_err(unusable)?;
        }
        match &matches.unlocked[..] {
            [path] => Ok(path.as_str().to_owned()),
            [] if matches.locked.is_empty() => {
                Err(Error::new(format!("the keyring has no item with {self}")))
            }
            [] => Err(Self::locked_error()),
            several => Err(Error::new(format!(
                "the keyring has {} items with {self}; name more of the right one's attributes",
                several.len()
            ))),
        }
    }

    /// Returns the error for an item that is still locked.
    pub fn locked_error() -> Error {
        Error::new("the keyring is locked").hint("unlock it on your desktop, and try again")
    }

    fn search(&self, bus: &Bus) -> io::Result<Matches> {
        bus.call(&SEARCH_ITEMS, SERVICE_PATH, &(&self.0,))
    }
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs: Vec<_> = self.0.iter().map(|(name, value)| format!("{name}={value}")).collect();
        f.write_str(&pairs.join(" and "))
    }
}

/// Has the desktop prompt the user, and waits for the answer.
fn unlock(bus: &Bus, paths: &[OwnedObjectPath]) -> io::Result<()> {
    let (_unlocked, prompt): (Vec<OwnedObjectPath>, OwnedObjectPath) =
        bus.call(&UNLOCK, SERVICE_PATH, &(paths,))?;
    if prompt.as_str() == NO_OBJECT {
        return Ok(());
    }
    let parent_window = "";
    bus.call_until_signal(&PROMPT, prompt.as_str(), &(parent_window,), UNLOCK_TIMEOUT)
}

/// Returns the path of a new session, which ends with the connection. It has no encryption, since
/// any process that could listen on the user's bus could as well ask for the secret.
fn open_session(bus: &Bus) -> io::Result<OwnedObjectPath> {
    let (_public_key, session): (OwnedVariant, OwnedObjectPath) =
        bus.call(&OPEN_SESSION, SERVICE_PATH, &("plain", Variant::from("")))?;
    Ok(session)
}

fn get_secret(bus: &Bus, path: &str) -> io::Result<Vec<u8>> {
    let (secret,): (Transfer,) = bus.call(&GET_SECRET, path, &(open_session(bus)?,))?;
    Ok(secret.value)
}

fn set_secret(bus: &Bus, path: &str, text: &str) -> io::Result<()> {
    let secret = Transfer {
        session: open_session(bus)?,
        cipher_parameters: Vec::new(),
        value: text.into(),
        content_type: "text/plain".into(),
    };
    bus.call(&SET_SECRET, path, &(secret,))
}

fn unusable(error: io::Error) -> Error {
    if error.kind() == io::ErrorKind::NotFound {
        return Error::new("no keyring is running on your session bus")
            .hint("run cofferdam in your desktop's session, or set DBUS_SESSION_BUS_ADDRESS")
            .with_kind(ErrorKind::NotFound);
    }
    Error::os("use the keyring", error).hint("check that your desktop's keyring is running")
}
