//! Shows how a sandbox's start is going. A slow snapshot gets a bar on a terminal, and one line
//! elsewhere.

use std::io::{self, IsTerminal};

use engine::protocol::Update;
use indicatif::{ProgressBar, ProgressStyle};
use policy::Size;

use super::{steps, summary::Verbosity};
use crate::output;

/// Shows the updates that arrive while a sandbox starts. Dropping it removes its bar.
pub struct StartProgress {
    verbosity: Verbosity,
    /// It is made at the first report of progress, so that a quick start shows nothing.
    bar: Option<ProgressBar>,
}

impl StartProgress {
    /// Makes a display that has shown nothing yet.
    pub fn new(verbosity: Verbosity) -> Self {
        Self { verbosity, bar: None }
    }

    /// Shows one update. A notice is shown even with `--quiet`.
    pub fn show(&mut self, update: Update) {
        match update {
            Update::Notice(text) => {
                self.clear();
                output::warning(text);
            }
            Update::Step(event) => {
                self.clear();
                steps::show(event, self.verbosity);
            }
            Update::Progress(_) if self.verbosity == Verbosity::Quiet => {}
            Update::Progress(progress) => {
                let bar = self.bar.get_or_insert_with(|| start_bar(progress.expected));
                bar.set_message(Size(progress.copied_bytes).rounded());
                bar.set_position(progress.entries);
            }
        }
    }

    fn clear(&mut self) {
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
        }
    }
}

impl Drop for StartProgress {
    fn drop(&mut self) {
        self.clear();
    }
}

/// Starts a bar. `expected_files` is 0 for a project's first snapshot, whose size is not known.
fn start_bar(expected_files: u64) -> ProgressBar {
    if !io::stderr().is_terminal() {
        output::note("taking a snapshot of the project");
    }
    let template = match expected_files {
        0 => "{spinner} cofferdam: first snapshot: {human_pos} files, {msg} copied",
        _ => "cofferdam: snapshot {bar:30} {human_pos}/{human_len} files, {msg} copied",
    };
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    ProgressBar::new(expected_files).with_style(style)
}
