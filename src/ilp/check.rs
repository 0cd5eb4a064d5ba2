//! Checks a flow against the whole model, in exact integers and without any of the solver's code.

use super::{ArcId, Model};
use index_vec::IndexVec;

impl Model {
    /// The cost of `flows` if they meet every constraint.
    pub fn check(&self, flows: &IndexVec<ArcId, u64>) -> Option<u128> {
        let sum = |terms: &[(ArcId, i64)]| {
            terms
                .iter()
                .try_fold(0_i128, |sum, &(arc, weight)| sum.checked_add(i128::from(flows[arc]) * i128::from(weight)))
        };
        let calls = |callers: &[ArcId]| {
            if callers.is_empty() { 1 } else { callers.iter().map(|&arc| u128::from(flows[arc])).sum() }
        };
        let feasible = self.arcs.iter().zip(flows).all(|(arc, &flow)| arc.cap.is_none_or(|cap| flow <= cap))
            && self.balances().iter().all(|terms| sum(terms) == Some(0))
            && self.rows.iter().all(|row| sum(&row.terms).is_some_and(|sum| sum <= 0))
            && self.routines.iter().all(|routine| u128::from(flows[routine.entry]) == calls(&routine.callers));
        let add =
            |total: u128, (arc, &flow): (&super::Arc, &u64)| total.checked_add(arc.cost.checked_mul(flow.into())?);
        self.arcs.iter().zip(flows).try_fold(0, add).filter(|_| feasible)
    }
}
