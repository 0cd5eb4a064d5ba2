//! A linear program in floating point, solved through `good_lp`. Nothing that comes from here is trusted.
//!
//! The simplex method takes time for each column at each of its steps, and so is quadratic on a large program such
//! as a wide switch. An interior-point method is nearly linear there, but where several solutions are equally good it
//! gives their mean. So the simplex method finishes what that leaves fractional.

use good_lp::solvers::{DualValues, SolutionWithDual, Solver};
use good_lp::{Expression, ProblemVariables, Solution, SolverModel, variable};
use smallvec::SmallVec;

/// A value this near to an integer is taken to be that.
const WHOLE: f64 = 1e-4;
/// The relative error at which the interior-point method stops.
const TOLERANCE: f64 = 1e-12;

pub struct Row {
    pub terms: SmallVec<[(usize, f64); 4]>,
    pub is_equality: bool,
    pub constant: f64,
}

/// Maximise the cost of columns that are not negative.
#[derive(Default)]
pub struct Relaxation {
    /// The cost and the cap of each.
    pub columns: Vec<(f64, f64)>,
    pub rows: Vec<Row>,
}

/// A value for each column, and a dual value for each row.
pub struct Suggestion {
    pub values: Vec<f64>,
    pub duals: Vec<f64>,
}

impl Relaxation {
    /// Adds a column, and returns its number.
    pub fn column(&mut self, cost: f64, cap: Option<u64>) -> usize {
        self.columns.push((cost, cap.map_or(f64::INFINITY, |cap| cap as f64)));
        self.columns.len() - 1
    }

    pub fn by_simplex(&self) -> Option<Suggestion> {
        self.solve(good_lp::microlp, |_| ())
    }

    pub fn by_interior_point(&self) -> Option<Suggestion> {
        let mut found = self.solve(good_lp::clarabel, |problem| {
            problem.settings().tol_gap_rel(TOLERANCE).iterative_refinement_enable(false);
        })?;
        let (mut rest, mut places) = (Self::default(), Vec::new());
        for (value, &column) in found.values.iter_mut().zip(&self.columns) {
            let is_whole = (*value - value.round()).abs() < WHOLE;
            places.push((!is_whole).then_some(rest.columns.len()));
            rest.columns.extend((!is_whole).then_some(column));
            *value = if is_whole { value.round() } else { 0.0 };
        }
        for Row { terms, is_equality, constant } in &self.rows {
            let fixed: f64 = terms.iter().map(|&(column, weight)| weight * found.values[column]).sum();
            let terms: SmallVec<_> =
                terms.iter().filter_map(|&(column, weight)| Some((places[column]?, weight))).collect();
            rest.rows.extend((!terms.is_empty()).then_some(Row {
                terms,
                is_equality: *is_equality,
                constant: constant - fixed,
            }));
        }
        let finished = if rest.columns.is_empty() { Vec::new() } else { rest.by_simplex()?.values };
        for (value, place) in found.values.iter_mut().zip(places) {
            *value = place.map_or(*value, |place| finished[place]);
        }
        Some(found)
    }

    fn solve<S: Solver>(&self, solver: S, adjust: impl Fn(&mut S::Model)) -> Option<Suggestion>
    where
        <S::Model as SolverModel>::Solution: for<'a> SolutionWithDual<'a>,
    {
        let (mut variables, mut objective) = (ProblemVariables::new(), Expression::with_capacity(self.columns.len()));
        let columns: Vec<_> = self.columns.iter().map(|&(_, cap)| variables.add(variable().min(0).max(cap))).collect();
        columns.iter().zip(&self.columns).for_each(|(&column, &(cost, _))| objective.add_mul(cost, column));
        let mut problem = variables.maximise(objective).using(solver);
        adjust(&mut problem);
        let add = |row: &Row| {
            let mut sum = Expression::with_capacity(row.terms.len());
            row.terms.iter().for_each(|&(column, weight)| sum.add_mul(weight, columns[column]));
            problem.add_constraint(if row.is_equality { sum.eq(row.constant) } else { sum.leq(row.constant) })
        };
        let references: Vec<_> = self.rows.iter().map(add).collect();
        let mut solution = problem.solve().inspect_err(|error| tracing::debug!("the solver gave up: {error}")).ok()?;
        let values = columns.iter().map(|&column| solution.value(column)).collect();
        let duals = solution.compute_dual();
        Some(Suggestion { values, duals: references.into_iter().map(|reference| duals.dual(reference)).collect() })
    }
}
