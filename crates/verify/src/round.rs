//! Runs one round: starts the sandbox, follows its probes' events, and collects their findings.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{BufRead, BufReader, Read},
    os::unix::process::CommandExt,
    process::{Child, ChildStdout, ExitStatus, Stdio},
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use common::{Context, Error, Result};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::{
    finding::{Failure, Finding, Findings, Inspection, Observation},
    model::Round,
    observe::Process,
    plan::{Action, Event, Role},
    probe::{Evidence, Probe},
    scratch::check_interrupted,
    stage::Stage,
    subject::Subject,
};

const ROUND_TIMEOUT: Duration = Duration::from_secs(100);
/// This leaves room for a boot under emulation.
const VM_ROUND_TIMEOUT: Duration = Duration::from_secs(400);
/// How long a sandbox may take to end after Ctrl-C. One that is killed at once may go on clearing up
/// after its folders have been removed.
const INTERRUPT_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a sandbox may take to end after its probes, before their daemon is killed. Some
/// sandboxes end only with their last process.
const EXIT_TIMEOUT: Duration = Duration::from_secs(4);
const POLL_INTERVAL: Duration = Duration::from_millis(100);
const MAX_OUTPUT_BYTES: u64 = 16 << 20;

/// Runs those of `probes` that belong to `round`, and returns a finding for each.
pub(crate) fn run(
    subject: &Subject,
    stage: &Stage,
    round: Round,
    probes: &[Probe<'_>],
) -> Result<Findings> {
    let errors_path = stage.state.join(format!("{round:?}.errors"));
    let mut command = subject.command(stage, round)?;
    let errors_file = File::create(&errors_path).cannot_at("create", &errors_path)?;
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(errors_file).process_group(0);
    let mut sandbox = command.spawn().cannot("start the sandbox")?;

    let mut observer = Observer {
        stage,
        round,
        probes: probes.iter().filter(|probe| probe.round == round).collect(),
        observations: BTreeMap::new(),
        has_killed_daemon: false,
    };
    let status = observer.follow(&mut sandbox)?;
    let errors = fs::read_to_string(errors_path).unwrap_or_default();
    let mut findings = Findings::new();
    for probe in &observer.probes {
        findings.insert(probe.id.clone(), observer.finding(probe, status, &errors));
    }
    Ok(findings)
}

/// Collects what becomes known of a round's probes.
struct Observer<'a> {
    stage: &'a Stage,
    round: Round,
    probes: Vec<&'a Probe<'a>>,
    /// These are by id, for the probes that have started.
    observations: BTreeMap<String, Observation>,
    has_killed_daemon: bool,
}

impl Observer<'_> {
    /// Records events until the sandbox ends, and returns its status.
    fn follow(&mut self, sandbox: &mut Child) -> Result<ExitStatus> {
        let events = read_events(sandbox.stdout.take());
        let timeout = if self.stage.is_vm { VM_ROUND_TIMEOUT } else { ROUND_TIMEOUT };
        let mut deadline = Instant::now() + timeout;
        let mut kill_daemon_at = None;
        while Instant::now() < deadline {
            if check_interrupted().is_err() {
                deadline = deadline.min(Instant::now() + INTERRUPT_TIMEOUT);
            }
            match events.recv_timeout(POLL_INTERVAL) {
                Ok(event) => {
                    let is_ready = matches!(event, Event::Ready);
                    self.record(event, Process { pid: sandbox.id() });
                    if is_ready && let Some(input) = sandbox.stdin.take() {
                        // This tells the probes' process that it has been looked at, and may end.
                        drop(input);
                        kill_daemon_at = Some(Instant::now() + EXIT_TIMEOUT);
                    }
                    continue;
                }
                Err(RecvTimeoutError::Disconnected) => thread::sleep(Duration::from_millis(2)),
                Err(RecvTimeoutError::Timeout) => {}
            }
            if sandbox.try_wait().cannot("wait for the sandbox")?.is_some() {
                check_interrupted()?;
                return sandbox.wait().cannot("wait for the sandbox");
            }
            if self.round == Round::Main && kill_daemon_at.is_some_and(|time| time < Instant::now())
            {
                kill_daemon_at = None;
                self.has_killed_daemon = self.stage.kill_daemons();
            }
        }
        let _ = kill_process_group(Pid::from_child(sandbox), Signal::KILL);
        sandbox.wait().cannot("wait for the sandbox")?;
        check_interrupted()?;
        let seconds = timeout.as_secs();
        Err(Error::new(format!("the sandbox did not end in {seconds} seconds"))
            .hint("it must pass on standard input and output"))
    }

    fn record(&mut self, event: Event, sandbox: Process) {
        match event {
            Event::Trying(id) => {
                self.observations.entry(id).or_default();
            }
            Event::Progressed(id) => self.observations.entry(id).or_default().has_progressed = true,
            Event::Completed { id, output } => {
                self.observations.entry(id).or_default().output = output
            }
            Event::Failed { id, errno } => {
                self.observations.entry(id).or_default().failure = Some(Failure::from_errno(errno));
            }
            Event::Ready => self.inspect_process(sandbox),
        }
    }

    /// Makes the checks that need the probes' process to be running.
    fn inspect_process(&mut self, sandbox: Process) {
        let process = if self.stage.is_vm {
            sandbox.hypervisor()
        } else {
            Process::find_all(&self.stage.program, &self.round.plan_file()).pop()
        };
        for probe in &self.probes {
            if let Evidence::WhileRunning(got_through) = &probe.evidence
                && let Some(observation) = self.observations.get_mut(&probe.id)
            {
                observation.inspection = match process.and_then(got_through) {
                    Some(true) => Inspection::GotThrough,
                    Some(false) => Inspection::Stopped,
                    None => Inspection::Inconclusive,
                };
            }
        }
    }

    /// `status` is the sandbox's, and `errors` is what it wrote to standard error.
    fn finding(&self, probe: &Probe<'_>, status: ExitStatus, errors: &str) -> Finding {
        let Some(observation) = self.observations.get(&probe.id) else {
            // An indented line only continues a message.
            let last_message =
                errors.lines().rfind(|line| line.starts_with(|first: char| !first.is_whitespace()));
            let reason = last_message.unwrap_or("nothing says why");
            return Finding::Unknown(format!("it did not run in the sandbox: {reason:.300}"));
        };
        if self.has_killed_daemon && matches!(probe.action, Action::Start(Role::Daemon)) {
            return Finding::Unknown("the sandbox went on until that process was ended".into());
        }
        observation.finding(probe, status)
    }
}

/// Parses the sandbox's output on a thread. Lines that are no events are the sandbox's own.
fn read_events(output: Option<ChildStdout>) -> Receiver<Event> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let Some(output) = output else { return };
        let lines = BufReader::new(output.take(MAX_OUTPUT_BYTES)).split(b'\n');
        for line in lines.map_while(Result::ok) {
            if let Ok(event) = serde_json::from_slice(&line)
                && sender.send(event).is_err()
            {
                return;
            }
        }
    });
    receiver
}
