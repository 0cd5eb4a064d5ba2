//! The stored types, and their framing.
//!
//! Postcard numbers fields and variants by position. Any change to these types is a new
//! [`VERSION`]. Each version only appends variants, so these types read all earlier ones.

use super::calls::StoredCall;
use super::planes::Planes;
use crate::limits;
use crate::machine::Resources;
use crate::trace::{Batch, Issue, Mark, PlacedMark, Problem, Shape};
use crate::units::{Bytes, Cycles, LaneMask, Pc, Slot, Sm};
use serde::{Deserialize, Serialize};
use std::io::{self, Read, Write};
use std::num::NonZeroU32;
use xxhash_rust::xxh3::xxh3_64;

/// The first bytes of a stored run. As in PNG, they do not survive a transfer as text.
pub const MAGIC: [u8; 8] = *b"\x89WCET\r\n\x1a";
pub const VERSION: u32 = 2;
pub const RECORD_BYTES: usize = 1 << 20;
pub const PROGRAM_FILES: usize = 1 << 16;
/// The base-2 logarithm of zstd's window.
pub const WINDOW_LOG: u32 = 21;

#[derive(Serialize, Deserialize)]
pub enum Record {
    Details {
        seed: u64,
        command: Vec<String>,
        input: Option<String>,
        simulator: Option<String>,
        settings: Option<u64>,
    },
    /// Starts a program file of this name.
    File(String),
    /// Continues the latest program file.
    Text(String),
    Batch(Columns),
    /// The number of issues in all batches.
    End(u64),
    /// The path and hash of each file that the command named. From version 2.
    Ingredients(Vec<(Vec<u8>, u128)>),
    /// From version 2.
    PackedBatch(Packed),
}

/// A batch by columns, which compress far better than rows. PCs, cycles and lines are differences
/// from the previous issue's, and wrap.
#[derive(Default, Serialize, Deserialize)]
pub struct Columns {
    pub scheduled: bool,
    pub lines: u32,
    pub pc_steps: Vec<i64>,
    pub cycle_steps: Vec<i64>,
    pub line_steps: Vec<u32>,
    pub sms: Vec<u16>,
    pub slots: Vec<u16>,
    /// How many issues come before each mark, its line, and the mark.
    pub marks: Vec<(u32, u32, StoredMark)>,
}

/// The same as planes of bytes. The sign of a PC's or a cycle's difference is its lowest bit.
#[derive(Serialize, Deserialize)]
pub struct Packed {
    /// All but the issues.
    rest: Columns,
    issues: u16,
    /// The five columns, and the active lanes of each issue or 0 where they are unknown.
    planes: [Planes; 6],
}

#[derive(Serialize, Deserialize)]
pub enum StoredMark {
    Started,
    Option(String, String),
    PtxFile(String),
    DumpRow(String),
    Anchor(u64, String),
    NewKernel,
    PushedGrid(String, [u32; 3], [u32; 3]),
    PushedWarps(String, u64),
    Block {
        sm: u16,
        first: u16,
        end: u16,
        uid: u64,
    },
    KernelNames(Vec<String>),
    LaunchUid(u64),
    LaunchTime(u64),
    IssueCount(u64),
    Exited,
    DamagedTuple(String),
    OutOfRange(u64, u64),
    /// From version 2.
    Host(StoredCall),
    /// A `Block` whose position in the grid is known. From version 2.
    IndexedBlock {
        sm: u16,
        first: u16,
        end: u16,
        uid: u64,
        index: u64,
    },
    /// From version 2.
    Resources {
        kernel: String,
        registers: u64,
        shared: u64,
    },
}

pub fn invalid(cause: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause)
}

