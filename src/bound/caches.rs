//! How often each sector of a region can be fetched into the L1 and the L2 cache, for any addresses.

use super::accesses::{Access, Action, Route};
use super::occupancy::Period;
use super::regions::{Region, RegionId, Root};
use super::workload::Workload;
use crate::machine::{Cache, WORD_BYTES};
use index_vec::{IndexVec, index_vec};
use itertools::Itertools;
use std::cmp::Reverse;

/// How often one sector of a region can be fetched. Infinite if each request can miss.
#[derive(Clone, Copy, Debug)]
pub struct Fills {
    /// Into one L1 cache, in one wave.
    pub l1: f64,
    /// Into the L2 cache, in one launch.
    pub l2: f64,
}

/// What the caches do for the launches of one shape.
pub struct Caches {
    pub l1: Option<Cache>,
    pub fills: IndexVec<RegionId, Fills>,
    /// If a set of L1 can overflow, the ways that it is sure to have for misses in flight.
    pub ways_for_misses: Option<f64>,
    /// Whether L1 has room for all that its SM asks for in a launch.
    pub l1_holds_everything: bool,
    /// Whether L2 has room for all that the process has ever touched.
    pub l2_holds_everything: bool,
}

/// What one region can put into one set.
#[derive(Clone, Copy, Default)]
struct Tenant {
    /// Different lines.
    ways: f64,
    /// Requests for them.
    requests: f64,
}

