//! Reads the files of a `multipart/form-data` body as they come, in bounded memory.
//!
//! The crates for this are asynchronous and bring tables of every text encoding, which each start
//! of cofferdam would have to load.

use std::io::{self, Read};

use bstr::ByteSlice;

const READ_BYTES: usize = 64 << 10;
const MAX_HEAD_BYTES: usize = 16 << 10;
const MAX_BOUNDARY_BYTES: usize = 200;

/// A form. After [`next_part`](Self::next_part), reading it gives that part's content.
pub(crate) struct Form<R> {
    source: R,
    /// What stands between two parts.
    delimiter: Vec<u8>,
    buffer: Vec<u8>,
    /// How many of the buffer's bytes have been used.
    used: usize,
    /// How many bytes after those are known to be content.
    known_content: usize,
}

/// The head of one part of a form.
#[derive(Debug, PartialEq)]
pub(crate) struct Part {
    /// The file's name, with any folders. A field that is no file has none.
    pub file_name: Option<String>,
}

impl<R: Read> Form<R> {
    /// `content_type` is the request's header, which names the boundary.
    pub(crate) fn new(source: R, content_type: &str) -> io::Result<Self> {
        let boundary = parameter(content_type, "boundary")
            .filter(|boundary| (1..=MAX_BOUNDARY_BYTES).contains(&boundary.len()))
            .ok_or_else(|| malformed("it names no boundary"))?;
        let delimiter = format!("\r\n--{boundary}").into_bytes();
        // The first delimiter has no line break before it.
        Ok(Self { source, delimiter, buffer: b"\r\n".to_vec(), used: 0, known_content: 0 })
    }

    /// Skips to the next part, or returns `None` after the last.
    pub(crate) fn next_part(&mut self) -> io::Result<Option<Part>> {
        io::copy(self, &mut io::sink())?;
        self.used += self.delimiter.len();
        loop {
            let rest = &self.buffer[self.used..];
            if rest.starts_with(b"--") {
                return Ok(None);
            }
            if let Some(end) = rest.find(b"\r\n\r\n") {
                let part = parse_head(&rest[2..end + 4])?;
                self.used += end + 4;
                return Ok(Some(part));
            }
            if rest.len() > MAX_HEAD_BYTES {
                return Err(malformed("a part's head is too long"));
            }
            self.fill()?;
        }
    }

    fn fill(&mut self) -> io::Result<()> {
        self.buffer.drain(..self.used);
        self.used = 0;
        let mut piece = vec![0; READ_BYTES];
        let length = self.source.read(&mut piece)?;
        if length == 0 {
            return Err(malformed("it ends before its last boundary"));
        }
        self.buffer.extend_from_slice(&piece[..length]);
        Ok(())
    }
}

impl<R: Read> Read for Form<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        while self.known_content == 0 {
            let rest = &self.buffer[self.used..];
            self.known_content = match rest.find(&self.delimiter) {
                Some(0) => return Ok(0),
                Some(position) => position,
                // The last bytes may be the start of a delimiter.
                None => rest.len().saturating_sub(self.delimiter.len()),
            };
            if self.known_content == 0 {
                self.fill()?;
            }
        }
        let length = self.known_content.min(into.len());
        into[..length].copy_from_slice(&self.buffer[self.used..][..length]);
        self.used += length;
        self.known_content -= length;
        Ok(length)
    }
}

fn parse_head(head: &[u8]) -> io::Result<Part> {
    let mut headers = [httparse::EMPTY_HEADER; 16];
    let Ok(httparse::Status::Complete((_, headers))) = httparse::parse_headers(head, &mut headers)
    else {
        return Err(malformed("a part's head is not valid"));
    };
    let disposition =
        headers.iter().find(|header| header.name.eq_ignore_ascii_case("content-disposition"));
    let name = disposition.and_then(|header| parameter(header.value.to_str().ok()?, "filename"));
    // These are the escapes of HTML's forms.
    let unescape =
        |name: String| name.replace("%22", "\"").replace("%0D", "\r").replace("%0A", "\n");
    Ok(Part { file_name: name.map(unescape) })
}

/// Finds a parameter in a header's value, such as `a; b=c; d="e;f"`.
fn parameter(value: &str, wanted: &str) -> Option<String> {
    let mut rest = value;
    loop {
        let (name, after) = rest.split_once(';')?.1.split_once('=')?;
        let (found, after) = match after.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => after.split_at(after.find(';').unwrap_or(after.len())),
        };
        if name.trim().eq_ignore_ascii_case(wanted) {
            return Some(found.replace(r"\\", r"\"));
        }
        rest = after;
    }
}

fn malformed(reason: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("it is not a valid form: {reason}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORM: &[u8] =
        b"--XY\r\nContent-Disposition: form-data; name=\"file\"; filename=\"d/a;%22b\"\r\n\r\n\
        one\r\n--X\r\n\r\n--XY\r\ncontent-disposition: form-data; name=note\r\n\r\n\r\n--XY--\r\n";

    /// Gives at most this many bytes at a time.
    struct Trickle<'a>(&'a [u8], usize);

    impl Read for Trickle<'_> {
        fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
            self.0.read(&mut into[..self.1])
        }
    }

    fn read_all(source: impl Read) -> io::Result<Vec<(Option<String>, String)>> {
        let mut form = Form::new(source, "multipart/form-data; boundary=XY")?;
        let mut parts = Vec::new();
        while let Some(part) = form.next_part()? {
            parts.push((part.file_name, io::read_to_string(&mut form)?));
        }
        Ok(parts)
    }

    #[test]
    fn the_parts_do_not_depend_on_where_the_body_is_split() {
        let expected = [(Some("d/a;\"b".into()), "one\r\n--X\r\n".into()), (None, String::new())];
        for step in 1..FORM.len() {
            assert_eq!(read_all(Trickle(FORM, step)).unwrap(), expected, "{step}");
        }
    }

    #[test]
    fn a_form_that_is_cut_short_is_an_error() {
        for length in 0..FORM.len() - 2 {
            assert!(read_all(&FORM[..length]).is_err(), "{length}");
        }
        assert!(Form::new(FORM, "multipart/form-data").is_err());
    }
}
