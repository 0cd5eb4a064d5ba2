//! GPGPU-Sim's options, as its log prints them.

use std::collections::BTreeMap;

/// The options with which the simulator stops early.
const STOP_OPTIONS: [&str; 4] = ["gpgpu_max_cycle", "gpgpu_max_insn", "gpgpu_max_cta", "gpgpu_max_completed_cta"];

/// What the GPU is called that stands in where traces hold no configuration.
pub const DEFAULT_NAME: &str = "SM75_RTX2060 with the longer arithmetic times of SM7_QV100";

/// Every option that the model reads, with its value on that GPU.
const DEFAULTS: [(&str, &str); 62] = [
    ("dram_data_command_freq_ratio", "4"),
    ("dram_latency", "96"),
    ("gpgpu_TB_launch_latency", "0"),
    ("gpgpu_adaptive_cache_config", "1"),
    ("gpgpu_cache:dl1", "S:4:128:64,L:T:m:L:L,A:256:32,16:0,32"),
    ("gpgpu_cache:dl2", "S:64:128:16,L:B:m:L:P,A:192:4,32:0,32"),
    ("gpgpu_cache:dl2_texture_only", "0"),
    ("gpgpu_cache:il1", "N:64:128:16,L:R:f:N:L,S:2:48,4"),
    ("gpgpu_clock_domains", "1365:1365:1365:3500.5"),
    ("gpgpu_const_cache:l1", "N:128:64:8,L:R:f:N:L,S:2:64,4"),
    ("gpgpu_dram_burst_length", "16"),
    ("gpgpu_dram_buswidth", "2"),
    ("gpgpu_dram_scheduler", "1"),
    ("gpgpu_dram_timing_opt", "16:4:12:24:55:24:78:24:8:10:24:4:6:4"),
    ("gpgpu_flush_l1_cache", "1"),
    ("gpgpu_flush_l2_cache", "0"),
    ("gpgpu_frfcfs_dram_sched_queue_size", "64"),
    ("gpgpu_gmem_skip_L1D", "0"),
    ("gpgpu_inst_fetch_throughput", "4"),
    ("gpgpu_l1_banks", "4"),
    ("gpgpu_l1_cache_write_ratio", "25"),
    ("gpgpu_l1_latency", "32"),
    ("gpgpu_l2_rop_latency", "194"),
    ("gpgpu_mem_addr_mapping", "dramid@8;RBBBCCCC.BCCSSSSS"),
    ("gpgpu_memory_partition_indexing", "0"),
    ("gpgpu_n_clusters", "30"),
    ("gpgpu_n_cores_per_cluster", "1"),
    ("gpgpu_n_mem", "12"),
    ("gpgpu_n_mem_per_ctrlr", "1"),
    ("gpgpu_n_sub_partition_per_mchannel", "2"),
    ("gpgpu_num_dp_units", "4"),
    ("gpgpu_num_int_units", "4"),
    ("gpgpu_num_sched_per_core", "4"),
    ("gpgpu_num_sfu_units", "4"),
    ("gpgpu_num_sp_units", "4"),
    ("gpgpu_num_tensor_core_units", "4"),
    ("gpgpu_operand_collector_num_units_gen", "8"),
    ("gpgpu_perf_sim_memcpy", "1"),
    ("gpgpu_perfect_inst_const_cache", "1"),
    ("gpgpu_reg_file_port_throughput", "2"),
    ("gpgpu_shader_core_pipeline", "1024:32"),
    ("gpgpu_shader_cta", "16"),
    ("gpgpu_shader_registers", "65536"),
    ("gpgpu_shmem_option", "32,64"),
    ("gpgpu_shmem_num_banks", "32"),
    ("gpgpu_shmem_size", "65536"),
    ("gpgpu_shmem_warp_parts", "1"),
    ("gpgpu_smem_latency", "30"),
    ("gpgpu_sub_core_model", "1"),
    ("gpgpu_unified_l1d_size", "96"),
    ("icnt_flit_size", "40"),
    ("network_mode", "2"),
    ("ptx_opcode_initiation_dp", "64,64,64,64,130"),
    ("ptx_opcode_initiation_fp", "2,2,2,2,4"),
    ("ptx_opcode_initiation_int", "2,2,2,2,8,4"),
    ("ptx_opcode_initiation_sfu", "8"),
    ("ptx_opcode_initiation_tensor", "64"),
    ("ptx_opcode_latency_dp", "64,64,64,64,330"),
    ("ptx_opcode_latency_fp", "4,13,4,5,39"),
    ("ptx_opcode_latency_int", "4,13,4,5,145,32"),
    ("ptx_opcode_latency_sfu", "100"),
    // The simulator spells it so.
    ("ptx_opcode_latency_tesnor", "64"),
];

