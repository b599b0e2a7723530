//! The syntax of `apt.conf`: `A::B "value";`, or the same in nested braces, with comments as in C.

/// Deeper braces are in no real file, and each level would lengthen every key within it.
const MAX_DEPTH: usize = 8;

/// Returns each option's whole name, in lower case, with its value.
pub(super) fn parse(text: &str) -> Vec<(String, String)> {
    let mut options = Vec::new();
    let mut scopes: Vec<String> = Vec::new();
    let mut words: Vec<&str> = Vec::new();
    let mut rest = text;
    while let Some(token) = next_token(&mut rest)
        && scopes.len() <= MAX_DEPTH
    {
        match token {
            Token::Word(word) => {
                words.push(word);
                continue;
            }
            Token::Open => scopes.push(words.first().unwrap_or(&"").to_ascii_lowercase()),
            Token::End | Token::Close => {
                if let [name, value] = words[..] {
                    let path = [&scopes[..], &[name.to_ascii_lowercase()]].concat();
                    options.push((path.join("::"), value.to_owned()));
                }
                if token == Token::Close {
                    scopes.pop();
                }
            }
        }
        words.clear();
    }
    options
}

#[derive(Clone, Copy, PartialEq)]
enum Token<'a> {
    Word(&'a str),
    Open,
    Close,
    End,
}

fn next_token<'a>(rest: &mut &'a str) -> Option<Token<'a>> {
    skip_comments(rest)?;
    if let Some(quoted) = rest.strip_prefix('"') {
        let (word, after) = quoted.split_once('"')?;
        *rest = after;
        return Some(Token::Word(word));
    }
    let word_end = rest.find(|c: char| c.is_whitespace() || "{};\"".contains(c))?;
    let (text, after) = rest.split_at(word_end.max(1));
    *rest = after;
    Some(match text {
        "{" => Token::Open,
        "}" => Token::Close,
        ";" => Token::End,
        word => Token::Word(word),
    })
}

/// Returns `None` if a comment runs to the end of the text.
fn skip_comments(rest: &mut &str) -> Option<()> {
    loop {
        *rest = rest.trim_start();
        if rest.starts_with("//") || rest.starts_with('#') {
            *rest = rest.split_once('\n')?.1;
        } else if rest.starts_with("/*") {
            *rest = rest.split_once("*/")?.1;
        } else {
            return Some(());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn braces_nest_and_comments_and_lists_are_passed_over() {
        let text = r#"// A "1";
            Acquire::http { Proxy "http://p.test/;"; /* B "2"; */ Proxy::h.test DIRECT; List { "x"; }; };
            # C "3";
            D { E "4" }; F "5";"#;
        let options: Vec<_> =
            parse(text).iter().map(|(key, value)| format!("{key}={value}")).collect();
        let expected = [
            "acquire::http::proxy=http://p.test/;",
            "acquire::http::proxy::h.test=DIRECT",
            "d::e=4",
            "f=5",
        ];
        assert_eq!(options, expected);
    }
}
