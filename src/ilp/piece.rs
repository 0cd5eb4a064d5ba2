//! One small integer program, solved through `good_lp` and proven in integers.
//!
//! For any multipliers `y`, not negative on inequalities, no solution is worth more than
//! `y·b + Σ max(0, c - y·A) × most` (weak duality). The solver only suggests `y`; a wrong
//! suggestion gives a bound that is too high, and never one that is too low.

use super::Overflow;
use good_lp::solvers::{DualValues, SolutionWithDual};
use good_lp::{Expression, ProblemVariables, Solution, SolverModel, variable};
use smallvec::{SmallVec, smallvec};

/// Multipliers are kept as multiples of one over this, which small denominators divide.
const UNIT: i128 = (1 << 10) * 3 * 5 * 7 * 31;
/// The solver is never shown a cost above this, so that its tolerances keep their meaning.
const LARGEST_COST: f64 = (1 << 30) as f64;
/// Branching stops when it has solved this many variables in all.
const BRANCHING_EFFORT: usize = 20_000;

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
}

/// What is known of a piece's optimum.
pub struct Answer {
    /// The best solution found or, if none was, the relaxation's rounded.
    pub values: Vec<u64>,
    /// No integer solution is worth more.
    pub bound: u128,
    /// No solution at all is worth more, so `n` times this bounds the piece scaled by `n`.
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
            let Some((primal, duals)) = self.call_solver(&constraints, &multipliers, &reduced, scale) else { break };
            let rounded = round(&primal);
            let worth = self.worth(&rounded);
            if let Some(worth) = worth.filter(|&worth| best.as_ref().is_none_or(|(own, _)| worth > *own)) {
                *best = Some((worth, rounded));
            }
            if round_number == 0 {
                values = primal;
            }
            for ((multiplier, dual), constraint) in multipliers.iter_mut().zip(duals).zip(&constraints) {
                *multiplier = multiplier.saturating_add((dual * scale * UNIT as f64).round() as i128);
                *multiplier = if constraint.is_equality { *multiplier } else { 0.max(*multiplier) };
            }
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

    /// The solver's values and dual values for the costs that `multipliers` leave over.
    fn call_solver(
        &self,
        constraints: &[&Constraint],
        multipliers: &[i128],
        reduced: &[i128],
        scale: f64,
    ) -> Option<(Vec<f64>, Vec<f64>)> {
        let shown = |cost: i128| (cost as f64 / UNIT as f64 / scale).clamp(-LARGEST_COST, LARGEST_COST);
        let (mut variables, mut objective) = (ProblemVariables::new(), Expression::with_capacity(reduced.len()));
        let mut add = |cap: Option<u64>, cost: f64| {
            let added = variables.add(variable().min(0).max(cap.map_or(f64::INFINITY, |cap| cap as f64)));
            objective.add_mul(cost, added);
            added
        };
        let columns: Vec<_> =
            self.columns.iter().zip(reduced).map(|(column, &cost)| add(column.cap, shown(cost))).collect();
        let row = |(index, (constraint, &multiplier)): (usize, (&&Constraint, &i128))| {
            let mut sum = Expression::with_capacity(constraint.terms.len());
            constraint.terms.iter().for_each(|&(column, weight)| sum.add_mul(weight as f64, columns[column]));
            // A branch may be broken at a high price, so that an empty branch has a proof too.
            if index >= self.constraints.len() {
                sum.add_mul(-1.0, add(None, -16.0 * LARGEST_COST));
            }
            // Slack loses what the multiplier has taken out of the costs.
            if !constraint.is_equality && multiplier > 0 {
                sum.add_mul(1.0, add(None, shown(-multiplier)));
            }
            let constant = constraint.constant as f64;
            if constraint.is_equality || multiplier > 0 { sum.eq(constant) } else { sum.leq(constant) }
        };
        let rows: Vec<_> = constraints.iter().zip(multipliers).enumerate().map(row).collect();
        let mut problem = variables.maximise(objective).using(good_lp::microlp);
        let references: Vec<_> = rows.into_iter().map(|row| problem.add_constraint(row)).collect();
        let mut solution = problem.solve().inspect_err(|error| tracing::debug!("the solver gave up: {error}")).ok()?;
        let values = columns.iter().map(|&column| solution.value(column)).collect();
        let duals = solution.compute_dual();
        Some((values, references.into_iter().map(|reference| duals.dual(reference)).collect()))
    }
}

fn round(values: &[f64]) -> Vec<u64> {
    values.iter().map(|value| value.round() as u64).collect()
}
