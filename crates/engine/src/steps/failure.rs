//! Says why a step failed, and what would let it succeed.

use audit::Tally;
use common::{
    Error,
    name::Name,
    text::{count, shortened},
};

/// How many refusals a message names.
const MAX_REFUSALS: usize = 3;
/// How much of the command's last line a message quotes, in characters.
const MAX_QUOTED_CHARACTERS: usize = 300;

/// How a step's command ended.
pub(super) struct Ending {
    /// The sandbox that it ran in, whose log is kept.
    pub sandbox: Name,
    pub status: u8,
    /// The last line of its errors, or else of its output.
    pub last_line: Option<String>,
    pub tally: Tally,
}

impl Ending {
    /// Says whether its result can be trusted. A shell may go on after a limit has ended one of its
    /// commands, so the status alone does not tell.
    pub(super) fn is_success(&self) -> bool {
        self.status == 0 && self.tally.limits.is_empty()
    }

    /// Lists what it asked the network for and did not get.
    pub(super) fn refusals(&self) -> Vec<String> {
        let Tally { refused, unreachable, .. } = &self.tally;
        let refused = refused.values().map(|(first, _)| format!("refused: {}", first.describe(0)));
        let unreachable =
            unreachable.iter().map(|(host, reason)| format!("cannot reach {host}: {reason}"));
        first_few(refused.chain(unreachable).collect())
    }

    /// Describes the failure of a command that is no success.
    pub(super) fn error(&self) -> Error {
        let log = format!("`cofferdam log -s {}` shows what it did", self.sandbox);
        if let Some((limit, value)) = self.tally.limits.first_key_value() {
            return Error::new(format!("the command hit the {limit} limit of {value}"))
                .hint(format!("raise that with --{limit}, and start again; {log}"));
        }
        let mut cause = format!("the command ended with status {}", self.status);
        if let Some(line) = &self.last_line {
            cause += &format!(" ({})", shortened(line.trim(), MAX_QUOTED_CHARACTERS));
        }
        let mut reasons = self.refusals();
        if reasons.is_empty() {
            reasons = self.withheld_releases();
        }
        let cure = if reasons.is_empty() { "correct it" } else { "allow what it needs" };
        reasons.insert(0, cause);
        Error::new(reasons.join("; ")).hint(format!("{cure}, and start again; {log}"))
    }

    fn withheld_releases(&self) -> Vec<String> {
        let describe = |(package, (reason, remedy)): (&String, &(String, Option<String>))| {
            let remedy = remedy.as_ref().map(|remedy| format!("; allow it with {remedy}"));
            format!("withheld a release of {package}: {reason}{}", remedy.unwrap_or_default())
        };
        first_few(self.tally.withheld.iter().map(describe).collect())
    }
}

fn first_few(mut reasons: Vec<String>) -> Vec<String> {
    if reasons.len() > MAX_REFUSALS {
        let others = reasons.split_off(MAX_REFUSALS).len();
        reasons.push(format!("and {}", count(others, "other")));
    }
    reasons
}

/// Puts a step's title before the cause of its failure.
pub(super) fn in_step(title: &str, mut error: Error) -> Error {
    error.cause = format!("{title}: {}", error.cause);
    error
}
