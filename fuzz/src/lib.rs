//! What the fuzz targets do with their input: all that the command would, up to the text report.

use std::ops::ControlFlow;
use wcet::analysis::Structure;
use wcet::bound::{Deployment, Evidence, Facts, Method, bound_kernels};
use wcet::cfg::{Program, ProgramFile};
use wcet::execute::Executor;
use wcet::profile::{Profile, Profiler, SourceId};
use wcet::report::{Report, write_text};
use wcet::trace::{Batch, Reading, TraceError, read_text};
use wcet::udraw::{Graph, SeenCalls, draw};

/// Takes in a trace's batches.
pub type Consumer<'a> = &'a mut (dyn FnMut(&Batch) -> Result<ControlFlow<()>, TraceError> + Send);

pub fn structure(files: &[ProgramFile]) -> Option<Structure> {
    Structure::new(Program::parse(files).ok()?).ok()
}

/// Reads a program, draws it, and bounds it from one warp that takes the shortest way to the exit.
pub fn program(text: &str) {
    let Some(structure) = structure(&[ProgramFile::new("input", text)]) else { return };
    let program = &structure.program;
    for (id, function) in program.functions.iter_enumerated().take(3) {
        Graph::ALL.iter().for_each(|&graph| {
            drop(draw(&structure, &SeenCalls::default(), id, graph).write_dot(&mut std::io::sink()))
        });
        let (mut queue, mut seen) =
            (std::collections::VecDeque::from([vec![function.blocks.start]]), std::collections::HashSet::new());
        while let Some(path) = queue.pop_front() {
            let last = &program.blocks[path[path.len() - 1]];
            if last.exits {
                let pcs = path.iter().flat_map(|&block| program.code(block)).map(|instruction| instruction.pc);
                tuples(
                    &structure,
                    pcs.zip(1..).map(|(pc, step)| format!("{pc}, 0, 0, {}\n", 3 * step)).collect::<String>().as_bytes(),
                );
                break;
            }
            queue.extend(
                last.successors.iter().filter(|&&next| seen.insert(next)).map(|&next| [&path[..], &[next]].concat()),
            );
        }
    }
}

/// Reads a text trace whole and in small chunks, which must agree.
pub fn tuples(structure: &Structure, text: &[u8]) {
    let with = |chunk_bytes| {
        profile(structure, |consume| read_text(text, "input", Reading { threads: 1, chunk_bytes }, consume))
    };
    let whole = with(text.len() + 1);
    if let Some((whole, cut)) = whole.as_ref().zip(with(97)) {
        assert!(*whole == cut);
    }
    whole.into_iter().for_each(|profile| report(structure, &profile));
}

pub fn profile(structure: &Structure, read: impl FnOnce(Consumer<'_>) -> Result<(), TraceError>) -> Option<Profile> {
    let executor = Executor::new(structure);
    let mut profiler = Profiler::new(structure, SourceId::new(0), "input").checked_by(&executor);
    read(&mut |batch| profiler.consume(batch).map(ControlFlow::Continue)).ok()?;
    profiler.finish().ok()
}

/// No bound may be below a time that was seen.
pub fn report(structure: &Structure, profile: &Profile) {
    let evidence = Evidence { structure, profile, facts: &Facts::default(), deployment: &Deployment::default() };
    for method in [Method::Default, Method::Classic] {
        let Ok(bounds) = bound_kernels(evidence, method, |_| true) else { continue };
        let report = Report::new(evidence, method, &bounds);
        for times in report.kernels.iter().flat_map(|kernel| [&kernel.warp, &kernel.launch]) {
            assert!(times.bound.is_none() || times.bound >= times.observed_max);
        }
        assert!(write_text(&report, true, &mut std::io::sink()).is_ok());
    }
}
