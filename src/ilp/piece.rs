//! One integer program, solved in floating point and proven in integers.
//!
//! For any multipliers `y`, not negative on inequalities, no solution is worth more than
//! `y·b + Σ max(0, c - y·A) × most` (weak duality). The solver only suggests `y`; a wrong
//! suggestion gives a bound that is too high, and never one that is too low.

use super::Overflow;
use super::relaxation::{Relaxation, Row, Suggestion};
use smallvec::{SmallVec, smallvec};

/// Multipliers are kept as multiples of one over this, which small denominators divide.
const UNIT: i128 = (1 << 10) * 3 * 5 * 7 * 31;
/// The solver is never shown a cost above this, so that its tolerances keep their meaning.
const LARGEST_COST: f64 = (1 << 30) as f64;
/// Branching stops when it has solved this many variables in all.
const BRANCHING_EFFORT: usize = 20_000;
/// From this many variables on, the interior-point method is tried first.
const LARGE: usize = 600;

/// One variable.
#[derive(Clone, Copy, Debug)]
pub struct Column {
    pub cost: u128,
    pub cap: Option<u64>,
    pub most: u64,
}

/// A weighted sum of columns that equals, or is at most, a constant.
#[derive(Clone, Debug)]
pub struct Constraint {
    pub terms: SmallVec<[(usize, i64); 4]>,
    pub is_equality: bool,
    pub constant: i128,
}

/// Maximise the cost of integer columns.
#[derive(Debug, Default)]
pub struct Piece {
    pub columns: Vec<Column>,
    pub constraints: Vec<Constraint>,
    /// The most by which its constants can be multiplied.
    pub units: u64,
}

/// What is known of a piece's optimum.
pub struct Answer {
    /// The best solution found or, if none was, the relaxation's rounded.
    pub values: Vec<u64>,
    /// No integer solution is worth more.
    pub bound: u128,
    /// For any number `n` of units, no integer solution is worth more than `n` times this.
    pub relaxed_bound: u128,
}

/// The relaxation under some branching constraints.
struct Relaxed {
    values: Vec<f64>,
    /// The proven bound, in units of `1 / UNIT`.
    bound: i128,
}

impl Piece {
    pub fn solve(&self) -> Result<Answer, Overflow> {
        if let Some(answer) = Some(self).filter(|own| own.columns.len() >= LARGE).and_then(Self::solve_large) {
            return Ok(answer);
        }
        let mut best = None;
        let root = self.relax(&[], &mut best)?;
        let (rounded, relaxed_bound) = (round(&root.values), (root.bound.max(0) as u128).div_ceil(UNIT as u128));
        let (mut open, mut bound) = (vec![(Vec::new(), root)], 0);
        let mut budget = (BRANCHING_EFFORT / self.columns.len().max(1)).min(200);
        while let Some((branches, node)) = open.pop() {
            let most = node.bound.max(0) as u128 / UNIT as u128;
            let is_closed = best.as_ref().is_some_and(|(value, _)| most <= *value);
            let breaks = |branch: &Constraint| {
                branch.terms[0].1 as f64 * node.values[branch.terms[0].0] > branch.constant as f64 + 1e-6
            };
            let fractional = node.values.iter().position(|value| (value - value.round()).abs() > 1e-6);
            let Some(column) = fractional.filter(|_| !is_closed && budget > 0 && !branches.iter().any(breaks)) else {
                bound = bound.max(most);
                continue;
            };
            budget -= 1;
            let below = node.values[column].floor() as i128;
            for (weight, constant) in [(1, below), (-1, -below - 1)] {
                let mut branches = branches.clone();
                branches.push(Constraint { terms: smallvec![(column, weight)], is_equality: false, constant });
                let child = self.relax(&branches, &mut best)?;
                open.push((branches, Relaxed { bound: child.bound.min(node.bound), ..child }));
            }
        }
        Ok(Answer { values: best.map_or(rounded, |(_, values)| values), bound, relaxed_bound })
    }

    /// The optimum, if the interior-point method finds and proves it.
    ///
    /// Its multipliers leave the bound a little above the worth `w`. For `n` units, an integer solution is worth at
    /// most the whole part of `n` times the bound, which is `n × w` as long as `n` times that excess is below 1.
    fn solve_large(&self) -> Option<Answer> {
        let constraints: Vec<&Constraint> = self.constraints.iter().collect();
        let mut multipliers = vec![0; constraints.len()];
        let costs = self.reduced_costs(&constraints, &multipliers)?;
        let Suggestion { values, duals } =
            self.relaxation(&constraints, &multipliers, &costs, 1.0).by_interior_point()?;
        let values = round(&values);
        let worth = self.worth(&values)?;
        add_duals(&mut multipliers, &duals, &constraints, 1.0);
        let bound = self.dual_bound(&constraints, &multipliers, &self.reduced_costs(&constraints, &multipliers)?)?;
        let excess = bound.checked_sub(i128::try_from(worth).ok()?.checked_mul(UNIT)?)?;
        tracing::debug!("{} variables: the bound is {excess} / {UNIT} above {worth}", self.columns.len());
        let is_proven = excess.checked_mul(self.units.max(1).into())? < UNIT;
        is_proven.then_some(Answer { values, bound: worth, relaxed_bound: worth })
    }

