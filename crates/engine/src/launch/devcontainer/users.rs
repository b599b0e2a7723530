//! Looks a user up in an image.

use std::path::{Path, PathBuf};

use common::Result;
use image::RootView;

const MAX_PASSWD_BYTES: u64 = 1 << 20;

/// An account of an image.
#[derive(Debug, PartialEq)]
pub(super) struct ImageUser {
    pub name: String,
    pub home: PathBuf,
    pub is_root: bool,
    /// Whether the image has it. If not, the rest is a guess, since a feature may be about to add it.
    pub exists: bool,
}

impl ImageUser {
    /// Finds a user that is written as for `USER`: a name or number, with or without a group. Empty
    /// text stands for root.
    pub(super) fn find(image: &RootView, user: &str) -> Result<Self> {
        let passwd = image.read(Path::new("/etc/passwd"), MAX_PASSWD_BYTES)?.unwrap_or_default();
        Ok(Self::in_list(&String::from_utf8_lossy(&passwd), user))
    }

    fn in_list(passwd: &str, user: &str) -> Self {
        let wanted = match user.split(':').next() {
            None | Some("" | "0") => "root",
            Some(wanted) => wanted,
        };
        for line in passwd.lines() {
            if let [name, _, uid, _, _, home, ..] = line.split(':').collect::<Vec<_>>()[..]
                && (name == wanted || uid == wanted)
            {
                return Self {
                    name: name.into(),
                    home: home.into(),
                    is_root: uid == "0",
                    exists: true,
                };
            }
        }
        let is_root = wanted == "root";
        let home = if is_root { "/root".into() } else { format!("/home/{wanted}").into() };
        Self { name: wanted.into(), home, is_root, exists: is_root }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_user_is_found_by_name_or_number() {
        let passwd = "broken\ndev:x:1000:1000::/srv/dev:/bin/sh\n";
        for user in ["dev", "1000", "dev:staff"] {
            let found = ImageUser::in_list(passwd, user);
            assert_eq!((found.name.as_str(), found.home.to_str()), ("dev", Some("/srv/dev")));
            assert!(found.exists && !found.is_root);
        }
        for user in ["", "0:0", "root"] {
            assert!(ImageUser::in_list(passwd, user).is_root, "{user}");
        }
        assert!(!ImageUser::in_list(passwd, "other").exists);
    }
}
