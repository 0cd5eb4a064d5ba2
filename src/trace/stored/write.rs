//! Writing a stored run.

use super::Header;
use super::calls::StoredCall;
use super::format::{Columns, MAGIC, Packed, RECORD_BYTES, Record, StoredMark, VERSION, WINDOW_LOG};
use super::pairing::{Mismatch, Pairing};
use crate::trace::{Batch, HostCall, Issue, Mark, Problem, Shape};
use crate::units::Pc;
use rustc_hash::FxHashMap;
use std::fs::File;
use std::io::{self, Seek, Write};

/// An issue takes at most 36 bytes, so these leave 480 KiB of a record for one long mark.
const BATCH_ISSUES: usize = 8192;
const BATCH_MARK_BYTES: usize = RECORD_BYTES / 4;
const LEVEL: i32 = 15;

/// A run while it is recorded.
///
/// The program and the host calls stand first in the file and are known last, so batches wait
/// in a temporary file.
pub struct Recording {
    spool: zstd::Encoder<'static, File>,
    /// Many short batches joined. A chunk of a log holds only some dozens of issues.
    columns: Columns,
    /// The active lanes of each issue in `columns`, or 0.
    lanes: Vec<u32>,
    mark_bytes: usize,
    /// The PC, cycle and line of the last issue in `columns`.
    previous: (u64, u64, u32),
    /// Each chunk of a log repeats the anchors, and once is enough.
    anchors: FxHashMap<Pc, String>,
    issues: u64,
    lines: u64,
    problem: Option<(u64, Problem)>,
    calls: Vec<HostCall>,
    /// The launches that the simulator reported.
    pushed: Vec<(String, Shape)>,
}

impl Recording {
    /// Starts an empty run.
    pub fn new() -> io::Result<Self> {
        let spool = zstd::Encoder::new(tempfile::tempfile()?, 1)?;
        Ok(Self {
            spool,
            columns: Columns::default(),
            lanes: Vec::new(),
            mark_bytes: 0,
            previous: (0, 0, 0),
            anchors: FxHashMap::default(),
            issues: 0,
            lines: 0,
            problem: None,
            calls: Vec::new(),
            pushed: Vec::new(),
        })
    }

    /// The first problem that makes the trace useless, and its line. Such a run cannot be stored.
    pub fn problem(&self) -> Option<&(u64, Problem)> {
        self.problem.as_ref()
    }

    /// Takes in host calls, at any time. If their launches turn out not to be those of the `Pushed`
    /// marks, one `Unrecorded` is stored in place of them all.
    pub fn add_calls(&mut self, calls: impl IntoIterator<Item = HostCall>) {
        self.calls.extend(calls);
    }

    /// Takes in the next batch.
    pub fn add(&mut self, batch: &Batch) -> io::Result<()> {
        if self.columns.scheduled != batch.scheduled || self.columns.lines > u32::MAX / 2 {
            self.flush()?;
            self.columns.scheduled = batch.scheduled;
        }
        // How many of the batch's lines `columns`, and the records before it, already count.
        let (mut counted, mut done) = (0, 0);
        for placed in &batch.marks {
            batch.issues[done..placed.after].iter().try_for_each(|issue| self.issue(issue, &mut counted))?;
            done = placed.after;
            self.reach(placed.line, &mut counted);
            self.mark(&placed.mark)?;
        }
        batch.issues[done..].iter().try_for_each(|issue| self.issue(issue, &mut counted))?;
        self.reach(batch.lines, &mut counted);
        Ok(())
    }

    fn reach(&mut self, line: u32, counted: &mut u32) {
        self.columns.lines += line.saturating_sub(*counted);
        *counted = line.max(*counted);
    }

    fn issue(&mut self, issue: &Issue, counted: &mut u32) -> io::Result<()> {
        self.reach(issue.line, counted);
        let columns = &mut self.columns;
        let (pc, cycle, line) = std::mem::replace(&mut self.previous, (issue.pc.0, issue.cycle.0, columns.lines));
        columns.pc_steps.push(issue.pc.0.wrapping_sub(pc) as i64);
        columns.cycle_steps.push(issue.cycle.0.wrapping_sub(cycle) as i64);
        columns.line_steps.push(columns.lines - line);
        columns.sms.push(issue.sm.0);
        columns.slots.push(issue.slot.0);
        self.lanes.push(issue.lanes.map_or(0, |lanes| lanes.0.get()));
        self.issues += 1;
        if columns.sms.len() < BATCH_ISSUES { Ok(()) } else { self.flush() }
    }

