//! Parses the value of `RUN --mount`.

use common::{Error, Result};

use crate::words::{Flag, unquoted};

/// A mount as it is written. Its paths may have variables in them.
#[derive(Clone, Debug)]
pub(crate) struct MountOption {
    pub kind: MountKind,
    /// The stage or image that its files come from. With none, they come from the context.
    pub from: Option<String>,
    /// The path within that.
    pub source: String,
    /// Where it is seen, from the working folder.
    pub target: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum MountKind {
    /// It shows some files.
    Bind,
    /// It is a folder that starts empty, and is not kept.
    Scratch,
}

impl MountOption {
    /// Parses a list such as `type=cache,target=/root/.cache`. Returns `None` for a secret or an ssh
    /// agent that the command can do without, since a build is given neither.
    pub(crate) fn parse(text: &str) -> Result<Option<Self>> {
        let text = unquoted(text);
        let mut mount =
            Self { kind: MountKind::Bind, from: None, source: ".".into(), target: String::new() };
        let mut kind = "bind";
        let mut is_required = false;
        for field in text.split(',').filter(|field| !field.is_empty()) {
            let (name, value) = field.split_once('=').unwrap_or((field, ""));
            match &*name.to_lowercase() {
                "type" => kind = value,
                "from" => mount.from = Some(value.to_owned()),
                "source" | "src" => mount.source = value.to_owned(),
                "target" | "dst" | "destination" => mount.target = value.to_owned(),
                "required" => is_required = Flag { name, value }.switch()?,
                // Every mount is private, writable and the user's.
                "id" | "sharing" | "mode" | "uid" | "gid" | "size" | "env" | "ro" | "readonly"
                | "rw" | "readwrite" => {}
                _ => return Err(Error::new(format!("a mount's {name} is not supported"))),
            }
        }
        match kind {
            "bind" => {}
            // Such a cache starts with the files of that stage.
            "cache" if mount.from.is_some() => {}
            "cache" | "tmpfs" => mount.kind = MountKind::Scratch,
            "secret" | "ssh" if !is_required => return Ok(None),
            "secret" | "ssh" => {
                return Err(Error::new(format!(
                    "a required mount of type {kind} is not supported"
                ))
                .hint("a build gets no secrets, since later sandboxes share its result"));
            }
            _ => return Err(Error::new(format!("a mount of type {kind} is not supported"))),
        }
        Ok(Some(mount))
    }
}
