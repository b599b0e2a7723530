//! Brings a sandbox up, new or kept, by the same steps. Init builds the jail while the project is scanned.

use std::{
    collections::BTreeMap,
    os::unix::net::UnixListener,
    sync::Arc,
    time::{Duration, Instant},
};

use audit::{Event, Limit};
use common::{
    Context, Error, Result,
    record::{self, Durability},
    text::count,
};
use gateway::{Entrances, Gateway};
use jail::{Breach, Enforcement, Jail, MountTable};
use policy::Policy;
use workspace::{Patterns, Progress, Snapshot, Store, UserConfig};

use super::{Client, ports, recorder::Recorder, serve::Up, settle};
use crate::{
    Request, Sandbox, Site, Started, Update, Which, environment,
    protocol::{News, socket_in},
    root::{Account, Root},
    store::{Claim, Record, now},
};

/// A scan that is over sooner shows no progress.
const QUIET_FOR: Duration = Duration::from_millis(300);
const PROGRESS_EVERY: Duration = Duration::from_millis(80);

pub(super) fn boot(site: &Site, request: Request, client: &Client) -> Result<Up> {
    let mounts = MountTable::read()?;
    let limits = request.policy.limits;
    let of_jail = jail::Limits {
        memory: limits.memory.0,
        cpus: limits.cpus.0,
        processes: limits.processes.0,
        disk: limits.disk.0,
    };
    let jail = Jail::begin(of_jail, &mounts)?;
    check_strict(&request.policy, jail.enforcement())?;

    // Everyone takes a sandbox before the project's lock, so that nobody waits in a circle.
    let (claim, store) = match &request.which {
        Which::Existing(name) => (Claim::take(&site.state, name)?, site.state.lock()?),
        Which::New(name) => site
            .state
            .lock()
            .and_then(|store| Ok((Claim::create(&site.state, name.as_ref(), &store)?, store)))?,
    };
    let boot = Boot { site, request: &request, client, git: site.git_config() };
    match boot.assemble(jail, &claim, store, &mounts) {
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
}

impl Boot<'_> {
    fn assemble(
        &self,
        mut jail: Jail,
        claim: &Claim,
        store: Store,
        mounts: &MountTable,
    ) -> Result<impl FnOnce(Claim) -> Up + use<>> {
        let (site, policy) = (self.site, &self.request.policy);
        let publish = ports::publish(policy)?;
        let account = Account::current();
        let mut root = Root::new(site, &claim.folder);
        if matches!(self.request.which, Which::Existing(_)) {
            claim.clear_scratch()?;
        }
        let surroundings = root.add_surroundings(policy, &account, &self.git, mounts)?;
        jail.mount(&mut root.layout)?;
        surroundings
            .notices
            .into_iter()
            .chain(site.project.notice.clone())
            .for_each(|notice| self.notify(notice));

        let sandbox = self.prepare_layers(claim, &store)?;
        drop(store);
        root.add_project(&sandbox.record.lower, sandbox.record.upper);
        jail.mount(&mut root.layout)?;

        let recorder = Recorder::new(sandbox.log()?);
        recorder.record(started_event(&sandbox, policy, jail.enforcement()))?;
        let environment =
            environment::for_sandbox(site, &sandbox.name, &account, surroundings.variables, policy);
        let (limits, of_watchdog) = (policy.limits, recorder.clone());
        let (listeners, watchdog) = jail
            .seal(root.written, move |breach| of_watchdog.limit_hit(limit_of(breach), &limits))?;

        let published = publish
            .iter()
            .filter_map(|(listener, inside)| Some((listener.local_addr().ok()?.port(), *inside)))
            .collect();
        let jail = Arc::new(jail);
        let (of_gateway, inside) = (recorder.clone(), Arc::downgrade(&jail));
        let entrances = Entrances {
            dns: listeners.dns,
            redirected: listeners.redirected,
            reach: ports::reach(policy, &jail)?,
            publish,
            inside_socket: Arc::new(move |ipv6| {
                inside.upgrade().ok_or_else(|| Error::new("the sandbox has stopped"))?.socket(ipv6)
            }),
        };
        let gateway = Gateway::start(entrances, policy.network.clone(), move |event| {
            of_gateway.record(event)
        })?;
        let started = Started { name: sandbox.name.clone(), published };
        let (user_ignores, listener) =
            (self.git.excludes.clone(), listen(claim).cannot_at("listen in", &claim.folder)?);
        Ok(move |claim| Up {
            started,
            claim,
            listener,
            jail,
            gateway,
            watchdog,
            recorder,
            environment,
            limits,
            user_ignores,
        })
    }

    /// The record is saved under the project's lock, which is what keeps its layers from being folded.
    fn prepare_layers(&self, claim: &Claim, store: &Store) -> Result<Sandbox> {
        let (site, request) = (self.site, self.request);
        let (mut sandbox, left_out) = match request.which {
            Which::Existing(_) => (site.state.open(&claim.name)?, Vec::new()),
            Which::New(ref name) => {
                let Snapshot { layers, left_out } = self.snapshot(store)?;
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
                    checkpoints: Vec::new(),
                    base: layers.clone(),
                    lower: layers,
                    upper: store.empty_layer()?,
                };
                (
                    Sandbox { name: claim.name.clone(), project: site.state.clone(), record },
                    left_out,
                )
            }
        };
        let record = &mut sandbox.record;
        let patterns = request
            .policy
            .hide
            .iter()
            .filter_map(|hide| hide.pattern(&site.places.home, &site.project.root));
        let newly_hidden: Vec<_> =
            patterns.filter(|pattern| !record.hidden.contains(pattern)).collect();
        let snapshot = Snapshot { layers: record.lower.clone(), left_out };
        if let Some(mask) = store.mask(&site.project, &snapshot, &Patterns::new(&newly_hidden))? {
            record.lower.push(mask);
            record.base.push(mask);
        }
        record.hidden.extend(newly_hidden);
        record.settings = request.settings.clone();
        record.disposable = request.disposable;
        record.last_used = now();
        record.started_in_boot = Some(record::boot_id());
        // A kept sandbox's record must not be lost to a power cut; a new one has nothing to lose yet.
        sandbox.save(if matches!(request.which, Which::New(_)) {
            Durability::Cached
        } else {
            Durability::Synced
        })?;
        Ok(sandbox)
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
        let mut by_reason = BTreeMap::new();
        for left in &snapshot.left_out {
            by_reason.entry(left.reason).or_insert((&left.path, 0)).1 += 1;
        }
        for (reason, (first, number)) in by_reason {
            let others = if number > 1 {
                format!(" (and {})", count(number - 1, "other"))
            } else {
                String::new()
            };
            self.notify(format!(
                "{}{others} is left out of the sandbox: {reason}",
                first.display()
            ));
        }
        Ok(snapshot)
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
    let enforcement = [
        (Limit::Memory, if enforcement.memory { "enforced" } else { "watched" }),
        (Limit::Cpus, if enforcement.cpus { "enforced" } else { "rounded up" }),
        (Limit::Processes, "enforced"),
        (Limit::Disk, "watched"),
        (Limit::Time, "enforced"),
    ];
    Event::Started {
        sandbox: sandbox.name.to_string(),
        policy: serde_json::to_value(policy.describe()).unwrap_or_default(),
        enforcement: enforcement.into_iter().map(|(limit, how)| (limit, how.to_owned())).collect(),
    }
}

fn limit_of(breach: Breach) -> Limit {
    match breach {
        Breach::Memory => Limit::Memory,
        Breach::Processes => Limit::Processes,
        Breach::Disk => Limit::Disk,
    }
}
