//! Pulls images and artifacts, unless the store has them.

use std::{env::consts::ARCH, io::Read, path::Path};

use common::{Error, ErrorKind, Result};
use policy::Rule;
use serde::{Serialize, de::DeserializeOwned};
use workspace::HostPrograms;

use super::{
    blobs::{Blobs, ImagePlan, plan_saved_image},
    layers::{Stored, store_layers},
    pulled::{Artifact, Image, PullProgress},
    search::find,
};
use crate::{
    errors::during,
    limits::MAX_BYTES,
    local::{Files, SavedImage, find_in_layout, stamp},
    oci::{Digest, Verified},
    reference::Reference,
    registry::{Logins, Namer, Transport, UserFolders, download},
    source::ImageSource,
    store::{LayerKey, Store},
};

type OnProgress<'a> = &'a mut dyn FnMut(PullProgress);

/// Pulls into one store. A name that has been pulled before is answered from the store, with no
/// use of the network.
pub struct Puller<'a> {
    store: &'a Store,
    folders: UserFolders,
    programs: HostPrograms,
    namer: Namer,
    refreshes: bool,
}

/// What is remembered under a name.
trait Pulled: Clone + Serialize + DeserializeOwned {
    fn layers(&self) -> Vec<LayerKey>;
}

impl Pulled for Image {
    fn layers(&self) -> Vec<LayerKey> {
        self.layers.clone()
    }
}

impl Pulled for Artifact {
    fn layers(&self) -> Vec<LayerKey> {
        vec![self.layer]
    }
}

impl<'a> Puller<'a> {
    /// Makes a puller for names that the user gave or trusts. Their registries may be private, and
    /// get the user's logins. Credential helpers are taken from `programs`.
    pub fn new(store: &'a Store, folders: UserFolders, programs: HostPrograms) -> Self {
        Self { store, folders, programs, namer: Namer::User, refreshes: false }
    }

    /// Makes it safe for names from a project that is not trusted. They get no login, no private
    /// address, no file of the host and nothing that the user has pulled. They obey `deny`.
    #[must_use]
    pub fn for_untrusted_names(self, deny: Vec<Rule>) -> Self {
        Self { namer: Namer::Project(deny), ..self }
    }

    /// Makes it ask what a name stands for now, even if it has been pulled before.
    #[must_use]
    pub fn refreshing(self) -> Self {
        Self { refreshes: true, ..self }
    }

    /// Returns an image, with its layers pinned in the store.
    pub fn image(&self, source: &ImageSource, on_progress: OnProgress<'_>) -> Result<Image> {
        let name = source.to_string();
        let pulled = match source {
            ImageSource::Registry(reference) => self.image_in_registry(reference, on_progress),
            _ if matches!(self.namer, Namer::Project(_)) => {
                Err(Error::new("the project names it, and it is a path on the host")
                    .hint("`cofferdam trust` allows that"))
            }
            ImageSource::Layout { path, tag: inner }
            | ImageSource::Archive { path, name: inner } => {
                self.local_image(source, path, inner.as_deref(), on_progress)
            }
        };
        pulled.map_err(|error| failed(&name, error))
    }

    /// Returns an artifact that has one archive in it, such as a dev container's feature.
    pub fn artifact(&self, reference: &Reference, on_progress: OnProgress<'_>) -> Result<Artifact> {
        let name = reference.to_string();
        let pulled = self.cached(self.key("artifact", &name), &name, on_progress, |_| {
            let transport = Transport::new(&self.folders, &self.namer)?;
            let logins = Logins::new(&self.folders, &self.programs);
            let found = find(reference, &transport, &logins)?;
            let blobs = Blobs::Registry(&found.repository);
            let manifest = blobs.manifest(&found.document)?;
            let [archive] = &manifest.layers[..] else {
                return Err(
                    Error::new("it does not hold exactly one archive").hint("check its name")
                );
            };
            let layer = archive_key(&archive.digest);
            self.store.add_archive(layer, &[], blobs.open(archive)?)?;
            Ok(Artifact {
                digest: found.digest.to_string(),
                layer,
                annotations: manifest.annotations,
            })
        });
        pulled.map_err(|error| failed(&name, error))
    }

    /// Returns the archive at an HTTPS URL. There is no digest to check it against.
    pub fn archive_at(&self, url: &str, on_progress: OnProgress<'_>) -> Result<Artifact> {
        let pulled = self.cached(self.key("url", url), url, on_progress, |_| {
            let transport = Transport::new(&self.folders, &self.namer)?;
            let mut archive = Verified::new(download(&transport, url)?.take(MAX_BYTES), None, None);
            let draft = self.store.unpack_draft(&[], &mut archive)?;
            let layer = archive_key(&archive.digest());
            self.store.commit(draft, layer)?;
            Ok(Artifact { digest: archive.digest().to_string(), layer, annotations: [].into() })
        });
        pulled.map_err(|error| failed(url, error))
    }