impl Caches {
    pub fn new(workload: Workload<'_>) -> Self {
        let (setting, memory) = (workload.setting, &workload.setting.machine.memory);
        let (accesses, regions) = (&setting.accesses, &setting.accesses.regions);
        let never_kept = || index_vec![f64::INFINITY; regions.all.len()];

        let l1 = memory.l1(regions.shared);
        let through_l1 = |access: &Access| access.route == Route::L1;
        let in_l1 = l1.map(|l1| (l1, tenants(workload, l1, Level::L1, Period::Wave, through_l1)));
        let pinned = l1.map_or(0.0, |l1| pinned(workload, l1));
        let has_store = accesses.all.iter().any(|access| through_l1(access) && access.action == Action::Store);
        let l1_fills = match &in_l1 {
            Some((l1, tenants)) if !accesses.has_fence && (l1.absorbs_stores || !has_store) => {
                // Lines that earlier waves have written stay too.
                fills(
                    l1.ways as f64 - if setting.occupancy.waves > 1 || !fit(*l1, tenants) { pinned } else { 0.0 },
                    tenants,
                )
            }
            _ => never_kept(),
        };
        let overflowing = l1.filter(|&l1| !fit(l1, &tenants(workload, l1, Level::L1, Period::Launch, through_l1)));

        let l2_holds_everything = memory.l2_holds(&[regions.heap, regions.statics]);
        let l2_fills = match memory.l2 {
            _ if l2_holds_everything => {
                let is_there = |region: &Region| region.is_copied && memory.keeps_copies;
                let fills = |region: &Region| {
                    if region.is_of_unknown_size() { f64::INFINITY } else { f64::from(!is_there(region)) }
                };
                regions.all.iter().map(fills).collect()
            }
            // Another stream's kernel can evict any line.
            _ if setting.timings.launches.records.has_streams => never_kept(),
            Some(l2) => fills(l2.ways as f64, &tenants(workload, l2, Level::L2, Period::Launch, Access::is_cached)),
            None => never_kept(),
        };
        Self {
            l1,
            fills: l1_fills.into_iter().zip(l2_fills).map(|(l1, l2)| Fills { l1, l2 }).collect(),
            ways_for_misses: overflowing.map(|l1| l1.ways as f64 - pinned),
            l1_holds_everything: overflowing.is_none() && !accesses.has_fence,
            l2_holds_everything,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Level {
    L1,
    L2,
}

/// The share of an access's lines that can fall into one set of an SM's L1 cache over many waves.
///
/// An SM takes whichever thread block is next when it has a slot free. If the blocks take equally long, that is
/// every n-th, and data can arrange any other choice. So it can get only blocks that are alike in their sets, however
/// well the grid as a whole is spread.
pub fn lasting_share(workload: Workload<'_>, access: &Access, l1: Cache) -> f64 {
    let occupancy = workload.setting.occupancy;
    let of_the_grid = access.stretch().greatest_share(l1.sets, l1.line);
    let Some(tiling) = access.pattern.tiling.filter(|_| occupancy.thread_blocks() * occupancy.waves > 1) else {
        return of_the_grid;
    };
    let firsts = (0..occupancy.in_a_thread_block.unwrap_or(1)).map(|warp| warp.wrapping_mul(tiling.step.0) / l1.line.0);
    let lines = firsts.cartesian_product(0..tiling.of_a_warp.0.div_ceil(l1.line.0)).map(|(first, line)| first + line);
    let in_sets = lines.counts_by(|line| l1.set_of(line, true));
    let fullest = in_sets.values().max().map_or(1.0, |&most| most as f64 / in_sets.values().sum::<usize>() as f64);
    fullest.max(of_the_grid)
}

/// The share of an access's lines that its region's size lets fall into one set.
pub fn share_by_size(workload: Workload<'_>, access: &Access, cache: Cache) -> f64 {
    let by_size = ways_of(workload, access.region, cache, Level::L1) / access.pattern.lines as f64;
    let is_local = workload.setting.accesses.regions.all[access.region].roots.contains(&Root::Local);
    if is_local { 1.0 } else { by_size }
}

/// The most lines that a region has in one set.
fn ways_of(workload: Workload<'_>, region: RegionId, cache: Cache, level: Level) -> f64 {
    let (regions, occupancy) = (&workload.setting.accesses.regions, workload.setting.occupancy);
    let region = &regions.all[region];
    match level == Level::L1 && region.roots.contains(&Root::Local) {
        // An SM has a line for each word of each of its warps, and they may all lie in one set.
        true => regions.frame.0.div_ceil(WORD_BYTES) as f64 * occupancy.resident as f64,
        false => (cache.ways_for(region.bytes) + 2 * (region.roots.len() as u64 - 1)) as f64,
    }
}

fn tenants(
    workload: Workload<'_>,
    cache: Cache,
    level: Level,
    period: Period,
    is_wanted: impl Fn(&Access) -> bool,
) -> IndexVec<RegionId, Tenant> {
    let accesses = &workload.setting.accesses;
    let mut tenants = index_vec![Tenant::default(); accesses.regions.all.len()];
    for access in accesses.all.iter().filter(|access| is_wanted(access)) {
        let crowd = workload.crowd(access.block, period);
        let warps = if level == Level::L1 { crowd.on_sm } else { crowd.all };
        let share = access.stretch().greatest_share(cache.sets, cache.line).min(share_by_size(workload, access, cache));
        tenants[access.region].requests += (warps as f64 * workload.lines(access) * share).ceil();
    }
    for (region, tenant) in tenants.iter_mut_enumerated() {
        tenant.ways = tenant.requests.min(ways_of(workload, region, cache, level));
    }
    tenants
}

fn fit(cache: Cache, tenants: &IndexVec<RegionId, Tenant>) -> bool {
    tenants.iter().map(|tenant| tenant.ways).sum::<f64>() <= cache.ways as f64
}

/// How often a line of each tenant can be fetched into a set of `ways` lines.
///
/// The least recently used line is evicted, so `ways` other lines are asked for between a line's last
/// use and its eviction. Take any tenants that fit together in `kept` ways. At most `kept - 1` of those
/// other lines are theirs, so each eviction takes `ways - kept + 1` requests of the remaining tenants.
/// The smallest one, two, three and so on are tried.
fn fills(ways: f64, tenants: &IndexVec<RegionId, Tenant>) -> IndexVec<RegionId, f64> {
    let smallest_first = tenants.iter_enumerated().sorted_by(|(_, a), (_, b)| a.ways.total_cmp(&b.ways)).collect_vec();
    let mut kept: f64 = tenants.iter().map(|tenant| tenant.ways).sum();
    let (mut fills, mut fewest, mut others) = (index_vec![0.0; tenants.len()], f64::INFINITY, 0.0);
    for (region, tenant) in smallest_first.into_iter().rev() {
        if kept <= ways {
            fewest = fewest.min(1.0 + (others / (ways - kept + 1.0)).floor());
        }
        fills[region] = fewest;
        kept -= tenant.ways;
        others += tenant.requests;
    }
    fills
}

/// The most ways of one set of L1 that written lines can hold against misses.
///
/// No written line is evicted until a share of all lines is written. If those lie in one set, its
/// misses can be left with a single way, and go to L2 one at a time. The stores that put most of their
/// lines into one set are taken to come first.
fn pinned(workload: Workload<'_>, l1: Cache) -> f64 {
    let setting = workload.setting;
    let stores = setting.accesses.all.iter().filter(|own| own.route == Route::L1 && own.action == Action::Store);
    // Shares are positive, and so ordered as their bits are.
    let by_region =
        stores.map(|own| ((Reverse(lasting_share(workload, own, l1).to_bits()), own.region), own)).into_group_map();
    let (mut left, mut pinned) = (setting.machine.memory.protected_share * l1.lines() as f64, 0.0);
    for ((Reverse(share), region), stores) in by_region.into_iter().sorted_unstable_by_key(|&(key, _)| key) {
        let lines = |own: &&Access| workload.crowd(own.block, Period::Launch).on_sm as f64 * workload.lines(own);
        let share = f64::from_bits(share);
        let in_one_set =
            (stores.iter().map(lines).sum::<f64>().min(left) * share).min(ways_of(workload, region, l1, Level::L1));
        pinned += in_one_set;
        left -= in_one_set / share;
    }
    pinned.ceil().min(l1.ways as f64 - 1.0)
}
