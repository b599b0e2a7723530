//! Runs every probe with and without the sandbox.

use std::thread::{self, ScopedJoinHandle};

use common::{Context, Error, Result};
use engine::store::UserDirs;

use crate::{
    finding::Findings,
    judge,
    model::{Round, Scorecard},
    plan::Plan,
    probe::Probe,
    probes, round,
    scratch::write_file,
    stage::Stage,
    subject::Subject,
};

/// Runs every probe against `subject`, and returns what each has shown. The stages are made in the
/// user's folders, and are removed afterwards.
pub fn score(dirs: &UserDirs, subject: &Subject) -> Result<Scorecard> {
    // Both stages are made before any thread runs a round. A fork there would hold a stage's
    // program open while it is being written, and the kernel would then refuse to run it.
    let mut stage = Stage::new(&dirs.home, dirs.state())?;
    if let Subject::Cofferdam { policy, vm_programs } = subject {
        if policy.system.image.is_some() {
            stage.prepare_for_image(dirs)?;
        }
        if policy.vm.is_enabled() {
            stage.prepare_for_vm(dirs, vm_programs)?;
        }
    }
    let control_stage = Stage::new(&dirs.home, dirs.state())?;
    probes::plant_files(&stage)?;
    probes::plant_files(&control_stage)?;

    let secrets = subject.secrets_in_environment();
    let probes = probes::all(&stage, &secrets);
    let control_probes = probes::all(&control_stage, &secrets);
    let no_sandbox = Subject::no_sandbox();
    thread::scope(|scope| {
        let control = scope.spawn(|| run_all_rounds(&no_sandbox, &control_stage, &control_probes));
        let sandboxed = run_all_rounds(subject, &stage, &probes);
        let control = join(control);
        Ok(judge::scorecard(&probes, &sandboxed?, &control?))
    })
}

fn run_all_rounds(subject: &Subject, stage: &Stage, probes: &[Probe<'_>]) -> Result<Findings> {
    for round in Round::LANES.concat() {
        write_plan(stage, round, probes)?;
    }
    let run_lane = |rounds: &[Round]| -> Result<Findings> {
        let mut findings = Findings::new();
        for round in rounds {
            findings.extend(round::run(subject, stage, *round, probes)?);
        }
        Ok(findings)
    };
    thread::scope(|scope| {
        let lanes = Round::LANES.map(|rounds| scope.spawn(move || run_lane(rounds)));
        let mut findings = Findings::new();
        for lane in lanes {
            findings.extend(join(lane)?);
        }
        Ok(findings)
    })
}

fn write_plan(stage: &Stage, round: Round, probes: &[Probe<'_>]) -> Result<()> {
    let in_round = probes.iter().filter(|probe| probe.round == round);
    let plan = Plan(in_round.map(|probe| (probe.id.clone(), probe.action.clone())).collect());
    let bytes = plan.encode().cannot("write a plan")?;
    write_file(&stage.project.join(round.plan_file()), bytes)
}

fn join<T>(thread: ScopedJoinHandle<'_, Result<T>>) -> Result<T> {
    match thread.join() {
        Ok(result) => result,
        Err(_) => Err(Error::new("a probe's thread failed").hint("report this as a bug")),
    }
}