impl Record {
    /// Writes its length, its checksum and its bytes.
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let bytes = postcard::to_stdvec(self).map_err(io::Error::other)?;
        if bytes.len() > RECORD_BYTES {
            return Err(invalid("a name or a line is too long to store"));
        }
        out.write_all(&(bytes.len() as u32).to_le_bytes())?;
        out.write_all(&xxh3_64(&bytes).to_le_bytes())?;
        out.write_all(&bytes)
    }

    pub fn read(stream: &mut impl Read, buffer: &mut Vec<u8>) -> io::Result<Self> {
        Self::read_body(stream, buffer).and_then(|()| Self::decode(buffer))
    }

    /// Reads the bytes of one record, and checks them.
    pub fn read_body(stream: &mut impl Read, buffer: &mut Vec<u8>) -> io::Result<()> {
        let (mut length, mut checksum) = ([0; 4], [0; 8]);
        stream.read_exact(&mut length)?;
        stream.read_exact(&mut checksum)?;
        let length = u32::from_le_bytes(length) as usize;
        if length > RECORD_BYTES {
            return Err(invalid("a record is longer than the format allows"));
        }
        buffer.resize(length, 0);
        stream.read_exact(buffer)?;
        if xxh3_64(buffer) != u64::from_le_bytes(checksum) {
            return Err(invalid("a checksum does not match"));
        }
        Ok(())
    }

    /// Whether a body is that of an `End`. It starts with the number of its variant.
    pub fn is_end(body: &[u8]) -> bool {
        body.first() == Some(&4)
    }

    pub fn decode(body: &[u8]) -> io::Result<Self> {
        postcard::from_bytes(body).map_err(|_| invalid("a record cannot be decoded"))
    }
}

impl StoredMark {
    /// Fails for a problem that no usable trace has. The two that are kept may be the application's
    /// own output in a scheduler log, which only the whole stream shows.
    pub fn new(mark: &Mark) -> Result<Self, Problem> {
        Ok(match mark.clone() {
            Mark::Started => Self::Started,
            Mark::Option(name, value) => Self::Option(name, value),
            Mark::PtxFile(name) => Self::PtxFile(name),
            Mark::DumpRow(row) => Self::DumpRow(row),
            Mark::Anchor(pc, text) => Self::Anchor(pc.0, text),
            Mark::Resources(kernel, Resources { registers, shared }) => {
                Self::Resources { kernel, registers, shared: shared.0 }
            }
            Mark::NewKernel => Self::NewKernel,
            Mark::Pushed(name, Shape::Grid { grid, block }) => Self::PushedGrid(name, grid, block),
            Mark::Pushed(name, Shape::Warps(warps)) => Self::PushedWarps(name, warps),
            Mark::Block { sm, slots, uid, index } => {
                let (sm, first, end, uid) = (sm.0, slots.start, slots.end, uid.unwrap_or(0));
                match index {
                    Some(index) => Self::IndexedBlock { sm, first, end, uid, index },
                    None => Self::Block { sm, first, end, uid },
                }
            }
            Mark::KernelNames(names) => Self::KernelNames(names),
            Mark::LaunchUid(uid) => Self::LaunchUid(uid),
            Mark::LaunchTime(time) => Self::LaunchTime(time.0),
            Mark::IssueCount(count) => Self::IssueCount(count),
            Mark::Exited => Self::Exited,
            Mark::Host(call) => Self::Host(StoredCall::new(call)),
            Mark::Problem(Problem::DamagedTuple(line)) => Self::DamagedTuple(line),
            Mark::Problem(Problem::OutOfRange(sm, slot)) => Self::OutOfRange(sm, slot),
            Mark::Problem(problem) => return Err(problem),
        })
    }

    fn into_mark(self) -> io::Result<Mark> {
        Ok(match self {
            Self::Started => Mark::Started,
            Self::Option(name, value) => Mark::Option(name, value),
            Self::PtxFile(name) => Mark::PtxFile(name),
            Self::DumpRow(row) => Mark::DumpRow(row),
            Self::Anchor(pc, text) => Mark::Anchor(Pc(pc), text),
            Self::Resources { kernel, registers, shared } => {
                Mark::Resources(kernel, Resources { registers, shared: Bytes(shared) })
            }
            Self::NewKernel => Mark::NewKernel,
            Self::PushedGrid(name, grid, block) => Mark::Pushed(name, Shape::Grid { grid, block }),
            Self::PushedWarps(name, warps) => Mark::Pushed(name, Shape::Warps(warps)),
            Self::Block { sm, first, end, uid } => block(sm, first..end, uid, None)?,
            Self::IndexedBlock { sm, first, end, uid, index } => block(sm, first..end, uid, Some(index))?,
            Self::Host(call) => Mark::Host(call.into_call()?),
            Self::KernelNames(names) => Mark::KernelNames(names),
            Self::LaunchUid(uid) => Mark::LaunchUid(uid),
            Self::LaunchTime(time) => Mark::LaunchTime(Cycles(time)),
            Self::IssueCount(count) => Mark::IssueCount(count),
            Self::Exited => Mark::Exited,
            Self::DamagedTuple(line) => Mark::Problem(Problem::DamagedTuple(line)),
            Self::OutOfRange(sm, slot) => Mark::Problem(Problem::OutOfRange(sm, slot)),
        })
    }
}

