//! What a secret looks like, and the placeholder that stands for it inside.

use std::{collections::HashSet, fmt};

use serde::{Deserialize, Serialize};

/// Vendors' marks, which clients check. Nothing else of a key is kept, as it might be a passphrase.
const MARKS: &str = "sk-ant-api03- sk-ant-oat01- sk-ant-ort01- sk-ant-admin01- sk-ant- sk-proj- sk-svcacct- sk-or-v1- sk- \
    sk_live_ sk_test_ rk_live_ rk_test_ whsec_ github_pat_ ghp_ gho_ ghu_ ghs_ ghr_ glpat- xoxb- xoxp- xapp- xai- gsk_ \
    AKIA ASIA AIza ya29. GOCSPX- 1// npm_ pypi- hf_ SG. dop_v1_ shpat_ hvs. lin_api_ sntrys_ base64:";
const SHORTEST_KEY: usize = 16;

/// It has no `Display` and is never serialised, so that it cannot reach a message by accident.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    pub fn new(value: impl Into<String>) -> Self {
        Self(value.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }

    /// Whether finding it in a request could be no accident.
    pub fn is_distinctive(&self) -> bool {
        self.0.len() >= SHORTEST_KEY
            && self.0.bytes().collect::<HashSet<_>>().len() >= 8
            && !is_words(&self.0)
    }

    /// How many bytes at its start its placeholder shares.
    pub fn public_bytes(&self) -> usize {
        match self.0.rsplit_once('.') {
            Some((signed, _)) if is_jwt(&self.0) => signed.len() + 1,
            _ => mark_of(&self.0).map_or(0, str::len),
        }
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

fn mark_of(value: &str) -> Option<&'static str> {
    MARKS
        .split(' ')
        .find(|mark| value.starts_with(mark) && value.len() >= mark.len() + SHORTEST_KEY)
}

fn is_jwt(value: &str) -> bool {
    let parts: Vec<_> = value.split('.').collect();
    matches!(parts[..], [head, claims, signature] if head.starts_with("eyJ") && claims.starts_with("eyJ") && signature.len() >= SHORTEST_KEY)
}

/// Such as `my-local-dev-secret-2024`: hardly a part mixes digits and letters, or changes case.
fn is_words(text: &str) -> bool {
    let class = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let parts = || text.as_bytes().split(|byte| !byte.is_ascii_alphanumeric());
    let changes: usize = parts()
        .map(|part| part.windows(2).filter(|pair| class(&pair[0]) != class(&pair[1])).count())
        .sum();
    changes * 5 < text.len() && parts().all(|part| part.len() < 20)
}

/// Whether a word with no spaces is a key, whatever it is called.
pub fn looks_like_key(word: &str) -> bool {
    let mixed = word.bytes().any(|byte| byte.is_ascii_digit())
        || word.len() >= 32 && !word.contains(['/', '.', '-', '_']);
    let random = word.len() >= 20 && mixed && word.bytes().any(|byte| byte.is_ascii_alphabetic());
    is_jwt(word) || (random || mark_of(word).is_some()) && Secret::new(word).is_distinctive()
}

/// One sandbox's source of placeholders. It stays outside, so a placeholder tells nothing of its secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Placeholders(pub [u8; 32]);

impl Placeholders {
    /// Of the same mark, length and alphabet. Equal secrets get equal placeholders.
    pub fn of(&self, secret: &Secret) -> String {
        let mut noise =
            blake3::Hasher::new_keyed(&self.0).update(secret.0.as_bytes()).finalize_xof();
        let (public, private) = secret.0.split_at(secret.public_bytes());
        let alphabet = alphabet_of(private);
        let mut pick = || {
            let mut byte = [0];
            noise.fill(&mut byte);
            char::from(alphabet[usize::from(byte[0]) % alphabet.len()])
        };
        // The length of a password is worth hiding, and a short placeholder would turn up by chance.
        if secret.0.len() < SHORTEST_KEY {
            return (0..SHORTEST_KEY).map(|_| pick()).collect();
        }
        let is_uuid = private.len() == 36 && alphabet.len() <= 16;
        let padding = private.trim_end_matches('=').len();
        let mut placeholder = public.to_owned();
        let mut rest = private;
        while let Some(next) = rest.chars().next() {
            let kept = match next {
                '-' if rest.starts_with("-----") => {
                    rest[5..].find("-----").map_or(5, |end| end + 10)
                }
                '\\' if rest.starts_with("\\n") => 2,
                '\n' | '\r' => 1,
                '-' if is_uuid => 1,
                '=' if private.len() - rest.len() >= padding => 1,
                _ => 0,
            };
            placeholder.push_str(&rest[..kept]);
            placeholder.extend((kept == 0).then(&mut pick));
            rest = &rest[kept.max(next.len_utf8())..];
        }
        placeholder
    }
}

