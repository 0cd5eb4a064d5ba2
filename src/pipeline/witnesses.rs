//! Holds each bound to the slowest input that a search has found.

use crate::bound::{Bounds, Evidence, KernelBound};
use crate::cfg::FunctionId;
use crate::report::Identity;
use crate::search::Witness;
use itertools::Itertools;
use std::cmp::Reverse;

/// Gives each bound its slowest witness, and returns those in the order of the bounds.
pub fn admit<'w>(evidence: Evidence<'_>, bounds: &mut Bounds, witnesses: &'w [Witness]) -> Vec<Option<&'w Witness>> {
    if witnesses.is_empty() {
        return Vec::new();
    }
    let identity = Identity::new(evidence);
    let slowest = |(kernel, bound): &mut (FunctionId, Option<KernelBound>)| {
        let (name, bound) = (&evidence.structure.program.functions[*kernel].name, bound.as_mut()?);
        let is_admitted = |witness: &&Witness| {
            let objection = witness.objection(evidence, &identity, (*kernel, bound));
            objection.inspect(|why| tracing::warn!("{} is left out: {why}", witness.folder.display())).is_none()
        };
        let own = witnesses.iter().filter(|witness| witness.kernel == *name).filter(is_admitted);
        let slowest_first = own.sorted_by_key(|witness| Reverse(witness.cycles)).collect_vec();
        slowest_first.iter().for_each(|witness| bound.admit_witness(witness.record().shape(), witness.cycles));
        slowest_first.first().copied()
    };
    bounds.iter_mut().map(slowest).collect()
}
