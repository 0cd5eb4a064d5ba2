//! The order of PTX files whose names do not give it.
//!
//! PCs run on from one PTX file to the next, so a trace fits only some orders of them.

use crate::analysis::Structure;
use crate::cfg::{Program, ProgramFile, loaded_ptx, needs_order};
use crate::profile::profile;
use crate::trace::{Reading, Source, TraceError};
use itertools::Itertools;

/// Four files have 24 orders to try, and five have 120.
const MOST_FILES: usize = 4;

/// Puts the PTX files among `files` in the one order that the traces fit. If they fit the given
/// order, or no order, or several, the files stay as they are, and the analysis says what is wrong.
pub fn order_program(files: Vec<ProgramFile>, sources: &mut [Source]) -> Result<Vec<ProgramFile>, TraceError> {
    let ptx = loaded_ptx(&files);
    if !needs_order(&ptx) || ptx.len() > MOST_FILES {
        return Ok(files);
    }
    sources.iter_mut().try_for_each(Source::make_rereadable)?;
    let fits = |files: &[ProgramFile]| {
        let structure = Program::parse(files).and_then(Structure::new);
        structure.is_ok_and(|structure| profile(&structure, sources, Reading::default()).is_ok())
    };
    if fits(&files) {
        return Ok(files);
    }
    let others = files.iter().filter(|file| !ptx.contains(file));
    let orders = ptx.iter().copied().permutations(ptx.len());
    let programs = orders.map(|order| order.into_iter().chain(others.clone()).cloned().collect_vec());
    let settled = programs.filter(|program| fits(program)).exactly_one().ok();
    Ok(settled.unwrap_or(files))
}
