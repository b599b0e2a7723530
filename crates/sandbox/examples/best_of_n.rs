//! Tries several fixes at once, each in its own fork, and reviews the smallest that passes a test.
//!
//! `cargo run --example best_of_n -- PROJECT 'TEST COMMAND' 'FIX 1' 'FIX 2' …`
//!
//! A fix can be any command, such as an agent. The winner is applied only if you answer yes.

use std::{env, io, process::ExitCode, thread, time::Duration};

use cofferdam_sandbox::{Accept, Command, Diff, Result, Sandbox};

const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(600);

/// A fix that has passed the test.
struct Attempt<'a> {
    fix: &'a str,
    fork: Sandbox,
    diff: Diff,
}

fn main() -> Result<ExitCode> {
    cofferdam_sandbox::init();
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [project, test, fixes @ ..] = &arguments[..] else {
        eprintln!("usage: best_of_n PROJECT TEST FIX...");
        return Ok(ExitCode::FAILURE);
    };

    let base = Sandbox::options(project).start()?;
    let outcomes: Result<Vec<_>> = thread::scope(|scope| {
        let mut attempts = Vec::new();
        for fix in fixes {
            attempts.push(scope.spawn(|| attempt(&base, fix, test)));
        }
        attempts.into_iter().map(|attempt| attempt.join().expect("an attempt panicked")).collect()
    });
    let mut passed: Vec<_> = outcomes?.into_iter().flatten().collect();
    passed.sort_by_key(|attempt| attempt.diff.patch.len());
    let Some((winner, losers)) = passed.split_first() else {
        println!("no fix passed");
        return Ok(ExitCode::FAILURE);
    };
    for loser in losers {
        loser.fork.discard()?;
    }

    println!("{}", printable(&winner.diff.patch));
    println!("apply the changes of: {}? [y/N]", winner.fix);
    if io::stdin().lines().next().is_some_and(|line| line.is_ok_and(|answer| answer == "y")) {
        // Giving the diff applies exactly what was shown. Flagged changes stay behind.
        let applied = winner.fork.apply(Accept::reviewed(&winner.diff))?;
        println!("applied {} change(s)", applied.changes);
    }
    let is_kept = winner.fork.close()?;
    if is_kept {
        println!("next: cofferdam review -s {}", winner.fork.name());
    }
    Ok(ExitCode::SUCCESS)
}

/// Runs a fix and then the test in a new fork, which is discarded unless both succeed.
fn attempt<'a>(base: &Sandbox, fix: &'a str, test: &str) -> Result<Option<Attempt<'a>>> {
    let fork = base.fork()?;
    for script in [fix, test] {
        if !fork.run(Command::from(script).timeout(ATTEMPT_TIMEOUT))?.is_success() {
            fork.discard()?;
            return Ok(None);
        }
    }
    let diff = fork.diff()?;
    Ok(Some(Attempt { fix, fork, diff }))
}

/// A patch comes from inside, so it must not be able to steer the terminal.
fn printable(patch: &[u8]) -> String {
    String::from_utf8_lossy(patch).replace(|c: char| c.is_control() && c != '\n' && c != '\t', "?")
}
