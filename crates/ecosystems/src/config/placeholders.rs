//! Fills in the placeholders in a setting, such as `${name}` or `%NAME%`.

/// A longer result is no URL or password, and a few placeholders could make it huge.
const MAX_RESULT_BYTES: usize = 64 << 10;

/// Replaces each name between `open` and `close` with its value. Returns `None` if one has none.
pub(crate) fn fill_in(
    text: &str,
    [open, close]: [&str; 2],
    mut value_of: impl FnMut(&str) -> Option<String>,
) -> Option<String> {
    let mut result = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once(open) {
        let (name, after) = after.split_once(close)?;
        result.push_str(before);
        result.push_str(&value_of(name)?);
        if result.len() > MAX_RESULT_BYTES {
            return None;
        }
        rest = after;
    }
    Some(result + rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_placeholder_must_have_a_value_and_a_value_is_not_filled_in_again() {
        let fill =
            |text: &str| fill_in(text, ["${", "}"], |name| (name == "a").then(|| "${a}".into()));
        assert_eq!(fill("x${a}y").as_deref(), Some("x${a}y"));
        assert_eq!(fill("${b}"), None);
        assert_eq!(fill("${a"), None);
        assert_eq!(fill(&"${a}".repeat(MAX_RESULT_BYTES)), None);
    }
}