fn alphabet_of(text: &str) -> &'static [u8] {
    const ALPHABETS: [&[u8]; 6] = [
        b"0123456789",
        b"0123456789abcdef",
        b"0123456789ABCDEF",
        b"234567ABCDEFGHIJKLMNOPQRSTUVWXYZ",
        b"0123456789abcdefghijklmnopqrstuvwxyz",
        b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz",
    ];
    let fits = |alphabet: &&[u8]| {
        text.len() >= SHORTEST_KEY
            && text.bytes().filter(u8::is_ascii_alphanumeric).all(|byte| alphabet.contains(&byte))
    };
    ALPHABETS.into_iter().find(fits).unwrap_or(ALPHABETS[5])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn placeholder(seed: u8, secret: &str) -> String {
        Placeholders([seed; 32]).of(&Secret::new(secret))
    }

    #[test]
    fn a_placeholder_has_the_shape_and_none_of_the_substance() {
        for (secret, start, end) in [
            ("sk-ant-api03-Zq8_x7Lm2-Pw9Rt4Yv6Bn1Kc3", "sk-ant-api03-", ""),
            ("correct-horse-battery-staple", "", ""),
            ("dGhpcyBpcyBhIGR1bW15IGtleQ==", "", "=="),
            (
                "eyJhbGciOiJub25lIn0.eyJzdWIiOiIxIn0.Zq8x7Lm2Pw9Rt4Yv6Bn1",
                "eyJhbGciOiJub25lIn0.eyJzdWIiOiIxIn0.",
                "",
            ),
            (
                "-----BEGIN PRIVATE KEY-----\\nZq8x7Lm2Pw9Rt4Yv\\n-----END PRIVATE KEY-----",
                "-----BEGIN PRIVATE KEY-----\\n",
                "\\n-----END PRIVATE KEY-----",
            ),
        ] {
            let made = placeholder(1, secret);
            assert!(
                made.len() == secret.len() && made.starts_with(start) && made.ends_with(end),
                "{made}"
            );
            let private = &secret.as_bytes()[start.len()..secret.len() - end.len()];
            assert!(
                private.windows(4).all(|part| !made.as_bytes().windows(4).any(|own| own == part)),
                "{made}"
            );
            assert!(made == placeholder(1, secret) && made != placeholder(2, secret));
        }
        let uuid = placeholder(1, "3f2504e0-4f89-41d3-9a0c-0305e82c3301");
        assert_eq!(uuid.split('-').map(str::len).collect::<Vec<_>>(), [8, 4, 4, 4, 12]);
        assert!(uuid.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit()));
        assert_eq!(placeholder(1, "pä55").len(), 16);
    }

    #[test]
    fn keys_are_told_from_names() {
        for key in
            ["9f86d081884c7d659a2feaa0c55ad015", "AKIAQ7X2M4ZP5R3T6V2W", "Zq8x7Lm2Pw9Rt4Yv6Bn1"]
        {
            assert!(looks_like_key(key), "{key}");
        }
        for name in [
            "my-service-production-eu-west-1",
            "claude-sonnet-4-5-20250929",
            "x86_64-unknown-linux-gnu",
            "sk-test",
            "/usr/lib/jvm/java-17-openjdk-amd64",
        ] {
            assert!(!looks_like_key(name), "{name}");
        }
    }
}
