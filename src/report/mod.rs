//! One result type, shown as text, JSON or HTML.
//!
//! A [`Report`] holds plain data: PCs, names and numbers, and no IDs. Its JSON form is described
//! by `docs/report.schema.json`, which is generated from these types.

mod data;
mod deployed;
pub(crate) mod earlier;
mod facts;
mod frame;
mod frame_text;
mod functions;
mod grounds;
mod html;
mod kernel;
mod launches;
mod lines;
mod quantities;
mod tables;
pub(crate) mod text;
mod types;
pub(crate) mod words;

pub use deployed::DeployedReport;
pub use earlier::read_text;
pub use facts::write_facts;
pub use frame::{CopyReport, FrameKernel, FrameLaunchReport, FrameReport, PlanReport};
pub use html::write_html;
pub use quantities::{BadQuantity, Decimal, Duration, Tolerance};
pub use tables::{write_csv, write_junit};
pub use text::{write_graphs_text, write_text};
pub use types::*;

use crate::bound::{Bounds, Evidence, Grounds, KernelBound, Method};
use crate::machine::DEFAULT_NAME;
use xxhash_rust::xxh3::Xxh3;

impl Report {
    /// The report on `bounds`. With an empty profile it describes the program alone.
    pub fn new(evidence: Evidence<'_>, method: Method, bounds: &Bounds) -> Self {
        let Evidence { structure, profile, .. } = evidence;
        let identity = Identity::new(evidence);
        let is_modelled = |bound: &KernelBound| method == Method::Default && bound.grounds() > Some(Grounds::Regular);
        let needs_machine = bounds.iter().flat_map(|(_, bound)| bound).any(is_modelled);
        Self {
            schema: 1,
            version: env!("CARGO_PKG_VERSION").into(),
            method,
            program_hash: identity.program,
            configuration_hash: identity.configuration,
            assumed_machine: (needs_machine && profile.machine().is_assumed).then(|| DEFAULT_NAME.into()),
            clock_hz: profile.machine().clock,
            issues: profile.issues,
            runs: profile.runs.len(),
            distinct_runs: profile.distinct_runs(),
            pending_runs: Vec::new(),
            functions: functions::describe(structure, profile),
            kernels: bounds.iter().map(|(id, bound)| kernel::describe(evidence, method, *id, bound.as_ref())).collect(),
            frame: None,
            plan: None,
            data_dependence: bounds.iter().map(|&(id, _)| grounds::dependence(structure, id)).collect(),
            checks: Vec::new(),
            advice: grounds::advice(profile, method, bounds),
        }
    }
}

/// What tells one build on one GPU from another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    /// A hash of the program's instructions and their PCs.
    pub program: String,
    /// A hash of the simulator's options, where the traces show them.
    pub configuration: Option<String>,
}

impl Identity {
    /// That of some runs.
    pub fn new(Evidence { structure, profile, .. }: Evidence<'_>) -> Self {
        let instructions = structure.program.instructions.iter();
        let options = profile.configuration.as_ref().map(|(_, options)| options);
        Self {
            program: hash(instructions.map(|own| format!("{}{}", own.pc.0, own.text.replace(' ', "")))),
            configuration: options.map(|options| hash(options.iter().flat_map(|(name, value)| [name, value]))),
        }
    }
}

pub(super) fn hash(parts: impl Iterator<Item = impl AsRef<str>>) -> String {
    let mut hasher = Xxh3::new();
    parts.for_each(|part| [part.as_ref(), "\n"].iter().for_each(|text| hasher.update(text.as_bytes())));
    format!("{:032x}", hasher.digest128())
}