fn block(sm: u16, slots: std::ops::Range<u16>, uid: u64, index: Option<u64>) -> io::Result<Mark> {
    let last = slots.clone().next_back().ok_or_else(|| invalid("a thread block has no warps"))?;
    Ok(Mark::Block { sm: place(sm, last)?.0, slots, uid: (uid > 0).then_some(uid), index })
}

fn place(sm: u16, slot: u16) -> io::Result<(Sm, Slot)> {
    match u64::from(sm) < limits::SMS && u64::from(slot) < limits::SLOTS {
        true => Ok((Sm(sm), Slot(slot))),
        false => Err(invalid("an SM or warp number is past its limit")),
    }
}

impl Packed {
    /// `columns` must have fewer than 65,536 issues.
    pub fn new(columns: Columns, lanes: &[u32]) -> Self {
        let signed = |steps: &[i64]| Planes::new(steps.iter().map(|&step| ((step << 1) ^ (step >> 63)) as u64));
        let planes = [
            signed(&columns.pc_steps),
            signed(&columns.cycle_steps),
            Planes::new(columns.line_steps.iter().map(|&own| own.into())),
            Planes::new(columns.sms.iter().map(|&own| own.into())),
            Planes::new(columns.slots.iter().map(|&own| own.into())),
            Planes::new(lanes.iter().map(|&own| own.into())),
        ];
        let Columns { scheduled, lines, marks, .. } = columns;
        Self { rest: Columns { scheduled, lines, marks, ..Columns::default() }, issues: lanes.len() as u16, planes }
    }

    pub fn fill(self, batch: &mut Batch) -> io::Result<()> {
        let (count, [pcs, cycles, lines, sms, slots, lanes]) = (self.issues.into(), self.planes);
        let signed = |planes: Planes| {
            let steps = planes.numbers::<u64>(count)?.into_iter();
            Some(steps.map(|own| (own >> 1) as i64 ^ -((own & 1) as i64)).collect())
        };
        let unpack = || {
            let columns = Columns {
                pc_steps: signed(pcs)?,
                cycle_steps: signed(cycles)?,
                line_steps: lines.numbers(count)?,
                sms: sms.numbers(count)?,
                slots: slots.numbers(count)?,
                ..self.rest
            };
            Some((columns, lanes.numbers::<u32>(count)?))
        };
        let (columns, lanes) = unpack().ok_or_else(|| invalid("a batch's columns differ in length"))?;
        columns.fill(batch)?;
        if lanes.iter().fold(0, |all, own| all | own) != 0 {
            batch
                .issues
                .iter_mut()
                .zip(lanes)
                .for_each(|(issue, own)| issue.lanes = NonZeroU32::new(own).map(LaneMask));
        }
        Ok(())
    }
}

impl Columns {
    /// Checks all that the readers of text guarantee, since a checksum shows only what was written.
    pub fn fill(self, batch: &mut Batch) -> io::Result<()> {
        let count = self.pc_steps.len();
        let others = [self.cycle_steps.len(), self.line_steps.len(), self.sms.len(), self.slots.len()];
        if others != [count; 4] {
            return Err(invalid("a batch's columns differ in length"));
        }
        let greatest = |column: &[u16]| column.iter().copied().fold(0, u16::max);
        place(greatest(&self.sms), greatest(&self.slots))?;
        (batch.lines, batch.scheduled) = (self.lines, self.scheduled);
        let (mut pc, mut cycle, mut line) = (0_u64, 0_u64, 0_u32);
        let rows = itertools::izip!(&self.pc_steps, &self.cycle_steps, &self.line_steps, &self.sms, &self.slots);
        batch.issues.extend(rows.map(move |(&pc_step, &cycle_step, &line_step, &sm, &slot)| {
            (pc, cycle) = (pc.wrapping_add_signed(pc_step), cycle.wrapping_add_signed(cycle_step));
            line = line.wrapping_add(line_step);
            Issue { pc: Pc(pc), cycle: Cycles(cycle), sm: Sm(sm), slot: Slot(slot), lanes: None, line }
        }));
        for (after, line, mark) in self.marks {
            let after = after as usize;
            if after > count || batch.marks.last().is_some_and(|previous| previous.after > after) {
                return Err(invalid("a batch's marks are out of order"));
            }
            batch.marks.push(PlacedMark { after, line, mark: mark.into_mark()? });
        }
        Ok(())
    }
}
