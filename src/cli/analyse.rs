//! `wcet analyse`.

use super::arguments::Analyse;
use super::output::{file_stem, note, prepare_file, prepare_folder, write_file};
use super::precious::check_apart;
use super::{Failure, Outcome};
use itertools::Itertools;
use std::io::Read;
use std::path::{Path, PathBuf};
use wcet::analysis::Structure;
use wcet::bound::{Evidence, Facts, Method, Obstacle};
use wcet::cfg::{FunctionId, Program, ProgramFile};
use wcet::report::{
    Baseline, Bounds, Further, GateError, Report, Selection, Status, Verdict, bound_kernels, check_deadlines, validate,
    write_csv, write_html, write_junit, write_text,
};
use wcet::trace::stored::check_stored_runs;
use wcet::trace::{self, Listed, Reading, Source, discover_program, list_sources, read_program_files};
use wcet::udraw::SeenCalls;

pub fn run(arguments: &Analyse, verbose: bool) -> Result<Outcome, Failure> {
    // All that can fail quickly comes before the long work.
    if arguments.facts.is_some() && arguments.method == Method::Classic {
        tracing::warn!("flow facts do not change a classic bound, which rests on the observed edges alone");
    }
    if let Some(jobs) = arguments.jobs {
        rayon::ThreadPoolBuilder::new()
            .num_threads(jobs.get())
            .build_global()
            .map_err(|error| Failure::Usage(format!("--jobs {jobs}: {error}")))?;
    }
    let outputs =
        [&arguments.html, &arguments.junit, &arguments.csv].into_iter().filter_map(Option::as_deref).collect_vec();
    check_apart(&outputs, &inputs(arguments)?)?;
    outputs.iter().try_for_each(|file| prepare_file(file))?;
    arguments.output.prepare()?;
    arguments.lp.as_deref().map(prepare_folder).transpose()?;
    let baseline = arguments.baseline.as_deref().map(read_text).transpose()?;
    let baseline = baseline.map(|(name, text)| Baseline::parse(&name, &text, arguments.method)).transpose()?;
    let facts = arguments.facts.as_deref().map(read_text).transpose()?;
    let further = list_sources(&arguments.validate)?;
    let given = read_program_files(&arguments.cfg)?;
    let recorded = arguments.record.run(&arguments.traces, &given, arguments.jobs)?;
    if arguments.record.record_only {
        return Ok(Outcome::Success);
    }
    let Listed { mut sources, pending } = list_sources(&[&arguments.traces, recorded.as_slice()].concat())?;
    let pending = pending.into_iter().chain(further.pending).unique().collect_vec();
    for note in &pending {
        tracing::warn!("{note}: this run is still going or was interrupted, and it may be the slowest");
    }
    let given = trace::order_program(given, &mut sources)?;
    check_stored_runs(&given, sources.iter().chain(&further.sources))?;

    let structure = Structure::new(program(given, &mut sources)?)?;
    tracing::info!(
        "{}: {} functions, {} blocks",
        structure.program.origin,
        structure.program.functions.len(),
        structure.program.blocks.len()
    );
    let selection = Selection::new(&structure.program, &arguments.kernel)?;
    // Only the JSON and the HTML show how the bound settles.
    let (mut earlier, settles) = (Vec::new(), arguments.output.json || arguments.html.is_some());
    let profile = trace::profile_in_stages(&structure, &sources, Reading::default(), |stage| {
        earlier.extend(settles.then(|| stage.clone()))
    })?;
    tracing::info!("read {} issues in {} runs", profile.issues, profile.runs.len());
    let facts =
        facts.map(|(name, text)| Facts::parse(&name, &text, &structure, &profile)).transpose()?.unwrap_or_default();
    let evidence = Evidence { structure: &structure, profile: &profile, facts: &facts };
    let functions = &structure.program.functions;
    let is_selected = |id: FunctionId| selection.includes(&functions[id].name, &functions[id].plain_name());
    let mut bounds = bound_kernels(evidence, arguments.method, is_selected)?;
    if bounds.iter().all(|(_, bound)| bound.is_none()) {
        return Err(Failure::Usage(
            "no run launches a kernel that --kernel matches\n  help: leave it out to see which kernels ran".into(),
        ));
    }
    let has_checks = !arguments.deadline.is_empty() || baseline.is_some() || !arguments.validate.is_empty();
    let is_blocked = has_checks && !pending.is_empty();
    if is_blocked {
        bounds.iter_mut().flat_map(|(_, bound)| bound).for_each(|bound| bound.withdraw(Obstacle::PendingRuns));
    }
    let mut report = Report::new(evidence, arguments.method, &bounds);
    report.pending_runs = pending;
    report.clock_hz = arguments.clock.or(report.clock_hz);
    if settles && !is_blocked {
        report.add_settling(evidence, &bounds, &earlier);
    }
    report.checks = check_deadlines(&report, &arguments.deadline)?;
    if let Some(baseline) = baseline {
        report.checks.extend(baseline.check(&report, &selection, arguments.tolerance)?);
    }
    if !arguments.validate.is_empty() {
        let further = Further { analysed: &sources, sources: &further.sources };
        report.checks.extend(validate(evidence, arguments.method, &bounds, further)?);
    }

    arguments.output.write_graphs(&structure, &SeenCalls::new(&structure, &profile))?;
    arguments.lp.as_deref().map(|folder| write_models(folder, &structure, &bounds)).transpose()?;
    if let Some(page) = &arguments.html {
        let mut held = Vec::new();
        write_file(page, |out| write_html(&report, evidence, &bounds, &arguments.cfg, out).map(|files| held = files))?;
        if !held.is_empty() {
            note(&format!(
                "{} holds the source text of {}",
                page.display(),
                held.iter().map(|file| file.display()).join(", ")
            ));
        }
    }
    arguments.junit.iter().try_for_each(|file| write_file(file, |out| write_junit(&report, out)))?;
    arguments.csv.iter().try_for_each(|file| write_file(file, |out| write_csv(&report, out)))?;
    // A program that asked for JSON learns the cause from it. A person has the error.
    if !is_blocked || arguments.output.json {
        arguments.output.print(&report, |out| write_text(&report, verbose, out))?;
    }
    if is_blocked { Err(GateError::Pending(report.pending_runs).into()) } else { Ok(outcome(&report)) }
}

/// Every file that the arguments name for reading.
fn inputs(arguments: &Analyse) -> Result<Vec<PathBuf>, Failure> {
    let named = [&arguments.traces, &arguments.cfg, &arguments.validate].into_iter().flatten();
    Ok(named.chain(&arguments.facts).chain(&arguments.baseline).cloned().chain(arguments.record.files()?).collect())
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
