//! Takes a model apart, so that the solver only sees small pieces.
//!
//! Arcs with equal flow become one variable. A piece that touches the rest of the model through
//! one variable only, and has no caps, is worth a fixed amount for each unit of that variable: it
//! is solved once, and its worth is added to that variable's cost. This collapses single-entry
//! regions, loops and callees from the inside out. What has caps is solved last, with the
//! routine that runs once.

use super::classes::{ClassId, equal_flows};
use super::piece::{Column, Constraint, Piece};
use super::{ArcId, Model, Overflow, Routine, like_terms_added};
use crate::units::Cycles;
use index_vec::{IndexVec, index_vec};
use itertools::Itertools;
use petgraph::unionfind::UnionFind;
use smallvec::SmallVec;

/// The optimum of a model.
#[derive(Clone, Debug)]
pub struct Solution {
    /// No flow costs more.
    pub bound: Cycles,
    /// The costliest flow found.
    pub flows: IndexVec<ArcId, u64>,
    /// Whether `flows` passed the exact check and costs `bound`. If not, the optimum may be lower.
    pub exact: bool,
}

impl Model {
    /// Finds the optimum, or failing that a figure that is proven to be no lower.
    pub fn solve(&self) -> Result<Solution, Overflow> {
        let mut shrunk = Shrunk::new(self);
        for routine in &self.routines {
            shrunk.collapse(routine)?;
        }
        let root = self.routines.last().map(|routine| shrunk.classes[routine.entry]);
        let bound = u64::try_from(shrunk.solve_rest(root)?).map_err(|_| Overflow)?;
        let flows = shrunk.flows(root);
        let exact = self.check(&flows) == Some(bound.into());
        Ok(Solution { bound: Cycles(bound), flows, exact })
    }
}

/// A constraint over classes, whose constant is zero.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Relation {
    terms: SmallVec<[(ClassId, i64); 4]>,
    is_equality: bool,
}

/// How some classes' flows follow from others that were decided later.
enum Recipe {
    Multiples(Option<ClassId>, Vec<(ClassId, u64)>),
    Sum(ClassId, Vec<ClassId>),
}

/// A vertex of the graph that joins each relation to its classes.
#[derive(Clone, Copy)]
enum Vertex {
    Class(ClassId),
    Relation(usize),
}

/// A vertex on the path of the depth-first search.
struct Visit {
    vertex: Vertex,
    next_neighbour: usize,
    /// The earliest vertex that its subtree has an edge to.
    low: usize,
    /// Where its subtree starts on the stack of vertices.
    start: usize,
    has_cap: bool,
}

struct Shrunk {
    classes: IndexVec<ArcId, ClassId>,
    columns: IndexVec<ClassId, Column>,
    /// Classes that a constraint ties to another routine.
    pinned: IndexVec<ClassId, bool>,
    relations: Vec<Relation>,
    uses: IndexVec<ClassId, SmallVec<[usize; 4]>>,
    /// For classes and then relations: when the search found it, from 1, and whether it is solved.
    found: Vec<usize>,
    solved: Vec<bool>,
    clock: usize,
    /// Scratch space: each class's column in the current piece.
    positions: IndexVec<ClassId, usize>,
    recipes: Vec<Recipe>,
}

impl Shrunk {
    fn new(model: &Model) -> Self {
        let (classes, count) = equal_flows(model);
        let mut columns = index_vec![Column { cost: 0, cap: None, most: u64::MAX }; count];
        for (arc, &class) in model.arcs.iter().zip(&classes) {
            let own: &mut Column = &mut columns[class];
            *own = Column {
                cost: own.cost.saturating_add(arc.cost),
                cap: own.cap.into_iter().chain(arc.cap).min(),
                most: own.most.min(arc.most),
            };
        }
        let balances = model.balances();
        let all = balances.iter().map(|terms| (terms, true)).chain(model.rows.iter().map(|row| (&row.terms, false)));
        let over_classes = all.map(|(terms, is_equality)| {
            Relation::new(terms.iter().map(|&(arc, weight)| (classes[arc], weight)), is_equality)
        });
        let relations: Vec<_> = over_classes.filter(|relation| !relation.terms.is_empty()).unique().collect();
        let mut uses = index_vec![SmallVec::new(); count];
        for (index, relation) in relations.iter().enumerate() {
            relation.terms.iter().for_each(|&(class, _)| uses[class].push(index));
        }
        let vertices = count + relations.len();
        let (pinned, positions) = (index_vec![false; count], index_vec![0; count]);
        Self {
            classes,
            columns,
            pinned,
            relations,
            uses,
            found: vec![0; vertices],
            solved: vec![false; vertices],
            clock: 0,
            positions,
            recipes: Vec::new(),
        }
    }

