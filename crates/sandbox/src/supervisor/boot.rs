//! Brings a sandbox up, new or kept, by the same steps. Init builds the jail while the project is scanned.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    os::unix::net::UnixListener,
    sync::{Arc, Mutex, OnceLock},
    time::{Duration, Instant},
};

use audit::{Event, Limit};
use common::{
    Context, Error, Result,
    record::{self, Durability},
    text::count,
};
use gateway::{Authority, Entrance, Gateway, Known, PackageSetup, Setup, Vault};
use jail::{Breach, Enforcement, Jail, MountTable};
use policy::{Placeholders, Policy, Verdict};
use rustix::rand::{GetRandomFlags, getrandom};
use workspace::{Progress, Shown, Snapshot, Store, UserConfig};

use super::{
    Client,
    network::{Network, settings_of},
    outside::Outside,
    recorder::Recorder,
    serve::Up,
    settle,
};
use crate::{
    Registries, Request, Sandbox, Site, Started, Update, Which,
    environment::{self, Environment},
    protocol::{News, socket_in},
    remotes::Remotes,
    root::{Account, Root, trusted_by_host},
    secrets::{Fetched, without_secrets},
    store::{Claim, Record, now},
};

/// A scan that is over sooner shows no progress.
const QUIET_FOR: Duration = Duration::from_millis(300);
const PROGRESS_EVERY: Duration = Duration::from_millis(80);

pub(super) fn boot(
    site: &Site,
    request: Request,
    registries: Option<Registries>,
    client: &Client,
) -> Result<Up> {
    let mounts = MountTable::read()?;
    let jail = Jail::begin(crate::survey::jail_limits(&request.policy), &mounts)?;
    check_strict(&request.policy, jail.enforcement())?;

    // Before any lock is taken: a command may wait for the user.
    let fetched = site.fetch_credentials(&request.policy);

    // Everyone takes a sandbox before the project's lock, so that nobody waits in a circle.
    let (claim, store) = match &request.which {
        Which::Existing(name) => (Claim::take(&site.state, name)?, site.state.lock()?),
        Which::New(name) => site
            .state
            .lock()
            .and_then(|store| Ok((Claim::create(&site.state, name.as_ref(), &store)?, store)))?,
    };
    let boot = Boot { site, request: &request, client, git: site.git_config(), registries };
    match boot.assemble(jail, &claim, store, fetched, &mounts) {
        Ok(parts) => Ok(parts(claim)),
        Err(error) => {
            let _ = match request.which {
                Which::New(_) => claim.remove(),
                Which::Existing(_) => settle::after_failed_start(site, &claim),
            };
            Err(error)
        }
    }
}

struct Boot<'a> {
    site: &'a Site,
    request: &'a Request,
    client: &'a Client,
    git: UserConfig,
    /// If packages are on.
    registries: Option<Registries>,
}

