//! A chunk of text to a batch. Formats are told apart line by line, so a file may mix them with
//! any other output.

use super::bindings::Binding;
use super::scheduler::Records;
use super::tuples::Tuples;
use super::{Batch, Issue, Mark, Problem, marks, tuples};
use crate::limits;
use crate::units::{Cycles, Pc, Slot, Sm};

/// Parses whole lines into an empty batch.
pub fn parse(text: &[u8], batch: &mut Batch) {
    let (mut records, mut tuples) = (Records::default(), Tuples::default());
    let mut start = 0;
    while start < text.len() && !batch.scheduled {
        start = tuples.parse_run(text, start, batch);
        let end = memchr::memchr(b'\n', &text[start..]).map_or(text.len(), |length| start + length);
        one_line(text, start..end, &mut records, batch);
        start = end + 1;
    }
    let rest = start.min(text.len());
    for end in memchr::memchr_iter(b'\n', &text[rest..]).map(|at| rest + at).chain([text.len()]) {
        one_line(text, start..end, &mut records, batch);
        start = end + 1;
    }
}

#[inline(always)]
fn one_line(text: &[u8], place: std::ops::Range<usize>, records: &mut Records, batch: &mut Batch) {
    if place.start < text.len() {
        let line = text[place.clone()].trim_ascii_end();
        if !records.parse(text, place.start, line, batch) {
            other_line(line, batch);
        }
        batch.lines += 1;
    }
}

fn other_line(line: &[u8], batch: &mut Batch) {
    batch.bindings.extend(Binding::parse(line, batch.lines));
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
            lanes: None,
            line: batch.lines,
        });
    } else {
        refuse(batch, sm, slot);
    }
}

#[cold]
fn refuse(batch: &mut Batch, sm: u64, slot: u64) {
    batch.mark(Mark::Problem(Problem::OutOfRange(sm, slot)));
}
