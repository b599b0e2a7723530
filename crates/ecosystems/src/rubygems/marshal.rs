//! Reads and writes the one shape of Ruby's Marshal format that the old indexes have: a list of
//! `[name, Gem::Version, platform]`.

const FORMAT_VERSION: &[u8] = b"\x04\x08";
const VERSION_CLASS: &[u8] = b"Gem::Version";

/// One release in an old index.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Entry {
    pub name: String,
    pub version: String,
    pub platform: String,
}

/// The part of the data that has not been read yet.
struct Parser<'a> {
    rest: &'a [u8],
    /// The text of each object so far. Later ones refer to these by number.
    objects: Vec<Option<&'a str>>,
}

/// Returns `None` if the data has another shape, or more than `max_entries`.
pub(super) fn parse(data: &[u8], max_entries: usize) -> Option<Vec<Entry>> {
    let mut parser = Parser { rest: data.strip_prefix(FORMAT_VERSION)?, objects: Vec::new() };
    let length = parser.list_start().filter(|length| *length <= max_entries)?;
    (0..length).map(|_| parser.entry()).collect()
}

impl<'a> Parser<'a> {
    fn entry(&mut self) -> Option<Entry> {
        self.list_start().filter(|length| *length == 3)?;
        let name = self.text()?.to_owned();
        let version = self.version()?.to_owned();
        let platform = self.text()?.to_owned();
        Some(Entry { name, version, platform })
    }

    fn list_start(&mut self) -> Option<usize> {
        self.rest = self.rest.strip_prefix(b"[")?;
        self.objects.push(None);
        self.number()
    }

    fn version(&mut self) -> Option<&'a str> {
        let Some(rest) = self.rest.strip_prefix(b"U") else { return self.text() };
        self.rest = rest;
        self.skip_symbol()?;
        let position = self.objects.len();
        self.objects.push(None);
        self.list_start().filter(|length| *length == 1)?;
        self.objects[position] = Some(self.text()?);
        self.objects[position]
    }

    fn text(&mut self) -> Option<&'a str> {
        match self.byte()? {
            b'@' => {
                let number = self.number()?;
                *self.objects.get(number)?
            }
            b'"' => self.plain_text(),
            b'I' => {
                self.rest = self.rest.strip_prefix(b"\"")?;
                let text = self.plain_text()?;
                self.skip_encoding()?;
                Some(text)
            }
            _ => None,
        }
    }

    fn plain_text(&mut self) -> Option<&'a str> {
        let text = str::from_utf8(self.counted_bytes()?).ok()?;
        self.objects.push(Some(text));
        Some(text)
    }

    /// It is one variable, `E`, that is true for UTF-8 and false for ASCII.
    fn skip_encoding(&mut self) -> Option<()> {
        self.number().filter(|count| *count == 1)?;
        self.skip_symbol()?;
        self.byte().filter(|value| b"TF".contains(value)).map(drop)
    }

    fn skip_symbol(&mut self) -> Option<()> {
        match self.byte()? {
            b':' => self.counted_bytes().map(drop),
            b';' => self.number().map(drop),
            _ => None,
        }
    }

    fn counted_bytes(&mut self) -> Option<&'a [u8]> {
        let length = self.number()?;
        self.rest.split_off(..length)
    }

    /// A small number is one byte, less 5. For a larger one, that byte says how many more follow.
    fn number(&mut self) -> Option<usize> {
        match usize::from(self.byte()?) {
            length @ 0..=4 => {
                let bytes = self.rest.split_off(..length)?;
                Some(bytes.iter().rev().fold(0, |sum, byte| sum << 8 | usize::from(*byte)))
            }
            small @ 5..=127 => Some(small - 5),
            _ => None,
        }
    }

    fn byte(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied()
    }
}

/// Writes an index. Its texts have no encoding, which makes no difference to Ruby as they are ASCII.
pub(super) fn write(entries: &[Entry]) -> Vec<u8> {
    let mut data = FORMAT_VERSION.to_vec();
    write_tagged(&mut data, b'[', entries.len());
    for entry in entries {
        write_tagged(&mut data, b'[', 3);
        write_counted(&mut data, b'"', entry.name.as_bytes());
        data.push(b'U');
        write_counted(&mut data, b':', VERSION_CLASS);
        write_tagged(&mut data, b'[', 1);
        write_counted(&mut data, b'"', entry.version.as_bytes());
        write_counted(&mut data, b'"', entry.platform.as_bytes());
    }
    data
}

fn write_counted(data: &mut Vec<u8>, tag: u8, bytes: &[u8]) {
    write_tagged(data, tag, bytes.len());
    data.extend(bytes);
}

fn write_tagged(data: &mut Vec<u8>, tag: u8, number: usize) {
    data.extend([tag, 4]);
    data.extend((number as u32).to_le_bytes());
}
