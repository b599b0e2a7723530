//! Reads a Gradle script, in Groovy or Kotlin, without running it. Only what is written out is found.

/// The blocks whose repositories are not read from.
const PUBLISHING_BLOCKS: [&str; 2] = ["publishing", "uploadArchives"];
const MAX_DEPTH: usize = 32;

/// A word, a text or a brace. Operators and parentheses are dropped.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Token<'a> {
    Word(&'a str),
    /// What stands between quotes, as it is written.
    Text(&'a str),
    Open,
    Close,
    /// The end of a statement.
    End,
}

/// One `maven` repository. Each field has the tokens of the expression that gives its value.
#[derive(Default)]
pub(super) struct Repository<'a> {
    pub name: &'a [Token<'a>],
    pub url: &'a [Token<'a>],
    pub user: &'a [Token<'a>],
    pub password: &'a [Token<'a>],
    /// Whether it says `credentials(PasswordCredentials)`, which takes them from properties by its name.
    pub has_named_credentials: bool,
}

pub(super) fn is_script(file_name: &str) -> bool {
    let stem = file_name.strip_suffix(".kts").unwrap_or(file_name).strip_suffix(".gradle");
    stem.is_some_and(|stem| !stem.is_empty())
}

pub(super) fn tokenize(script: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut rest = script;
    while let Some(first) = rest.chars().next() {
        let mut length = first.len_utf8();
        match first {
            '/' if rest.starts_with("//") => length = rest.find('\n').unwrap_or(rest.len()),
            '/' if rest.starts_with("/*") => {
                length = rest.find("*/").map_or(rest.len(), |end| end + 2)
            }
            '"' | '\'' => {
                let text = quoted_text(&rest[1..], first);
                tokens.push(Token::Text(text));
                length += text.len() + usize::from(rest[1 + text.len()..].starts_with(first));
            }
            '{' => tokens.push(Token::Open),
            '}' => tokens.push(Token::Close),
            '\n' | ';' => tokens.push(Token::End),
            _ if is_in_word(first) => {
                length = rest.find(|c| !is_in_word(c)).unwrap_or(rest.len());
                tokens.push(Token::Word(&rest[..length]));
            }
            _ => {}
        }
        rest = &rest[length..];
    }
    tokens
}

fn is_in_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// Returns what comes before the closing quote, or before the end of the line if there is none.
fn quoted_text(rest: &str, quote: char) -> &str {
    let mut is_escaped = false;
    for (position, character) in rest.char_indices() {
        if character == '\n' || (character == quote && !is_escaped) {
            return &rest[..position];
        }
        is_escaped = character == '\\' && !is_escaped;
    }
    rest
}

/// Returns the tokens up to the end of the statement, or to its block.
pub(super) fn statement<'a>(tokens: &'a [Token<'a>]) -> &'a [Token<'a>] {
    let is_end = |token: &Token<'_>| matches!(token, Token::End | Token::Open | Token::Close);
    &tokens[..tokens.iter().position(is_end).unwrap_or(tokens.len())]
}

/// Returns the repositories from which a script reads.
pub(super) fn find_repositories<'a>(tokens: &'a [Token<'a>]) -> Vec<Repository<'a>> {
    let mut found: Vec<Repository<'a>> = Vec::new();
    // The words of the statement that opened each block that is still open.
    let mut blocks: Vec<&[Token<'_>]> = Vec::new();
    let mut rest = tokens;
    while !rest.is_empty() && blocks.len() < MAX_DEPTH {
        let words = statement(rest);
        let is_within = |name| blocks.iter().any(|block| block.contains(&Token::Word(name)));
        let is_for_publishing = PUBLISHING_BLOCKS
            .into_iter()
            .any(|name| is_within(name) || words.first() == Some(&Token::Word(name)));
        if !is_for_publishing {
            if let Some(url) = arguments_of_maven(words) {
                found.push(Repository { url, ..Repository::default() });
            } else if is_within("maven")
                && let Some(repository) = found.last_mut()
            {
                repository.read_setting(words);
            }
        }
        match rest.get(words.len()) {
            Some(Token::Open) => blocks.push(words),
            Some(Token::Close) => drop(blocks.pop()),
            _ => {}
        }
        rest = rest.get(words.len() + 1..).unwrap_or_default();
    }
    found
}

/// Returns what follows `maven` in a statement such as `maven(URL)` or `it.repositories.maven`.
fn arguments_of_maven<'a>(words: &'a [Token<'a>]) -> Option<&'a [Token<'a>]> {
    let position = words.iter().position(|word| *word == Token::Word("maven"))?;
    let is_call = position == 0 || words[position - 1] == Token::Word("repositories");
    if is_call { Some(&words[position + 1..]) } else { None }
}

impl<'a> Repository<'a> {
    fn read_setting(&mut self, words: &'a [Token<'a>]) {
        match words {
            [Token::Word("credentials"), Token::Word("PasswordCredentials"), ..] => {
                self.has_named_credentials = true;
            }
            [Token::Word("credentials"), rest @ ..] => self.read_assignment(rest),
            _ => self.read_assignment(words),
        }
    }

    fn read_assignment(&mut self, words: &'a [Token<'a>]) {
        let [Token::Word(key), value @ ..] = words else { return };
        match *key {
            "name" if self.name.is_empty() => self.name = value,
            "url" | "setUrl" => self.url = value,
            "username" => self.user = value,
            "password" => self.password = value,
            _ => {}
        }
    }
}
