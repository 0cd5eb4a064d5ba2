//! A JSON report read back. Only the fields that every release has written are required.

use crate::bound::{Method, Parts};
use crate::units::{Cycles, Pc};
use serde::Deserialize;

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
    pub kernels: Vec<EarlierKernel>,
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
    pub launch: EarlierTimes,
    pub parts: Option<Parts>,
    #[serde(default)]
    pub path: Vec<EarlierCost>,
    #[serde(default)]
    pub loops: Vec<EarlierLimit>,
}

#[derive(Debug, Deserialize)]
pub struct EarlierTimes {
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

impl EarlierReport {
    pub fn parse(text: &str) -> Result<Self, EarlierError> {
        match serde_json::from_str(text)? {
            report @ Self { schema: 1, .. } => Ok(report),
            Self { schema, .. } => Err(EarlierError::Schema(schema)),
        }
    }
}

impl EarlierKernel {
    pub fn plain_name(&self) -> &str {
        self.demangled.as_deref().unwrap_or(&self.name)
    }
}
