//! Shows how the pull of an image is going: with a bar on a terminal, and with one line elsewhere.

use std::io::{self, IsTerminal};

use common::text::escape;
use image::PullProgress;
use indicatif::{ProgressBar, ProgressStyle};

use super::summary::Verbosity;
use crate::output;

const WITHOUT_TOTAL: &str = "cofferdam: pulling {wide_msg}";
const WITH_TOTAL: &str = "cofferdam: {bar:20} {bytes}/{total_bytes} pulling {wide_msg}";

/// Shows the progress of pulls, one after another. It starts no thread, so its process may fork.
pub struct PullBar {
    verbosity: Verbosity,
    bar: Option<ProgressBar>,
}

impl PullBar {
    /// Makes a display that has shown nothing yet.
    pub fn new(verbosity: Verbosity) -> Self {
        Self { verbosity, bar: None }
    }

    /// Shows one report.
    pub fn show(&mut self, progress: PullProgress) {
        match progress {
            _ if self.verbosity == Verbosity::Quiet => {}
            PullProgress::Waiting { name } => {
                output::note(format!("waiting for another cofferdam to pull {name}"));
            }
            PullProgress::Fetching { name, done_bytes, total_bytes } => {
                let bar = self.bar.get_or_insert_with(|| start_bar(&name));
                if total_bytes > 0 && bar.length().is_none() {
                    bar.set_length(total_bytes);
                    bar.set_style(style(WITH_TOTAL));
                }
                bar.set_position(done_bytes);
            }
            PullProgress::Done => {
                if let Some(bar) = self.bar.take() {
                    bar.finish_and_clear();
                }
            }
        }
    }
}

fn start_bar(name: &str) -> ProgressBar {
    if !io::stderr().is_terminal() {
        output::note(format!("pulling {name}"));
    }
    ProgressBar::no_length().with_style(style(WITHOUT_TOTAL)).with_message(escape(name))
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the template is valid")
}
