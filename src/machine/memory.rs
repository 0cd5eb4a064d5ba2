//! The memories of a GPU, from an SM's load and store unit to DRAM.

use super::core::STAGES;
use super::options::{ClockDomain, number};
use super::{BANKS, Cache, Dram, Location, Mapping, Options, SECTOR_BYTES};
use crate::units::Bytes;

/// The header of a packet in the crossbar.
const HEADER_BYTES: u64 = 8;
/// The queues that a miss passes in its SM: two on the way out, and four on the way back.
const SM_STAGES: u64 = 6;
/// The queues that a request passes in a slice of the L2 cache, and those that a miss adds.
const SLICE_STAGES: u64 = 4;
const SLICE_MISS_STAGES: u64 = 5;
/// The stages of the simulator's own crossbar, there and back, and those of BookSim's routers.
const CROSSBAR_STAGES: u64 = 4;
const BOOKSIM_STAGES: u64 = 24;
/// BookSim allocates a channel and then the switch for each packet, and takes no other meanwhile.
const BOOKSIM_CYCLES_FOR_A_PACKET: u64 = 2;

/// From an access's issue to that of an instruction which needs its result, by where it is served.
#[derive(Clone, Copy, Debug)]
pub struct Latencies {
    /// The constant cache.
    pub constant: u64,
    /// Shared memory.
    pub shared: u64,
    /// The L1 cache.
    pub l1: u64,
    /// The L2 cache.
    pub l2: u64,
    /// DRAM.
    pub dram: u64,
}

/// All that lies behind an SM's load and store unit.
#[derive(Clone, Debug)]
pub struct Memory {
    /// The latency of each level.
    pub latencies: Latencies,
    /// The instruction cache, unless it never misses.
    pub instructions: Option<Cache>,
    /// The constant cache, unless it never misses.
    pub constants: Option<Cache>,
    l1: Option<Cache>,
    /// If L1 has what shared memory leaves of one array: its size, and those that shared memory can have.
    carve_outs: Option<(Bytes, Vec<Bytes>)>,
    /// Whether global loads go past L1.
    pub skips_l1: bool,
    /// Whether each launch finds L1 empty.
    pub flushes_l1: bool,
    /// The share of L1's lines that have to be written before a written one may be evicted.
    pub protected_share: f64,
    /// The L2 cache, with the sets of all slices among which addresses are dealt out evenly.
    pub l2: Option<Cache>,
    /// The lines of all its slices.
    pub l2_lines: u64,
    /// Whether a copy from the host leaves its lines in L2, and they stay there from launch to launch.
    pub keeps_copies: bool,
    /// The service time of a turn at shared memory.
    pub bank_turn: f64,
    /// The service time of a sector at an SM's port to the crossbar, if the SMs that share it all use it.
    pub port: f64,
    /// The service time of a sector at one slice of L2.
    pub slice: f64,
    /// One channel of DRAM.
    pub dram: Dram,
    /// The SMs.
    pub sms: u64,
    /// The banks of an L1 cache, each of which takes one sector in a cycle.
    pub l1_banks: u64,
    /// Where each address lies.
    pub mapping: Mapping,
    /// One slice of L2.
    l2_slice: Option<Cache>,
}

impl Memory {
    pub(super) fn new(options: &Options) -> Self {
        let mapping = Mapping::new(options);
        let unless_perfect =
            |name| Cache::new(options, name).filter(|_| !options.is_on("gpgpu_perfect_inst_const_cache"));
        let l2 = Cache::new(options, "gpgpu_cache:dl2").filter(|_| !options.is_on("gpgpu_cache:dl2_texture_only"));
        let sms_in_a_cluster = options.number("gpgpu_n_cores_per_cluster").max(1);
        let (dram, crossbar) = (Dram::new(options), Crossbar::new(options));
        Self {
            latencies: Latencies::new(options, crossbar, &dram),
            instructions: unless_perfect("gpgpu_cache:il1"),
            constants: unless_perfect("gpgpu_const_cache:l1"),
            l1: Cache::new(options, "gpgpu_cache:dl1"),
            carve_outs: carve_outs(options),
            skips_l1: options.is_on("gpgpu_gmem_skip_L1D"),
            flushes_l1: options.is_on("gpgpu_flush_l1_cache"),
            protected_share: options.number("gpgpu_l1_cache_write_ratio") as f64 / 100.0,
            l2: l2.map(|slice| Cache {
                sets: slice.sets.saturating_mul(if mapping.is_even { mapping.slices } else { 1 }),
                is_linear: false,
                ..slice
            }),
            l2_lines: l2.map_or(0, |slice| slice.lines().saturating_mul(mapping.slices)),
            keeps_copies: options.is_on("gpgpu_perf_sim_memcpy") && !options.is_on("gpgpu_flush_l2_cache"),
            bank_turn: (BANKS.div_ceil(options.number("gpgpu_shmem_num_banks").max(1))
                * options.number("gpgpu_shmem_warp_parts").max(1)) as f64,
            port: crossbar.sector.max(1.0) * sms_in_a_cluster as f64,
            slice: crossbar.sector.max(options.cycle_of(ClockDomain::L2)),
            dram,
            sms: options.number("gpgpu_n_clusters").max(1) * sms_in_a_cluster,
            l1_banks: options.number("gpgpu_l1_banks").max(1),
            mapping,
            l2_slice: l2,
        }
    }

