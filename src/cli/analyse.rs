//! `wcet analyse`.

use super::arguments::Analyse;
use super::output::{file_stem, prepare_folder, write_file};
use super::{Failure, Outcome};
use std::io::Read;
use std::path::Path;
use wcet::analysis::Structure;
use wcet::bound::{Evidence, Facts, Method};
use wcet::cfg::{Program, ProgramFile};
use wcet::report::{Bounds, Report, Status, Verdict, bound_kernels, validate, write_text};
use wcet::trace::stored::check_stored_runs;
use wcet::trace::{self, Reading, Source, discover_program, list_sources, read_program_files};
use wcet::udraw::SeenCalls;

pub fn run(arguments: &Analyse, verbose: bool) -> Result<Outcome, Failure> {
    // All that can fail quickly comes before the long work.
    if arguments.facts.is_some() && arguments.method == Method::Classic {
        return Err(Failure::Usage(
            "the classic method takes no flow facts\n  help: leave out --facts or --method classic".into(),
        ));
    }
    if let Some(jobs) = arguments.jobs {
        rayon::ThreadPoolBuilder::new()
            .num_threads(jobs.get())
            .build_global()
            .map_err(|error| Failure::Usage(format!("--jobs {jobs}: {error}")))?;
    }
    arguments.output.prepare()?;
    arguments.lp.as_deref().map(prepare_folder).transpose()?;
    let facts = arguments.facts.as_deref().map(read_text).transpose()?;
    let further = list_sources(&arguments.validate)?;
    let given = read_program_files(&arguments.cfg)?;
    let recorded = arguments.record.run(&arguments.traces, &given, arguments.jobs)?;
    if arguments.record.record_only {
        return Ok(Outcome::Success);
    }
    let mut sources = list_sources(&[&arguments.traces, recorded.as_slice()].concat())?;
    check_stored_runs(&given, sources.iter().chain(&further))?;

    let structure = Structure::new(program(given, &mut sources)?)?;
    tracing::info!(
        "{}: {} functions, {} blocks",
        structure.program.origin,
        structure.program.functions.len(),
        structure.program.blocks.len()
    );
    let profile = trace::profile(&structure, &sources, Reading::default())?;
    tracing::info!("read {} issues in {} runs", profile.issues, profile.runs.len());
    let facts =
        facts.map(|(name, text)| Facts::parse(&name, &text, &structure, &profile)).transpose()?.unwrap_or_default();
    let evidence = Evidence { structure: &structure, profile: &profile, facts: &facts };
    let bounds = bound_kernels(evidence, arguments.method, |_| true)?;
    let mut report = Report::new(evidence, arguments.method, &bounds);
    if !arguments.validate.is_empty() {
        report.checks.extend(validate(&structure, &bounds, &further)?);
    }

    arguments.output.write_graphs(&structure, &SeenCalls::new(&structure, &profile))?;
    arguments.lp.as_deref().map(|folder| write_models(folder, &structure, &bounds)).transpose()?;
    arguments.output.print(&report, |out| write_text(&report, verbose, out))?;
    Ok(outcome(&report))
}

/// A file's name and text.
fn read_text(path: &Path) -> Result<(String, String), Failure> {
    let (name, mut text) = (path.display().to_string(), String::new());
    let read = std::fs::File::open(path).and_then(|file| {
        encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(file).read_to_string(&mut text)
    });
    read.map_err(|cause| Failure::Read { path: name.clone(), cause })?;
    Ok((name, text))
}

fn program(given: Vec<ProgramFile>, sources: &mut [Source]) -> Result<Program, Failure> {
    let files = if given.is_empty() {
        sources.iter_mut().try_for_each(Source::make_rereadable)?;
        discover_program(sources)?
    } else {
        given
    };
    Ok(Program::parse(&files)?)
}

fn write_models(folder: &Path, structure: &Structure, bounds: &Bounds) -> Result<(), Failure> {
    for (kernel, warp) in bounds.iter().filter_map(|(kernel, bound)| Some((*kernel, bound.as_ref()?.warp.as_ref()?))) {
        let stem = file_stem(&structure.program.functions[kernel].name);
        write_file(&folder.join(format!("{stem}.lp")), |out| warp.model.write_lp(out))?;
        write_file(&folder.join(format!("{stem}.mps")), |out| warp.model.write_mps(out))?;
    }
    Ok(())
}

fn outcome(report: &Report) -> Outcome {
    if report.checks.iter().any(|check| check.verdict == Verdict::Failed) {
        Outcome::Exceeded
    } else if report.kernels.iter().any(|kernel| kernel.status == Status::Unbounded) {
        Outcome::Unbounded
    } else {
        Outcome::Success
    }
}
