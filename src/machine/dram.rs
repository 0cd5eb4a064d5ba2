//! One channel of DRAM. Its times are in core cycles.

use super::options::{ClockDomain, number};
use super::{Options, SECTOR_BYTES};

/// The simulator's timings, in the order in which they may be given without names.
const TIMINGS: [&str; 14] =
    ["nbk", "CCD", "RRD", "RCD", "RAS", "RP", "RC", "CL", "WL", "CDLR", "WR", "nbkgrp", "CCDL", "RTPL"];
/// The queues that a request passes inside a channel: to the scheduler, to its bank, and two back.
const STAGES: u64 = 4;

/// One channel.
#[derive(Clone, Copy, Debug)]
pub struct Dram {
    /// The service time of one sector in an open row, if all are in one group of banks.
    pub column: f64,
    /// What it adds to that if the bank has to change rows first.
    pub activation: f64,
    /// The least time between two changes of row in different banks.
    pub between_activations: f64,
    /// What it adds if the bus has to change from reading to writing and back.
    pub turnaround: f64,
    /// The latency of a read that finds another row open.
    pub latency: f64,
    /// How many requests the scheduler chooses among.
    pub queue: u64,
}

impl Dram {
    pub(super) fn new(options: &Options) -> Self {
        let timing = |name: &str| {
            let find = |list: &str| {
                let mut entries = list.trim_matches('"').split(':').zip(TIMINGS);
                entries.find_map(|(entry, position)| {
                    let (key, value) = entry.split_once('=').unwrap_or((position, entry));
                    number(value).filter(|_| key.trim() == name)
                })
            };
            options.parsed("gpgpu_dram_timing_opt", find).unwrap_or(0)
        };
        let burst_length = options.number("gpgpu_dram_burst_length").max(1);
        let burst = burst_length.div_ceil(options.number("dram_data_command_freq_ratio").max(1));
        let bus_bytes = options.number("gpgpu_dram_buswidth") * options.number("gpgpu_n_mem_per_ctrlr");
        let bursts = SECTOR_BYTES.div_ceil(bus_bytes.saturating_mul(burst_length).max(1));
        let column = bursts * timing("CCD").max(timing("CCDL")).max(1);
        // A bank changes rows no sooner than RC after the last change, or RAS and RP. It also has to
        // finish a write or a read, precharge, and activate.
        let recovery = (burst + timing("WR")).max(timing("RTPL"));
        let row_cycle = timing("RC").max(timing("RAS") + timing("RP")).max(recovery + timing("RP") + timing("RCD"));
        let in_core_cycles = |cycles: u64| cycles as f64 * options.cycle_of(ClockDomain::Dram);
        let is_in_order = !options.is_on("gpgpu_dram_scheduler");
        Self {
            column: in_core_cycles(column),
            activation: in_core_cycles(row_cycle.max(timing("RRD")).saturating_sub(column)),
            between_activations: in_core_cycles(timing("RRD")),
            turnaround: in_core_cycles(timing("CL") + 2 * burst + timing("CDLR") + 2),
            latency: options.number("dram_latency") as f64
                + in_core_cycles(STAGES + timing("RP") + timing("RCD") + timing("CL") + column),
            queue: if is_in_order { 1 } else { options.number("gpgpu_frfcfs_dram_sched_queue_size").max(1) },
        }
    }

    /// The most changes of row for each request, if a bank's requests are for `rows` rows and come
    /// `in_flight` at a time.
    ///
    /// The scheduler serves all that waits for the open row, and then opens that of the oldest request.
    /// So whatever waits at one moment is served before any row has been opened twice.
    pub fn activations(&self, rows: u64, in_flight: f64) -> f64 {
        (rows as f64 / in_flight.clamp(1.0, self.queue as f64)).min(1.0)
    }
}
