//! An image's configuration.

use std::collections::BTreeMap;

use common::{Error, Result};
use serde::{Deserialize, Serialize};

use super::{
    digest::Digest,
    manifest::{null_as_default, parse_json, wrong_platform},
    platform::Platform,
};

/// How an image asks to be run. All of it is untrusted text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ImageConfig {
    /// Its variables, each as `NAME=VALUE`.
    pub env: Vec<String>,
    /// The user that it runs as, as `USER[:GROUP]`. Empty stands for root.
    pub user: String,
    /// The folder that it starts in.
    pub working_dir: String,
    /// The words that go before its command.
    pub entrypoint: Vec<String>,
    /// Its command.
    pub cmd: Vec<String>,
    /// The shell for the steps of a Dockerfile that builds on it.
    pub shell: Vec<String>,
    /// The instructions that such a Dockerfile begins with.
    pub on_build: Vec<String>,
    /// The folders that it expects to be writable.
    pub volumes: Vec<String>,
    /// Its labels.
    pub labels: BTreeMap<String, String>,
}

/// What is used of an image's configuration blob.
pub(crate) struct Configuration {
    pub config: ImageConfig,
    /// The digest of each layer once it is decompressed.
    pub diff_ids: Vec<Digest>,
}

#[derive(Deserialize)]
struct Written {
    #[serde(flatten)]
    platform: Platform,
    #[serde(default, deserialize_with = "null_as_default")]
    config: WrittenConfig,
    rootfs: Option<RootFs>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct WrittenConfig {
    env: Option<Vec<String>>,
    user: Option<String>,
    working_dir: Option<String>,
    entrypoint: Option<Vec<String>>,
    cmd: Option<Vec<String>>,
    shell: Option<Vec<String>>,
    on_build: Option<Vec<String>>,
    volumes: Option<BTreeMap<String, serde::de::IgnoredAny>>,
    labels: Option<BTreeMap<String, String>>,
}

#[derive(Deserialize)]
struct RootFs {
    #[serde(default, deserialize_with = "null_as_default")]
    diff_ids: Vec<Digest>,
}

impl Configuration {
    /// Parses the blob, and fails unless this machine can run the image.
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self> {
        let Written { platform, config, rootfs } = parse_json(bytes, "configuration")?;
        let Some(RootFs { diff_ids }) = rootfs else {
            return Err(Error::new("it is no container image, but some other artifact")
                .hint("check its name"));
        };
        if !platform.fits_host() {
            return Err(wrong_platform([&platform].into_iter()));
        }
        let config = ImageConfig {
            env: config.env.unwrap_or_default(),
            user: config.user.unwrap_or_default(),
            working_dir: config.working_dir.unwrap_or_default(),
            entrypoint: config.entrypoint.unwrap_or_default(),
            cmd: config.cmd.unwrap_or_default(),
            shell: config.shell.unwrap_or_default(),
            on_build: config.on_build.unwrap_or_default(),
            volumes: config.volumes.unwrap_or_default().into_keys().collect(),
            labels: config.labels.unwrap_or_default(),
        };
        Ok(Self { config, diff_ids })
    }
}
