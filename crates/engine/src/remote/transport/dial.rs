//! The way to one far machine.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use common::{Context, Error, Result, record};
use policy::{KubernetesConfig, Place};
use workspace::HostPrograms;

use super::{manifest::Resources, pod::Pod, script::script, session::Session, ssh};
use crate::{
    remote::{
        greeting::{GONE, MISSING, READY, REJOIN},
        link::Wire,
    },
    store::UserDirs,
};

const OWN_PROGRAM: &str = "/proc/self/exe";
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The way to the machine of one run.
pub(in crate::remote) struct Transport {
    pub place: Place,
    /// The project, in which no program is looked for.
    project: PathBuf,
    /// The folder with the lock that keeps two sandboxes from sending the program at once.
    cache: PathBuf,
    /// Set if the place is a cluster.
    pod: Option<Pod>,
}

impl Transport {
    /// Describes the way to the run with this id. Nothing is started.
    pub(in crate::remote) fn new(
        dirs: &UserDirs,
        project: &Path,
        place: &Place,
        run_id: &str,
    ) -> Self {
        let pod = match place {
            Place::Kubernetes(namespace) => Some(Pod::new(project, namespace, run_id)),
            Place::Ssh(_) | Place::Local => None,
        };
        Self { place: place.clone(), project: project.to_owned(), cache: dirs.cache.clone(), pod }
    }

    /// Says whether the run has a machine of its own, which starts with no files and goes with it.
    pub(in crate::remote) fn has_own_machine(&self) -> bool {
        self.pod.is_some()
    }

    /// If it has, makes that machine and waits for it.
    pub(in crate::remote) fn create_machine(
        &self,
        config: &KubernetesConfig,
        resources: &Resources,
    ) -> Result<()> {
        self.pod.as_ref().map_or(Ok(()), |pod| pod.create(config, resources))
    }

    /// If it has, makes sure that the machine is up, with its files. Returns false if those have gone.
    pub(in crate::remote) fn revive_machine(&self, config: &KubernetesConfig) -> Result<bool> {
        self.pod.as_ref().map_or(Ok(true), |pod| pod.revive(config))
    }

    /// If it has, deletes that machine and its files.
    pub(in crate::remote) fn delete_machine(&self) -> Result<()> {
        self.pod.as_ref().map_or(Ok(()), Pod::delete)
    }

    /// Has the far side take an `action` for the keeper `id`. Returns `None` if that has gone.
    pub(in crate::remote) fn dial(
        &self,
        action: &str,
        id: &str,
    ) -> Result<Option<(Session, Wire)>> {
        let dialled = self.run_far_side(action, id);
        if dialled.is_err() && action == REJOIN && self.pod.as_ref().is_some_and(Pod::has_ended) {
            return Ok(None);
        }
        dialled
    }

    fn run_far_side(&self, action: &str, id: &str) -> Result<Option<(Session, Wire)>> {
        let program = File::open(OWN_PROGRAM).cannot("open cofferdam's own program")?;
        let script = script(&program, action, id).cannot("read cofferdam's own program")?;
        let greeting_of =
            |session: &mut Session| session.await_greeting().map_err(|words| self.failure(&words));
        let mut session = self.start(&script)?;
        let mut greeting = greeting_of(&mut session)?;

        if let Some(system) = greeting.strip_prefix(MISSING) {
            self.check_system(system.trim())?;
            let (_lock, has_waited) = self.lock_uploads()?;
            if has_waited {
                // Whoever held the lock has probably sent it.
                session = self.start(&script)?;
                greeting = greeting_of(&mut session)?;
            }
            if greeting.starts_with(MISSING) {
                session.feed(&program);
                greeting = greeting_of(&mut session)?;
            }
        }

        match &*greeting {
            READY => {
                let wire = session.take_wire().cannot("set up a pipe")?;
                Ok(Some((session, wire)))
            }
            GONE => Ok(None),
            _ => Err(self.failure(&session.last_words(greeting.into_bytes()))),
        }
    }

    fn start(&self, script: &str) -> Result<Session> {
        Session::start(match (&self.place, &self.pod) {
            (_, Some(pod)) => pod.command(script)?,
            (Place::Ssh(host), _) => {
                ssh::command(&HostPrograms::outside(&self.project), host, script)?
            }
            _ => return Err(Error::new(format!("{} is not another machine", self.place))),
        })
    }

    fn failure(&self, reason: &str) -> Error {
        let place = &self.place;
        let hint = match self.pod {
            Some(_) => format!("the image needs `sh`, and cofferdam {VERSION} on its PATH"),
            None => format!(
                "check that `ssh {place} true` works with no prompt; if cofferdam's own program cannot \
                 run there, install version {VERSION} on its PATH"
            ),
        };
        Error::new(format!("cannot start cofferdam on {place}: {reason}")).hint(hint)
    }

    fn check_system(&self, theirs: &str) -> Result<()> {
        let ours = format!("Linux {}", rustix::system::uname().machine().to_string_lossy());
        if theirs == ours {
            return Ok(());
        }
        let theirs = common::text::shortened(theirs, 80);
        Err(Error::new(format!(
            "{} has no cofferdam {VERSION}, and this one is for {ours}, not {theirs}",
            self.place
        ))
        .hint("install that version there, on the PATH or in ~/.local/bin; it needs Linux"))
    }

    /// Also says whether another process held the lock.
    fn lock_uploads(&self) -> Result<(File, bool)> {
        record::private_folder(&self.cache)?;
        let path = self.cache.join("upload.lock");
        let lock = File::create(&path).cannot_at("create", &path)?;
        let is_held = lock.try_lock().is_err();
        if is_held {
            lock.lock().cannot_at("lock", &path)?;
        }
        Ok((lock, is_held))
    }
}