    /// The L1 cache of an SM whose thread blocks have this much shared memory together.
    pub fn l1(&self, shared: Bytes) -> Option<Cache> {
        let l1 = self.l1?;
        let Some((whole, sizes)) = &self.carve_outs else { return Some(l1) };
        let carve_out = sizes.iter().find(|&&size| size >= shared).or(sizes.last())?;
        let ways = whole.0.saturating_sub(carve_out.0) / l1.sets.saturating_mul(l1.line.0);
        Some(Cache { ways: ways.max(1), ..l1 })
    }

    /// A number for the lines of L2 that one at some location competes with, and how many of them fit. A hash
    /// is taken to spread lines over all that it chooses among.
    pub fn l2_set(&self, location: Location) -> (u64, u64) {
        match self.l2_slice.filter(|_| !self.mapping.is_hashed) {
            Some(slice) if slice.is_linear => {
                (location.slice * slice.sets + location.in_slice / slice.line.0 % slice.sets, slice.ways)
            }
            Some(slice) => (location.slice, slice.lines()),
            None => (0, self.l2_lines),
        }
    }

    /// Whether L2 has room for several stretches of memory at once.
    pub fn l2_holds(&self, stretches: &[Bytes]) -> bool {
        self.l2
            .is_some_and(|l2| stretches.iter().map(|&bytes| l2.ways_for(bytes)).fold(0, u64::saturating_add) <= l2.ways)
    }
}

/// The way between the SMs and the slices, in core cycles.
#[derive(Clone, Copy)]
struct Crossbar {
    /// There and back.
    latency: f64,
    /// The service time of a sector at one port.
    sector: f64,
}

impl Crossbar {
    fn new(options: &Options) -> Self {
        let flits = (HEADER_BYTES + SECTOR_BYTES).div_ceil(options.number("icnt_flit_size").max(1));
        let (stages, sector) = match options.number("network_mode") {
            1 => (BOOKSIM_STAGES + flits, BOOKSIM_CYCLES_FOR_A_PACKET.max(flits)),
            _ => (CROSSBAR_STAGES, 1),
        };
        let cycle = options.cycle_of(ClockDomain::Crossbar);
        Self { latency: stages as f64 * cycle, sector: sector as f64 * cycle }
    }
}

impl Latencies {
    fn new(options: &Options, crossbar: Crossbar, dram: &Dram) -> Self {
        let slice_cycle = options.cycle_of(ClockDomain::L2);
        let l1 = STAGES + options.number("gpgpu_l1_latency");
        let fixed = l1 + SM_STAGES + options.number("gpgpu_l2_rop_latency");
        let l2 = fixed as f64 + crossbar.latency + SLICE_STAGES as f64 * slice_cycle;
        let dram = l2 + SLICE_MISS_STAGES as f64 * slice_cycle + dram.latency;
        let [l2, dram] = [l2, dram].map(|cycles| u64::from(cycles.ceil() as u32));
        let has_l2 = Cache::new(options, "gpgpu_cache:dl2").is_some() && !options.is_on("gpgpu_cache:dl2_texture_only");
        Self {
            constant: STAGES,
            shared: STAGES + options.number("gpgpu_smem_latency"),
            l1,
            l2: if has_l2 { l2 } else { dram },
            dram,
        }
    }
}

fn carve_outs(options: &Options) -> Option<(Bytes, Vec<Bytes>)> {
    let kibibytes = |count: u64| Bytes(count << 10);
    let sizes = |list: &str| list.split(',').map(|size| number(size).map(kibibytes)).collect::<Option<Vec<_>>>();
    let sizes = options.parsed("gpgpu_shmem_option", sizes).filter(|_| options.is_on("gpgpu_adaptive_cache_config"))?;
    Some((kibibytes(options.number("gpgpu_unified_l1d_size")), sizes))
}
