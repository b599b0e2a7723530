//! Serves git's HTTP requests from a remote that the host reaches by ssh. Each request is one ssh
//! session: the server lists its refs, takes the request, answers it, and meets the end of its input.

use std::{
    io,
    process::{Child, Command, Stdio},
    time::Duration,
};

use common::Context;
use http_body_util::BodyExt;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader},
    net::unix::pipe::{Receiver, Sender},
    task::JoinHandle,
    time::timeout,
};

use super::{operation::Operation, wire};
use crate::{
    blocking::run_blocking,
    body::{self, Body},
    failure::Failure,
    http::{
        compression::decompress_body,
        exchange::Exchange,
        reply::{self, Reply},
    },
};

/// The longest wait for the list of refs. It leaves time to touch a security key.
const LISTING_TIMEOUT: Duration = Duration::from_secs(60);
/// The longest wait for ssh to say why it failed.
const ERROR_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_LISTING_BYTES: usize = 16 << 20;
const MAX_ERROR_BYTES: u64 = 4096;

/// Carries out one request over ssh, and returns the reply that an HTTP server would have given.
pub(super) async fn send(
    operation: &Operation,
    exchange: &mut Exchange<'_>,
) -> Result<Reply, Failure> {
    let command = ssh_command(operation, exchange).await?;
    exchange.log_request()?;
    let mut ssh = Ssh::spawn(command).cannot("run ssh")?;
    let (mut input, output, errors) = ssh.take_streams().cannot("talk to ssh")?;
    let mut output = BufReader::new(output);
    let first_error = tokio::spawn(read_first_error(errors));
    let Ok(Ok(listing)) = timeout(LISTING_TIMEOUT, read_listing(&mut output)).await else {
        return Err(ssh_failure(first_error).await);
    };

    let service = operation.service.name();
    if operation.lists_refs {
        // A flush tells the server that nothing is wanted, so that it exits without an error.
        let _ = input.write_all(wire::FLUSH).await;
        let title = wire::line(format!("# service={service}\n"));
        let advertisement = body::from_bytes([&title, wire::FLUSH, &listing].concat());
        return Ok(reply::ok(&format!("application/x-{service}-advertisement"), advertisement));
    }
    let request = decompress_body(&mut exchange.head.headers, exchange.upload.take())?;
    tokio::spawn(write_request(request, input));
    let result = body::with_guard(body::from_reader(output), ssh);
    Ok(reply::ok(&format!("application/x-{service}-result"), result))
}

async fn ssh_command(
    operation: &Operation,
    exchange: &mut Exchange<'_>,
) -> Result<Command, Failure> {
    let protocol = exchange.head.headers.get("git-protocol");
    let version_2 = protocol.is_some_and(|value| value == "version=2");
    let services = exchange.caller.context.host_services.clone();
    let remote = operation.remote.clone();
    let service = operation.service.name();
    let command = run_blocking(move || services.git_over_ssh(&remote, service, version_2)).await?;
    Ok(command)
}

/// A running ssh. Dropping it kills the process.
struct Ssh(Child);

impl Ssh {
    fn spawn(mut command: Command) -> io::Result<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Ok(Self(command.spawn()?))
    }

    /// Returns its input, its output and its errors.
    fn take_streams(&mut self) -> io::Result<(Sender, Receiver, Receiver)> {
        let missing = || io::Error::from(io::ErrorKind::BrokenPipe);
        let input = self.0.stdin.take().ok_or_else(missing)?;
        let output = self.0.stdout.take().ok_or_else(missing)?;
        let errors = self.0.stderr.take().ok_or_else(missing)?;
        Ok((
            Sender::from_owned_fd(input.into())?,
            Receiver::from_owned_fd(output.into())?,
            Receiver::from_owned_fd(errors.into())?,
        ))
    }
}

impl Drop for Ssh {
    fn drop(&mut self) {
        // A killed process ends at once, so this does not hold up the gateway.
        if self.0.kill().is_ok() {
            let _ = self.0.wait();
        }
    }
}

/// Reads the packets with which the server lists its refs, up to and including the flush.
async fn read_listing(output: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let mut listing = Vec::new();
    while listing.len() < MAX_LISTING_BYTES {
        let header = output.read_u32().await?.to_be_bytes();
        listing.extend(header);
        let Some(length) = wire::payload_length(header)? else { return Ok(listing) };
        let start = listing.len();
        listing.resize(start + length, 0);
        output.read_exact(&mut listing[start..]).await?;
    }
    Err(io::ErrorKind::FileTooLarge.into())
}

async fn write_request(mut request: Body, mut input: Sender) {
    while let Some(Ok(frame)) = request.frame().await {
        let chunk = frame.into_data().unwrap_or_default();
        if input.write_all(&chunk).await.is_err() {
            return;
        }
    }
}

/// Reads ssh's errors to their end, so that it never blocks on them, and returns the first line that
/// is more than a warning.
async fn read_first_error(mut errors: Receiver) -> Option<String> {
    let mut start = Vec::new();
    let _ = (&mut errors).take(MAX_ERROR_BYTES).read_to_end(&mut start).await;
    let _ = tokio::io::copy(&mut errors, &mut tokio::io::sink()).await;
    let text = String::from_utf8_lossy(&start);
    let mut lines = text.lines().map(str::trim);
    let first = lines.find(|line| !line.is_empty() && !line.starts_with("Warning"))?;
    Some(first.trim_end_matches('.').to_owned())
}

async fn ssh_failure(first_error: JoinHandle<Option<String>>) -> Failure {
    let reason = match timeout(ERROR_TIMEOUT, first_error).await {
        Ok(Ok(Some(line))) => line,
        _ => "no answer".to_owned(),
    };
    Failure::unreachable(format!("ssh on the host failed: {reason}"))
}
