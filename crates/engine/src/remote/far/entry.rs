//! The process that a transport starts on the far machine.

use std::{
    env,
    io::{self, Write},
    os::fd::{AsFd, OwnedFd},
    process,
};

use common::{Context, Error, Result};
use jail::Channel;

use super::{
    door::{self, Visit},
    keeper,
    store::Store,
};
use crate::remote::greeting::{CHECK, FAR_ARGUMENT, GONE, NEW, PREFIX, READY, REJOIN};

/// Acts as the far side if this process was started as that, and then never returns.
pub(crate) fn run_if_requested() {
    if env::args_os().nth(1).is_none_or(|argument| argument != FAR_ARGUMENT) {
        return;
    }
    let words: Vec<_> =
        env::args_os().skip(2).map(|word| word.to_string_lossy().into_owned()).collect();
    let outcome = match &words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [CHECK] => Ok(()),
        [action @ (NEW | REJOIN), id] => lend_streams(action, id),
        _ => Err(Error::new("that argument is for cofferdam's own use")),
    };
    if let Err(error) = &outcome {
        let _ = writeln!(io::stderr(), "{error}");
    }
    process::exit(i32::from(outcome.is_err()));
}

/// Gives the keeper this process's input and output, and waits until it is done with them.
fn lend_streams(action: &str, id: &str) -> Result<()> {
    let store = Store::open()?;
    let folder = store.keeper_folder(id)?;
    if action == NEW {
        start_keeper(store, id)?;
    }
    let Ok(keeper) = door::knock(&folder) else { return greet(GONE) };
    greet(READY)?;
    let (input, output) = (io::stdin(), io::stdout());
    keeper.send_with(&Visit::Wire, &[input.as_fd(), output.as_fd()]).cannot("reach the keeper")?;
    let _ = keeper.receive();
    Ok(())
}

/// Returns once the keeper listens.
fn start_keeper(store: Store, id: &str) -> Result<()> {
    let (channel, keepers_end) = Channel::<(), Result<()>>::pair().cannot("create a socket")?;
    let main = |starter: OwnedFd| keeper::run(&store, id, starter.into());
    jail::fork_detached(keepers_end.into(), main).cannot("start the keeper")?;
    match channel.receive() {
        Ok(Some((outcome, _))) => outcome,
        _ => Err(Error::new("the keeper has ended as it started")),
    }
}

fn greet(greeting: &str) -> Result<()> {
    let mut output = io::stdout();
    writeln!(output, "{PREFIX}{greeting}")
        .and_then(|()| output.flush())
        .cannot("greet the other side")
}
