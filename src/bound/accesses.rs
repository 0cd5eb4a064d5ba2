//! Each access that a kernel can make: to which memory, in what pattern, and whether the runs time it.

use super::code::Code;
use super::occupancy::Occupancy;
use super::regions::{Region, RegionId, Regions, Root};
use super::{Evidence, ObservedLimit};
use crate::analysis::{Dataflow, Layout, Strides};
use crate::cfg::{BlockId, InstructionId, Modifier, Opcode, Operation, Space};
use crate::execute::Tiling;
use crate::machine::{BANKS, LINE_BYTES, Machine, SECTOR_BYTES, WORD_BYTES};
use crate::profile::Timings;
use crate::trace::Shape;
use crate::units::{Bytes, LANES};
use itertools::Itertools;
use std::cell::OnceCell;
use std::collections::BTreeSet;

/// A filtered texture read takes this many texels.
const TEXELS: u64 = 4;

/// The way that an access takes from the load and store unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Shared,
    Constant,
    /// Through the L1 cache to the L2 cache.
    L1,
    /// Straight to the L2 cache.
    L2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Load,
    Store,
    Atomic,
}

/// What the runs say of an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// It ran, and no input changes its lanes or its addresses.
    Timed,
    /// It ran, and a flow fact says that no input makes it worse.
    Vouched,
    /// Nothing.
    Untimed,
}

/// The worst of one warp's executions of an access.
#[derive(Clone, Copy, Debug)]
pub struct Pattern {
    /// Sectors, turns at a bank of shared memory, or lines of the constant cache.
    pub requests: u64,
    /// The lines that those sectors lie in.
    pub lines: u64,
    /// The most requests of one lane.
    pub of_a_lane: u64,
    /// How the addresses lie, unless they can be any in the region.
    pub tiling: Option<Tiling>,
}

#[derive(Clone, Debug)]
pub struct Access {
    pub id: InstructionId,
    pub block: BlockId,
    pub route: Route,
    pub action: Action,
    pub region: RegionId,
    pub pattern: Pattern,
    /// The share of an execution's requests that are for different sectors. An atomic makes one for each lane.
    pub distinct: f64,
    /// Whether data decides its addresses.
    pub is_scattered: bool,
    pub standing: Standing,
    /// Whether a flow fact speaks of it, whether or not these launches have run it.
    pub has_fact: bool,
}

impl Access {
    /// Whether it goes through the data caches.
    pub fn is_cached(&self) -> bool {
        matches!(self.route, Route::L1 | Route::L2)
    }

    /// Whether a warp can have to wait for it to miss.
    pub fn waits_for_memory(&self) -> bool {
        self.is_cached() && self.action != Action::Store
    }

    /// The consecutive bytes that its requests are spread over.
    pub fn stretch(&self) -> Bytes {
        self.pattern.tiling.map_or(Bytes(0), |tiling| tiling.stretch)
    }

    /// The most of one execution's requests that can be for some `sectors`, as a share. An atomic can make
    /// them all for one.
    pub fn share_within(&self, sectors: f64) -> f64 {
        if self.action == Action::Atomic { 1.0 } else { (sectors / self.pattern.requests as f64).min(1.0) }
    }

    /// Whether several warps can ask for one sector at once.
    pub fn may_overlap(&self) -> bool {
        self.action == Action::Atomic || self.pattern.tiling.is_none_or(|tiling| !tiling.is_disjoint)
    }
}

/// The accesses of the launches of one shape.
pub struct Accesses<'a> {
    /// Ascending.
    pub all: Vec<Access>,
    pub regions: Regions<'a>,
    /// Whether a fence can empty the L1 cache.
    pub has_fence: bool,
}

