//! Starts a sandbox for a program with threads, which must not fork: a fresh process does it.
//!
//! That helper is the program itself if it has called [`init`], and otherwise the `cofferdam` on
//! `PATH`. It prepares the plan, forks the supervisor, hands it the caller's socket, and exits.

use std::{
    env, io,
    os::{
        fd::{AsFd, OwnedFd},
        unix::process::CommandExt,
    },
    path::{Path, PathBuf},
    process::{self, Child, Command, Stdio},
    sync::atomic::{AtomicBool, Ordering},
};

use common::{Context, Error, Result};
use jail::Channel;
use policy::Config;
use rustix::process::{Signal, set_parent_process_death_signal};

use super::{
    notice::LaunchNotice,
    prepare::prepare,
    projects::kept_projects,
    spec::{LaunchSpec, Settings},
};
use crate::{
    client::Connection,
    config::host_programs,
    export::run_as_exporter,
    protocol::{HelperRequest, Request, Response, SOCKET_NAME, Started, StepEvent, Target, Update},
    store::{EXPORTER_ARGUMENT, EXPORTER_PROGRAM, ProjectContext, UserDirs},
    supervisor::{self, Client},
};

const OWN_PROGRAM: &str = "/proc/self/exe";
const HINT: &str =
    "call `cofferdam_sandbox::init()` first in `main`, or install the same version of `cofferdam`";

/// Whether this program has called [`init`], and so can be its own helper.
static IS_OWN_HELPER: AtomicBool = AtomicBool::new(false);

/// Lets this program serve as a helper, as the exporter of logs, as a jail's init, in a virtual
/// machine and as the far side of `--on`. In a process that was started as one of those, it never
/// returns. Call it first in `main`.
pub fn init() {
    jail::init::run_if_requested();
    jail::guest::run_if_requested();
    runtime::vm::container::run_if_requested();
    crate::remote::run_if_requested();
    IS_OWN_HELPER.store(true, Ordering::Relaxed);
    EXPORTER_PROGRAM.get_or_init(|| OWN_PROGRAM.into());
    let mut arguments = env::args_os().skip(1);
    match (arguments.next(), arguments.next()) {
        (Some(first), _) if first == *helper_argument() => process::exit(run_as_helper()),
        (Some(first), Some(state)) if first == EXPORTER_ARGUMENT => {
            run_as_exporter(state.into());
            process::exit(0);
        }
        _ => {}
    }
}

/// Has a helper process prepare and start a sandbox, and returns when every wall is up. Unless it
/// is `detached`, the sandbox stops when the connection is dropped.
pub fn start_in_helper(
    context: &ProjectContext,
    target: Target,
    settings: Settings,
    detached: bool,
    on_update: impl FnMut(Update),
) -> Result<(Connection, Started)> {
    let layers = settings.resolve(&context.state, &target)?;
    let program = find_helper(context, &target, &layers)?;
    EXPORTER_PROGRAM.get_or_init(|| program.clone());
    let settings = serde_json::to_string(&layers).cannot("write the settings")?;
    let request = HelperRequest { folder: context.folder.clone(), target, settings, detached };

    let (channel, helpers_end) = Channel::pair().cannot("create a socket")?;
    let mut helper = spawn_helper(&program, helpers_end.into())?;
    let _ = channel.send(&Request::Start(request));
    let started = Connection::new(context, channel).wait_until_started(on_update);
    if helper.wait().is_ok_and(|status| !status.success()) {
        return Err(Error::new(
            "the cofferdam that was to start the sandbox is of another version, or was killed",
        )
        .hint(HINT));
    }
    started
}

/// A helper's only argument names the protocol, so that a binary of another version does not take
/// the job.
fn helper_argument() -> String {
    format!("--supervise={SOCKET_NAME}")
}

fn find_helper(context: &ProjectContext, target: &Target, layers: &[Config]) -> Result<PathBuf> {
    if IS_OWN_HELPER.load(Ordering::Relaxed) {
        return Ok(OWN_PROGRAM.into());
    }
    // Reading a kept sandbox's projects rules out their programs too.
    kept_projects(context, target)?;
    host_programs(context, layers)?.find("cofferdam").ok_or_else(|| {
        Error::new("cannot run cofferdam: it is not on PATH, outside the project").hint(HINT)
    })
}

fn spawn_helper(program: &Path, socket: OwnedFd) -> Result<Child> {
    Command::new(program)
        .arg0("cofferdam")
        .arg(helper_argument())
        .stdin(socket)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()
        .cannot_at("run", program)
        .map_err(|error| error.hint(HINT))
}

/// Serves the request on standard input, and returns the helper's exit status.
fn run_as_helper() -> i32 {
    let Ok(socket) = io::stdin().as_fd().try_clone_to_owned() else { return 1 };
    let client = Client::from(socket);
    let Ok(Some((Request::Start(request), _))) = client.receive() else { return 1 };
    // A step of the system may take minutes, and must not outlive the program that waits for it.
    let _ = set_parent_process_death_signal(Some(Signal::KILL));
    if let Err(error) = fork_supervisor(request, &client) {
        let _ = client.send(&Response::Failed(error));
    }
    0
}

fn fork_supervisor(request: HelperRequest, client: &Client) -> Result<()> {
    let context = ProjectContext::find(&request.folder, UserDirs::from_environment()?)?;
    let layers = serde_json::from_str(&request.settings).cannot("read the settings")?;
    let spec = LaunchSpec {
        target: request.target,
        settings: Settings::Replaced(layers),
        disposable: false,
        detached: request.detached,
        purpose: "(started by a program)".into(),
    };
    let plan = prepare(&context, spec, |notice| {
        if let LaunchNotice::Recovered(text)
        | LaunchNotice::Untrusted(text)
        | LaunchNotice::OutOfBounds(text)
        | LaunchNotice::Step(StepEvent::Warning(text)) = notice
        {
            let _ = client.send(&Response::Update(Update::Notice(text)));
        }
    })?;
    let socket = client.as_fd().try_clone_to_owned().cannot("copy a socket")?;
    supervisor::fork(&context, plan, socket, None)?;
    Ok(())
}
