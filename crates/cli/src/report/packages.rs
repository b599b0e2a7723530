//! What a sandbox installed, in words.

use std::time::SystemTime;

use audit::{Package, Tally};
use common::text::count;
use policy::in_words;

use crate::summary::labelled;

pub fn age(package: &Package) -> String {
    let published =
        package.published.as_deref().and_then(|time| humantime::parse_rfc3339(time).ok());
    published.map_or("no date".into(), |time| {
        in_words(SystemTime::now().duration_since(time).unwrap_or_default())
    })
}

fn advisories(package: &Package) -> &[String] {
    package.advisories.as_deref().unwrap_or_default()
}

pub fn notes(package: &Package) -> Vec<String> {
    let marks = [
        (!package.existing, "new"),
        (package.install_scripts, "install scripts"),
        (!package.verified && package.ecosystem != "go", "no hash from the registry"),
    ];
    marks
        .into_iter()
        .filter(|(applies, _)| *applies)
        .map(|(_, mark)| mark.to_owned())
        .chain(advisories(package).iter().cloned())
        .collect()
}

/// The checks that did not run.
pub fn gaps(tally: &Tally) -> Vec<String> {
    let number = |test: fn(&Package) -> bool| {
        Some(tally.packages.values().filter(|package| test(package)).count())
            .filter(|number| *number > 0)
    };
    let undated = number(|package| package.published.is_none()).map(|number| {
        format!("the age of {}: the registry gives no dates", count(number, "package"))
    });
    let unchecked = number(|package| package.advisories.is_none()).map(|number| {
        format!(
            "{} for malware: no OSV records are loaded (packages.advisories)",
            count(number, "package")
        )
    });
    undated.into_iter().chain(unchecked).map(|gap| format!("not checked: {gap}")).collect()
}

pub fn summary_lines(tally: &Tally, most: usize) -> Vec<String> {
    let all = || tally.packages.values();
    let mut lines = Vec::new();
    if !tally.packages.is_empty() {
        let (new, scripted) = (
            all().filter(|package| !package.existing).count(),
            all().filter(|package| package.install_scripts).count(),
        );
        lines.push(format!("packages: {} fetched, {new} new to the project, {scripted} with install scripts; see cofferdam packages", tally.packages.len()));
    }
    let vulnerable: Vec<_> = all()
        .filter(|package| !advisories(package).is_empty())
        .map(|package| format!("{}: {}", package.label(), advisories(package).join(", ")))
        .collect();
    lines.extend(labelled("vulnerable", vulnerable.into_iter(), most));
    // Where an older release served, the one that was passed over was seldom wanted.
    let was_fetched =
        |name: &String| all().any(|package| package.label().starts_with(&format!("{name}@")));
    let is_crowded = tally.withheld.len() > most / 2;
    let (served, missing): (Vec<_>, Vec<_>) =
        tally.withheld.iter().partition(|(name, _)| is_crowded && was_fetched(name));
    let in_full = missing.into_iter().map(|(_, (reason, remedy))| {
        format!(
            "{reason}{}",
            remedy.as_ref().map(|remedy| format!("; allow it with {remedy}")).unwrap_or_default()
        )
    });
    lines.extend(labelled("passed over", in_full, most));
    lines.extend((!served.is_empty()).then(|| {
        format!(
            "passed over: some releases of {}; see cofferdam log",
            count(served.len(), "package")
        )
    }));
    lines.extend(gaps(tally));
    lines
}

/// Each with whether it needs a look. Those come first.
pub fn review_lines(tally: &Tally) -> Vec<(String, bool)> {
    let line = |package: &Package| {
        let warns = !advisories(package).is_empty() || package.install_scripts && !package.existing;
        (format!("{}  {}  {}", package.label(), age(package), notes(package).join(", ")), warns)
    };
    let mut lines: Vec<_> = tally.packages.values().map(line).collect();
    lines.sort_by_key(|(_, warns)| !warns);
    summary_lines(tally, usize::MAX).into_iter().map(|line| (line, false)).chain(lines).collect()
}
