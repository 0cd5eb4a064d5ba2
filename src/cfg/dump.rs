//! The simulator's basic-block dump, in its 3.x and 4.2 forms, alone or inside a log.

use super::decoder::{Decoder, ModuleVariables};
use super::draft::{Draft, DraftBlock, check_size};
use super::statements::{Statement, Statements, on_one_line, strip_comments};
use super::syntax::{Syntax, is_identifier};
use super::{CfgError, FunctionKind, Instruction, Opcode};
use crate::units::Pc;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

const BLOCKS: &str = "Printing basic blocks for function";
const LINKS: &str = "Printing basic blocks links for function";
const SUMMARY: &str = "Summary of basic blocks for";

/// The functions in a dump.
#[derive(Default)]
pub struct Dump {
    pub drafts: Vec<Draft>,
    /// Whether labels show their names, as they do in 3.x.
    pub is_version_3: bool,
}

/// Whether a line of a log may belong to a dump. The reader needs no other lines.
pub fn is_dump_line(line: &[u8]) -> bool {
    let line = line.trim_ascii_start();
    ["bb_", "ID:", "Printing basic", "Summary of basic"].iter().any(|start| line.starts_with(start.as_bytes()))
}

/// Reads every function that `text` dumps. `numbers` renumbers its lines.
pub fn parse(file: &str, text: &str, numbers: &[usize]) -> Result<Dump, CfgError> {
    let mut dump = Dump::default();
    let mut current: Option<Rows<'_>> = None;
    for (index, line) in text.lines().enumerate().filter(|(_, line)| is_dump_line(line.as_bytes())) {
        let (number, line) = (numbers.get(index).copied().unwrap_or(index + 1), line.trim());
        let fail = |cause: &str| CfgError::Dump { file: file.into(), line: number, cause: cause.into() };
        if let Some(name) = heading(line, BLOCKS) {
            if let Some(rows) = current.replace(Rows::new(file, name, number)) {
                rows.finish(&mut dump)?;
            }
        } else if let Some(rows) = &mut current {
            rows.line = number;
            rows.read(line).map_err(fail)?;
            check_size(file, rows.draft.blocks.len(), 0)?;
        } else if line.starts_with("bb_") && line.contains("PC=") {
            return Err(fail("a block's row comes before any `Printing basic blocks` heading"));
        }
    }
    current.map_or(Ok(()), |rows| rows.finish(&mut dump))?;
    Ok(dump)
}

/// The function that a heading names.
fn heading<'a>(line: &'a str, start: &str) -> Option<&'a str> {
    let (before, rest) = line.split_once('\'')?;
    before.split_whitespace().eq(start.split(' ')).then_some(rest.rsplit_once('\'')?.0)
}

#[derive(PartialEq)]
enum Section {
    Blocks,
    Summary,
    Links,
}

/// One function while its rows are read.
struct Rows<'a> {
    draft: Draft,
    decoder: Decoder<'a>,
    section: Section,
    line: usize,
    labels: FxHashMap<&'a str, usize>,
    /// The line of each block's last row.
    ends: Vec<usize>,
    /// The latest instruction's place in the PTX, and how many came before it on that line.
    place: (&'a str, usize),
    last_pc: Option<Pc>,
    summarised: usize,
    links: Vec<SmallVec<[usize; 2]>>,
}

impl<'a> Rows<'a> {
    fn new(file: &str, name: &str, line: usize) -> Self {
        Self {
            draft: Draft::new(name, FunctionKind::Unknown, file),
            decoder: Decoder::new(),
            section: Section::Blocks,
            line,
            labels: FxHashMap::default(),
            ends: Vec::new(),
            place: ("", 0),
            last_pc: None,
            summarised: 0,
            links: Vec::new(),
        }
    }

