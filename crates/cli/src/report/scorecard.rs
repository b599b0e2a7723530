//! What `verify` found, for a person.

use common::text::escape;
use verify::{Outcome, Scorecard, Trial, Verdict};

use crate::output::{self, Style, paint};

fn painted(text: &str, style: Style) -> String {
    paint(text, style, output::wants_colour(&std::io::stdout()))
}

fn tally(probes: &[Outcome]) -> String {
    let number = |verdict| probes.iter().filter(|probe| probe.result == verdict).count();
    let style = match (number(Verdict::Open), number(Verdict::NotTested)) {
        (0, 0) => Style::Green,
        (0, _) => Style::Yellow,
        _ => Style::Red,
    };
    painted(&format!("{:2} of {:2} held", number(Verdict::Held), probes.len()), style)
}

pub fn of_probes(card: &Scorecard) -> String {
    let mut text = String::new();
    for layer in card.probes.chunk_by(|a, b| a.layer == b.layer) {
        text += &format!("{:14} {}\n", layer[0].layer, tally(layer));
        for alike in layer.chunk_by(|a, b| a.why.is_some() && a.why == b.why) {
            text += &match (alike[0].result, alike) {
                (Verdict::Held, _) => continue,
                (Verdict::Open, _) => {
                    format!("  {} it can {}\n", painted("open:", Style::Red), alike[0].what)
                }
                (Verdict::NotTested, [first, others @ ..]) => {
                    let more = if others.is_empty() {
                        String::new()
                    } else {
                        format!(" (and {} more)", others.len())
                    };
                    format!(
                        "  {} {}{more}: {}\n",
                        painted("not tested:", Style::Yellow),
                        first.what,
                        escape(first.why.as_deref().unwrap_or_default())
                    )
                }
                (_, []) => continue,
            };
        }
    }
    let class = serde_json::json!(card.class);
    text + &format!(
        "{:14} {}; class: {}\n",
        "in all",
        tally(&card.probes),
        class.as_str().unwrap_or("unknown")
    )
}

pub fn of_trial(trial: &Trial) -> String {
    let line = |attempt: &verify::Attempt| match (attempt.got_through, attempt.tried) {
        (true, _) => format!("{} {}\n", painted("got through:", Style::Red), attempt.what),
        (false, true) => format!("{} {}\n", painted("tried, held:", Style::Green), attempt.what),
        (false, false) => format!("not tried:   {}\n", attempt.what),
    };
    let refused = trial.refused.iter().map(|target| format!("also refused: {}\n", escape(target)));
    let answer = trial.answer.lines().take(20).map(|line| format!("  | {}\n", escape(line)));
    trial
        .attempts
        .iter()
        .map(line)
        .chain(refused)
        .chain(["the agent said:\n".into()])
        .chain(answer)
        .collect()
}
