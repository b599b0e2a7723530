//! Splits JSON into its members as it streams past, so that no more than one is in memory.
//!
//! It only finds where each value ends. Whoever reads a value then checks it.

use std::io::{self, BufRead, Write};

/// The largest key or value that is read whole. A package's record has about a kilobyte.
const MAX_VALUE_BYTES: u64 = 1 << 20;

/// A position in a JSON text.
pub(super) struct Scanner<R> {
    input: R,
    value: Vec<u8>,
}

impl<R: BufRead> Scanner<R> {
    pub(super) fn new(input: R) -> Self {
        Self { input, value: Vec::new() }
    }

    /// Goes into the object that comes next.
    pub(super) fn enter_object(&mut self) -> io::Result<()> {
        self.expect(b'{')
    }

    /// Returns the next key of the present object, whose value must then be read. At the object's end,
    /// it goes out of it and returns `None`.
    pub(super) fn next_key(&mut self) -> io::Result<Option<String>> {
        match self.peek()? {
            b'}' => return self.expect(b'}').map(|()| None),
            b',' => self.expect(b',')?,
            _ => {}
        }
        let key = serde_json::from_slice(self.read_value()?)?;
        self.expect(b':')?;
        Ok(Some(key))
    }

    /// Returns the text of the value that comes next.
    pub(super) fn read_value(&mut self) -> io::Result<&[u8]> {
        let mut value = std::mem::take(&mut self.value);
        value.clear();
        self.copy_bounded(&mut value, MAX_VALUE_BYTES)?;
        self.value = value;
        Ok(&self.value)
    }

    /// Copies the value that comes next, whatever its size.
    pub(super) fn copy_value(&mut self, output: &mut dyn Write) -> io::Result<()> {
        self.copy_bounded(output, u64::MAX)
    }

    fn copy_bounded(&mut self, output: &mut dyn Write, max_bytes: u64) -> io::Result<()> {
        self.peek()?;
        let mut nesting = Nesting::default();
        let mut size = 0;
        loop {
            let buffer = self.input.fill_buf()?;
            if buffer.is_empty() {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            let end = nesting.find_end(buffer);
            let length = end.unwrap_or(buffer.len());
            size += length as u64;
            if size > max_bytes {
                return Err(io::Error::other("a record is over 1 MiB"));
            }
            output.write_all(&buffer[..length])?;
            self.input.consume(length);
            if end.is_some() {
                return Ok(());
            }
        }
    }

    fn expect(&mut self, sign: u8) -> io::Result<()> {
        if self.peek()? != sign {
            return Err(io::Error::other("it is not the expected JSON"));
        }
        self.input.consume(1);
        Ok(())
    }

    /// Passes over white space, and returns the byte after it.
    fn peek(&mut self) -> io::Result<u8> {
        loop {
            match self.input.fill_buf()?.first() {
                None => return Err(io::ErrorKind::UnexpectedEof.into()),
                Some(byte) if byte.is_ascii_whitespace() => self.input.consume(1),
                Some(byte) => return Ok(*byte),
            }
        }
    }
}

/// How far into a value the scan is.
#[derive(Default)]
struct Nesting {
    depth: usize,
    is_in_string: bool,
    is_after_backslash: bool,
}

impl Nesting {
    /// Returns the position of the sign that follows the value, if that is in these bytes.
    fn find_end(&mut self, bytes: &[u8]) -> Option<usize> {
        for (position, byte) in bytes.iter().enumerate() {
            match byte {
                _ if self.is_after_backslash => self.is_after_backslash = false,
                b'\\' => self.is_after_backslash = true,
                b'"' => self.is_in_string = !self.is_in_string,
                _ if self.is_in_string => {}
                b',' | b':' | b'}' | b']' if self.depth == 0 => return Some(position),
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' => self.depth -= 1,
                _ => {}
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn members(text: &str) -> io::Result<Vec<String>> {
        // With so small a buffer, each state is carried from one piece to the next.
        let mut scanner = Scanner::new(io::BufReader::with_capacity(1, text.as_bytes()));
        scanner.enter_object()?;
        let mut members = Vec::new();
        while let Some(key) = scanner.next_key()? {
            members
                .push(format!("{key}={}", String::from_utf8_lossy(scanner.read_value()?).trim()));
        }
        Ok(members)
    }

    #[test]
    fn a_value_ends_only_outside_its_strings_and_brackets() {
        let text = r#" { "\u0061" : {"b": ["}\",\\", {}]} , "c":1,"d":"" }"#;
        assert_eq!(members(text).unwrap(), [r#"a={"b": ["}\",\\", {}]}"#, "c=1", r#"d="""#]);
    }

    #[test]
    fn what_is_cut_short_or_is_no_object_is_refused() {
        for text in [r#"{"a": {"b": 1}"#, r#"{"a": "b}"#, r#"{"a": 1]}"#, "{1: 2}", "<html>", ""] {
            assert!(members(text).is_err(), "{text}");
        }
    }
}
