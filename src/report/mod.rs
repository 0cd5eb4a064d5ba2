//! One result type, shown as text, JSON or HTML.
//!
//! A [`Report`] holds plain data: PCs, names and numbers, and no IDs. Its JSON form is described
//! by `docs/report.schema.json`, which is generated from these types.

mod baseline;
mod earlier;
mod functions;
mod gates;
mod growth;
mod html;
mod kernel;
mod lines;
mod quantities;
mod repeats;
mod selection;
mod tables;
pub(crate) mod text;
mod types;
mod validation;
pub(crate) mod words;

pub use baseline::Baseline;
pub use gates::{Deadline, GateError, check_deadlines};
pub use html::write_html;
pub use quantities::{BadQuantity, Decimal, Duration, Tolerance};
pub use selection::Selection;
pub use tables::{write_csv, write_junit};
pub use text::{write_graphs_text, write_text};
pub use types::*;
pub use validation::{Further, ValidationError, validate};

use crate::analysis::Structure;
use crate::bound::{Detail, Evidence, FactError, KernelBound, Method, bound_kernel};
use crate::cfg::FunctionId;
use crate::trace::Profile;
use rayon::prelude::*;
use xxhash_rust::xxh3::Xxh3;

/// Each stage of settling solves the kernel again, so a large one shows only the latest stages:
/// as many as have this many blocks in all.
const SETTLING_BLOCKS: usize = 25_000;

/// The kernels of a program with their bounds. One that was never launched has none.
pub type Bounds = Vec<(FunctionId, Option<KernelBound>)>;

/// Bounds every kernel that `wanted` accepts.
pub fn bound_kernels(
    evidence: Evidence<'_>,
    method: Method,
    wanted: impl Fn(FunctionId) -> bool + Sync,
) -> Result<Bounds, FactError> {
    let kernels = functions::kernels(evidence.structure, evidence.profile);
    let bounds: Vec<_> = kernels
        .into_par_iter()
        .filter(|&id| wanted(id))
        .map(|id| Ok((id, bound_kernel(evidence, id, method, Detail::Explained)?)))
        .collect();
    bounds.into_iter().collect()
}

impl Report {
    /// The report on `bounds`. With an empty profile it describes the program alone.
    pub fn new(evidence: Evidence<'_>, method: Method, bounds: &Bounds) -> Self {
        let Evidence { structure, profile, .. } = evidence;
        let options = profile.configuration.as_ref().map(|(_, options)| options);
        let megahertz = options.and_then(|options| options.get("gpgpu_clock_domains")?.split(':').next());
        Self {
            schema: 1,
            version: env!("CARGO_PKG_VERSION").into(),
            method,
            program_hash: program_hash(structure),
            configuration_hash: options.map(|options| hash(options.iter().flat_map(|(name, value)| [name, value]))),
            clock_hz: megahertz.and_then(|megahertz| format!("{megahertz}MHz").parse().ok()),
            issues: profile.issues,
            runs: profile.runs.len(),
            distinct_runs: profile.distinct_runs(),
            pending_runs: Vec::new(),
            functions: functions::describe(structure, profile),
            kernels: bounds.iter().map(|(id, bound)| kernel::describe(evidence, method, *id, bound.as_ref())).collect(),
            checks: Vec::new(),
            advice: words::advice(profile, method, bounds),
        }
    }

    /// Adds how the bounds settle. `earlier` are the profiles of ever more of the runs.
    pub fn add_settling(&mut self, evidence: Evidence<'_>, bounds: &Bounds, earlier: &[Profile]) {
        self.kernels.par_iter_mut().zip(bounds).filter(|(kernel, _)| kernel.launches > 0).for_each(
            |(kernel, &(id, _))| {
                let stage = |profile: &Profile| {
                    // A fact that all runs agree with has not been contradicted by some of them.
                    let bound = bound_kernel(Evidence { profile, ..evidence }, id, self.method, Detail::BoundOnly)
                        .ok()
                        .flatten();
                    let observed_max = bound.as_ref().map(|bound| bound.pooled.launch_max());
                    Stage {
                        runs: profile.runs.len(),
                        observed_max,
                        bound: bound.and_then(|bound| Some(bound.worst?.launch)),
                    }
                };
                let stages = (SETTLING_BLOCKS / kernel.coverage.blocks.max(1)).min(earlier.len());
                kernel.settling = earlier[earlier.len() - stages..].par_iter().map(stage).collect();
                kernel.settling.push(Stage {
                    runs: self.runs,
                    observed_max: kernel.launch.observed_max,
                    bound: kernel.launch.bound,
                });
            },
        );
    }
}

fn program_hash(structure: &Structure) -> String {
    hash(structure.program.instructions.iter().map(|own| format!("{}{}", own.pc.0, own.text.replace(' ', ""))))
}

pub(super) fn hash(parts: impl Iterator<Item = impl AsRef<str>>) -> String {
    let mut hasher = Xxh3::new();
    parts.for_each(|part| [part.as_ref(), "\n"].iter().for_each(|text| hasher.update(text.as_bytes())));
    format!("{:032x}", hasher.digest128())
}
