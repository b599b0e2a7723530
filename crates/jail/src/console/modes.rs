//! Remembers which terminal modes a command has changed, to undo those that it leaves behind.

use std::collections::BTreeSet;

/// Private modes that are off on a shell's terminal: application keys, reverse video, origin, the
/// alternate screens, mouse and focus reports, bracketed paste, held output, and change reports.
const NORMALLY_OFF: [u16; 19] = [
    1, 5, 6, 9, 47, 1000, 1002, 1003, 1004, 1005, 1006, 1015, 1016, 1047, 1049, 2004, 2026, 2031,
    2048,
];
/// Line wrap and the cursor.
const NORMALLY_ON: [u16; 2] = [7, 25];

#[derive(Default)]
pub(crate) struct Modes {
    changed: BTreeSet<u16>,
    others: BTreeSet<&'static str>,
}

impl Modes {
    /// `body` is a complete sequence without its leading ESC.
    pub(super) fn observe(&mut self, body: &[u8]) {
        let (undo, in_effect) = match body {
            [b'[', b'?', numbers @ .., last @ (b'h' | b'l')] => {
                return self.observe_private(numbers, *last == b'h');
            }
            [b'[', b'>', b'4', level @ .., b'm'] => ("\x1b[>4m", !matches!(level, b"" | b";0")),
            [b'[', push @ (b'>' | b'<'), .., b'u'] => ("\x1b[<99u", *push == b'>'),
            [b'[', b'<'..=b'?', ..] => return,
            [b'[', style @ .., b'm'] => ("\x1b[m", !style.iter().all(|byte| *byte == b'0')),
            [b'[', region @ .., b'r'] => ("\x1b7\x1b[r\x1b8", !region.is_empty()),
            [b'(', set] => ("\x1b(B", *set != b'B'),
            [keypad @ (b'=' | b'>')] => ("\x1b>", *keypad == b'='),
            _ => return,
        };
        match in_effect {
            true => self.others.insert(undo),
            false => self.others.remove(undo),
        };
    }

    fn observe_private(&mut self, numbers: &[u8], on: bool) {
        for mode in numbers
            .split(|byte| *byte == b';')
            .filter_map(|number| str::from_utf8(number).ok()?.parse().ok())
        {
            let unusual: &[u16] = if on { &NORMALLY_OFF } else { &NORMALLY_ON };
            match unusual.contains(&mode) {
                true => self.changed.insert(mode),
                false => self.changed.remove(&mode),
            };
        }
    }

    pub(crate) fn undo(&self) -> String {
        let private =
            |mode| format!("\x1b[?{mode}{}", if NORMALLY_ON.contains(mode) { 'h' } else { 'l' });
        self.others
            .iter()
            .map(|undo| (*undo).to_owned())
            .chain(self.changed.iter().map(private))
            .collect()
    }
}
