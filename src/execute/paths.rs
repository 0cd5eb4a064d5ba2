//! The paths that each warp of a launch can take, to check recorded warps against.

use super::Dimensions;
use super::classes::{Cuboid, PLACE};
use super::tally::Executions;
use crate::cfg::BlockId;
use itertools::Itertools;
use rustc_hash::FxHashMap;

/// How often a warp runs each block that it can run, ascending.
type Path = Vec<(BlockId, Executions)>;

/// The paths of a launch's classes of warps.
#[derive(Debug, Default)]
pub struct Paths {
    /// Each path, with its number.
    numbers: FxHashMap<Path, u32>,
    classes: Vec<(Cuboid, u32)>,
}

/// The paths by warp, for a launch whose warps are being read.
#[derive(Debug)]
pub struct WarpPaths {
    paths: Vec<Path>,
    by_warp: Vec<u32>,
}

/// A block that a warp ran more or less often than it can.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mismatch {
    /// The block.
    pub block: BlockId,
    /// How often the warp ran it.
    pub recorded: u64,
    /// How often it can.
    pub allowed: Executions,
}

impl Paths {
    pub(super) fn add(&mut self, class: &Cuboid, blocks: &FxHashMap<BlockId, Executions>) {
        let path =
            blocks.iter().map(|(&block, &executions)| (block, executions)).sorted_unstable_by_key(|&(block, _)| block);
        let next = self.numbers.len() as u32;
        let number = *self.numbers.entry(path.collect()).or_insert(next);
        self.classes.push((class[class.len() - PLACE..].into(), number));
    }

    /// How many executions the launch took.
    pub fn classes(&self) -> usize {
        self.classes.len()
    }

    /// The paths of a launch whose arguments have no ranges. This takes four bytes for each warp.
    pub fn by_warp(&self, dimensions: Dimensions) -> WarpPaths {
        let ([width, height, depth], warps) = (dimensions.grid.map(u64::from), dimensions.warps_in_a_block());
        let mut by_warp = vec![0; (width * height * depth * warps) as usize];
        for (class, number) in &self.classes {
            for (z, y, x, warp) in
                itertools::iproduct!(class[0].clone(), class[1].clone(), class[2].clone(), class[3].clone())
            {
                by_warp[(((z * height + y) * width + x) * warps + warp) as usize] = *number;
            }
        }
        let paths = self.numbers.iter().sorted_unstable_by_key(|&(_, number)| number).map(|(path, _)| path.clone());
        WarpPaths { paths: paths.collect(), by_warp }
    }
}

impl WarpPaths {
    /// Checks how often a warp ran each block that it ran, ascending. Warps are numbered by thread
    /// block, and those along x, then y, then z.
    pub fn check(&self, warp: u64, recorded: impl Iterator<Item = (BlockId, u64)>) -> Result<(), Mismatch> {
        let path = usize::try_from(warp)
            .ok()
            .and_then(|warp| self.by_warp.get(warp))
            .map(|&number| &self.paths[number as usize]);
        let allowed = path.into_iter().flatten().copied();
        for pair in recorded.merge_join_by(allowed, |recorded, allowed| recorded.0.cmp(&allowed.0)) {
            let block = pair.map_any(|(block, _)| block, |(block, _)| block).into_left();
            let (recorded, allowed) = pair.map_any(|(_, count)| count, |(_, allowed)| allowed).or_default();
            if recorded < allowed.certain || !allowed.can_reach(recorded) {
                return Err(Mismatch { block, recorded, allowed });
            }
        }
        Ok(())
    }
}
