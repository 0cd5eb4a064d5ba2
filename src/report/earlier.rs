//! A JSON report read back. Only the fields that every release has written are required.

use super::{CheckKind, LaunchTime, Status, Verdict};
use crate::bound::{Method, Parts};
use crate::trace::Shape;
use crate::units::{Cycles, Hertz, Pc};
use serde::Deserialize;
use std::fs::File;
use std::io;
use std::path::Path;

/// Text that is no report which this release reads.
#[derive(Debug, thiserror::Error)]
pub enum EarlierError {
    #[error("not a report: {0}")]
    Syntax(#[from] serde_json::Error),
    #[error("it has schema {0}, and this wcet reads schema 1")]
    Schema(u32),
}

#[derive(Debug, Deserialize)]
pub struct EarlierReport {
    schema: u32,
    pub method: Option<Method>,
    pub configuration_hash: Option<String>,
    #[serde(default)]
    pub functions: Vec<EarlierFunction>,
    pub clock_hz: Option<Hertz>,
    pub kernels: Vec<EarlierKernel>,
    pub frame: Option<EarlierFrame>,
    pub plan: Option<EarlierPlan>,
    #[serde(default)]
    pub checks: Vec<EarlierCheck>,
    #[serde(default)]
    pub pending_runs: Vec<String>,
}

#[derive(Debug, Deserialize)]
pub struct EarlierFrame {
    pub bound: Option<Cycles>,
    pub starts_with: Option<String>,
    #[serde(default)]
    pub kernels: Vec<EarlierFramePart>,
}

#[derive(Debug, Deserialize)]
pub struct EarlierFramePart {
    pub name: String,
    pub launches: u64,
    pub cycles: Option<Cycles>,
}

#[derive(Debug, Deserialize)]
pub struct EarlierPlan {
    pub doubt: Option<String>,
}

#[derive(Debug, Deserialize)]
pub struct EarlierCheck {
    kind: CheckKind,
    verdict: Verdict,
    pub message: String,
}

#[derive(Debug, Deserialize)]
pub struct EarlierFunction {
    pub name: String,
    pub blocks: Vec<EarlierBlock>,
    #[serde(default)]
    pub block_hashes: Vec<String>,
    #[serde(default)]
    pub loops: Vec<EarlierLoop>,
}

#[derive(Debug, Deserialize)]
pub struct EarlierBlock {
    pub pc: Pc,
    #[serde(default)]
    pub successors: Vec<Pc>,
}

#[derive(Debug, Deserialize)]
pub struct EarlierLoop {
    pub header: Pc,
    pub parent: Option<Pc>,
}

#[derive(Debug, Deserialize)]
pub struct EarlierKernel {
    pub name: String,
    demangled: Option<String>,
    pub status: Option<Status>,
    pub launch: EarlierTimes,
    pub launch_time: Option<LaunchTime>,
    pub parts: Option<Parts>,
    #[serde(default)]
    pub path: Vec<EarlierCost>,
    #[serde(default)]
    pub loops: Vec<EarlierLimit>,
    #[serde(default)]
    shapes: Vec<EarlierShape>,
    #[serde(default)]
    deployed_launches: Vec<EarlierShape>,
}

#[derive(Debug, Deserialize)]
struct EarlierShape {
    /// It may go on with the shared memory and the arguments.
    #[serde(alias = "launch")]
    shape: String,
}

#[derive(Debug, Deserialize)]
pub struct EarlierTimes {
    pub observed_max: Option<Cycles>,
    pub bound: Option<Cycles>,
}

#[derive(Debug, Deserialize)]
pub struct EarlierCost {
    pub pc: Pc,
    pub cycles: Cycles,
}

#[derive(Debug, Deserialize)]
pub struct EarlierLimit {
    pub pc: Pc,
    pub max: u64,
}

/// A file's text, as an editor or a shell's redirection may have encoded it.
pub fn read_text(path: &Path) -> io::Result<String> {
    io::read_to_string(encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(File::open(path)?))
}

impl EarlierReport {
    pub fn parse(text: &str) -> Result<Self, EarlierError> {
        match serde_json::from_str(text)? {
            report @ Self { schema: 1, .. } => Ok(report),
            Self { schema, .. } => Err(EarlierError::Schema(schema)),
        }
    }
}

impl EarlierCheck {
    /// A missed deadline or baseline finds a bound too high for some purpose. Only a failed
    /// validation finds one wrong.
    pub fn refutes_a_bound(&self) -> bool {
        self.kind == CheckKind::Validation && self.verdict == Verdict::Failed
    }
}

impl EarlierKernel {
    pub fn was_launched(&self) -> bool {
        self.status != Some(Status::NotRun)
    }

    /// Whether its bound is for a launch of this shape, as far as the report says.
    pub fn covers(&self, shape: Shape) -> bool {
        let (whole, warps) = (shape.to_string(), Shape::Warps(shape.warps()).to_string());
        let with_shared_memory = whole.replace(">>>", ", ");
        let is_it = |own: &str| own == warps || own.starts_with(&whole) || own.starts_with(&with_shared_memory);
        let mut listed = self.shapes.iter().chain(&self.deployed_launches).peekable();
        listed.peek().is_none() || listed.any(|own| is_it(&own.shape))
    }

    pub fn plain_name(&self) -> &str {
        self.demangled.as_deref().unwrap_or(&self.name)
    }
}
