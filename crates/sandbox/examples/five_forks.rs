//! Tries five fixes at once, each in its own fork, and applies the first whose test passes.
//!
//! `cargo run --example five_forks -- PROJECT 'TEST COMMAND' 'FIX 1' … 'FIX 5'`

use std::{env, process::ExitCode, thread, time::Duration};

use cofferdam_sandbox::{Accept, Command, Result, Sandbox};

fn main() -> Result<ExitCode> {
    cofferdam_sandbox::init();
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [project, test, fixes @ ..] = &arguments[..] else {
        eprintln!("usage: five_forks PROJECT TEST FIX...");
        return Ok(ExitCode::FAILURE);
    };
    let base = Sandbox::options(project).keep(false).start()?;
    let attempt = |fix: &String| -> Result<Option<Sandbox>> {
        let fork = base.fork()?;
        let output =
            fork.run(Command::from(format!("{fix} && {test}")).timeout(Duration::from_secs(600)))?;
        Ok(output.is_success().then_some(fork))
    };
    let outcomes: Vec<_> = thread::scope(|scope| {
        let attempts: Vec<_> = fixes.iter().map(|fix| scope.spawn(|| attempt(fix))).collect();
        attempts.into_iter().map(|attempt| attempt.join().expect("an attempt panicked")).collect()
    });
    for (fix, outcome) in fixes.iter().zip(outcomes) {
        if let Some(fork) = outcome? {
            let applied = fork.apply(Accept::unreviewed())?;
            println!("applied {} change(s) of: {fix}", applied.changes);
            return Ok(ExitCode::SUCCESS);
        }
    }
    println!("no fix passed");
    Ok(ExitCode::FAILURE)
}
