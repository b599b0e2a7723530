//! Secrets that lie in the project. Their files never enter the snapshot: a sandbox gets a copy with
//! placeholders, or nothing.

mod entries;
mod files;
mod git;
mod values;

use std::ops::Range;

use policy::{Placeholders, Secret};

use self::entries::{Entry, Format};
pub(crate) use self::files::{LARGEST_BYTES, Suspect, is_fixture};
pub use self::values::secrets_in_variable;

/// A file that holds secrets among other settings.
pub(crate) struct Mixed {
    format: Format,
    text: String,
    /// It was not UTF-8, so each character of `text` stands for one byte.
    is_bytes: bool,
    entries: Vec<Entry>,
}

impl Mixed {
    fn parse(format: Format, bytes: &[u8]) -> Self {
        let utf8 = String::from_utf8(bytes.to_vec()).ok();
        let is_bytes = utf8.is_none();
        let text = utf8.unwrap_or_else(|| bytes.iter().copied().map(char::from).collect());
        let mut entries = entries::parse(format, &text);
        match format {
            Format::Git => entries = git::logins(&text, &entries),
            _ => values::mark(format, &text, &mut entries),
        }
        Self { format, text, is_bytes, entries }
    }

    /// Each with its key.
    pub(crate) fn secrets(&self) -> impl Iterator<Item = (&str, Secret)> {
        let secret = |part: &Range<usize>| Secret::new(&self.text[part.clone()]);
        self.entries.iter().flat_map(move |entry| {
            entry.secrets.iter().map(move |part| (&*entry.key, secret(part)))
        })
    }

    /// A secret that `shown` holds already stays as it is.
    pub(crate) fn masked(&self, placeholders: &Placeholders, shown: &[u8]) -> Vec<u8> {
        let shown = Self::parse(self.format, shown);
        let edit = |entry: &Entry| match self.format {
            Format::Git => (entry.whole.clone(), String::new()),
            _ if shown
                .entries
                .iter()
                .any(|other| other.key == entry.key && shown.value(other) == self.value(entry)) =>
            {
                (entry.value.clone(), self.value(entry).to_owned())
            }
            _ => (entry.value.clone(), self.masked_value(entry, placeholders)),
        };
        self.encode(splice(
            &self.text,
            0..self.text.len(),
            self.entries.iter().filter(|entry| !entry.secrets.is_empty()).map(edit),
        ))
    }

    /// `edited` with a real value wherever a key still has exactly the value that it was given. A
    /// placeholder under another key, or in a changed URL, stays one. Also names the keys that lose theirs.
    pub(crate) fn restore(
        &self,
        placeholders: &Placeholders,
        edited: &[u8],
    ) -> (Vec<u8>, Vec<String>) {
        let edited = Self::parse(self.format, edited);
        let own: Vec<_> = self
            .entries
            .iter()
            .filter(|entry| !entry.secrets.is_empty())
            .map(|entry| (entry, self.masked_value(entry, placeholders)))
            .collect();
        let edit = |entry: &Entry| {
            let (real, _) = own
                .iter()
                .find(|(real, masked)| real.key == entry.key && masked == edited.value(entry))?;
            // With its own quotes, which the placeholder may have done without.
            Some((entry.whole.clone(), self.text[real.whole.clone()].to_owned()))
        };
        let text =
            splice(&edited.text, 0..edited.text.len(), edited.entries.iter().filter_map(edit));
        let lost = own
            .iter()
            .filter(|(real, _)| !text.contains(self.value(real)))
            .map(|(real, _)| real.key.clone())
            .collect();
        (edited.encode(text), lost)
    }

    fn value(&self, entry: &Entry) -> &str {
        &self.text[entry.value.clone()]
    }

    fn masked_value(&self, entry: &Entry, placeholders: &Placeholders) -> String {
        let edit = |part: &Range<usize>| {
            (part.clone(), placeholders.of(&Secret::new(&self.text[part.clone()])))
        };
        splice(&self.text, entry.value.clone(), entry.secrets.iter().map(edit))
    }

    fn encode(&self, text: String) -> Vec<u8> {
        if self.is_bytes { text.chars().map(|c| c as u8).collect() } else { text.into_bytes() }
    }
}