    fn image_in_registry(
        &self,
        reference: &Reference,
        on_progress: OnProgress<'_>,
    ) -> Result<Image> {
        let name = reference.to_string();
        self.cached(self.key("image", &name), &name, on_progress, |on_progress| {
            let transport = Transport::new(&self.folders, &self.namer)?;
            let logins = Logins::new(&self.folders, &self.programs);
            let found = find(reference, &transport, &logins)?;
            let plan = Blobs::Registry(&found.repository)
                .plan_image(&found.document, found.digest.clone())?;
            let image = self.store_image(plan, &name, on_progress)?;
            if self.refreshes {
                self.store.forget(name_key("image", &Namer::Project(Vec::new()), &name));
            }
            Ok(Image { name: found.name, ..image })
        })
    }

    /// A local image is pulled again whenever it changes. `inner` picks one of several.
    fn local_image(
        &self,
        source: &ImageSource,
        path: &Path,
        inner: Option<&str>,
        on_progress: OnProgress<'_>,
    ) -> Result<Image> {
        let name = &source.to_string();
        let version = match stamp(path)? {
            Some(stamp) => stamp,
            None => find_in_layout(&Files::open(path, self.store)?, inner)?.digest.to_string(),
        };
        let key = self.key("local image", &format!("{version} {name}"));
        self.cached(key, name, on_progress, |on_progress| {
            let files = Files::open(path, self.store)?;
            let is_archive = matches!(source, ImageSource::Archive { .. });
            let plan = if is_archive && SavedImage::is_format_of(&files) {
                plan_saved_image(&files, inner)?
            } else {
                let top = find_in_layout(&files, inner)?;
                let blobs = Blobs::Layout(&files);
                blobs.plan_image(&blobs.document(&top)?, top.digest)?
            };
            self.store_image(plan, name, on_progress)
        })
    }

    fn store_image(
        &self,
        plan: ImagePlan<'_>,
        name: &str,
        on_progress: OnProgress<'_>,
    ) -> Result<Image> {
        let stored = if matches!(self.namer, Namer::User) { Stored::Reuse } else { Stored::Prove };
        let mut report = |done_bytes, total_bytes| {
            on_progress(PullProgress::Fetching { name: name.into(), done_bytes, total_bytes });
        };
        let layers = store_layers(self.store, &plan.layers, stored, &mut report)?;
        Ok(Image {
            name: name.into(),
            digest: plan.digest.to_string(),
            layers: self.store.shorten(&layers)?,
            config: plan.config,
        })
    }

    /// Returns what is remembered under `key`, or else calls `pull` and remembers that.
    fn cached<T: Pulled>(
        &self,
        key: LayerKey,
        name: &str,
        on_progress: OnProgress<'_>,
        pull: impl FnOnce(OnProgress<'_>) -> Result<T>,
    ) -> Result<T> {
        let recall = || if self.refreshes { Ok(None) } else { self.store.recall(key) };
        if let Some(known) = recall()? {
            return Ok(known);
        }
        let pull_once = || {
            let _lock = self
                .store
                .lock(key, || on_progress(PullProgress::Waiting { name: name.into() }))?;
            if let Some(known) = recall()? {
                return Ok(known);
            }
            on_progress(PullProgress::Fetching {
                name: name.into(),
                done_bytes: 0,
                total_bytes: 0,
            });
            let pulled = pull(&mut *on_progress)?;
            self.store.remember(key, pulled.layers(), pulled.clone())?;
            Ok(pulled)
        };
        let outcome = pull_once();
        on_progress(PullProgress::Done);
        outcome
    }

    fn key(&self, purpose: &str, name: &str) -> LayerKey {
        name_key(purpose, &self.namer, name)
    }
}

/// Returns what a name is remembered under. Machines of several kinds may share one home.
fn name_key(purpose: &str, namer: &Namer, name: &str) -> LayerKey {
    let namer = if matches!(namer, Namer::User) { "user" } else { "project" };
    LayerKey::derive(purpose, &[], &[namer.as_bytes(), ARCH.as_bytes(), name.as_bytes()])
}

fn archive_key(digest: &Digest) -> LayerKey {
    LayerKey::derive("archive", &[], &[digest.to_string().as_bytes()])
}

/// The kind `NotFound` would tell callers that a sandbox has gone.
fn failed(name: &str, error: Error) -> Error {
    let kind = if error.kind == ErrorKind::NotFound { ErrorKind::Other } else { error.kind };
    during(&format!("pull {name}"), error).with_kind(kind)
}