    fn index(&self, vertex: Vertex) -> usize {
        match vertex {
            Vertex::Class(class) => class.index(),
            Vertex::Relation(relation) => self.columns.len() + relation,
        }
    }

    fn neighbour(&self, vertex: Vertex, nth: usize) -> Option<Vertex> {
        match vertex {
            Vertex::Class(class) => self.uses[class].get(nth).map(|&relation| Vertex::Relation(relation)),
            Vertex::Relation(relation) => {
                self.relations[relation].terms.get(nth).map(|&(class, _)| Vertex::Class(class))
            }
        }
    }

    fn visit(&mut self, vertex: Vertex, stack: &mut Vec<Vertex>) -> Visit {
        self.clock += 1;
        let index = self.index(vertex);
        self.found[index] = self.clock;
        stack.push(vertex);
        let has_cap = matches!(vertex, Vertex::Class(class) if self.pinned[class] || self.columns[class].cap.is_some());
        Visit { vertex, next_neighbour: 0, low: self.clock, start: stack.len() - 1, has_cap }
    }

    /// Solves each piece of a routine that hangs on one class, found as in Hopcroft and Tarjan's
    /// search for articulation points, and then hands the routine's worth to its callers.
    fn collapse(&mut self, routine: &Routine) -> Result<(), Overflow> {
        let (entry, mut stack) = (self.classes[routine.entry], Vec::new());
        let mut path = vec![self.visit(Vertex::Class(entry), &mut stack)];
        let mut has_cap = false;
        while let Some(mut top) = path.pop() {
            if let Some(next) = self.neighbour(top.vertex, top.next_neighbour) {
                top.next_neighbour += 1;
                let seen = self.found[self.index(next)];
                top.low = if seen > 0 { top.low.min(seen) } else { top.low };
                path.push(top);
                path.extend((seen == 0).then(|| self.visit(next, &mut stack)));
                continue;
            }
            let Some(parent) = path.last_mut() else {
                has_cap = top.has_cap;
                break;
            };
            match parent.vertex {
                Vertex::Class(anchor) if top.low >= self.found[anchor.index()] && !top.has_cap => {
                    let worth =
                        self.solve_piece(&stack.split_off(top.start), Some(anchor), self.columns[anchor].most)?;
                    self.columns[anchor].cost = self.columns[anchor].cost.saturating_add(worth);
                }
                _ => (parent.low, parent.has_cap) = (parent.low.min(top.low), parent.has_cap || top.has_cap),
            }
        }
        let callers: Vec<_> = routine.callers.iter().map(|&arc| self.classes[arc]).collect();
        if callers.is_empty() {
            return Ok(());
        }
        if has_cap {
            callers.iter().for_each(|&caller| self.pinned[caller] = true);
            self.relations
                .push(Relation::new(callers.into_iter().map(|caller| (caller, -1)).chain([(entry, 1)]), true));
            self.solved.push(false);
        } else {
            let worth = self.columns[entry].cost;
            callers
                .iter()
                .for_each(|&caller| self.columns[caller].cost = self.columns[caller].cost.saturating_add(worth));
            self.solved[entry.index()] = true;
            self.recipes.push(Recipe::Sum(entry, callers));
        }
        Ok(())
    }