/// `edits` are in order, and lie within `within`.
fn splice(
    text: &str,
    within: Range<usize>,
    edits: impl Iterator<Item = (Range<usize>, String)>,
) -> String {
    let (mut spliced, mut copied) = (String::new(), within.start);
    for (part, instead) in edits {
        spliced += &text[copied..part.start];
        spliced += &instead;
        copied = part.end;
    }
    spliced + &text[copied..within.end]
}

/// What a file turned out to hold.
pub(crate) enum Holding {
    Mixed(Mixed),
    /// A key or a login, or something that cannot be read to tell.
    Whole,
}

/// A file from outside the project, with placeholders for its secrets. `None` if it is a key or a
/// login. `is_settings` says that it has keys and values, whatever its name.
pub fn masked_copy(
    path: &std::path::Path,
    bytes: Vec<u8>,
    is_settings: bool,
    placeholders: &Placeholders,
) -> Option<Vec<u8>> {
    let suspect = Suspect::of(path).or(is_settings.then_some(Suspect::Mixed(Format::Dotenv)));
    match suspect.and_then(|suspect| suspect.examine(Some(&bytes), || false)) {
        Some(Holding::Mixed(mixed)) => Some(mixed.masked(placeholders, b"")),
        Some(Holding::Whole) => None,
        None => Some(bytes),
    }
}

