//! The logins in a repository's config. They are cut out, since git would try a placeholder.

use policy::looks_like_key;

use super::{
    entries::{Entry, range_in},
    values,
};

const SECRET_KEYS: [&str; 6] =
    ["extraheader", "password", "pass", "smtppass", "token", "oauth-token"];

/// In each, `whole` is what to cut.
pub(super) fn logins(text: &str, entries: &[Entry]) -> Vec<Entry> {
    let mut found = Vec::new();
    for entry in entries.iter().filter(|entry| !entry.value.is_empty()) {
        let (key, value) =
            (entry.key.trim_start_matches('#').to_ascii_lowercase(), &text[entry.value.clone()]);
        let mut cut = |whole, secret: &str| {
            found.push(Entry {
                key: key.clone(),
                value: entry.value.clone(),
                whole,
                secrets: vec![range_in(text, secret)],
            });
        };
        if SECRET_KEYS.contains(&&*key) || key == "helper" && value.contains("password=") {
            cut(
                entry.whole.clone(),
                value.rsplit([' ', '=']).find(|word| word.len() > 3).unwrap_or(value),
            );
            continue;
        }
        for (login, _) in
            values::logins(value).filter(|(login, _)| login.contains(':') || looks_like_key(login))
        {
            let (user, password) = login.split_once(':').unwrap_or((login, ""));
            let range = range_in(text, login);
            cut(
                range.start..range.end + 1,
                if looks_like_key(user) && !looks_like_key(password) { user } else { password },
            );
        }
    }
    found
}
