//! Sends the next events of one log to its collector.

use std::{
    env,
    fs::{self, File},
    io::{self, BufRead, BufReader, Seek, SeekFrom},
    path::Path,
};

use audit::{Origin, to_ocsf, to_otlp};
use common::{Context, Error, Result};
use gateway::session::{SendError, Session};
use policy::CollectorUrl;

use crate::store::{Collector, Progress, log_owner};

/// How much of a log goes into one request. It is several times larger there.
const BATCH_BYTES: u64 = 128 << 10;
const LOGS_PATH: &str = "/v1/logs";

/// Describes where the `log` of a sandbox of this `project` was written.
pub fn origin_of(log: &Path, project: &Path) -> Origin {
    Origin {
        machine: rustix::system::uname().nodename().to_string_lossy().into_owned(),
        uid: rustix::process::getuid().as_raw(),
        user: env::var("USER").ok(),
        project: project.to_string_lossy().into_owned(),
        sandbox: log_owner(log).map(|name| name.to_string()).unwrap_or_default(),
        log: log.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
    }
}

/// Some whole lines of a log that its collector has not taken.
pub(super) struct Batch {
    lines: Vec<Vec<u8>>,
    progress: Progress,
    /// Whether it reaches to where the log ended.
    pub is_last: bool,
}

impl Batch {
    /// Reads the next batch. Returns `None` if the collector has taken all that there is.
    pub(super) fn read(log: &Path, collector: &Collector) -> Result<Option<Self>> {
        let mut file = match File::open(log) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => BufReader::new(opened.cannot_at("read", log)?),
        };
        let length = file.get_ref().metadata().cannot_at("read", log)?.len();
        let progress = Progress::load(log, &collector.url, length);
        file.seek(SeekFrom::Start(progress.bytes)).cannot_at("read", log)?;

        let mut lines = Vec::new();
        let mut bytes = 0;
        while bytes < BATCH_BYTES {
            let mut line = Vec::new();
            bytes += file.read_until(b'\n', &mut line).cannot_at("read", log)? as u64;
            if line.pop() != Some(b'\n') {
                break;
            }
            lines.push(line);
        }
        Ok((!lines.is_empty()).then_some(Self { lines, progress, is_last: bytes < BATCH_BYTES }))
    }

    /// Sends it, and notes that once the collector has taken it. Returns how many events it had.
    pub(super) fn send(
        self,
        log: &Path,
        collector: &Collector,
        session: &Session,
    ) -> Result<usize> {
        let Self { lines, mut progress, .. } = self;
        let origin = origin_of(log, &collector.project);
        let mut events = Vec::new();
        for line in &lines {
            progress.bytes += line.len() as u64 + 1;
            progress.records += 1;
            events.push(to_ocsf(line, progress.records, &origin));
        }
        post(session, collector, to_otlp(&events, &origin))?;
        progress.save(log)?;
        Ok(lines.len())
    }
}

fn post(session: &Session, collector: &Collector, body: String) -> Result<()> {
    let url = logs_url(&collector.url);
    let reason = match session.post_json(&url, &read_headers(collector)?, body) {
        Ok(200..300) => return Ok(()),
        // The reply's text is left out, since it could repeat the login.
        Ok(status) => format!("it answered with status {status}"),
        Err(
            SendError::Refused(reason)
            | SendError::UntrustedCertificate(reason)
            | SendError::Unreachable(reason),
        ) => reason,
    };
    Err(Error::new(format!("cannot send the log to {url}: {reason}")))
}

/// A collector's base address has the path for logs added, as in OpenTelemetry's own programs.
fn logs_url(url: &CollectorUrl) -> String {
    let base = url.as_str().trim_end_matches('/');
    format!("{}{LOGS_PATH}", base.strip_suffix(LOGS_PATH).unwrap_or(base))
}

/// They are read for each request, so that a login can be renewed meanwhile.
fn read_headers(collector: &Collector) -> Result<Vec<(String, String)>> {
    let Some(path) = &collector.headers else { return Ok(Vec::new()) };
    if !collector.url.is_private_channel() {
        return Err(Error::new(format!(
            "the headers in {path} are not sent to {}: a secret leaves this machine only over HTTPS",
            collector.url
        )));
    }
    let text = fs::read_to_string(path).cannot_at("read", path)?;
    let mut headers = Vec::new();
    for (index, line) in text.lines().enumerate().filter(|(_, line)| !line.trim().is_empty()) {
        let (name, value) = line.split_once(':').ok_or_else(|| {
            Error::new(format!("line {} of {path} is not `NAME: VALUE`", index + 1))
        })?;
        headers.push((name.trim().to_owned(), value.trim().to_owned()));
    }
    Ok(headers)
}
