//! `wcet analyse`.

use super::arguments::Analyse;
use super::output::{note, prepare_file, prepare_folder, write_file};
use super::precious::check_apart;
use super::{Failure, Outcome};
use itertools::Itertools;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use wcet::analysis::Structure;
use wcet::bound::{Bounds, Method};
use wcet::pipeline::{self, Analysis, Baseline, Checks, GateError, PipelineError, Request};
use wcet::printable::file_stem;
use wcet::report::{Check, Report, Status, Verdict, write_csv, write_facts, write_html, write_junit, write_text};
use wcet::search::witnesses_in;
use wcet::trace::{list_sources, read_program_files};
use wcet::udraw::SeenCalls;

pub fn run(arguments: &Analyse, verbose: bool) -> Result<Outcome, Failure> {
    // All that can fail quickly comes before the long work.
    if arguments.facts.is_some() && arguments.method == Method::Classic {
        tracing::warn!("flow facts do not change a classic bound, which rests on the observed edges alone");
    }
    use_threads(arguments.jobs)?;
    let outputs = [&arguments.html, &arguments.junit, &arguments.csv, &arguments.write_facts]
        .into_iter()
        .filter_map(Option::as_deref)
        .collect_vec();
    check_apart(&outputs, &inputs(arguments)?)?;
    outputs.iter().try_for_each(|file| prepare_file(file))?;
    arguments.output.prepare()?;
    arguments.lp.as_deref().map(prepare_folder).transpose()?;
    let baseline = arguments.baseline.as_deref().map(read_text).transpose()?;
    let baseline = baseline.map(|(name, text)| Baseline::parse(&name, &text, arguments.method));
    let checks = Checks {
        deadlines: arguments.deadline.clone(),
        frame_deadline: arguments.frame_deadline,
        baseline: baseline.transpose().map_err(PipelineError::from)?.map(|baseline| (baseline, arguments.tolerance)),
        validation: (!arguments.validate.is_empty()).then(|| list_sources(&arguments.validate)).transpose()?,
    };
    let facts = arguments.facts.as_deref().map(read_text).transpose()?;
    let program = read_program_files(&arguments.cfg)?;

    let recorded = arguments.record.run(&arguments.traces, &program, arguments.jobs)?;
    if arguments.record.record_only {
        return Ok(Outcome::Success);
    }
    let traces = [&arguments.traces, recorded.as_slice()].concat();
    let analysis = pipeline::analyse(Request {
        runs: list_sources(&traces)?,
        witnesses: witnesses_in(&traces)?,
        plan: arguments.record.plan()?,
        launches: arguments.launch.clone(),
        frame_start: arguments.frame_start.clone(),
        program,
        facts: facts.clone(),
        method: arguments.method,
        kernels: arguments.kernel.clone(),
        clock: arguments.clock,
        // Only the JSON and the HTML show it.
        settling: arguments.output.json || arguments.html.is_some(),
        checks,
    })?;

    write_files(arguments, &analysis)?;
    if let Some(file) = &arguments.write_facts {
        write_file(file, |out| write_facts(&analysis.report, facts.as_ref().map(|(_, text)| &text[..]), out))?;
    }
    let Analysis { report, is_blocked, .. } = analysis;
    // A program that asked for JSON learns the cause from it. A person has the error.
    if !is_blocked || arguments.output.json {
        arguments.output.print(&report, |out| write_text(&report, verbose, out))?;
    }
    if is_blocked {
        return Err(PipelineError::from(GateError::Pending(report.pending_runs)).into());
    }
    Ok(outcome(&report))
}

pub fn use_threads(jobs: Option<NonZeroUsize>) -> Result<(), Failure> {
    let Some(jobs) = jobs else { return Ok(()) };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(jobs.get()).build_global();
    pool.map_err(|error| Failure::Usage(format!("--jobs {jobs}: {error}")))
}

fn write_files(arguments: &Analyse, analysis: &Analysis) -> Result<(), Failure> {
    let Analysis { structure, profile, bounds, report, .. } = analysis;
    arguments.output.write_graphs(structure, &SeenCalls::new(structure, profile))?;
    arguments.lp.as_deref().map(|folder| write_models(folder, structure, bounds)).transpose()?;
    if let Some(page) = &arguments.html {
        let mut held = Vec::new();
        write_file(page, |out| {
            held = write_html(report, analysis.evidence(), bounds, &arguments.cfg, out)?;
            Ok(())
        })?;
        if !held.is_empty() {
            let files = held.iter().map(|file| file.display()).join(", ");
            note(&format!("{} holds the source text of {files}", page.display()));
        }
    }
    arguments.junit.iter().try_for_each(|file| write_file(file, |out| write_junit(report, out)))?;
    arguments.csv.iter().try_for_each(|file| write_file(file, |out| write_csv(report, out)))
}

/// Every file that the arguments name for reading.
fn inputs(arguments: &Analyse) -> Result<Vec<PathBuf>, Failure> {
    let named = [&arguments.traces, &arguments.cfg, &arguments.validate].into_iter().flatten();
    Ok(named.chain(&arguments.facts).chain(&arguments.baseline).cloned().chain(arguments.record.files()?).collect())
}

/// A file's name and text.
pub fn read_text(path: &Path) -> Result<(String, String), Failure> {
    let name = path.display().to_string();
    let text = wcet::report::read_text(path).map_err(|cause| Failure::Read { path: name.clone(), cause })?;
    Ok((name, text))
}

fn write_models(folder: &Path, structure: &Structure, bounds: &Bounds) -> Result<(), Failure> {
    for (kernel, warp) in bounds.iter().filter_map(|(kernel, bound)| Some((*kernel, bound.as_ref()?.warp.as_ref()?))) {
        let stem = file_stem(&structure.program.functions[kernel].name);
        write_file(&folder.join(format!("{stem}.lp")), |out| warp.model.write_lp(out))?;
        write_file(&folder.join(format!("{stem}.mps")), |out| warp.model.write_mps(out))?;
    }
    Ok(())
}

pub fn outcome(report: &Report) -> Outcome {
    let is_refuted = report.kernels.iter().flat_map(|kernel| &kernel.model_faults).any(|fault| fault.is_raised)
        || report.frame.as_ref().is_some_and(|frame| frame.is_raised);
    let is_withheld = report.checks.iter().any(Check::is_withheld);
    if is_refuted || report.checks.iter().any(|check| check.verdict == Verdict::Failed) {
        Outcome::Exceeded
    } else if is_withheld || report.kernels.iter().any(|kernel| kernel.status == Status::Unbounded) {
        Outcome::Unbounded
    } else {
        Outcome::Success
    }
}
