//! Fills in variables and removes quotes, as a Dockerfile does in the words of most instructions.

use std::{cell::Cell, collections::BTreeMap, iter::Peekable, str::Chars};

use common::{Error, Result};

use crate::pattern::{self, Cut};

/// How deep `${A:-${B:-…}}` may go.
const MAX_DEPTH: usize = 32;
/// The most text that the variables of one build may stand for. `ENV A=$A$A` doubles it.
const MAX_EXPANDED_BYTES: usize = 4 << 20;
/// The longest value in which a pattern is looked for, since that takes quadratic time.
const MAX_SEARCHED_BYTES: usize = 2048;

/// Variables by name.
pub(crate) type Variables = BTreeMap<String, String>;

/// Counts the bytes that variables have been replaced with.
#[derive(Default)]
pub(crate) struct Budget(Cell<usize>);

/// Expands text with one set of variables.
pub(crate) struct Expander<'a> {
    /// Where a name is looked up. The first that has it wins.
    pub variables: &'a [&'a Variables],
    pub escape: char,
    pub budget: &'a Budget,
}

/// Text that is being expanded.
struct Input<'a> {
    characters: Peekable<Chars<'a>>,
    /// How many `${` are open.
    depth: usize,
}

impl Expander<'_> {
    /// Expands a word, or a value with spaces in it.
    pub(crate) fn word(&self, text: &str) -> Result<String> {
        self.until(&mut Input::new(text), &[])
    }

    /// Expands the body of a here-document, in which quotes are ordinary characters.
    pub(crate) fn document(&self, text: &str) -> Result<String> {
        let mut input = Input::new(text);
        let mut expanded = String::new();
        while let Some(character) = input.characters.next() {
            match character {
                '$' => expanded += &self.variable(&mut input)?,
                '\\' => expanded.push(input.take_any(&['$', '\\']).unwrap_or('\\')),
                _ => expanded.push(character),
            }
        }
        Ok(expanded)
    }

    /// Expands up to the end, or to one of the `ends`, which is left unread.
    fn until(&self, input: &mut Input<'_>, ends: &[char]) -> Result<String> {
        let mut expanded = String::new();
        while let Some(character) = input.characters.next_if(|next| !ends.contains(next)) {
            match character {
                '$' => expanded += &self.variable(input)?,
                '"' => expanded += &self.double_quoted(input)?,
                '\'' => {
                    expanded += &input.take_while(|next| next != '\'');
                    input.expect('\'')?;
                }
                _ if character == self.escape => expanded.extend(input.characters.next()),
                _ => expanded.push(character),
            }
        }
        Ok(expanded)
    }

    fn double_quoted(&self, input: &mut Input<'_>) -> Result<String> {
        let mut expanded = String::new();
        while let Some(character) = input.characters.next_if(|next| *next != '"') {
            if character == '$' {
                expanded += &self.variable(input)?;
            } else if character == self.escape {
                expanded.push(input.take_any(&['"', '$', self.escape]).unwrap_or(character));
            } else {
                expanded.push(character);
            }
        }
        input.expect('"')?;
        Ok(expanded)
    }

    /// Expands what follows a `$`.
    fn variable(&self, input: &mut Input<'_>) -> Result<String> {
        let is_braced = input.take_any(&['{']).is_some();
        let name = input.take_while(|next| next.is_alphanumeric() || next == '_');
        let expanded = if is_braced {
            self.braced(&name, input)?
        } else if name.is_empty() {
            "$".to_owned()
        } else {
            self.value(&name).unwrap_or_default().to_owned()
        };
        self.budget.spend(expanded.len())?;
        Ok(expanded)
    }

    /// Expands what follows `${NAME`, up to and with the closing brace.
    fn braced(&self, name: &str, input: &mut Input<'_>) -> Result<String> {
        input.depth += 1;
        if name.is_empty() || input.depth > MAX_DEPTH {
            return Err(bad_substitution(name));
        }
        let mut value = self.value(name);
        if input.take_any(&[':']).is_some() {
            value = value.filter(|value| !value.is_empty());
            if !matches!(input.characters.peek(), Some('-' | '+' | '?')) {
                return Err(bad_substitution(name));
            }
        }
        let expanded = match input.characters.next_if(|next| *next != '}') {
            None => value.unwrap_or_default().to_owned(),
            Some(operator @ ('-' | '+' | '?')) => {
                let word = self.until(input, &['}'])?;
                choose(name, value, operator, word)?
            }
            Some(operator @ ('#' | '%' | '/')) => {
                self.edit(value.unwrap_or_default(), operator, input)?
            }
            Some(_) => return Err(bad_substitution(name)),
        };
        input.expect('}')?;
        input.depth -= 1;
        Ok(expanded)
    }

    /// Cuts a pattern off a value, or replaces it.
    fn edit(&self, value: &str, operator: char, input: &mut Input<'_>) -> Result<String> {
        let is_doubled = input.take_any(&[operator]).is_some();
        let ends: &[char] = if operator == '/' { &['/', '}'] } else { &['}'] };
        let pattern = self.until(input, ends)?;
        input.take_any(&['/']);
        let replacement = self.until(input, &['}'])?;
        if [value, &pattern, &replacement].iter().any(|text| text.len() > MAX_SEARCHED_BYTES) {
            return Err(Error::new("a value is too long for a substitution with a pattern"));
        }
        let how = match (operator, is_doubled) {
            ('#', false) => Cut::ShortestStart,
            ('#', true) => Cut::LongestStart,
            ('%', false) => Cut::ShortestEnd,
            ('%', true) => Cut::LongestEnd,
            _ => {
                self.budget.spend(value.len() * value.len() / 8)?;
                let count = if is_doubled { usize::MAX } else { 1 };
                return Ok(pattern::replace(value, &pattern, &replacement, count));
            }
        };
        self.budget.spend(value.len())?;
        Ok(pattern::cut(value, &pattern, how).to_owned())
    }

    fn value(&self, name: &str) -> Option<&str> {
        self.variables.iter().find_map(|variables| variables.get(name)).map(String::as_str)
    }
}

