//! Parses a Compose file's YAML, with its anchors and merge keys.

use std::{collections::BTreeMap, rc::Rc, str::Chars};

use common::{Error, Result};
use yaml_rust2::{
    parser::{Event, Parser},
    scanner::TScalarStyle,
};

use super::node::{Node, Value, decode};

const MAX_DEPTH: usize = 32;
/// A few aliases can stand for a huge document, so what they copy is counted, in bytes.
const MAX_COPIED_BYTES: usize = 8 << 20;
const MERGE_KEY: &str = "<<";

/// Parses the first document in `file`.
pub(crate) fn parse_yaml(file: &str, bytes: &[u8]) -> Result<Node> {
    let text = decode(file, bytes)?;
    let mut reader = Reader {
        parser: Parser::new_from_str(&text),
        file: file.into(),
        line: 1,
        anchors: BTreeMap::new(),
        copied_bytes: 0,
    };
    reader.read(&"".into(), 0)?.ok_or_else(|| reader.error("the file is empty"))
}

struct Reader<'a> {
    parser: Parser<Chars<'a>>,
    file: Rc<str>,
    line: usize,
    anchors: BTreeMap<usize, Node>,
    copied_bytes: usize,
}

impl Reader<'_> {
    /// Reads the next value, or returns `None` at the end of a list or mapping.
    fn read(&mut self, key: &Rc<str>, depth: usize) -> Result<Option<Node>> {
        if depth > MAX_DEPTH {
            return Err(self.error("it is nested too deeply"));
        }
        let event = self.next_event()?;
        let line = self.line;
        let (anchor, value) = match event {
            Event::StreamStart | Event::DocumentStart => return self.read(key, depth),
            Event::Scalar(text, style, anchor, _) => (anchor, scalar(text, style)),
            Event::SequenceStart(anchor, _) => (anchor, self.read_list(key, depth)?),
            Event::MappingStart(anchor, _) => (anchor, self.read_mapping(depth)?),
            Event::Alias(anchor) => {
                let anchored = self.anchors.remove(&anchor);
                let anchored = anchored.ok_or_else(|| self.error("an alias refers to itself"))?;
                (anchor, anchored.value)
            }
            _ => return Ok(None),
        };
        let node = Node { file: self.file.clone(), line, key: key.clone(), value };
        if anchor != 0 {
            self.count_copy(&node, depth)?;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(Some(node))
    }

    fn read_list(&mut self, key: &Rc<str>, depth: usize) -> Result<Value> {
        let mut items = Vec::new();
        while let Some(item) = self.read(key, depth + 1)? {
            items.push(item);
        }
        Ok(Value::List(items))
    }

    fn read_mapping(&mut self, depth: usize) -> Result<Value> {
        let mut merged = Vec::new();
        let mut own = Vec::new();
        while let Some(key) = self.read(&"".into(), depth + 1)? {
            let Some(entry) = self.read(&key.text()?.into(), depth + 1)? else { break };
            if &*entry.key == MERGE_KEY {
                // The first of several mappings wins, and the mapping's own entries win over all.
                for mapping in entry.items().iter().rev() {
                    merged.extend_from_slice(mapping.entries()?);
                }
            } else {
                own.push(entry);
            }
        }
        merged.extend(own);
        Ok(Value::object(merged))
    }

    fn count_copy(&mut self, node: &Node, depth: usize) -> Result<()> {
        self.copied_bytes += size_of::<Node>();
        if self.copied_bytes > MAX_COPIED_BYTES || depth > MAX_DEPTH {
            return Err(self.error("its aliases stand for too much"));
        }
        match &node.value {
            Value::Null => {}
            Value::Text(text) => self.copied_bytes += text.len(),
            Value::List(children) | Value::Object(children) => {
                for child in children {
                    self.count_copy(child, depth + 1)?;
                }
            }
        }
        Ok(())
    }

    fn next_event(&mut self) -> Result<Event> {
        match self.parser.next_token() {
            Ok((event, position)) => {
                self.line = position.line();
                Ok(event)
            }
            Err(error) => {
                self.line = error.marker().line();
                Err(self.error(error.info()))
            }
        }
    }

    fn error(&self, problem: &str) -> Error {
        Error::new(format!("{}:{}: {problem}", self.file, self.line))
            .hint("correct that line and try again")
    }
}

fn scalar(text: String, style: TScalarStyle) -> Value {
    if style == TScalarStyle::Plain && ["", "~", "null"].contains(&text.as_str()) {
        Value::Null
    } else {
        Value::Text(text)
    }
}