    /// The worth of `values` if they meet every constraint.
    fn worth(&self, values: &[u64]) -> Option<u128> {
        let holds = |constraint: &Constraint| {
            let sum: i128 = constraint
                .terms
                .iter()
                .fold(0, |sum, &(column, weight)| sum.saturating_add(i128::from(values[column]) * i128::from(weight)));
            sum == constraint.constant || (sum < constraint.constant && !constraint.is_equality)
        };
        let add = |sum: u128, (column, &value): (&Column, &u64)| {
            sum.checked_add(
                column.cost.checked_mul(value.into()).filter(|_| column.cap.is_none_or(|cap| value <= cap))?,
            )
        };
        self.columns.iter().zip(values).try_fold(0, add).filter(|_| self.constraints.iter().all(holds))
    }

    /// Solves the relaxation, and notes in `best` any better integer solution. Where costs have
    /// more digits than a float, a second round solves for what the first left over.
    fn relax(&self, branches: &[Constraint], best: &mut Option<(u128, Vec<u64>)>) -> Result<Relaxed, Overflow> {
        let constraints: Vec<&Constraint> = self.constraints.iter().chain(branches).collect();
        let mut multipliers = vec![0; constraints.len()];
        let mut reduced = self.reduced_costs(&constraints, &multipliers).ok_or(Overflow)?;
        let mut bound = self.dual_bound(&constraints, &multipliers, &reduced);
        let mut values = vec![0.0; self.columns.len()];
        let largest = self.columns.iter().map(|column| column.cost).max().unwrap_or(0) as f64;
        for (round_number, scale) in
            [(largest / LARGEST_COST).max(1.0).log2().ceil().exp2(), 1.0].into_iter().enumerate()
        {
            let relaxation = self.relaxation(&constraints, &multipliers, &reduced, scale);
            let Some(Suggestion { values: mut primal, duals }) = relaxation.by_simplex() else { break };
            primal.truncate(self.columns.len());
            let rounded = round(&primal);
            let worth = self.worth(&rounded);
            if let Some(worth) = worth.filter(|&worth| best.as_ref().is_none_or(|(own, _)| worth > *own)) {
                *best = Some((worth, rounded));
            }
            if round_number == 0 {
                values = primal;
            }
            add_duals(&mut multipliers, &duals, &constraints, scale);
            let Some(left) = self.reduced_costs(&constraints, &multipliers) else { break };
            reduced = left;
            bound = bound.into_iter().chain(self.dual_bound(&constraints, &multipliers, &reduced)).min();
            if worth.is_none_or(|worth| bound.is_some_and(|bound| bound as u128 <= worth.saturating_mul(UNIT as u128)))
            {
                break;
            }
        }
        Ok(Relaxed { values, bound: bound.ok_or(Overflow)? })
    }

    /// `c - y·A`, in units of `1 / UNIT`.
    fn reduced_costs(&self, constraints: &[&Constraint], multipliers: &[i128]) -> Option<Vec<i128>> {
        let scaled = |column: &Column| i128::try_from(column.cost).ok()?.checked_mul(UNIT);
        let mut reduced: Vec<i128> = self.columns.iter().map(scaled).collect::<Option<_>>()?;
        for (constraint, multiplier) in constraints.iter().zip(multipliers) {
            for &(column, weight) in &constraint.terms {
                reduced[column] = reduced[column].checked_sub(multiplier.checked_mul(weight.into())?)?;
            }
        }
        Some(reduced)
    }

    fn dual_bound(&self, constraints: &[&Constraint], multipliers: &[i128], reduced: &[i128]) -> Option<i128> {
        let constants = constraints
            .iter()
            .zip(multipliers)
            .map(|(constraint, multiplier)| multiplier.checked_mul(constraint.constant));
        let columns = self
            .columns
            .iter()
            .zip(reduced)
            .map(|(column, &cost)| cost.max(0).checked_mul(column.cap.unwrap_or(column.most).into()));
        constants.chain(columns).try_fold(0_i128, |sum, term| sum.checked_add(term?))
    }

    /// The relaxation for the costs that `multipliers` leave over. Its first columns are the piece's.
    fn relaxation(
        &self,
        constraints: &[&Constraint],
        multipliers: &[i128],
        reduced: &[i128],
        scale: f64,
    ) -> Relaxation {
        let shown = |cost: i128| (cost as f64 / UNIT as f64 / scale).clamp(-LARGEST_COST, LARGEST_COST);
        let mut relaxation = Relaxation::default();
        for (column, &cost) in self.columns.iter().zip(reduced) {
            relaxation.column(shown(cost), column.cap);
        }
        for (index, (constraint, &multiplier)) in constraints.iter().zip(multipliers).enumerate() {
            let mut terms: SmallVec<_> =
                constraint.terms.iter().map(|&(column, weight)| (column, weight as f64)).collect();
            // A branch may be broken at a high price, so that an empty branch has a proof too.
            if index >= self.constraints.len() {
                terms.push((relaxation.column(-16.0 * LARGEST_COST, None), -1.0));
            }
            // Slack loses what the multiplier has taken out of the costs.
            if !constraint.is_equality && multiplier > 0 {
                terms.push((relaxation.column(shown(-multiplier), None), 1.0));
            }
            let is_equality = constraint.is_equality || multiplier > 0;
            relaxation.rows.push(Row { terms, is_equality, constant: constraint.constant as f64 });
        }
        relaxation
    }
}

fn add_duals(multipliers: &mut [i128], duals: &[f64], constraints: &[&Constraint], scale: f64) {
    for ((multiplier, dual), constraint) in multipliers.iter_mut().zip(duals).zip(constraints) {
        *multiplier = multiplier.saturating_add((dual * scale * UNIT as f64).round() as i128);
        *multiplier = if constraint.is_equality { *multiplier } else { 0.max(*multiplier) };
    }
}

fn round(values: &[f64]) -> Vec<u64> {
    values.iter().map(|value| value.round() as u64).collect()
}
