//! Parses JSON that may have comments and trailing commas.

use std::rc::Rc;

use common::{Error, Result};
use jsonc_parser::{CollectOptions, ParseOptions, ast, common::Ranged, parse_to_ast};

use super::node::{Node, Value, decode};

/// Parses the content of `file`.
pub(crate) fn parse_json(file: &str, bytes: &[u8]) -> Result<Node> {
    let text = decode(file, bytes)?;
    let parsed = parse_to_ast(&text, &CollectOptions::default(), &ParseOptions::default());
    let parsed = parsed.map_err(|error| {
        let position = format!("{file}:{}:{}", error.line_display(), error.column_display());
        Error::new(format!("{position}: {}", error.kind())).hint("correct that line and try again")
    })?;
    let root = parsed.value.ok_or_else(|| {
        Error::new(format!("{file} is empty")).hint("it must hold an object, in {braces}")
    })?;
    let line_ends = text.match_indices('\n').map(|(offset, _)| offset).collect();
    Ok(Converter { file: file.into(), line_ends }.convert("".into(), root))
}

/// Turns the parser's values into nodes. The parser has bounded their depth.
struct Converter {
    file: Rc<str>,
    line_ends: Vec<usize>,
}

impl Converter {
    fn convert(&self, key: Rc<str>, value: ast::Value<'_>) -> Node {
        let line = 1 + self.line_ends.partition_point(|end| *end < value.start());
        let value = match value {
            ast::Value::NullKeyword(_) => Value::Null,
            ast::Value::StringLit(string) => Value::Text(string.value.into_owned()),
            ast::Value::NumberLit(number) => Value::Text(number.value.into()),
            ast::Value::BooleanLit(boolean) => Value::Text(boolean.value.to_string()),
            ast::Value::Array(array) => {
                let items = array.elements.into_iter();
                Value::List(items.map(|item| self.convert(key.clone(), item)).collect())
            }
            ast::Value::Object(object) => {
                let entries = object.properties.into_iter();
                let entries =
                    entries.map(|entry| self.convert(entry.name.as_str().into(), entry.value));
                Value::object(entries.collect())
            }
        };
        Node { file: self.file.clone(), line, key, value }
    }
}
