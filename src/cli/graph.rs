//! `wcet graph`.

use super::arguments::Graph;
use super::{Failure, Outcome};
use wcet::analysis::Structure;
use wcet::bound::{Evidence, Facts, Method};
use wcet::cfg::Program;
use wcet::report::{Report, bound_kernels, write_graphs_text};
use wcet::trace::{Profile, read_program_files};
use wcet::udraw::SeenCalls;

pub fn run(arguments: &Graph) -> Result<Outcome, Failure> {
    arguments.output.prepare()?;
    let structure = Structure::new(Program::parse(&read_program_files(&arguments.cfg)?)?)?;
    let evidence = Evidence { structure: &structure, profile: &Profile::default(), facts: &Facts::default() };
    let report = Report::new(evidence, Method::Default, &bound_kernels(evidence, Method::Default, |_| true)?);
    arguments.output.write_graphs(&structure, &SeenCalls::default())?;
    arguments.output.print(&report, |out| write_graphs_text(&report, out))?;
    Ok(Outcome::Success)
}