/// The value of one key of a `.env` file. Of two, the last counts.
pub fn dotenv_value(content: &[u8], key: &str) -> Option<Secret> {
    let file = Mixed::parse(Format::Dotenv, content);
    file.entries.iter().rfind(|entry| entry.key == key).map(|entry| Secret::new(file.value(entry)))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    const PLACEHOLDERS: Placeholders = Placeholders([7; 32]);

    /// In `marked`, each secret is between « and ».
    #[track_caller]
    fn assert_masks(format: Format, marked: &str) {
        let plain = marked.replace(['«', '»'], "");
        let expected =
            marked.split(['«', '»']).enumerate().map(|(position, part)| match position % 2 {
                0 => part.to_owned(),
                _ => PLACEHOLDERS.of(&Secret::new(part)),
            });
        let file = Mixed::parse(format, plain.as_bytes());
        let masked = file.masked(&PLACEHOLDERS, b"");
        assert_eq!(String::from_utf8_lossy(&masked), expected.collect::<String>(), "{marked}");
        assert_eq!(file.restore(&PLACEHOLDERS, &masked), (plain.into_bytes(), Vec::new()));
    }

    #[test]
    fn files_are_read_as_people_write_them() {
        let lines = [
            "\u{feff}API_KEY=«hunter2»",
            "export SESSION_SECRET = '«a b # c»' # keep safe",
            "PASSWORD=\"«say \\\"x\\\"»\"",
            "  GITHUB_TOKEN=«abc#def» # a comment",
            "jwtSecret: «yaml-style»",
            "# OLD_TOKEN=«commented-out»",
            "# it was «Zq8x7Lm2Pw9Rt4Yv6Bn1Kc3» until May",
            "SIGNING=`«two\nlines»`",
            "PEM=«-----BEGIN PRIVATE KEY-----\nZq8x7Lm2Pw9Rt4Yv\n-----END PRIVATE KEY-----»",
            "BROKEN_SECRET=«\"never closed»",
            "PORT=3000",
        ];
        for ending in ["\n", "\r\n", "\r"] {
            assert_masks(Format::Dotenv, &lines.join("\n").replace('\n', ending));
        }
    }

    #[test]
    fn what_the_application_needs_to_start_is_kept() {
        for text in [
            "PORT=3000\nDEBUG=true\nAUTH_ENABLED=true\nTOKEN_TTL=3600\nAPI_KEY=\nKEY_FILE=./dev.key\nAPI_TOKEN=${OTHER}",
            "AUTH_URL=https://login.example.test/oauth2/v1\nMODEL=claude-sonnet-4-5-20250929\nGIT_SHA=9f86d081884c7d659a2feaa0c55ad015",
            "DATABASE_URL=postgres://app:local-pw@localhost:5432/app\nPOSTGRES_PASSWORD=local-pw",
            "JAVA_HOME=/nix/store/9f86d081884c7d659a2feaa0c55ad015-jdk",
            "DB_HOST=127.0.0.1\nDB_PASSWORD=secret\nMAIL_HOST=mail.example.test\nMAIL_PASSWORD=«123456»",
            "DATABASE_URL=postgres://app:«p@ss/w0rd»@db.example.test/app?sslmode=require",
            "A=redis://:«shared-pw»@localhost\nB=redis://:«shared-pw»@cache.example.test",
            "HOOK=https://hooks.example.test/services/T01/«Zq8x7Lm2Pw9Rt4Yv6Bn1Kc3»\nMAPS=https://m.example.test/?key=«abc123»&v=2",
            "CONNECTION=Server=db.example.test;User Id=sa;Password=«pw1»;Encrypt=true",
            "OPENAI=«sk-proj-Zq8x7Lm2Pw9Rt4Yv6Bn1»\nPGPASSWORD=«x»",
        ] {
            assert_masks(Format::Dotenv, text);
        }
    }

    #[test]
    fn tokens_in_package_manager_and_git_config_go() {
        assert_masks(
            Format::Config,
            "registry=https://me:«pw»@npm.test/\n//npm.test/:_authToken=«abc»\n//b.test/:_authToken=${T}\nalways-auth=true",
        );
        assert_masks(
            Format::Config,
            "npmScopes:\n  a:\n    npmAuthToken: \"«abc»\"\nchecksum: 9f86d081884c7d659a2feaa0c55ad015",
        );
        assert_masks(
            Format::Config,
            "\"@a\" = { token = \"«abc»\", url = \"https://npm.test\" }\n\"//npm.test/:_auth\" \"«def»\"",
        );
        let config = "[remote \"a\"]\n\turl = https://me:pw@a.test/r\n[url \"https://ghp_Zq8x7Lm2Pw9Rt4Yv6@a.test\"]\n\
            [http]\n\textraHeader = Authorization: basic eDp5\n[remote \"b\"]\n\turl = ssh://git@b.test/r\n";
        let stripped = "[remote \"a\"]\n\turl = https://a.test/r\n[url \"https://a.test\"]\n\
            [http]\n\textraHeader = \n[remote \"b\"]\n\turl = ssh://git@b.test/r\n";
        assert_eq!(
            Mixed::parse(Format::Git, config.as_bytes()).masked(&PLACEHOLDERS, b""),
            stripped.as_bytes()
        );
    }

    #[test]
    fn a_real_value_returns_only_under_its_own_key() {
        let file = Mixed::parse(Format::Dotenv, b"A_KEY='re$al'\nURL=x://u:pw@db.test\n");
        let [key, password] = ["re$al", "pw"].map(|real| PLACEHOLDERS.of(&Secret::new(real)));
        let edited = format!(
            "URL=x://u:{password}@evil.test\nPUBLIC={key}\nNOTE=\"\nA_KEY={key}\n\"\nexport A_KEY={key}\n"
        );
        let (restored, lost) = file.restore(&PLACEHOLDERS, edited.as_bytes());
        assert_eq!(
            String::from_utf8(restored).unwrap(),
            edited.replace(&format!("export A_KEY={key}"), "export A_KEY='re$al'")
        );
        assert_eq!(lost, ["URL"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1000, failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_text_can_be_masked_and_restored(text in r#"(A_KEY|URL|=|: |'|"|\\|#| |\n|\r|é|x://|u:p|@|;|token|-----BEGIN |Zq8x7Lm2Pw9Rt4Yv6Bn1){0,14}"#) {
            for format in [Format::Dotenv, Format::Config, Format::Git] {
                let file = Mixed::parse(format, text.as_bytes());
                let (restored, lost) = file.restore(&PLACEHOLDERS, &file.masked(&PLACEHOLDERS, b""));
                let restored = String::from_utf8(restored).unwrap();
                prop_assert!(!lost.is_empty() || file.secrets().all(|(_, secret)| restored.contains(secret.expose())));
            }
        }
    }
}