impl Boot<'_> {
    fn assemble(
        &self,
        mut jail: Jail,
        claim: &Claim,
        store: Store,
        fetched: Fetched,
        mounts: &MountTable,
    ) -> Result<impl FnOnce(Claim) -> Up + use<>> {
        let (site, policy) = (self.site, &self.request.policy);
        let (account, authority) = (Account::current(), Authority::new()?);
        let mut root = Root::new(site, &claim.folder);
        if matches!(self.request.which, Which::Existing(_)) {
            claim.clear_scratch()?;
        }
        let surroundings =
            root.add_surroundings(policy, &account, &self.git, authority.certificate(), mounts)?;
        jail.mount(&mut root.layout)?;
        let registries = self.registries.clone().unwrap_or_default();
        root.furnish_home(&registries.files)?;
        surroundings
            .notices
            .into_iter()
            .chain(site.project.notice.clone())
            .chain(fetched.notices())
            .chain(registries.notices)
            .for_each(|notice| self.notify(notice));

        let mut sandbox = self.prepare_layers(claim, &store)?;
        let (vault, placeholders) = fetched.into_vault(site, policy, &mut sandbox.record);
        for (name, secret) in registries.secrets {
            vault.lend(Known {
                name,
                placeholder: sandbox.record.placeholders.of(&secret),
                secret,
            });
        }
        self.save(&mut sandbox, &vault)?;
        drop(store);
        root.add_project(&sandbox.record.lower, sandbox.record.upper);
        jail.mount(&mut root.layout)?;
        jail.seal()?;

        let vault = Arc::new(vault);
        let recorder = Recorder::new(sandbox.log()?, vault.clone());
        recorder.record(started_event(&sandbox, policy, jail.enforcement()))?;
        let (remotes, rules) = (Remotes::new(site.project.remotes(&self.git)), policy.rules());
        let rewrites = remotes.rewrites(|host, port| {
            matches!(rules.check_bytes(host, port, false), Verdict::Allow(..))
                && !policy.git.fetches()
                && !policy.git.pushes()
        });
        let mut environment: Environment = environment::for_sandbox(
            site,
            &sandbox.name,
            &account,
            surroundings.variables.into_iter().chain(registries.variables).collect(),
            rewrites,
            policy,
        );
        environment.extend(placeholders);
        let shared = Arc::new(OnceLock::new());
        let gateway = Gateway::start(Setup {
            sandbox: sandbox.name.to_string(),
            settings: settings_of(policy),
            authority,
            trusted: Box::new(trusted_by_host),
            vault,
            remotes: remotes.addressed(),
            packages: match self.registries {
                Some(_) => Some(PackageSetup {
                    registries: registries.list,
                    cache: site.places.cache.join("packages"),
                    advisories: site.open_advisories(policy)?,
                }),
                None => None,
            },
            outside: Arc::new(Outside {
                recorder: recorder.clone(),
                jail: shared.clone(),
                project: site.project.clone(),
                git: self.git.clone(),
                remotes,
                placeholders: sandbox.record.placeholders,
                base: sandbox.layer_paths(&sandbox.record.base),
                work: claim.folder.join("work"),
                searched_until: Mutex::new(Instant::now()),
            }),
        })?;
        let (limits, of_watchdog) = (policy.limits, recorder.clone());
        let (listeners, watchdog) = jail
            .watch(root.written, move |breach| of_watchdog.limit_hit(limit_of(breach), &limits))?;

        let jail = Arc::new(jail);
        let _ = shared.set(Arc::downgrade(&jail));
        let redirected = listeners.redirected.into_iter().map(Entrance::Redirected);
        redirected
            .chain([Entrance::Dns(listeners.dns)])
            .try_for_each(|entrance| gateway.serve(entrance))?;
        let (network, published) = Network::open(gateway, policy.clone(), &jail)?;
        let started = Started { name: sandbox.name.clone(), published };
        let (user_ignores, listener) =
            (self.git.excludes.clone(), listen(claim).cannot_at("listen in", &claim.folder)?);
        Ok(move |claim| Up {
            started,
            claim,
            listener,
            jail,
            network: RefCell::new(network),
            watchdog,
            recorder,
            environment,
            limits,
            user_ignores,
        })
    }

    fn prepare_layers(&self, claim: &Claim, store: &Store) -> Result<Sandbox> {
        let (site, request) = (self.site, self.request);
        let (mut sandbox, left_out, withheld) = match request.which {
            Which::Existing(_) => (site.state.open(&claim.name)?, Vec::new(), Vec::new()),
            Which::New(ref name) => {
                let Snapshot { layers, left_out, withheld } = self.snapshot(store)?;
                let mut seed = [0; 32];
                getrandom(&mut seed, GetRandomFlags::empty()).cannot("make placeholders")?;
                let record = Record {
                    created: now(),
                    last_used: 0,
                    purpose: request.purpose.clone(),
                    named: name.is_some(),
                    disposable: false,
                    started_in_boot: None,
                    interrupted: false,
                    settings: Vec::new(),
                    hidden: Vec::new(),
                    placeholders: Placeholders(seed),
                    withheld: withheld.clone(),
                    masked: Vec::new(),
                    checkpoints: Vec::new(),
                    base: layers.clone(),
                    lower: layers,
                    upper: store.empty_layer()?,
                };
                (
                    Sandbox { name: claim.name.clone(), project: site.state.clone(), record },
                    left_out,
                    withheld,
                )
            }
        };
        let record = &mut sandbox.record;
        let mut newly_hidden = site.patterns(&site.hidden(&request.policy));
        newly_hidden.retain(|pattern| !record.hidden.contains(pattern));
        let masking = site.masking(&request.policy, &newly_hidden, record.placeholders);
        let snapshot = Snapshot { layers: record.lower.clone(), left_out, withheld };
        if let Some(mask) = store.mask(&site.project, &snapshot, &masking)? {
            record.lower.push(mask);
            record.base.push(mask);
        }
        let absent = snapshot
            .withheld
            .iter()
            .filter(|path| masking.shown(&site.project, path) == Some(Shown::Nothing));
        let absent: Vec<_> =
            absent.map(|path| path.strip_prefix(workspace::TREE).unwrap_or(path)).collect();
        self.notify_left_out(&absent, "it holds a secret; `files.reveal` lets it in");
        record.hidden.extend(newly_hidden);
        Ok(sandbox)
    }

    /// Under the project's lock, which is what keeps the record's layers from being folded.
    fn save(&self, sandbox: &mut Sandbox, vault: &Vault) -> Result<()> {
        let (record, request) = (&mut sandbox.record, self.request);
        record.purpose = vault.redact(&record.purpose).chars().take(200).collect();
        record.settings = request.settings.iter().cloned().map(without_secrets).collect();
        record.disposable = request.disposable;
        record.last_used = now();
        record.started_in_boot = Some(record::boot_id());
        // A kept sandbox's record must not be lost to a power cut; a new one has nothing to lose yet.
        sandbox.save(if matches!(request.which, Which::New(_)) {
            Durability::Cached
        } else {
            Durability::Synced
        })
    }

    fn snapshot(&self, store: &Store) -> Result<Snapshot> {
        let mut next_report = Instant::now() + QUIET_FOR;
        // If the client has gone, the report fails and the scan is given up.
        let mut report = |progress: Progress| {
            let due = Instant::now() >= next_report;
            next_report = if due { Instant::now() + PROGRESS_EVERY } else { next_report };
            !due || self.client.send(&News::Update(Update::Progress(progress))).is_ok()
        };
        let snapshot = store.refresh(
            &self.site.project,
            &self.git.excludes,
            || self.site.state.layers_in_use(),
            &mut report,
        )?;
        let mut by_reason = BTreeMap::<_, Vec<_>>::new();
        snapshot
            .left_out
            .iter()
            .for_each(|left| by_reason.entry(left.reason).or_default().push(&*left.path));
        by_reason.iter().for_each(|(reason, paths)| self.notify_left_out(paths, reason));
        Ok(snapshot)
    }

    fn notify_left_out(&self, paths: &[&std::path::Path], reason: &str) {
        if let [first, others @ ..] = paths {
            let others =
                (!others.is_empty()).then(|| format!(" (and {})", count(others.len(), "other")));
            self.notify(format!(
                "{}{} is left out of the sandbox: {reason}",
                first.display(),
                others.unwrap_or_default()
            ));
        }
    }

    fn notify(&self, notice: String) {
        let _ = self.client.send(&News::Update(Update::Notice(notice)));
    }
}

