//! Builds seccomp programs in classic BPF.
//!
//! A program loads one value at a time and tests it. A *verdict*, such as `SECCOMP_RET_ALLOW`, ends
//! the program. Each test is followed at once by its verdict, so few jumps are long.

use libc::{
    BPF_ABS, BPF_JA, BPF_JEQ, BPF_JGE, BPF_JGT, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, BPF_W,
    sock_filter,
};

// These are offsets into the kernel's `seccomp_data`.
const CALL_OFFSET: u32 = 0;
const ARCHITECTURE_OFFSET: u32 = 4;
const ARGUMENTS_OFFSET: u32 = 16;

/// A test can skip no more instructions than this. A longer way takes a jump of its own.
const MAX_SKIP: usize = u8::MAX as usize;

/// A seccomp program that is being built.
#[derive(Default)]
pub(super) struct Program {
    pub instructions: Vec<sock_filter>,
}

/// How many instructions a test skips, for each of its outcomes.
#[derive(Clone, Copy)]
struct Skip {
    if_true: usize,
    if_false: usize,
}

const RUN_NEXT_IF_TRUE: Skip = Skip { if_true: 0, if_false: 1 };
const RUN_NEXT_IF_FALSE: Skip = Skip { if_true: 1, if_false: 0 };
const NO_SKIP: Skip = Skip { if_true: 0, if_false: 0 };

impl Program {
    /// Loads the number of the system call.
    pub(super) fn load_call(&mut self) {
        self.load(CALL_OFFSET);
    }

    /// Loads the `AUDIT_ARCH_*` value of the calling convention.
    pub(super) fn load_architecture(&mut self) {
        self.load(ARCHITECTURE_OFFSET);
    }

    /// Loads the low half of an argument. The kernel truncates an `int`, so the high half must not
    /// sway a test.
    pub(super) fn load_argument(&mut self, index: u32) {
        const { assert!(cfg!(target_endian = "little")) };
        self.load(ARGUMENTS_OFFSET + 8 * index);
    }

    /// Gives `verdict`.
    pub(super) fn verdict(&mut self, verdict: u32) {
        self.push(BPF_RET, NO_SKIP, verdict);
    }

    /// Gives `verdict` if the loaded value is one of `values`.
    pub(super) fn if_any_of(&mut self, values: &[u32], verdict: u32) {
        self.test_any_of(values, RUN_NEXT_IF_TRUE);
        self.verdict(verdict);
    }

    /// Gives `verdict` if the loaded value is none of `values`.
    pub(super) fn unless_any_of(&mut self, values: &[u32], verdict: u32) {
        self.test_any_of(values, RUN_NEXT_IF_FALSE);
        self.verdict(verdict);
    }

    /// Gives `verdict` if the loaded value is greater than `value`.
    pub(super) fn if_above(&mut self, value: u32, verdict: u32) {
        self.push(BPF_JMP | BPF_JGT, RUN_NEXT_IF_TRUE, value);
        self.verdict(verdict);
    }

    /// Gives `verdict` if the loaded value is greater than `low` and less than `high`.
    pub(super) fn if_between(&mut self, low: u32, high: u32, verdict: u32) {
        self.push(BPF_JMP | BPF_JGE, Skip { if_true: 2, if_false: 0 }, high);
        self.if_above(low, verdict);
    }

    /// Gives `verdict` if the loaded value has any bit of `mask`.
    pub(super) fn if_any_bit(&mut self, mask: u32, verdict: u32) {
        self.push(BPF_JMP | BPF_JSET, RUN_NEXT_IF_TRUE, mask);
        self.verdict(verdict);
    }

    /// Gives `verdict` if the loaded value has no bit of `mask`.
    pub(super) fn unless_any_bit(&mut self, mask: u32, verdict: u32) {
        self.push(BPF_JMP | BPF_JSET, RUN_NEXT_IF_FALSE, mask);
        self.verdict(verdict);
    }

    /// Runs the block that `build` writes if the loaded value is one of `values`. The block must
    /// end in a verdict, because it may load another value.
    pub(super) fn when(&mut self, values: &[u32], build: impl FnOnce(&mut Self)) {
        let mut block = Self::default();
        build(&mut block);
        let length = block.instructions.len();
        if length <= MAX_SKIP {
            self.test_any_of(values, Skip { if_true: 0, if_false: length });
        } else {
            self.test_any_of(values, RUN_NEXT_IF_FALSE);
            self.push(BPF_JMP | BPF_JA, NO_SKIP, length as u32);
        }
        self.instructions.extend(block.instructions);
    }

    /// Compares the loaded value with each of `values`. `skip` counts from the last comparison.
    fn test_any_of(&mut self, values: &[u32], skip: Skip) {
        for (index, value) in values.iter().enumerate() {
            let remaining = values.len() - index - 1;
            let if_true = remaining + skip.if_true;
            let if_false = if remaining == 0 { skip.if_false } else { 0 };
            self.push(BPF_JMP | BPF_JEQ, Skip { if_true, if_false }, *value);
        }
    }

    fn load(&mut self, offset: u32) {
        self.push(BPF_LD | BPF_W | BPF_ABS, NO_SKIP, offset);
    }

    fn push(&mut self, code: u32, skip: Skip, operand: u32) {
        let as_byte = |skip| u8::try_from(skip).expect("a test has under 256 values");
        self.instructions.push(sock_filter {
            code: code as u16,
            jt: as_byte(skip.if_true),
            jf: as_byte(skip.if_false),
            k: operand,
        });
    }
}
