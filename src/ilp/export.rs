//! The whole model, as it was built, in the formats of other solvers.

use super::{ArcId, Model, like_terms_added};
use index_vec::{IndexVec, index_vec};
use itertools::Itertools;
use std::io::{self, Write};

/// One constraint of any kind.
struct Line {
    name: String,
    terms: Vec<(ArcId, i64)>,
    is_equality: bool,
    constant: u8,
}

impl Model {
    fn lines(&self) -> impl Iterator<Item = Line> {
        let line = |name, terms: &[(ArcId, i64)], is_equality, constant| Line {
            name,
            terms: like_terms_added(terms.iter().copied()).collect(),
            is_equality,
            constant,
        };
        let balances = self
            .balances()
            .into_iter_enumerated()
            .map(move |(node, terms)| line(format!("node{}", node.raw()), &terms, true, 0));
        let rows = self.rows.iter().map(move |row| line(row.name.clone(), &row.terms, false, 0));
        let calls = self.routines.iter().enumerate().map(move |(index, routine)| {
            let terms = routine.callers.iter().map(|&caller| (caller, -1)).chain([(routine.entry, 1)]).collect_vec();
            line(format!("calls{index}"), &terms, true, routine.callers.is_empty().into())
        });
        calls.chain(balances).chain(rows).filter(|line| !line.terms.is_empty())
    }

    /// Writes the model in `lp_solve`'s LP format.
    pub fn write_lp(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "/* The optimum is the warp bound, in cycles. */\nmax:")?;
        for arc in &self.arcs {
            writeln!(out, "  +{} {}", arc.cost, arc.name)?;
        }
        writeln!(out, ";")?;
        for line in self.lines() {
            let terms = line
                .terms
                .iter()
                .format_with(" ", |&(arc, weight), put| put(&format_args!("{weight:+} {}", self.arcs[arc].name)));
            writeln!(out, "{}: {terms} {} {};", line.name, if line.is_equality { "=" } else { "<=" }, line.constant)?;
        }
        for arc in &self.arcs {
            arc.cap.map_or(Ok(()), |cap| writeln!(out, "{} <= {cap};", arc.name))?;
        }
        self.arcs
            .raw
            .chunks(4)
            .try_for_each(|arcs| writeln!(out, "int {};", arcs.iter().map(|arc| &arc.name).format(", ")))
    }

    /// Writes the model in free MPS format. Some readers recognise that only if fields keep to the
    /// fixed columns, which is why names are numbers.
    pub fn write_mps(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut entries: IndexVec<ArcId, Vec<(usize, i64)>> = index_vec![Vec::new(); self.arcs.len()];
        let mut constants = Vec::new();
        writeln!(out, "NAME          WCET\nOBJSENSE\n    MAX\nROWS\n N  CYCLES")?;
        for (row, line) in self.lines().enumerate() {
            writeln!(out, " {}  R{row}", if line.is_equality { 'E' } else { 'L' })?;
            line.terms.iter().for_each(|&(arc, weight)| entries[arc].push((row, weight)));
            constants.extend((line.constant > 0).then_some((row, line.constant)));
        }
        writeln!(out, "COLUMNS\n    MARKER    'MARKER'                 'INTORG'")?;
        for (column, (arc, entries)) in self.arcs.iter().zip(&entries).enumerate() {
            writeln!(out, "    X{column:<7}  CYCLES    {:>12}", arc.cost)?;
            entries.iter().try_for_each(|(row, weight)| writeln!(out, "    X{column:<7}  R{row:<7}  {weight:>12}"))?;
        }
        writeln!(out, "    MARKER    'MARKER'                 'INTEND'\nRHS")?;
        constants.iter().try_for_each(|(row, constant)| writeln!(out, "    RHS       R{row:<7}  {constant:>12}"))?;
        writeln!(out, "BOUNDS")?;
        for (column, arc) in self.arcs.iter().enumerate() {
            match arc.cap {
                Some(cap) => writeln!(out, " UP BOUND     X{column:<7}  {cap:>12}")?,
                // Some readers take an integer without bounds for a binary.
                None => writeln!(out, " PL BOUND     X{column}")?,
            }
        }
        writeln!(out, "ENDATA")
    }
}
