//! GPGPU-Sim's options, as its log prints them.

use std::collections::BTreeMap;
use std::ops::Range;

/// The options with which the simulator stops early.
const STOP_OPTIONS: [&str; 4] = ["gpgpu_max_cycle", "gpgpu_max_insn", "gpgpu_max_cta", "gpgpu_max_completed_cta"];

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

    /// The greatest of some fields of a list of numbers.
    pub(super) fn greatest(&self, name: &str, fields: Range<usize>) -> Option<u64> {
        let list = self.get(name)?.split(',').skip(fields.start).take(fields.len());
        list.filter_map(|field| field.trim().parse::<u32>().ok()).max().map(u64::from)
    }
}
