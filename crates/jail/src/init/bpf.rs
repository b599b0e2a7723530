//! Writes seccomp programs. Each test is followed at once by its verdict, so no jump is long.

use libc::{BPF_ABS, BPF_JEQ, BPF_JGT, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, BPF_W, sock_filter};

#[derive(Default)]
pub(super) struct Program(pub Vec<sock_filter>);

impl Program {
    pub(super) fn load_call(&mut self) -> &mut Self {
        self.load(0)
    }

    pub(super) fn load_architecture(&mut self) -> &mut Self {
        self.load(4)
    }

    /// The low half only: the kernel truncates an `int`, so the high half must not sway a test.
    pub(super) fn load_argument(&mut self, index: u32) -> &mut Self {
        const { assert!(cfg!(target_endian = "little")) };
        self.load(16 + 8 * index)
    }

    pub(super) fn verdict(&mut self, verdict: u32) -> &mut Self {
        self.push(BPF_RET, 0, 0, verdict)
    }

    pub(super) fn if_any_of(&mut self, values: &[u32], verdict: u32) -> &mut Self {
        self.jump_on_match(values, 0, 1).verdict(verdict)
    }

    pub(super) fn unless_any_of(&mut self, values: &[u32], verdict: u32) -> &mut Self {
        self.jump_on_match(values, 1, 0).verdict(verdict)
    }

    pub(super) fn if_above(&mut self, value: u32, verdict: u32) -> &mut Self {
        self.push(BPF_JMP | BPF_JGT, 0, 1, value).verdict(verdict)
    }

    pub(super) fn if_any_bit(&mut self, mask: u32, verdict: u32) -> &mut Self {
        self.push(BPF_JMP | BPF_JSET, 0, 1, mask).verdict(verdict)
    }

    /// Runs `body` if the loaded value is one of `values`. The body must end in a verdict.
    pub(super) fn when(&mut self, values: &[u32], body: impl FnOnce(&mut Self)) -> &mut Self {
        let mut block = Self::default();
        body(&mut block);
        self.jump_on_match(values, 0, block.0.len()).0.extend(block.0);
        self
    }

    /// Both distances count from the end of the comparisons.
    fn jump_on_match(&mut self, values: &[u32], matched: usize, unmatched: usize) -> &mut Self {
        for (index, value) in values.iter().enumerate() {
            let remaining = values.len() - index - 1;
            let otherwise = if remaining == 0 { unmatched } else { 0 };
            self.push(BPF_JMP | BPF_JEQ, remaining + matched, otherwise, *value);
        }
        self
    }

    fn load(&mut self, offset: u32) -> &mut Self {
        self.push(BPF_LD | BPF_W | BPF_ABS, 0, 0, offset)
    }

    fn push(&mut self, code: u32, if_true: usize, if_false: usize, k: u32) -> &mut Self {
        let distance =
            |jump| u8::try_from(jump).expect("a seccomp block is under 256 instructions");
        self.0.push(sock_filter {
            code: code as u16,
            jt: distance(if_true),
            jf: distance(if_false),
            k,
        });
        self
    }
}