/// Only the user can enter the state folder, and no sandbox can see it.
fn listen(claim: &Claim) -> std::io::Result<UnixListener> {
    let folder = std::fs::File::open(&claim.folder)?;
    let _ = std::fs::remove_file(socket_in(&folder));
    UnixListener::bind(socket_in(&folder))
}

fn check_strict(policy: &Policy, enforcement: Enforcement) -> Result<()> {
    let limit = match enforcement {
        _ if !policy.limits.strict => return Ok(()),
        Enforcement { memory: false, .. } => "the memory limit would only be watched",
        Enforcement { cpus: false, .. } => "the CPU limit would be rounded up",
        _ => return Ok(()),
    };
    Err(Error::new(format!("limits.strict is set, and with no cgroup to write to {limit}"))
        .hint("run cofferdam in a cgroup that is delegated to you, or set `strict = false`"))
}

fn started_event(sandbox: &Sandbox, policy: &Policy, enforcement: Enforcement) -> Event {
    Event::Started {
        sandbox: sandbox.name.to_string(),
        policy: serde_json::to_value(policy.describe()).unwrap_or_default(),
        enforcement: crate::survey::describe(enforcement),
    }
}

fn limit_of(breach: Breach) -> Limit {
    match breach {
        Breach::Memory => Limit::Memory,
        Breach::Processes => Limit::Processes,
        Breach::Disk => Limit::Disk,
    }
}