    /// Solves what is left, in the parts that only the root's class joins. Returns the whole worth.
    fn solve_rest(&mut self, root: Option<ClassId>) -> Result<u128, Overflow> {
        let classes = self.columns.indices().filter(|&class| Some(class) != root).map(Vertex::Class);
        let left: Vec<_> = classes
            .chain((0..self.relations.len()).map(Vertex::Relation))
            .filter(|&vertex| !self.solved[self.index(vertex)])
            .collect();
        let mut parts = UnionFind::new(self.solved.len());
        for &vertex in &left {
            if let Vertex::Relation(relation) = vertex {
                for &(class, _) in self.relations[relation].terms.iter().filter(|&&(class, _)| Some(class) != root) {
                    parts.union(self.index(vertex), class.index());
                }
            }
        }
        let labels = parts.into_labeling();
        let part = |shrunk: &Self, vertex: &Vertex| labels[shrunk.index(*vertex)];
        let left: Vec<_> =
            left.into_iter().map(|vertex| (part(self, &vertex), vertex)).sorted_by_key(|&(part, _)| part).collect();
        let mut total = root.map_or(0, |root| self.columns[root].cost);
        for vertices in left.chunk_by(|a, b| a.0 == b.0) {
            total = total.saturating_add(self.solve_piece(
                &vertices.iter().map(|&(_, vertex)| vertex).collect_vec(),
                root,
                1,
            )?);
        }
        Ok(total)
    }

    /// Solves a piece for one unit of flow in `anchor`, and returns a bound on its worth for each
    /// unit. The anchor's flow is at most `units`.
    fn solve_piece(&mut self, vertices: &[Vertex], anchor: Option<ClassId>, units: u64) -> Result<u128, Overflow> {
        let (mut piece, mut members) = (Piece { units, ..Piece::default() }, Vec::new());
        for &vertex in vertices {
            let index = self.index(vertex);
            self.solved[index] = true;
            if let Vertex::Class(class) = vertex {
                self.positions[class] = members.len();
                members.push(class);
                piece.columns.push(self.columns[class]);
            }
        }
        for &vertex in vertices {
            if let Vertex::Relation(relation) = vertex {
                let Relation { terms, is_equality } = &self.relations[relation];
                let constant = terms
                    .iter()
                    .find(|&&(class, _)| Some(class) == anchor)
                    .map_or(0, |&(_, weight)| -i128::from(weight));
                let terms = terms
                    .iter()
                    .filter(|&&(class, _)| Some(class) != anchor)
                    .map(|&(class, weight)| (self.positions[class], weight))
                    .collect();
                piece.constraints.push(Constraint { terms, is_equality: *is_equality, constant });
            }
        }
        if members.is_empty() {
            return Ok(0);
        }
        let answer = piece.solve()?;
        self.recipes.push(Recipe::Multiples(anchor, members.into_iter().zip(answer.values).collect()));
        Ok(if units <= 1 { answer.bound } else { answer.relaxed_bound })
    }

    fn flows(&self, root: Option<ClassId>) -> IndexVec<ArcId, u64> {
        let mut flows: IndexVec<ClassId, u64> =
            self.columns.indices().map(|class| u64::from(Some(class) == root)).collect();
        for recipe in self.recipes.iter().rev() {
            match recipe {
                Recipe::Multiples(anchor, members) => {
                    let units = anchor.map_or(1, |anchor| flows[anchor]);
                    members.iter().for_each(|&(class, each)| flows[class] = each.saturating_mul(units));
                }
                Recipe::Sum(class, parts) => {
                    flows[*class] = parts.iter().map(|&part| flows[part]).fold(0, u64::saturating_add)
                }
            }
        }
        self.classes.iter().map(|&class| flows[class]).collect()
    }
}

impl Relation {
    /// The relation in a normal form, so that equal ones compare equal.
    fn new(terms: impl Iterator<Item = (ClassId, i64)>, is_equality: bool) -> Self {
        let mut terms: SmallVec<[_; 4]> = like_terms_added(terms).filter(|&(_, weight)| weight != 0).collect();
        if is_equality && terms.first().is_some_and(|&(_, weight)| weight < 0) {
            terms.iter_mut().for_each(|(_, weight)| *weight = -*weight);
        }
        Self { terms, is_equality }
    }
}
