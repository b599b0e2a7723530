//! Puts the rows of all topics in order, and lays them out.

use common::text::escape;
use engine::ops::Survey;
use policy::Policy;

use super::{
    files, github, limits, network, organisation,
    rows::{Row, RowBuilder},
};
use crate::{
    folders::Folders,
    output::{Colour, Style},
};

/// Lists all that a sandbox under `policy` could do.
pub fn rows(folders: Folders<'_>, policy: &Policy, survey: &Survey) -> Vec<Row> {
    let mut builder = RowBuilder { policy, rows: Vec::new() };
    files::add_files(&mut builder, folders, survey);
    files::add_secrets(&mut builder, folders, survey);
    files::add_variables(&mut builder);
    network::add_network(&mut builder);
    network::add_credentials(&mut builder);
    network::add_git(&mut builder, survey);
    github::add_github(&mut builder, survey);
    network::add_tools(&mut builder);
    network::add_packages(&mut builder, survey);
    limits::add_limits(&mut builder, survey);
    organisation::add_audit(&mut builder);
    organisation::add_bounds(&mut builder);
    builder.rows
}

/// Returns the rows as text, with each topic named once, and then the warnings.
pub fn render(rows: &[Row], warnings: &[String], colour: Colour) -> String {
    let mut text = String::new();
    let mut previous_topic = None;
    for row in rows {
        let is_new_topic = previous_topic != Some(row.topic);
        previous_topic = Some(row.topic);
        let heading = if is_new_topic { format!("{:?}", row.topic) } else { String::new() };
        let heading = colour.paint(&format!("{heading:11}"), Style::Bold);
        let source = colour.paint(&format!("[{}]", escape(&row.source)), Style::Cyan);
        text += &format!("{heading} {}  {source}\n", escape(&row.what));
    }
    for warning in warnings {
        text += &colour.paint(&format!("warning: {}", escape(warning)), Style::Yellow);
        text.push('\n');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::explain::{
        host::Host,
        testing::{FakeHost, policy_from, sample_policy},
    };

    fn lines(policy: &Policy) -> Vec<String> {
        let host = FakeHost::new();
        let rows = rows(host.folders(), policy, &host.survey(policy).unwrap());
        render(&rows, &[], Colour::Off).lines().map(String::from).collect()
    }

    #[test]
    fn each_power_is_listed_with_its_setting() {
        assert_eq!(
            lines(&sample_policy()),
            [
                "Files       a private copy of ~/project, with its git history  [default]",
                "            reads the system: /usr, /etc, /opt and the like  [default]",
                "            reads toolchains: ~/tools  [default]",
                "            uses caches, without changing yours: ~/.cache  [default]",
                "            reads ~/data  [files.read, user config]",
                "            does not see src/deep  [files.hide, cofferdam.toml]",
                "Secrets     masked: .env (A_KEY)  [default]",
                "Network     asks before POST api.test/pulls  [network.ask, user config]",
                "            never reaches ads.test  [network.deny, cofferdam.toml]",
                "            nothing else  [network.unknown, default]",
                "Credentials forge, from the command touch, on GET api.test/**  \
                 [credentials.forge, user config]",
                "Git         pushes * on https://git.test/demo  [git.push, user config]",
                "Limits      memory 1GiB, checked by cofferdam, so it can be exceeded briefly  \
                 [limits.memory, user config]",
                "            processes 4096, enforced by the kernel  [limits.processes, default]",
            ]
        );
    }

    #[test]
    fn the_last_network_row_says_what_becomes_of_other_hosts() {
        for (config, expected) in [
            ("", "Network     no rule allows any host  [network.unknown, default]"),
            ("network.unknown = 'ask'", "Network     asks about everything  ["),
            ("network = { unknown = 'ask', allow = ['a.test'] }", " asks about anything else  ["),
        ] {
            let lines = lines(&policy_from(config));
            assert!(lines.iter().any(|line| line.contains(expected)), "{lines:#?}");
        }
    }
}
