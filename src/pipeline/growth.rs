//! Which loops, blocks and parts of a bound grew since an earlier build.
//!
//! An edit moves lines and PCs, so neither says which block is which. Blocks are paired by their
//! instructions and by their place in the graph, in passes from the surest likeness to the loosest.

use super::gates::CAUSES;
use crate::bound::Parts;
use crate::report::earlier::{EarlierFunction, EarlierKernel, EarlierReport};
use crate::report::words::grouped;
use crate::report::{FunctionReport, KernelReport, Report};
use crate::units::Pc;
use itertools::Itertools;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::Hash;

/// What tells a block apart in any build.
struct Likeness<'a> {
    pc: Pc,
    code_hash: Option<&'a str>,
    /// If it heads a loop, how many loops lie around that.
    loop_depth: Option<usize>,
    /// How many blocks ahead or behind each successor lies.
    jumps: Vec<isize>,
}

/// `blocks` ascend, each with its successors, and `loops` gives each header's parent.
fn likenesses<'a>(blocks: &[(Pc, &[Pc])], hashes: &'a [String], loops: &HashMap<Pc, Option<Pc>>) -> Vec<Likeness<'a>> {
    let position = |pc: &Pc| blocks.partition_point(|(own, ..)| own < pc) as isize;
    let depth = |header: Pc| {
        std::iter::successors(loops.get(&header).copied()?, |pc| *loops.get(pc)?).take(loops.len()).count().into()
    };
    let likeness = |(index, &(pc, successors)): (usize, &(Pc, &[Pc]))| Likeness {
        pc,
        code_hash: hashes.get(index).map(String::as_str),
        loop_depth: depth(pc),
        jumps: successors.iter().map(|successor| position(successor) - position(&pc)).collect(),
    };
    blocks.iter().enumerate().map(likeness).collect()
}

/// The blocks of one function in two builds that are not paired yet.
struct Unpaired<'a> {
    old: Vec<Likeness<'a>>,
    new: Vec<Likeness<'a>>,
}

impl<'a> Unpaired<'a> {
    fn new(old: &'a EarlierFunction, new: &'a FunctionReport) -> Self {
        let old_blocks = old.blocks.iter().map(|own| (own.pc, &own.successors[..]));
        let new_blocks = new.blocks.iter().map(|own| (own.pc, &own.successors[..]));
        Self {
            old: likenesses(
                &old_blocks.collect_vec(),
                &old.block_hashes,
                &old.loops.iter().map(|own| (own.header, own.parent)).collect(),
            ),
            new: likenesses(
                &new_blocks.collect_vec(),
                &new.block_hashes,
                &new.loops.iter().map(|own| (own.header, own.parent)).collect(),
            ),
        }
    }

