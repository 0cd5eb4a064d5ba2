//! `wcet graph`.

use super::arguments::Graph;
use super::{Failure, Outcome};
use wcet::analysis::Structure;
use wcet::cfg::Program;
use wcet::pipeline;
use wcet::report::write_graphs_text;
use wcet::trace::read_program_files;
use wcet::udraw::SeenCalls;

pub fn run(arguments: &Graph) -> Result<Outcome, Failure> {
    arguments.output.prepare()?;
    let structure = Structure::new(Program::parse(&read_program_files(&arguments.cfg)?)?)?;
    let report = pipeline::describe(&structure)?;
    arguments.output.write_graphs(&structure, &SeenCalls::default())?;
    arguments.output.print(&report, |out| write_graphs_text(&report, out))?;
    Ok(Outcome::Success)
}
