//! The simulator's lines that say something about the run and are no issue.

use super::cursor::{Cursor, text};
use super::error::excerpt;
use super::{Mark, Problem, Shape};
use crate::cfg::is_dump_line;
use crate::machine::Resources;
use crate::units::{Bytes, Cycles, Pc};
use aho_corasick::AhoCorasick;
use std::sync::LazyLock;

/// Reads what follows a keyword. `None` means that the line is some other output after all.
type Reader = fn(Cursor<'_>) -> Option<Mark>;

/// Application output may stand before any of these, so they are sought anywhere in a line.
const KEYWORDS: [(&str, Reader); 13] = [
    ("GPGPU-Sim Simulator Version", |_| Some(Mark::Started)),
    ("GPGPU-Sim: *** exit detected", |_| Some(Mark::Exited)),
    ("break due to reaching the maximum", |_| Some(Mark::Problem(Problem::CycleLimit))),
    ("Accel-Sim [build", |_| Some(Mark::Problem(Problem::Sass))),
    ("GPGPU-Sim PTX: Parsing ", |rest| Some(Mark::PtxFile(text(rest.0))).filter(|_| rest.0.ends_with(b".ptx"))),
    ("GPGPU-Sim PTX: Kernel '", resources),
    ("branch divergence @", |rest| anchor(rest.0)),
    ("immediate post dominator", |rest| anchor(rest.0)),
    ("PTX: pushing kernel '", |rest| Some(pushed(rest).unwrap_or_else(|| damaged("pushing kernel '", rest)))),
    ("kernel_name", |mut rest| {
        Some(Mark::KernelNames(text(rest.blanks().word("=")?.0).split_whitespace().map(Into::into).collect()))
    }),
    ("kernel_launch_uid", |mut rest| rest.blanks().word("=")?.blanks().decimal().map(Mark::LaunchUid)),
    ("gpu_sim_cycle", |rest| statistic("gpu_sim_cycle", rest, |cycles| Mark::LaunchTime(Cycles(cycles)))),
    ("gpgpu_n_tot_w_icount", |rest| statistic("gpgpu_n_tot_w_icount", rest, Mark::IssueCount)),
];

/// The mark on a line, if it has one.
pub fn parse(line: &[u8]) -> Option<Mark> {
    static SEARCH: LazyLock<AhoCorasick> =
        LazyLock::new(|| AhoCorasick::new(KEYWORDS.map(|(keyword, _)| keyword)).expect("a few short keywords"));
    if is_dump_line(line) {
        return Some(Mark::DumpRow(text(line)));
    }
    if is_tracer_line(line) {
        return Some(Mark::Problem(Problem::TracerFile));
    }
    if line.strip_suffix(b"KERNEL").is_some_and(|before| before.trim_ascii_end().ends_with(b"NEW")) {
        return Some(Mark::NewKernel);
    }
    match SEARCH.find(line) {
        Some(found) => KEYWORDS[found.pattern()].1(Cursor(&line[found.end()..])),
        None => option(Cursor(line)),
    }
}

/// Whether a line is one that only the `.trace` and `.traceg` files of Accel-Sim's tracer have.
pub fn is_tracer_line(line: &[u8]) -> bool {
    ["-accelsim tracer version", "#traces format", "#BEGIN_TB"].iter().any(|start| line.starts_with(start.as_bytes()))
}

fn damaged(keyword: &str, rest: Cursor<'_>) -> Mark {
    Mark::Problem(Problem::Damaged(format!("{keyword} {}", excerpt(rest.0))))
}

/// Reads ` = 123`.
fn statistic(keyword: &str, rest: Cursor<'_>, mark: fn(u64) -> Mark) -> Option<Mark> {
    let mut cursor = rest;
    let value = cursor.blanks().word("=")?.blanks().decimal().filter(|_| cursor.0.is_empty());
    Some(value.map_or_else(|| damaged(keyword, rest), mark))
}

/// Reads `PC=0x0e8 (file.ptx:81) text`.
pub fn anchor(line: &[u8]) -> Option<Mark> {
    let mut cursor = Cursor(line);
    let pc = Pc(cursor.after("PC=")?.hexadecimal()?);
    while cursor.after(":")?.decimal().is_none() || cursor.word(")").is_none() {}
    Some(Mark::Anchor(pc, text(cursor.0)))
}

/// Reads `NAME' to stream 0, gridDim= (2,1,1) blockDim = (64,1,1)`.
fn pushed(mut cursor: Cursor<'_>) -> Option<Mark> {
    let name = text(cursor.until("'")?);
    let mut sizes = |label| {
        cursor.after(label)?;
        let mut size = |before| u32::try_from(cursor.after(before)?.decimal()?).ok();
        Some([size("(")?, size(",")?, size(",")?])
    };
    Some(Mark::Pushed(name, Shape::Grid { grid: sizes("gridDim")?, block: sizes("blockDim")? }))
}

/// Reads `NAME' : regs=21, lmem=0, smem=0, cmem=376`.
fn resources(mut cursor: Cursor<'_>) -> Option<Mark> {
    let name = text(cursor.until("'")?);
    let registers = cursor.after("regs=")?.decimal()?;
    let shared = Bytes(cursor.after("smem=")?.decimal()?);
    // A line that is cut off or torn may have lost a digit.
    cursor.word(", cmem=")?;
    Some(Mark::Resources(name, Resources { registers, shared }))
}

/// Reads `-name   value # description`.
fn option(mut cursor: Cursor<'_>) -> Option<Mark> {
    let name = cursor.word("-")?.skip(|byte| !byte.is_ascii_whitespace());
    let value = cursor.until(" #").filter(|_| name.first().is_some_and(u8::is_ascii_alphabetic))?;
    Some(Mark::Option(text(name), text(value)))
}
