//! Flow facts that a deployed launch shows to be false. Facts from a small recording often are.

use super::{FactError, Facts};
use crate::analysis::Structure;
use crate::bound::{Deployed, Scope};
use crate::profile::Timings;
use itertools::Itertools;

impl Facts {
    /// Checks them against what a launch has in its arguments, and does whatever its buffers hold.
    pub(in crate::bound) fn check_deployed(
        &self,
        structure: &Structure,
        deployed: &Deployed,
        scope: &Scope,
        timings: &Timings,
    ) -> Result<(), FactError> {
        let mut on_arguments = self.arguments.iter().filter(|fact| fact.kernel == deployed.kernel);
        on_arguments.try_for_each(|fact| fact.check(timings, |_| &deployed.origin))?;
        let Some(tally) = &scope.tally else { return Ok(()) };
        let executions = |block| tally.blocks.get(&block).copied().unwrap_or_default();
        let never = self.never.iter().sorted().filter(|&(&block, _)| executions(block).certain > 0);
        let never = never.map(|(_, fact)| (fact, "a warp runs that block".to_owned()));
        let loops = self.loops.iter().sorted_unstable_by_key(|&(id, _)| id).filter_map(|(&id, fact)| {
            let header = executions(structure.loops.all[id].header);
            let trips = if header.is_open { header.certain.min(1) } else { (*tally.trips.get(&id)?)? };
            let seen =
                format!("a thread runs the header {trips} times for one entry, and the fact allows {}", fact.max);
            (trips > fact.max).then_some((&fact.name, seen))
        });
        match never.chain(loops).next() {
            Some((fact, seen)) => {
                Err(FactError::Contradicted { fact: fact.clone(), run: deployed.origin.clone(), seen })
            }
            None => Ok(()),
        }
    }
}
