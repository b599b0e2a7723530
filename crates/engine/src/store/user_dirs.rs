//! Where the user's home, config and state are.

use std::path::{Path, PathBuf};

use common::{Context, Error, Result, env::absolute_variable, record};

/// The user's home and XDG folders.
#[derive(Clone, Debug)]
pub struct UserDirs {
    /// The user's home, with no links in it.
    pub home: PathBuf,
    /// The user's home as `$HOME` spells it.
    pub(crate) stated_home: PathBuf,
    /// The folder of every program's config: `$XDG_CONFIG_HOME`.
    pub config_home: PathBuf,
    /// cofferdam's own state, with no links in it.
    pub(crate) state: PathBuf,
    /// cofferdam's own cache. It may not exist yet.
    pub(crate) cache: PathBuf,
    /// The key that encrypts the secrets in undo records. It is kept away from them, outside the
    /// state folder.
    pub(crate) key_file: PathBuf,
}

impl UserDirs {
    /// Finds the folders from `HOME` and the XDG variables, and makes the state folder if need be.
    pub fn from_environment() -> Result<Self> {
        let no_home =
            || Error::new("HOME is not set to a folder").hint("set HOME to your home folder");
        let stated_home = absolute_variable("HOME").ok_or_else(no_home)?;
        let home = stated_home.canonicalize().map_err(|_| no_home())?;
        if home.parent().is_none() {
            return Err(no_home());
        }
        let xdg_folder =
            |variable, default| absolute_variable(variable).unwrap_or_else(|| home.join(default));
        Ok(Self {
            config_home: xdg_folder("XDG_CONFIG_HOME", ".config"),
            state: open_state(&xdg_folder("XDG_STATE_HOME", ".local/state").join("cofferdam"))?,
            cache: xdg_folder("XDG_CACHE_HOME", ".cache").join("cofferdam"),
            key_file: xdg_folder("XDG_DATA_HOME", ".local/share").join("cofferdam/undo-key-1"),
            home,
            stated_home,
        })
    }

    /// Returns cofferdam's own state folder.
    pub fn state(&self) -> &Path {
        &self.state
    }

    /// Returns these folders as if `XDG_STATE_HOME` were `folder`, which must have no links in it.
    pub fn with_state_home(&self, folder: &Path) -> Result<Self> {
        let state = folder.join("cofferdam");
        record::private_folder(&state)?;
        Ok(Self { state, ..self.clone() })
    }

    /// Returns the path of the user's config file, which need not exist.
    pub fn user_config(&self) -> PathBuf {
        self.config_home.join("cofferdam/config.toml")
    }

    /// Returns a key for one `purpose`, which cannot be worked out from the state folder.
    pub fn derive_key(&self, purpose: &str) -> Result<[u8; 32]> {
        workspace::derive_key(&self.key_file, purpose).cannot_at("read", &self.key_file)
    }

    /// Returns the empty project that `serve` uses if it is given none. It need not exist.
    pub fn served_project(&self) -> PathBuf {
        self.key_file.with_file_name("served")
    }

    /// Returns the folder of the store of system layers, which need not exist.
    pub(crate) fn system_folder(&self) -> PathBuf {
        self.cache.join("system")
    }

    /// Returns the folder of the cache that holds the parts of virtual machines.
    pub fn machine_parts(&self) -> PathBuf {
        self.cache.join("machine")
    }

    /// Returns the folder of the cache that holds the layers which Docker engines have pulled.
    pub(crate) fn pulled_blobs(&self) -> PathBuf {
        self.cache.join("blobs")
    }

    /// Opens the store of system layers, and makes it if need be.
    pub fn system_store(&self) -> Result<image::Store> {
        image::Store::open(&self.system_folder(), &self.state)
    }

    /// Returns whether a path is one of cofferdam's own, which no sandbox sees.
    pub fn is_state(&self, path: &Path) -> bool {
        path.starts_with(&self.state) || path.starts_with(&self.cache) || path == self.key_file
    }
}

/// Resolves the links in the state folder's path, and first makes the folder if it is missing.
fn open_state(folder: &Path) -> Result<PathBuf> {
    if let Ok(real) = folder.canonicalize() {
        return Ok(real);
    }
    let create = || {
        record::private_folder(folder)?;
        folder.canonicalize().cannot_at("find", folder)
    };
    create().map_err(|error| {
        error.hint("free some space there, or set XDG_STATE_HOME to a folder that you can write")
    })
}