/// The options of one simulator, by name without the dash.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options(BTreeMap<String, String>);

impl Options {
    /// Whether an option changes the simulated GPU, and not only what is printed of it.
    pub fn is_of_the_gpu(name: &str) -> bool {
        !name.starts_with("trace_")
    }

    /// Sets one option.
    pub fn set(&mut self, name: &str, value: &str) {
        self.0.insert(name.into(), value.into());
    }

    /// The options that describe the GPU, if there are any.
    pub fn of_the_gpu(mut self) -> Option<Self> {
        self.0.retain(|name, _| Self::is_of_the_gpu(name));
        (!self.0.is_empty()).then_some(self)
    }

    /// Each name and value, in order of name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// The name of an option that has another value in `other`.
    pub fn difference(&self, other: &Self) -> Option<&str> {
        self.iter().find(|&(name, value)| other.get(name).is_some_and(|own| own != value)).map(|(name, _)| name)
    }

    /// Whether the simulator may stop before a kernel has finished.
    pub fn stop_early(&self) -> bool {
        STOP_OPTIONS.iter().any(|name| self.get(name).is_some_and(|value| value != "0"))
    }

    /// The one core that is traced, unless all are.
    pub fn traced_core(&self) -> Option<&str> {
        self.get("trace_sampling_core").filter(|&core| core != "-1")
    }

    /// Whether they are those of a version that says when it exits.
    pub fn announce_exit(&self) -> bool {
        self.get("gpgpu_kernel_launch_latency").is_some()
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// What `parse` makes of an option or, if that is nothing, of its default.
    pub(super) fn parsed<T>(&self, name: &str, parse: impl Fn(&str) -> Option<T>) -> Option<T> {
        let default = DEFAULTS.iter().find(|(own, _)| *own == name).map(|&(_, value)| value);
        self.get(name).and_then(&parse).or_else(|| parse(default?))
    }

    /// One number of a list.
    pub(super) fn field(&self, name: &str, index: usize) -> u64 {
        self.parsed(name, |list| number(list.split([',', ':']).nth(index)?)).unwrap_or(0)
    }

    pub(super) fn number(&self, name: &str) -> u64 {
        self.field(name, 0)
    }

    pub(super) fn is_on(&self, name: &str) -> bool {
        self.number(name) != 0
    }

    /// The core's cycles in one cycle of a clock domain.
    pub(super) fn cycle_of(&self, domain: ClockDomain) -> f64 {
        let ratio = |domains: &str| {
            let megahertz = |index| domains.split(':').nth(index)?.trim().parse::<f64>().ok();
            Some(megahertz(0)? / megahertz(domain as usize)?).filter(|ratio| ratio.is_normal() && *ratio > 0.0)
        };
        self.parsed("gpgpu_clock_domains", ratio).unwrap_or(1.0)
    }
}

/// The clocks that follow the core's in `gpgpu_clock_domains`.
#[derive(Clone, Copy)]
pub(super) enum ClockDomain {
    Crossbar = 1,
    L2 = 2,
    Dram = 3,
}

/// The simulator reads 32 bits, which keeps sums and products of two numbers from overflowing.
pub(super) fn number(text: &str) -> Option<u64> {
    text.trim().parse::<u32>().ok().map(u64::from)
}
