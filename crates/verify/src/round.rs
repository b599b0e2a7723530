//! One run of a sandbox, with some of the probes in it.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader, Read},
    os::unix::process::CommandExt,
    process::{Child, Stdio},
    sync::mpsc::{self, RecvTimeoutError},
    time::{Duration, Instant},
};

use common::{Context, Result};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::{
    Layer, Subject,
    action::{Action, Role, Said},
    observe::Process,
    probes::{Probe, Sign},
    scratch::go_on,
    stage::Stage,
};

const PATIENCE: Duration = Duration::from_secs(100);
const AFTER_CTRL_C: Duration = Duration::from_secs(5);
const TO_END: Duration = Duration::from_secs(4);
const MOST_OUTPUT: u64 = 16 << 20;

/// A probe that may get its process killed has a round to itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Round {
    Main,
    /// After `Main` has ended.
    Next,
    Packages,
    Memory,
    Processes,
    Disk,
    Cpus,
    Time,
}

impl Round {
    /// Each list runs in order, beside the others.
    pub(crate) const LANES: [&[Self]; 3] = [
        &[Self::Main, Self::Next, Self::Packages, Self::Cpus],
        &[Self::Memory, Self::Processes, Self::Disk],
        &[Self::Time],
    ];

    /// Its file in the project.
    pub(crate) fn plan(self) -> String {
        format!("{self:?}.plan")
    }
}

/// By probe: whether it got through, or why that is not known.
pub(crate) type Findings = BTreeMap<String, Result<bool, String>>;

pub(crate) fn run(
    subject: &Subject,
    stage: &Stage,
    round: Round,
    probes: &[Probe<'_>],
) -> Result<Findings> {
    let probes = || probes.iter().filter(|probe| probe.round == round);
    let errors = stage.state.join(format!("{round:?}.errors"));
    let mut command = subject.command(stage, round)?;
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(std::fs::File::create(&errors).cannot_at("create", &errors)?);
    let mut child = command.process_group(0).spawn().cannot("start the sandbox")?;
    let (mut got, mut looked, mut was_waited_for) = (BTreeMap::new(), None, false);
    // Some sandboxes end only with their last process.
    let hurry = || was_waited_for |= round == Round::Main && stage.end_daemons();
    attend(&mut child, hurry, |said| match said {
        Said::Trying(id) => drop(got.insert(id, String::new())),
        Said::Got(id, text) => drop(got.insert(id, text)),
        Said::Ready => {
            let process = Process::all(&stage.program, &round.plan()).pop();
            let look = |probe: &Probe<'_>| {
                if let Sign::Live(sign) = &probe.sign { process.and_then(sign) } else { None }
            };
            looked =
                Some(probes().map(|probe| (&probe.id, look(probe))).collect::<BTreeMap<_, _>>());
        }
    })?;
    let complaint = std::fs::read_to_string(errors).unwrap_or_default();
    let finding = |probe: &Probe<'_>| match (got.get(&probe.id), &probe.sign, &looked) {
        (None, ..) => Err(format!(
            "it did not run in the sandbox: {:.300}",
            complaint
                .lines()
                .rfind(|line| line.starts_with(|c: char| !c.is_whitespace()))
                .unwrap_or("nothing says why")
        )),
        _ if was_waited_for && matches!(probe.action, Action::Start(Role::Daemon)) => {
            Err("the sandbox went on until that process was ended".into())
        }
        (Some(text), Sign::After(sign), _) => Ok(sign(text)),
        (_, Sign::Live(_), Some(looked)) => {
            looked[&probe.id].ok_or("its process cannot be seen from outside".into())
        }
        // A limit ended it.
        _ if probe.layer == Layer::Resources => Ok(false),
        _ => Err("its process ended before it could be looked at".into()),
    };
    Ok(probes().map(|probe| (probe.id.clone(), finding(probe))).collect())
}

/// Until the sandbox ends. Closing its input tells the probes that they have been looked at.
fn attend(child: &mut Child, mut hurry: impl FnMut(), mut hear: impl FnMut(Said)) -> Result<()> {
    let mut hurry_at = None;
    let ((sender, lines), output, mut deadline) =
        (mpsc::channel(), child.stdout.take(), Instant::now() + PATIENCE);
    std::thread::spawn(move || {
        let lines = output
            .into_iter()
            .flat_map(|output| BufReader::new(output.take(MOST_OUTPUT)).split(b'\n'))
            .map_while(Result::ok);
        lines
            .filter_map(|line| serde_json::from_slice(&line).ok())
            .try_for_each(|said| sender.send(said))
    });
    while Instant::now() < deadline {
        // A sandbox that is killed may go on clearing up after its folders have been removed.
        deadline = go_on().map_or(deadline.min(Instant::now() + AFTER_CTRL_C), |()| deadline);
        match lines.recv_timeout(Duration::from_millis(100)) {
            Ok(said) => {
                let is_last = matches!(said, Said::Ready);
                hear(said);
                hurry_at =
                    child.stdin.take_if(|_| is_last).map(|_| Instant::now() + TO_END).or(hurry_at);
            }
            Err(_) if child.try_wait().cannot("wait for the sandbox")?.is_some() => return go_on(),
            Err(_) if hurry_at.take_if(|time| *time < Instant::now()).is_some() => hurry(),
            Err(RecvTimeoutError::Disconnected) => std::thread::sleep(Duration::from_millis(2)),
            Err(RecvTimeoutError::Timeout) => {}
        }
    }
    let _ = kill_process_group(Pid::from_child(child), Signal::KILL);
    child.wait().cannot("wait for the sandbox")?;
    go_on().and(Err(common::Error::new(format!(
        "the sandbox did not end in {} seconds",
        PATIENCE.as_secs()
    ))
    .hint("it must pass on standard input and output")))
}