    /// Pairs the blocks that share a key, in order, where both builds have equally many of them.
    fn pair_by<K: Eq + Hash>(&mut self, key: impl Fn(&Likeness<'a>) -> Option<K>) -> Vec<(Pc, Pc)> {
        let groups =
            |blocks: &[Likeness<'a>]| blocks.iter().filter_map(|own| Some((key(own)?, own.pc))).into_group_map();
        let new = groups(&self.new);
        let paired = groups(&self.old).into_iter().filter_map(|(key, old)| {
            let new = new.get(&key).filter(|new| new.len() == old.len())?;
            Some(old.into_iter().zip(new.iter().copied()))
        });
        let pairs = paired.flatten().collect_vec();
        let (old, new): (HashSet<Pc>, HashSet<Pc>) = pairs.iter().copied().unzip();
        self.old.retain(|own| !old.contains(&own.pc));
        self.new.retain(|own| !new.contains(&own.pc));
        pairs
    }

    /// Each old block's PC with that of the block which it has become.
    fn pairs(mut self) -> Vec<(Pc, Pc)> {
        let same_code = self.pair_by(|own| Some((own.code_hash?, own.loop_depth)));
        let same_jumps = self.pair_by(|own| Some((own.jumps.clone(), own.loop_depth)));
        let same_role = self.pair_by(|own| Some((own.jumps.len(), own.loop_depth)));
        let same_depth = self.pair_by(|own| own.loop_depth);
        [same_code, same_jumps, same_role, same_depth].concat()
    }
}

/// A figure of one place in the earlier build, if that had the place, and in this one.
#[derive(Clone, Copy)]
struct Change {
    before: Option<u64>,
    now: u64,
}

/// The places that grew most, in words. `join` combines the figures of one place.
fn largest(changes: impl Iterator<Item = (String, Change)>, join: fn(u64, u64) -> u64, unit: &str) -> Vec<String> {
    let joined = changes.into_grouping_map().reduce(|a, _, b| Change {
        before: a.before.into_iter().chain(b.before).reduce(join),
        now: join(a.now, b.now),
    });
    let rise = |change: &Change| change.now.saturating_sub(change.before.unwrap_or(0));
    let grown = joined.into_iter().filter(|(_, change)| rise(change) > 0);
    let sentence = |(place, Change { before, now }): (String, Change)| match before {
        Some(before) => format!("{place} grew from {} to {}{unit}", grouped(before), grouped(now)),
        None => format!("{place} is new, at {}{unit}", grouped(now)),
    };
    grown.sorted_by_key(|(place, change)| (Reverse(rise(change)), place.clone())).take(CAUSES).map(sentence).collect()
}

/// Why a kernel's bound is higher than it was.
pub fn growth(
    (earlier, old): (&EarlierReport, &EarlierKernel),
    (report, new): (&Report, &KernelReport),
) -> Vec<String> {
    let functions = report.functions.iter().filter(|function| new.functions.contains(&function.name)).collect_vec();
    let mut old_pc: BTreeMap<Pc, Pc> = BTreeMap::new();
    for &function in &functions {
        let old_name = if function.name == new.name { &old.name } else { &function.name };
        if let Some(before) = earlier.functions.iter().find(|own| own.name == *old_name) {
            old_pc.extend(Unpaired::new(before, function).pairs().into_iter().map(|(old, new)| (new, old)));
        }
    }
    let place = |function: &str, pc: Pc, source: &Option<String>| {
        let start = functions.iter().find(|own| own.name == function).and_then(|own| own.blocks.first());
        let name = if function == new.name { &new.demangled } else { function };
        source.clone().unwrap_or_else(|| format!("{name}+{:#x}", pc.0 - start.map_or(0, |block| block.pc.0)))
    };

    let old_limits: HashMap<Pc, u64> = old.loops.iter().map(|own| (own.pc, own.max)).collect();
    let loops = new.loops.iter().map(|own| {
        let before = old_pc.get(&own.pc).and_then(|pc| old_limits.get(pc)).copied();
        (
            format!("the limit of the loop at {}", place(&own.function, own.pc, &own.source)),
            Change { before, now: own.max },
        )
    });
    let old_costs: HashMap<Pc, u64> = old.path.iter().map(|own| (own.pc, own.cycles.0)).collect();
    let blocks = new.path.iter().map(|own| {
        // A block that the earlier worst path did not take cost nothing there.
        let before = old_pc.get(&own.pc).map(|pc| old_costs.get(pc).copied().unwrap_or(0));
        (format!("the code at {}", place(&own.function, own.pc, &own.source)), Change { before, now: own.cycles.0 })
    });
    let outside =
        |own: Parts| [("head", own.head), ("release", own.release), ("allowance", own.allowance), ("tail", own.tail)];
    let parts = old.parts.zip(new.parts).into_iter().flat_map(|(old, new)| outside(old).into_iter().zip(outside(new)));
    let parts =
        parts.map(|((name, old), (_, new))| (format!("the {name}"), Change { before: Some(old.0), now: new.0 }));
    [largest(loops, u64::max, ""), largest(blocks, u64::saturating_add, " cycles"), largest(parts, u64::max, " cycles")]
        .concat()
}
