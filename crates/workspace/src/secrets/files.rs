//! Which files are worth a look, by name, and what they turn out to hold.

use std::path::Path;

use bstr::ByteSlice;

use super::{Format, Holding, Mixed};

/// A larger `.env` file is left out unread.
pub(crate) const LARGEST_BYTES: u64 = 256 << 10;

const CONFIGS: [&str; 12] = [
    ".npmrc",
    ".yarnrc",
    ".yarnrc.yml",
    "bunfig.toml",
    ".pypirc",
    "pip.conf",
    "uv.toml",
    "poetry.toml",
    ".gitmodules",
    ".cargo/config.toml",
    ".cargo/config",
    ".bundle/config",
];
const CREDENTIAL_FILES: [&str; 18] = [
    ".netrc",
    "_netrc",
    ".git-credentials",
    ".pgpass",
    ".my.cnf",
    ".vault-token",
    ".s3cfg",
    ".aws/credentials",
    ".docker/config.json",
    ".kube/config",
    "kubeconfig",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".gem/credentials",
    "credentials.json",
    ".credentials.json",
    "config/master.key",
    "terraform.tfstate.backup",
];
const CREDENTIAL_EXTENSIONS: [&str; 8] =
    ["p12", "pfx", "jks", "keystore", "kdbx", "tfstate", "kubeconfig", "key"];
const KEY_EXTENSIONS: [&str; 13] =
    ["", "pem", "key", "p8", "ppk", "asc", "priv", "rsa", "crt", "json", "txt", "bak", "old"];
const SOURCE_EXTENSIONS: [&str; 9] = ["js", "mjs", "cjs", "ts", "py", "rb", "go", "rs", "md"];
const FIXTURE_WORDS: [&str; 7] =
    ["example", "sample", "template", "tpl", "dist", "defaults", "schema"];
const FIXTURE_FOLDERS: [&str; 12] = [
    "test",
    "tests",
    "__tests__",
    "spec",
    "testdata",
    "test-data",
    "fixture",
    "fixtures",
    "__fixtures__",
    "example",
    "examples",
    "samples",
];
/// Keys in here are published test data.
const DEPENDENCY_FOLDERS: [&str; 3] = ["node_modules", "site-packages", "vendor"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Suspect {
    Mixed(Format),
    /// Secret by its name, unless it is committed.
    Credentials,
    /// Secret if it holds a private key.
    Key,
}

impl Suspect {
    pub(crate) const GIT_CONFIG: Self = Self::Mixed(Format::Git);

    pub(crate) fn of(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy();
        let extension = &*path.extension().unwrap_or_default().to_string_lossy();
        let is_dotenv = [".env", ".envrc", ".flaskenv", ".dev.vars"].contains(&&*name)
            || [".env.", ".env-", ".env_", ".envrc."].iter().any(|start| name.starts_with(start))
                && !SOURCE_EXTENSIONS.contains(&extension)
            || extension == "env";
        let is_among = |names: &[&str]| {
            names.iter().any(|listed| listed.ends_with(&*name) && path.ends_with(listed))
        };
        Some(if is_dotenv {
            Self::Mixed(Format::Dotenv)
        } else if is_among(&CONFIGS) {
            Self::Mixed(Format::Config)
        } else if path.iter().any(|part| DEPENDENCY_FOLDERS.iter().any(|folder| part == *folder)) {
            return None;
        } else if is_among(&CREDENTIAL_FILES)
            || CREDENTIAL_EXTENSIONS.contains(&extension)
            || name.starts_with("client_secret") && extension == "json"
        {
            Self::Credentials
        } else if KEY_EXTENSIONS.contains(&extension) || name.starts_with("id_") {
            Self::Key
        } else {
            return None;
        })
    }

    /// `None` if it holds no secret. `content` is absent if the file is too large to read.
    pub(crate) fn examine(
        self,
        content: Option<&[u8]>,
        is_committed: impl FnOnce() -> bool,
    ) -> Option<Holding> {
        match (self, content) {
            // A NUL means UTF-16, or no text at all.
            (Self::Mixed(format), Some(bytes)) if !bytes.contains(&0) => {
                Some(Mixed::parse(format, bytes))
                    .filter(|file| file.secrets().next().is_some())
                    .map(Holding::Mixed)
            }
            (Self::Mixed(_), _) => Some(Holding::Whole),
            (_, Some(bytes)) if is_private_key(bytes) => Some(Holding::Whole),
            (Self::Credentials, _) => (!is_committed()).then_some(Holding::Whole),
            (Self::Key, _) => None,
        }
    }
}

/// A file that is a key, not one that speaks of keys.
fn is_private_key(bytes: &[u8]) -> bool {
    let start = bytes.trim_ascii_start();
    let is_armoured = ["-----BEGIN ", "Bag Attributes", "Key Attributes"]
        .iter()
        .any(|first| start.starts_with(first.as_bytes()));
    let is_account = start.starts_with(b"{") && start.contains_str("\"private_key\"");
    start.starts_with(b"PuTTY-User-Key-File")
        || start.lines().take(3).any(|line| line.starts_with(b"AGE-SECRET-KEY-"))
        || (is_armoured || is_account)
            && (start.contains_str("PRIVATE KEY-----")
                || start.contains_str("PRIVATE KEY BLOCK-----"))
}

/// Committed, such a file stays as it is.
pub(crate) fn is_fixture(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    name.split(['.', '-', '_']).any(|word| FIXTURE_WORDS.contains(&word))
        || path
            .parent()
            .into_iter()
            .flatten()
            .any(|part| FIXTURE_FOLDERS.iter().any(|folder| part.eq_ignore_ascii_case(folder)))
}