/// Works out `${NAME-word}`, `${NAME+word}` or `${NAME?word}`.
fn choose(name: &str, value: Option<&str>, operator: char, word: String) -> Result<String> {
    match (operator, value) {
        ('-', None) | ('+', Some(_)) => Ok(word),
        ('?', None) => {
            let reason = if word.is_empty() { String::new() } else { format!(": {word}") };
            Err(Error::new(format!("{name} is not set{reason}"))
                .hint("give it a value among the build's arguments"))
        }
        _ => Ok(value.unwrap_or_default().to_owned()),
    }
}

fn bad_substitution(name: &str) -> Error {
    Error::new(format!("the substitution that begins with ${{{name} is not supported"))
        .hint("after the name may come :-, -, :+, +, :?, ?, #, ##, %, %%, / or //")
}

impl Budget {
    fn spend(&self, bytes: usize) -> Result<()> {
        self.0.set(self.0.get() + bytes);
        if self.0.get() > MAX_EXPANDED_BYTES {
            return Err(Error::new("the variables stand for more than 4MiB of text in all"));
        }
        Ok(())
    }
}

impl<'a> Input<'a> {
    fn new(text: &'a str) -> Self {
        Self { characters: text.chars().peekable(), depth: 0 }
    }

    fn take_any(&mut self, wanted: &[char]) -> Option<char> {
        self.characters.next_if(|next| wanted.contains(next))
    }

    fn take_while(&mut self, is_wanted: impl Fn(char) -> bool) -> String {
        std::iter::from_fn(|| self.characters.next_if(|next| is_wanted(*next))).collect()
    }

    fn expect(&mut self, closing: char) -> Result<()> {
        match self.take_any(&[closing]) {
            Some(_) => Ok(()),
            None => Err(Error::new(format!("a closing {closing} is missing"))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_expander<T>(action: impl FnOnce(Expander<'_>) -> T) -> T {
        let pairs = [("A", "one"), ("EMPTY", ""), ("FILE", "a.b.tar.gz")];
        let variables = pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
        action(Expander { variables: &[&variables], escape: '\\', budget: &Budget::default() })
    }

    #[test]
    fn words_are_expanded_as_in_a_shell() {
        for (text, expected) in [
            ("$A/${A}x/$NONE.", "one/onex/."),
            (r#""$A b" '$A' \$A"#, "one b $A $A"),
            (r#""a\"b\nc\$""#, r#"a"b\nc$"#),
            ("5$ $(a)", "5$ $(a)"),
            ("${EMPTY:-x}|${EMPTY-x}|${NONE-x}|${A:-x}", "x||x|one"),
            ("${EMPTY:+x}|${EMPTY+x}|${NONE+x}|${A:+x}", "|x||x"),
            ("${NONE:-${EMPTY:-\"}\"$A}}", "}one"),
            ("${A:?no}${EMPTY?no}", "one"),
            ("${FILE#*.}|${FILE##*.}|${FILE%.*}|${FILE%%.*}", "b.tar.gz|gz|a.b.tar|a"),
            (
                "${FILE/./_}|${FILE//./_}|${FILE/t*r}|${FILE#x}",
                "a_b.tar.gz|a_b_tar_gz|a.b..gz|a.b.tar.gz",
            ),
        ] {
            assert_eq!(with_expander(|expander| expander.word(text)).unwrap(), expected, "{text}");
        }
    }

    #[test]
    fn a_here_document_keeps_its_quotes() {
        let expanded = with_expander(|expander| expander.document("\"$A\" '$A' \\$A \\n it's\n"));
        assert_eq!(expanded.unwrap(), "\"one\" 'one' $A \\n it's\n");
    }

    #[test]
    fn bad_words_are_refused() {
        let deep = "${A:-".repeat(100_000);
        for (text, cause) in [
            ("\"a", "closing \""),
            ("'a", "closing '"),
            ("${A", "closing }"),
            ("${}", "not supported"),
            ("${A:1:2}", "not supported"),
            ("${A^^}", "not supported"),
            ("${EMPTY:?say why}", "EMPTY is not set: say why"),
            (&deep, "not supported"),
        ] {
            let error = with_expander(|expander| expander.word(text)).unwrap_err();
            assert!(error.cause.contains(cause), "{error:?}");
        }
    }
}