impl<'a> Accesses<'a> {
    pub fn new(evidence: Evidence<'a>, code: &Code<'_>, machine: &Machine, launches: (Shape, &Timings)) -> Self {
        let (shape, timings) = launches;
        let occupancy = Occupancy::new(shape, timings);
        let regions = Regions::new(evidence, code, machine, (&occupancy, &timings.launches.records));
        let mut accesses = Self { all: Vec::new(), regions, has_fence: false };
        for routine in &code.routines {
            let reader = Reader {
                evidence,
                code,
                machine,
                shape,
                timings,
                occupancy,
                flow: &routine.flow,
                strides: OnceCell::new(),
            };
            let mut roots = accesses.regions.roots_in(&routine.flow);
            for id in routine.blocks.iter().flat_map(|&block| code.structure.program.blocks[block].instructions.iter())
            {
                accesses.has_fence |= routine.flow[id].opcode == Opcode::Fence;
                let access = reader.access(id, roots.remove(&id), &mut accesses.regions);
                accesses.all.extend(access);
            }
        }
        accesses.all.sort_unstable_by_key(|access| access.id);
        accesses
    }

    /// The regions whose size the bound depends on: those of the accesses that the runs do not time.
    fn priced_regions(&self) -> impl Iterator<Item = &Region> {
        let untimed = self.all.iter().filter(|own| own.is_cached() && own.standing == Standing::Untimed);
        untimed.map(|own| &self.regions.all[own.region])
    }

    /// Whether all that go through the data caches are loads and stores of known global addresses.
    pub fn are_all_plain(&self, code: &Code<'_>) -> bool {
        let is_plain = |access: &Access| {
            let executed = code.tally.map(|tally| tally.accesses.get(&access.id));
            let is_known = |own: &crate::execute::Access| own.space == Some(Space::Global) && !own.is_scattered;
            let is_texture = code.structure.program.instructions[access.id].operation.opcode == Opcode::Tex;
            access.action != Action::Atomic && !is_texture && executed.is_some_and(|own| own.is_none_or(is_known))
        };
        !self.has_fence && self.all.iter().filter(|own| own.is_cached()).all(is_plain)
    }

    pub fn has_unknown_sizes(&self) -> bool {
        self.priced_regions().any(Region::is_of_unknown_size)
    }

    /// The sizes that the bound depends on, and that differ between runs.
    pub fn observed_sizes(&self) -> impl Iterator<Item = ObservedLimit> {
        let is_priced = |pointer| {
            let reaches = |root: &Root| *root == Root::Argument(pointer) || *root == Root::Anything;
            self.priced_regions().any(|region| region.roots.iter().any(reaches))
        };
        let priced = self.regions.observed_sizes().filter(move |&(pointer, _)| is_priced(pointer));
        priced.map(|(pointer, bytes)| ObservedLimit::Buffer(pointer, bytes))
    }

    /// An instruction's access, if it can make one.
    pub fn get(&self, id: InstructionId) -> Option<&Access> {
        self.all.binary_search_by_key(&id, |access| access.id).ok().map(|position| &self.all[position])
    }
}

/// Describes the accesses of one function.
struct Reader<'a> {
    evidence: Evidence<'a>,
    code: &'a Code<'a>,
    machine: &'a Machine,
    shape: Shape,
    timings: &'a Timings,
    occupancy: Occupancy,
    flow: &'a Dataflow<'a>,
    strides: OnceCell<Strides<'a>>,
}

