//! A chunk of text to a batch. Formats are told apart line by line, so a file may mix them with
//! any other output.

use super::scheduler::Records;
use super::{Batch, Issue, Mark, Problem, marks, tuples};
use crate::limits;
use crate::units::{Cycles, Pc, Slot, Sm};

/// Parses whole lines into an empty batch.
pub fn parse(text: &[u8], batch: &mut Batch) {
    let mut records = Records::default();
    let mut start = 0;
    while start < text.len() {
        if !batch.scheduled {
            start += tuples::parse_run(&text[start..], batch);
        }
        for end in memchr::memchr_iter(b'\n', &text[start..])
            .map({
                let base = start;
                move |at| base + at
            })
            .chain((start < text.len()).then_some(text.len()))
        {
            let line = text[start..end].trim_ascii_end();
            if !records.parse(text, start, line, batch) {
                other_line(line, batch);
            }
            start = end + 1;
            batch.lines += 1;
            if !batch.scheduled || start >= text.len() {
                break;
            }
        }
    }
}

fn other_line(line: &[u8], batch: &mut Batch) {
    match marks::parse(line) {
        Some(mark) => batch.mark(mark),
        None if !batch.scheduled => tuples::parse_odd_line(line, batch),
        None => {}
    }
}

/// Adds an issue at the current line, if its numbers are within the limits.
#[inline]
pub fn push_issue(batch: &mut Batch, pc: u64, slot: u64, sm: u64, cycle: u64) {
    if sm < limits::SMS && slot < limits::SLOTS {
        batch.issues.push(Issue {
            pc: Pc(pc),
            cycle: Cycles(cycle),
            sm: Sm(sm as u16),
            slot: Slot(slot as u16),
            line: batch.lines,
        });
    } else {
        batch.mark(Mark::Problem(Problem::OutOfRange(sm, slot)));
    }
}

/// A position in a line.
#[derive(Clone, Copy)]
pub struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    /// Moves past the bytes that `skipped` accepts, and returns them.
    #[inline]
    pub fn skip(&mut self, skipped: impl Fn(u8) -> bool) -> &'a [u8] {
        let (taken, rest) = self.0.split_at(self.0.iter().position(|&byte| !skipped(byte)).unwrap_or(self.0.len()));
        self.0 = rest;
        taken
    }

    /// Moves past blanks.
    #[inline]
    pub fn blanks(&mut self) -> &mut Self {
        self.skip(|byte| matches!(byte, b' ' | b'\t' | b'\r'));
        self
    }

    /// Moves past `word`, which must come next.
    #[inline]
    pub fn word(&mut self, word: &str) -> Option<&mut Self> {
        self.0 = self.0.strip_prefix(word.as_bytes())?;
        Some(self)
    }

    /// Moves past the next `word`, wherever it comes.
    pub fn after(&mut self, word: &str) -> Option<&mut Self> {
        self.until(word)?;
        Some(self)
    }

    /// The same, and returns what came before it.
    pub fn until(&mut self, word: &str) -> Option<&'a [u8]> {
        let (before, rest) = self.0.split_at(memchr::memmem::find(self.0, word.as_bytes())?);
        self.0 = &rest[word.len()..];
        Some(before)
    }

    /// Reads a decimal number.
    #[inline]
    pub fn decimal(&mut self) -> Option<u64> {
        self.number(10)
    }

    /// Reads a number written `0x…`.
    #[inline]
    pub fn hexadecimal(&mut self) -> Option<u64> {
        let [b'0', b'x' | b'X', digits @ ..] = self.0 else { return None };
        self.0 = digits;
        self.number(16)
    }

    #[inline]
    fn number(&mut self, radix: u32) -> Option<u64> {
        let (mut value, mut length) = (0_u64, 0);
        while let Some(digit) = self.0.get(length).and_then(|&byte| char::from(byte).to_digit(radix)) {
            value = value.checked_mul(radix.into())?.checked_add(digit.into())?;
            length += 1;
        }
        self.0 = &self.0[length..];
        (length > 0).then_some(value)
    }
}

/// Bytes as text, without the blanks around them.
pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.trim_ascii()).into_owned()
}
