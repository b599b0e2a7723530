//! Reads and writes XML from files that may be hostile.
//!
//! Depth and the number of elements are bounded, and no entity that a document declares is expanded.
//! Comments and namespace prefixes are dropped, so they are in nothing that is written.

use html_escape::{decode_html_entities, encode_double_quoted_attribute, encode_text};
use xmlparser::{ElementEnd, Token, Tokenizer};

const MAX_DEPTH: usize = 64;
const MAX_ELEMENTS: usize = 200_000;

/// An element, with all that is in it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Element {
    pub name: String,
    pub attributes: Vec<(String, String)>,
    /// The text directly in it, less the space around that.
    pub text: String,
    pub children: Vec<Element>,
}

impl Element {
    /// Creates an element that holds only text.
    pub(crate) fn with_text(name: &str, text: &str) -> Self {
        Self { name: name.to_owned(), text: text.to_owned(), ..Self::default() }
    }

    /// Creates an element that holds only other elements.
    pub(crate) fn with_children(name: &str, children: Vec<Self>) -> Self {
        Self { name: name.to_owned(), children, ..Self::default() }
    }

    /// Returns a document's top element, or `None` if the text is not XML or is beyond the bounds.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let mut open: Vec<Self> = Vec::new();
        let mut elements = 0;
        for token in Tokenizer::from(text.trim_start_matches('\u{feff}').trim_start()) {
            match token.ok()? {
                Token::ElementStart { local, .. } => {
                    elements += 1;
                    if open.len() == MAX_DEPTH || elements > MAX_ELEMENTS {
                        return None;
                    }
                    open.push(Self::with_text(&local, ""));
                }
                Token::Attribute { prefix, local, value, .. } if prefix.is_empty() => {
                    let value = decode_html_entities(value.as_str()).into_owned();
                    open.last_mut()?.attributes.push((local.to_string(), value));
                }
                Token::Text { text } => {
                    open.last_mut()?.text.push_str(&decode_html_entities(text.as_str()));
                }
                Token::Cdata { text, .. } => open.last_mut()?.text.push_str(&text),
                Token::ElementEnd { end: ElementEnd::Open, .. } => {}
                Token::ElementEnd { end, .. } => {
                    let mut element = open.pop()?;
                    if matches!(end, ElementEnd::Close(_, name) if name.as_str() != element.name) {
                        return None;
                    }
                    element.text = element.text.trim().to_owned();
                    match open.last_mut() {
                        Some(parent) => parent.children.push(element),
                        None => return Some(element),
                    }
                }
                _ => {}
            }
        }
        None
    }

    /// Returns every element at a path of names, such as `profiles/profile`.
    pub(crate) fn all(&self, path: &str) -> Vec<&Self> {
        let mut found = vec![self];
        for name in path.split('/') {
            let children = found.into_iter().flat_map(|element| &element.children);
            found = children.filter(|child| child.name == name).collect();
        }
        found
    }

    /// Returns the text of the first element at a path, unless it is empty.
    pub(crate) fn text_at(&self, path: &str) -> Option<&str> {
        let text = self.all(path).first()?.text.as_str();
        if text.is_empty() { None } else { Some(text) }
    }

    pub(crate) fn child_mut(&mut self, name: &str) -> Option<&mut Self> {
        self.children.iter_mut().find(|child| child.name == name)
    }

    /// Returns the value of an attribute, whatever the case of its name.
    pub(crate) fn attribute(&self, name: &str) -> Option<&str> {
        let (_, value) = self.attributes.iter().find(|(own, _)| own.eq_ignore_ascii_case(name))?;
        Some(value)
    }

    /// Returns a copy with only the children of these names.
    pub(crate) fn subset(&self, names: &[&str]) -> Self {
        let kept = self.children.iter().filter(|child| names.contains(&child.name.as_str()));
        Self::with_children(&self.name, kept.cloned().collect())
    }

    /// Writes a whole document that has this as its top element.
    pub(crate) fn to_document(&self) -> String {
        let mut text = String::from("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
        self.write(0, &mut text);
        text
    }

    fn write(&self, depth: usize, output: &mut String) {
        let indent = "  ".repeat(depth);
        output.push_str(&format!("{indent}<{}", self.name));
        for (name, value) in &self.attributes {
            output.push_str(&format!(" {name}=\"{}\"", encode_double_quoted_attribute(value)));
        }
        if self.children.is_empty() && self.text.is_empty() {
            output.push_str("/>\n");
        } else if self.children.is_empty() {
            output.push_str(&format!(">{}</{}>\n", encode_text(&self.text), self.name));
        } else {
            output.push_str(">\n");
            for child in &self.children {
                child.write(depth + 1, output);
            }
            output.push_str(&format!("{indent}</{}>\n", self.name));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_and_attributes_survive_writing_and_comments_do_not() {
        let text = "<?xml version='1.0'?><a><!-- secret --><b k='&quot;&lt;'> x &amp; \
            <![CDATA[<y>]]> </b><b/></a>";
        let top = Element::parse(text).unwrap();
        assert_eq!(top.text_at("b"), Some("x & <y>"));
        assert_eq!(top.all("b")[0].attribute("K"), Some("\"<"));
        assert!(!top.to_document().contains("secret"));
        assert_eq!(Element::parse(&top.to_document()), Some(top));
    }

    #[test]
    fn a_declared_entity_is_not_expanded() {
        let top = Element::parse("<!DOCTYPE a [<!ENTITY own 'x'>]><a>&own;</a>").unwrap();
        assert_eq!(top.text, "&own;");
    }

    #[test]
    fn deep_wide_and_broken_documents_are_refused() {
        let wide = format!("<a>{}</a>", "<b/>".repeat(MAX_ELEMENTS));
        for text in [&"<a>".repeat(100_000), &wide, "<a></b>", "<a>", "text", ""] {
            assert_eq!(Element::parse(text), None);
        }
    }
}