impl Reader<'_> {
    fn layout(&self, id: InstructionId) -> Option<Layout> {
        let strides = self.strides.get_or_init(|| {
            let program = &self.code.structure.program;
            let splits =
                program.functions[self.flow.function].blocks.iter().filter(|own| self.code.divergent.contains(own));
            let has_whole_rows = match self.shape {
                Shape::Grid { block: [width, ..], grid: [across, ..] } => {
                    u64::from(width).is_multiple_of(LANES) && u64::from(width) * u64::from(across) < 1 << 31
                }
                Shape::Warps(_) => false,
            };
            Strides::new(self.code.structure, self.flow, &splits.collect_vec(), has_whole_rows)
        });
        strides.layout(id)
    }

    fn access(&self, id: InstructionId, roots: Option<BTreeSet<Root>>, regions: &mut Regions<'_>) -> Option<Access> {
        let operation = &self.flow[id];
        let action = match operation.opcode {
            Opcode::Ld | Opcode::Tex => Action::Load,
            Opcode::St => Action::Store,
            Opcode::Atom | Opcode::Red => Action::Atomic,
            _ => return None,
        };
        let executed = self.code.tally.and_then(|tally| tally.accesses.get(&id));
        let is_parameter = self.flow.loads_kernel_parameter(id);
        let space =
            operation.space.or(executed.and_then(|own| own.space)).or_else(|| regions.space_of(roots.as_ref()?));
        let space = space.map(|space| if space == Space::Param && !is_parameter { Space::Local } else { space });
        let region = regions.of(match space {
            Some(Space::Param) => [Root::Parameters].into(),
            Some(Space::Local) => [Root::Local].into(),
            _ => roots.filter(|_| operation.opcode != Opcode::Tex).unwrap_or([Root::Anything].into()),
        });
        let is_scattered = self.code.is_scattered(id);
        let pattern = self.pattern(id, space, is_scattered, regions.frame > Bytes(0));
        let route = self.route(operation, space, action);
        let block = self.code.structure.program.block_of(id);
        let pattern = self.within(pattern, route, action, regions.all[region].bytes, space);
        let is_one_word = action == Action::Atomic && self.layout(id) == Some(Layout { stride: 0, by_row: false });
        let sectors = if is_one_word { 1 } else { pattern.lines * LINE_BYTES / SECTOR_BYTES };
        Some(Access {
            id,
            block,
            route,
            action,
            region,
            pattern,
            distinct: (sectors as f64 / pattern.requests as f64).min(1.0),
            is_scattered,
            standing: self.standing(id, block),
            has_fact: self.evidence.facts.vouch_for(self.code.kernel(), id),
        })
    }

    fn route(&self, operation: &Operation, space: Option<Space>, action: Action) -> Route {
        let goes_past_l1 = action == Action::Atomic
            || operation.opcode == Opcode::Tex
            || operation.has(Modifier::Uncached)
            || (self.machine.memory.skips_l1 && space != Some(Space::Local));
        match space {
            Some(Space::Shared) => Route::Shared,
            Some(Space::Const | Space::Param) => Route::Constant,
            _ if goes_past_l1 => Route::L2,
            _ => Route::L1,
        }
    }

    fn standing(&self, id: InstructionId, block: BlockId) -> Standing {
        let has_run = self.timings.has_reached(self.code.structure, block);
        match self.evidence.facts.vouch_for(self.code.kernel(), id) {
            true if has_run => Standing::Vouched,
            _ if has_run && !self.code.steers(id) && !self.code.scope.moves(id) => Standing::Timed,
            _ => Standing::Untimed,
        }
    }

    /// From the execution of the launch, or else from the address's stride, or else the worst.
    fn pattern(&self, id: InstructionId, space: Option<Space>, is_scattered: bool, has_frame: bool) -> Pattern {
        let operation = &self.flow[id];
        let elements = if operation.opcode == Opcode::St { operation.sources() } else { operation.destinations() };
        let bytes = operation.source_type.map_or(WORD_BYTES, |own| own.bytes()) * elements.len().max(1) as u64;
        let of_a_lane = match space {
            _ if operation.opcode == Opcode::Tex => TEXELS * LINE_BYTES / SECTOR_BYTES,
            Some(Space::Local) => bytes.div_ceil(WORD_BYTES),
            None if has_frame => bytes.div_ceil(WORD_BYTES),
            _ => 1,
        };
        let worst =
            |lanes: u64| Pattern { requests: lanes * of_a_lane, lines: lanes * of_a_lane, of_a_lane, tiling: None };
        // The warps' copies of one local word lie side by side.
        let line = Bytes(LINE_BYTES);
        let stretch = Bytes(line.0 * self.occupancy.in_a_thread_block.unwrap_or(1));
        let in_local = Tiling { stretch, is_disjoint: true, of_a_warp: line, step: line };
        let executed = self.code.tally.and_then(|tally| Some((tally, tally.accesses.get(&id)?)));
        if let Some((tally, own)) = executed.filter(|(_, own)| own.space.is_some() && !own.is_scattered) {
            let tiling = match space {
                Some(Space::Local) => Some(in_local).filter(|_| own.lines == of_a_lane),
                _ => tally.census.tilings.get(&id).copied(),
            };
            return Pattern { requests: own.transactions, lines: own.lines, of_a_lane, tiling };
        }
        let any = match executed {
            Some((_, own)) if own.space.is_some() => {
                Pattern { requests: own.transactions, lines: own.lines, ..worst(1) }
            }
            _ => worst(executed.map_or(LANES, |(_, own)| own.lanes)),
        };
        let by_stride = match (self.layout(id), space) {
            (Some(Layout { stride: 0, by_row: false }), Some(Space::Local)) => {
                let requests = of_a_lane * LINE_BYTES / SECTOR_BYTES;
                Pattern { requests, lines: of_a_lane, of_a_lane, tiling: Some(in_local) }
            }
            (Some(layout), Some(space)) if space != Space::Local && of_a_lane == 1 => {
                self.strided(layout, operation, bytes)
            }
            _ => return any,
        };
        Pattern {
            requests: by_stride.requests.min(any.requests),
            lines: by_stride.lines.min(any.lines),
            of_a_lane,
            tiling: by_stride.tiling.filter(|_| !is_scattered),
        }
    }

    /// Lanes whose addresses lie a stride apart along each row of the thread block, from anywhere on.
    fn strided(&self, Layout { stride, by_row }: Layout, operation: &Operation, bytes: u64) -> Pattern {
        let width = match self.shape {
            Shape::Grid { block: [width, ..], .. } => u64::from(width).max(1),
            // A row may be one thread wide, or hold the whole warp.
            Shape::Warps(_) => 1,
        };
        let is_aligned = width.is_multiple_of(LANES) || LANES.is_multiple_of(width);
        let is_one_row = matches!(self.shape, Shape::Grid { block: [_, 1, 1], .. });
        // Where the address leaves out the row, a warp's lanes still start again with each.
        let rows = match by_row || !is_aligned {
            true if !is_one_row => (LANES.div_ceil(width) + u64::from(!is_aligned)).min(LANES),
            _ => 1,
        };
        let extent = stride.saturating_mul(LANES.div_ceil(rows).max(width.min(LANES)) - 1).saturating_add(bytes);
        let pieces = |size: u64| rows.saturating_mul(extent.saturating_sub(bytes).div_ceil(size) + 1).min(LANES);
        let is_shared = operation.space == Some(Space::Shared);
        let requests = match stride {
            _ if is_shared && !stride.is_multiple_of(WORD_BYTES) => pieces(WORD_BYTES * BANKS),
            // Lanes meet in one bank as often as their stride in words has factors of two.
            _ if is_shared => LANES.min(rows << (stride / WORD_BYTES).max(1).trailing_zeros().min(LANES.ilog2())),
            _ if operation.blocks_warp() && (stride == 0 || rows > 1 || width < LANES) => LANES,
            _ => pieces(SECTOR_BYTES),
        };
        let stretch = Bytes(if stride <= SECTOR_BYTES { extent } else { bytes });
        Pattern { requests, lines: pieces(LINE_BYTES), of_a_lane: 1, tiling: Some(Tiling::of_a_warp(stretch)) }
    }

    /// A warp needs no more pieces of a region than that has.
    fn within(&self, pattern: Pattern, route: Route, action: Action, size: Bytes, space: Option<Space>) -> Pattern {
        let pieces =
            |piece: u64| size.0.div_ceil(piece) + u64::from(pattern.tiling.is_none() && route != Route::Shared);
        let requests = match route {
            Route::Constant => self.machine.memory.constants.map_or(1, |cache| pieces(cache.line.0).max(1)),
            // Several variables can have words in one bank.
            Route::Shared => pieces(WORD_BYTES * BANKS) + 1,
            _ if action == Action::Atomic || space != Some(Space::Global) => u64::MAX,
            _ => pieces(SECTOR_BYTES) + 1,
        };
        let requests = pattern.requests.min(requests).max(1);
        Pattern { requests, lines: pattern.lines.clamp(1, requests), ..pattern }
    }
}
