//! The scheduler trace of a stock simulator.
//!
//! The simulator prints a record with two calls: a prefix, `GPGPU-Sim Cycle 102: WARP_SCHEDULER -
//! Core 0 - Scheduler 1 - `, and a body that ends the line. Application output can come before
//! either, and inside neither. So a line is classified by how it ends, and a body's prefix is the
//! nearest one before it.

use super::cursor::Cursor;
use super::error::excerpt;
use super::lines::push_issue;
use super::{Batch, Mark, Problem, marks};
use crate::limits;
use crate::units::{LANES, Pc, Sm};
use memchr::memmem;
use rustc_hash::FxHashSet;

const PREFIX: &str = "GPGPU-Sim Cycle ";
/// No record after one of these refers to one before it: a scheduler's first in each cycle, and an issue.
const BOUNDARIES: [&str; 2] = ["scheduler_unit::cycle()", ") issued "];
/// How far back from the end of a chunk a record may still be waiting for its companions.
const REACH: usize = 32 << 10;

/// The last place where `text` can be cut so that both parts can be parsed by themselves.
pub fn last_boundary(text: &[u8]) -> Option<usize> {
    let lines = &text[..=memchr::memrchr(b'\n', text)?];
    if memmem::find(&lines[lines.len().saturating_sub(REACH)..], b"WARP_SCHEDULER - ").is_none() {
        return Some(lines.len());
    }
    let boundary = BOUNDARIES.iter().find_map(|words| memmem::rfind(lines, words.as_bytes()))?;
    Some(boundary + memchr::memchr(b'\n', &lines[boundary..])? + 1)
}

/// The scheduler records of one chunk.
#[derive(Default)]
pub struct Records {
    /// The PCs whose text the batch already has as an anchor.
    anchored: FxHashSet<Pc>,
}

impl Records {
    /// Handles `line`, which starts at `start` in `text`, if it is one of the simulator's records.
    #[inline]
    pub fn parse(&mut self, text: &[u8], start: usize, line: &[u8], batch: &mut Batch) -> bool {
        let stream = line
            .strip_prefix(PREFIX.as_bytes())
            .and_then(|rest| rest.iter().skip_while(|byte| byte.is_ascii_digit()).nth(2));
        let is_scheduler = stream == Some(&b'W');
        let is_issue = line.ends_with(b" instructions") && (is_scheduler || memmem::find(line, b") issued ").is_some());
        if (is_scheduler || is_issue) && !batch.scheduled {
            switch_to_records(batch);
        }
        let understood = if is_issue {
            self.issue(&text[..start + line.len()], start, batch)
        } else if is_scheduler {
            return true;
        } else if memmem::find(line, b", start_tid:").is_some() {
            thread_block(&text[..start + line.len()], start).map(|mark| batch.mark(mark))
        } else {
            return false;
        };
        if understood.is_none() {
            batch.mark(Mark::Problem(Problem::Damaged(excerpt(line))));
        }
        true
    }

    /// Reads the `issued` record that ends `text`, and the record before it that holds its PC.
    fn issue(&mut self, text: &[u8], start: usize, batch: &mut Batch) -> Option<()> {
        let Some(body) = memmem::rfind(&text[start..], b"Warp (warp_id ") else {
            // The application's own line, which merely follows a prefix.
            return memmem::find(&text[start..], b") issued ").is_none().then_some(());
        };
        let (record, cycle, sm) = prefix_before(text, start + body)?;
        let mut cursor = Cursor(&text[start + body..]);
        let warp = cursor.until(") issued ")?;
        let slot = Cursor(warp).after("warp_id ")?.decimal()?;
        let fetched = memmem::rfind(&text[..record], b") has valid instruction (")?;
        let same_warp = text[..fetched].ends_with(warp)
            && prefix_before(text, fetched).is_some_and(|(_, at, on)| (at, on) == (cycle, sm));
        let instruction = Cursor(&text[fetched..]).until("\n").filter(|_| same_warp)?;
        let Some(pc) = Cursor(instruction).after("PC=").and_then(Cursor::hexadecimal) else {
            return memmem::find(instruction, b"<no instruction").map(|_| batch.mark(Mark::Problem(Problem::Sass)));
        };
        if self.anchored.insert(Pc(pc)) {
            batch.mark(marks::anchor(instruction.trim_ascii_end().strip_suffix(b")")?)?);
        }
        push_issue(batch, pc, slot, sm, cycle);
        Some(())
    }
}

/// A log that has scheduler records is read by those alone: whatever looked like a tuple is the
/// application's output, or repeats them.
#[cold]
fn switch_to_records(batch: &mut Batch) {
    batch.scheduled = true;
    batch.issues.clear();
    batch
        .marks
        .retain(|placed| !matches!(placed.mark, Mark::Problem(Problem::DamagedTuple(_) | Problem::OutOfRange(..))));
    batch.marks.iter_mut().for_each(|placed| placed.after = 0);
}

/// The offset, cycle and core of the last prefix before `end`.
fn prefix_before(text: &[u8], end: usize) -> Option<(usize, u64, u64)> {
    let start = memmem::rfind(&text[..end], PREFIX.as_bytes())?;
    let mut cursor = Cursor(&text[start + PREFIX.len()..end]);
    let cycle = cursor.decimal()?;
    cursor.word(": ")?.skip(|byte| byte.is_ascii_uppercase() || byte == b'_');
    let core = cursor.word(" - Core ")?.decimal()?;
    cursor.word(" - ")?;
    Some((start, cycle, core))
}

/// Reads the `cta: 0, start_tid: 0, end_tid: 64, initialized @(…), kernel_uid:1` that ends `text`.
/// Versions from before February 2022 end it at the parenthesis. Those from before March 2018 also
/// print `core: 0, ` in place of a prefix.
fn thread_block(text: &[u8], start: usize) -> Option<Mark> {
    let mut cursor = Cursor(&text[start..]);
    let first = cursor.after("start_tid:")?.blanks().decimal()? / LANES;
    let end = cursor.after("end_tid:")?.blanks().decimal()?.div_ceil(LANES);
    cursor.word(", initialized @(")?.after(")")?;
    let uid = if cursor.0.is_empty() { None } else { Some(cursor.word(", kernel_uid:")?.decimal()?) };
    let sm = match Cursor(&text[start..]).after("uArch: core:") {
        Some(core) => core.blanks().decimal()?,
        None => prefix_before(text, text.len())?.2,
    };
    Some(match sm < limits::SMS && first < end && end <= limits::SLOTS {
        true => Mark::Block { sm: Sm(sm as u16), slots: first as u16..end as u16, uid, index: None },
        false => Mark::Problem(Problem::OutOfRange(sm, end)),
    })
}