    fn read(&mut self, line: &'a str) -> Result<(), &'static str> {
        for (start, section) in [(SUMMARY, Section::Summary), (LINKS, Section::Links)] {
            if let Some(name) = heading(line, start) {
                let in_order =
                    name == self.draft.name && (self.section == Section::Blocks) == (section == Section::Summary);
                self.section = section;
                return if in_order { Ok(()) } else { Err("this heading does not follow the blocks of its function") };
            }
        }
        match (&self.section, line.strip_prefix("bb_"), line.strip_prefix("ID:")) {
            (Section::Blocks, Some(row), _) => self.row(row),
            (Section::Summary, Some(row), _) if row.contains("first:") => {
                self.summarised += 1;
                Ok(())
            }
            (_, Some(row), _) if row.contains("PC=") => Err("a block's row comes after its function's summary"),
            // Dominator tables and application output start with `ID:` too.
            (Section::Links, _, Some(row)) if self.links.len() <= self.draft.blocks.len() => self.link(row),
            _ => Ok(()),
        }
    }

    /// Reads `NN : PC=0x… (file:line) text`, or a label's row, which has no PC.
    fn row(&mut self, row: &'a str) -> Result<(), &'static str> {
        const MALFORMED: &str = "expected a row like `bb_00 : PC=0x000 (file:line) instruction`";
        let (index, rest) = row.split_once(':').ok_or(MALFORMED)?;
        let index: usize = index.trim().parse().map_err(|_| MALFORMED)?;
        let (address, rest) = rest.split_once('(').ok_or(MALFORMED)?;
        let ends_place =
            |&(at, _): &(usize, &str)| rest[..at].trim_end_matches(|c: char| c.is_ascii_digit()).ends_with(':');
        let (end, _) = rest.match_indices(')').find(ends_place).ok_or(MALFORMED)?;
        let (place, text) = (&rest[..end], rest[end + 1..].trim());
        let blocks = &mut self.draft.blocks;
        if index > blocks.len() || index + 1 < blocks.len() {
            return Err("blocks are not numbered in sequence");
        }
        if address.trim().is_empty() {
            // A label after the last instruction is listed under the last block, and means the exit.
            let label = text.strip_suffix(':').filter(|label| label.chars().all(is_identifier));
            self.labels.extend(label.map(|label| (label, blocks.len())));
            return Ok(());
        }
        let digits = address.trim().strip_prefix("PC=").and_then(|pc| pc.strip_prefix("0x").or(pc.strip_prefix("0X")));
        let pc = Pc(u64::from_str_radix(digits.ok_or(MALFORMED)?, 16).map_err(|_| MALFORMED)?);
        if self.last_pc.replace(pc).is_some_and(|last| !matches!(pc.0.checked_sub(last.0), Some(4 | 8))) {
            return Err("this PC does not follow the one before it, so a row is missing");
        }
        if index == blocks.len() {
            blocks.push(DraftBlock::default());
            self.ends.push(0);
        }
        self.place = (place, if place == self.place.0 { self.place.1 + 1 } else { 0 });
        let text = nth_instruction(text, self.place.1);
        let operation = self.decoder.decode(&Syntax::parse(&text), &ModuleVariables::default());
        blocks[index].instructions.push(Instruction { pc, text, operation, span: None, callee: None, source: None });
        self.ends[index] = self.line;
        Ok(())
    }

    /// Reads `n :Predecessors: … Successors: …`.
    fn link(&mut self, row: &str) -> Result<(), &'static str> {
        const MALFORMED: &str = "expected the next block's row, like `ID: 1 :Predecessors: 0 Successors: 2`";
        let (index, rest) = row.split_once(':').ok_or(MALFORMED)?;
        if index.trim().parse() != Ok(self.links.len()) {
            return Err(MALFORMED);
        }
        let list = rest.split_once("Successors:").map_or("", |(_, list)| list);
        let block = |word: &str| word.parse().ok().filter(|&block| block <= self.draft.blocks.len());
        let successors: Option<SmallVec<_>> = list.split_whitespace().map(block).collect();
        let mut successors = successors.ok_or("a successor is not a block of this function")?;
        successors.sort_unstable();
        successors.dedup();
        self.links.push(successors);
        Ok(())
    }

    fn finish(mut self, dump: &mut Dump) -> Result<(), CfgError> {
        let (file, name, count) = (self.draft.file.clone(), self.draft.name.clone(), self.draft.blocks.len());
        let fail = |line, cause: &str| {
            Err(CfgError::Dump { file: file.clone(), line, cause: format!("function {name} {cause}") })
        };
        if self.section == Section::Blocks || count == 0 {
            return fail(self.line, "ends before its `Summary of basic blocks` line");
        }
        if self.summarised > count + 1 {
            return fail(self.line, "has more blocks in its summary than in its rows");
        }
        if self.section == Section::Links {
            if self.links.len() <= count {
                return fail(self.line, "ends in the middle of its links");
            }
            for (index, (block, links)) in self.draft.blocks.iter_mut().zip(self.links).enumerate() {
                block.successors = links;
                if !links_fit(block, index, count) {
                    return fail(self.ends[index], "has links that do not fit this block's last instruction");
                }
            }
        } else {
            self.draft.derive_edges(|block, branch| {
                let target = Syntax::parse(&branch.text).operands().first().and_then(|&label| self.labels.get(label));
                let unknown =
                    || CfgError::NoLinks { file: file.clone(), line: self.ends[block], text: branch.text.to_string() };
                Ok(smallvec![*target.ok_or_else(unknown)?])
            })?;
        }
        self.draft.names = self.decoder.names;
        if self.draft.names.variables.iter().any(|variable| variable.name.contains("func_retval")) {
            self.draft.kind = FunctionKind::Device;
        }
        dump.is_version_3 |= !self.labels.is_empty();
        dump.drafts.push(self.draft);
        Ok(())
    }
}

/// Whether a block's links hold the edges that its last instruction must have. A lost edge would
/// hide a path from the bound.
fn links_fit(block: &DraftBlock, index: usize, exit: usize) -> bool {
    let operation = &block.instructions[block.instructions.len() - 1].operation;
    let opcode = operation.opcode;
    let falls_through = operation.guard.is_some() || !(opcode.jumps() || opcode.leaves() || opcode == Opcode::Hidden);
    !block.successors.is_empty()
        && (!falls_through || block.successors.contains(&(index + 1)))
        && (!opcode.leaves() || block.successors.contains(&exit))
}

/// A row shows the whole source line, which may hold several instructions.
fn nth_instruction(line: &str, index: usize) -> Box<str> {
    let line = strip_comments(line);
    let mut instructions = Statements::new(&line).filter_map(|statement| match statement {
        Statement::Instruction(text) => Some(text),
        _ => None,
    });
    let first = instructions.next();
    // Hand-made dumps give every row the same place.
    let own = index.checked_sub(1).and_then(|later| instructions.nth(later));
    on_one_line(own.or(first).unwrap_or(&line))
}