    fn mark(&mut self, mark: &Mark) -> io::Result<()> {
        if let Mark::Anchor(pc, text) = mark
            && self.anchors.insert(*pc, text.clone()).is_some_and(|known| known == *text)
        {
            return Ok(());
        }
        match mark {
            Mark::Host(call) => {
                self.calls.push(call.clone());
                return Ok(());
            }
            Mark::Pushed(kernel, shape) => self.pushed.push((kernel.clone(), *shape)),
            _ => {}
        }
        match StoredMark::new(mark) {
            Ok(mark) => {
                let placed = (self.columns.sms.len() as u32, self.columns.lines, mark);
                self.mark_bytes += postcard::to_stdvec(&placed).map_err(io::Error::other)?.len();
                self.columns.marks.push(placed);
            }
            Err(problem) => drop(self.problem.get_or_insert((self.lines + u64::from(self.columns.lines) + 1, problem))),
        }
        if self.mark_bytes < BATCH_MARK_BYTES { Ok(()) } else { self.flush() }
    }

    fn flush(&mut self) -> io::Result<()> {
        let empty = Columns { scheduled: self.columns.scheduled, ..Columns::default() };
        let columns = std::mem::replace(&mut self.columns, empty);
        self.lines += u64::from(columns.lines);
        (self.mark_bytes, self.previous) = Default::default();
        let lanes = std::mem::take(&mut self.lanes);
        match columns.lines == 0 && columns.sms.is_empty() && columns.marks.is_empty() {
            true => Ok(()),
            false => Record::PackedBatch(Packed::new(columns, &lanes)).write(&mut self.spool),
        }
    }

    fn pair_launches(&self) -> Result<(), Mismatch> {
        let mut pairing = Pairing::default();
        self.calls.iter().try_for_each(|call| pairing.call(call))?;
        self.pushed.iter().try_for_each(|(kernel, shape)| pairing.pushed(kernel, *shape))?;
        pairing.finish()
    }

    /// Writes the whole stored run.
    pub fn store(mut self, header: &Header, mut out: impl Write) -> io::Result<()> {
        if let Some((_, problem)) = self.problem {
            return Err(io::Error::other(problem));
        }
        self.flush()?;
        if let Err(mismatch) = self.pair_launches() {
            self.calls = vec![HostCall::Unrecorded(mismatch.to_string())];
        }
        let mut spool = self.spool.finish()?;
        spool.rewind()?;
        out.write_all(&MAGIC)?;
        out.write_all(&VERSION.to_le_bytes())?;
        let mut out = zstd::Encoder::new(out, LEVEL)?;
        out.window_log(WINDOW_LOG)?;
        // The level's own tables take longer to clear than a short run takes to compress.
        out.set_parameter(zstd::zstd_safe::CParameter::HashLog(17))?;
        out.set_parameter(zstd::zstd_safe::CParameter::ChainLog(18))?;
        out.include_checksum(true)?;
        let Header { seed, command, input, simulator, settings, ingredients, program } = header.clone();
        Record::Details { seed, command, input, simulator, settings }.write(&mut out)?;
        if let Some(files) = ingredients {
            let files = files.into_iter().map(|file| (file.path.into_encoded_bytes(), file.hash));
            Record::Ingredients(files.collect()).write(&mut out)?;
        }
        for file in program {
            Record::File(file.name).write(&mut out)?;
            let mut rest = file.text.as_str();
            while let Some((text, after)) =
                (1..=rest.len().min(RECORD_BYTES / 2)).rev().find_map(|at| rest.split_at_checked(at))
            {
                Record::Text(text.into()).write(&mut out)?;
                rest = after;
            }
        }
        write_calls(self.calls, &mut out)?;
        zstd::stream::copy_decode(spool, &mut out)?;
        Record::End(self.issues).write(&mut out)?;
        out.finish()?.flush()
    }
}

/// Writes calls as the marks of batches that have no lines.
fn write_calls(calls: Vec<HostCall>, out: &mut impl Write) -> io::Result<()> {
    let mut marks = calls.into_iter().map(|call| (0, 0, StoredMark::Host(StoredCall::new(call)))).peekable();
    while marks.peek().is_some() {
        let (mut columns, mut bytes) = (Columns::default(), 0);
        while let Some(mark) = marks.next_if(|_| bytes < BATCH_MARK_BYTES) {
            bytes += postcard::to_stdvec(&mark).map_err(io::Error::other)?.len();
            columns.marks.push(mark);
        }
        Record::Batch(columns).write(out)?;
    }
    Ok(())
}
