//! Flow facts on how often a frame launches a kernel.

use super::{FactError, kernels_named};
use crate::analysis::Structure;
use crate::cfg::FunctionId;
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    function: String,
    max: u64,
}

/// A limit on the launches of one kernel in one frame.
#[derive(Clone, Debug)]
pub struct LaunchesFact {
    /// That limit.
    pub max: u64,
    /// The fact and its place, for messages.
    pub name: String,
}

impl Entry {
    /// The fact, for each kernel of its name.
    pub fn facts(&self, place: &str, structure: &Structure) -> Result<Vec<(FunctionId, LaunchesFact)>, FactError> {
        let name = format!("{place}: the fact on the launches of {}", self.function);
        let kernels = kernels_named(&structure.program, &self.function, &name)?;
        Ok(kernels.into_iter().map(|kernel| (kernel, LaunchesFact { max: self.max, name: name.clone() })).collect())
    }
}
