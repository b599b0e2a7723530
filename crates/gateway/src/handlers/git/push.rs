//! Judges a push before any of it is sent. The protocol does not say whether an update is forced, so
//! the push is saved to a file and the host's git looks at its commits.

use std::{
    fs::File,
    io::{Seek, Write},
};

use audit::Event;
use common::Context as _;
use http_body_util::BodyExt;
use hyper::header;
use policy::{RefChange, Refusal};

use super::{
    approval,
    logins::github_login,
    wire::{Commands, Update},
};
use crate::{
    blocking::run_blocking,
    body::{self, Upload},
    context::{host_services::GitRemote, shared::Context},
    failure::Failure,
    http::{
        exchange::Exchange,
        reply::{self, Reply},
    },
};

const MAX_PUSH_BYTES: u64 = 2 << 30;
/// The action that an error of the temporary file names.
const SAVE: &str = "keep the push aside";

/// The decision on a whole push.
pub(super) enum PushVerdict {
    /// Each update is allowed and has been logged. The exchange's body is ready to be sent.
    Accepted,
    /// At least one update is refused. This reply tells git so, in its own protocol.
    Rejected(Reply),
}

/// Reads a push from the exchange, and judges each update of a ref in it.
pub(super) async fn judge(
    remote: &GitRemote,
    exchange: &mut Exchange<'_>,
) -> Result<PushVerdict, Failure> {
    let context = &exchange.caller.context;
    let mut file = save_to_file(exchange).await?;
    let commands = Commands::read(&mut file)
        .map_err(|error| Failure::forbidden(format!("the push cannot be checked: {error}")))?;
    let mut verdicts = judge_updates(&commands.updates, &file, remote, context).await?;
    if verdicts.iter().all(Result::is_ok) {
        for (update, verdict) in commands.updates.iter().zip(&mut verdicts) {
            match approval::authorize(exchange.caller, remote, update, apparent_change(update))
                .await
            {
                Ok(()) => {}
                Err(Failure::Refused(refusal)) => {
                    *verdict = Err(refusal);
                    break;
                }
                Err(failure) => return Err(failure),
            }
        }
    }
    if verdicts.iter().any(Result::is_err) {
        return Ok(PushVerdict::Rejected(reject(&commands, verdicts, exchange)));
    }

    file.rewind().cannot(SAVE)?;
    exchange.upload = Upload::Streaming(body::from_reader(tokio::fs::File::from_std(file)));
    for Update { old, new, reference } in commands.updates {
        context.record(Event::Pushed { remote: remote.url.clone(), reference, old, new })?;
    }
    Ok(PushVerdict::Accepted)
}

/// Moves the request's body into a temporary file, and states its length in the head.
async fn save_to_file(exchange: &mut Exchange<'_>) -> Result<File, Failure> {
    if exchange.head.headers.contains_key(header::CONTENT_ENCODING) {
        return Err(Failure::forbidden("the push cannot be checked: it is compressed"));
    }
    let mut file = exchange.caller.context.host_services.scratch_file()?;
    let mut body = exchange.upload.take();
    let mut size = 0;
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|error| Failure::from_error(&error))?;
        let chunk = frame.into_data().unwrap_or_default();
        size += chunk.len() as u64;
        if size > MAX_PUSH_BYTES {
            return Err(Failure::forbidden("the push is over 2 GiB"));
        }
        file.write_all(&chunk).cannot(SAVE)?;
    }
    exchange.head.headers.remove(header::TRANSFER_ENCODING);
    exchange.head.headers.insert(header::CONTENT_LENGTH, size.into());
    file.rewind().cannot(SAVE)?;
    Ok(file)
}

/// Returns a verdict for each update, in which one that the user can approve counts as allowed.
/// `pack` is positioned at the pushed objects.
async fn judge_updates(
    updates: &[Update],
    pack: &File,
    remote: &GitRemote,
    context: &Context,
) -> Result<Vec<Result<(), Refusal>>, Failure> {
    let settings = context.settings();
    let check = |update: &Update, change| {
        settings.rules.bounds.check_push(&update.reference, change)?;
        if approval::is_approvable(context, remote, update, change) {
            return Ok(());
        }
        settings.git.check_push(&update.reference, change)
    };
    let mut verdicts: Vec<_> =
        updates.iter().map(|update| check(update, apparent_change(update))).collect();
    if verdicts.iter().any(Result::is_err) {
        return Ok(verdicts);
    }

    // These updates are allowed only if they are not forced, which their commits have to show.
    let mut doubtful = Vec::new();
    let mut moves = Vec::new();
    for (position, update) in updates.iter().enumerate() {
        if apparent_change(update) == RefChange::Advance
            && let Err(refusal_if_forced) = check(update, RefChange::Overwrite)
        {
            doubtful.push((position, refusal_if_forced));
            moves.push((update.old.clone(), update.new.clone()));
        }
    }
    if doubtful.is_empty() {
        return Ok(verdicts);
    }

    let services = context.host_services.clone();
    let login = github_login(remote, &context.vault).await.map(|(login, _)| login);
    let remote = remote.clone();
    let pack = pack.try_clone().cannot(SAVE)?;
    let advances =
        run_blocking(move || services.git_advances(&remote, login, pack, &moves)).await?;
    for (index, (position, refusal_if_forced)) in doubtful.into_iter().enumerate() {
        if advances.get(index) != Some(&true) {
            verdicts[position] = Err(refusal_if_forced);
        }
    }
    Ok(verdicts)
}

/// Returns what an update does as far as its command shows. An advance may yet turn out to be forced.
fn apparent_change(update: &Update) -> RefChange {
    if update.deletes() {
        RefChange::Delete
    } else if update.creates() {
        RefChange::Create
    } else {
        RefChange::Advance
    }
}

/// Logs each refusal, and makes the reply that turns the whole push down.
fn reject(
    commands: &Commands,
    verdicts: Vec<Result<(), Refusal>>,
    exchange: &Exchange<'_>,
) -> Reply {
    let mut reasons = Vec::new();
    for verdict in verdicts {
        let Err(refusal) = verdict else {
            reasons.push("cofferdam refused another ref of this push".to_owned());
            continue;
        };
        reasons.push(match refusal.advice() {
            Some(advice) => format!("cofferdam: {refusal}; the user can allow it with {advice}"),
            None => format!("cofferdam: {refusal}"),
        });
        exchange.caller.report(Some(&exchange.request), &refusal.into());
    }
    let report = body::from_bytes(commands.rejection(&reasons));
    reply::ok("application/x-git-receive-pack-result", report)
}
