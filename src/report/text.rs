//! The report for a terminal. Styles are ANSI codes, which the caller's stream strips elsewhere.

use super::words::{counted, grouped};
use super::{Check, DataCostReport, KernelReport, LaunchTime, ObservedLimitReport, Place, Report, Status, Verdict};
use crate::bound::{Basis, Method};
use crate::printable;
use crate::units::{Cycles, Hertz, Pc};
use anstyle::{AnsiColor, Style};
use comfy_table::{CellAlignment, ContentArrangement, Table, presets};
use itertools::Itertools;
use std::cmp::Reverse;
use std::io::{self, Write};

const WIDTH: usize = 100;
const CONTRIBUTORS: usize = 5;
/// How many rows of a list are shown without `-v`.
const ROWS: usize = 8;
const BOLD: Style = Style::new().bold();

/// Writes the report of an analysis. `verbose` adds the edge table and leaves no row out.
pub fn write_text(report: &Report, verbose: bool, out: &mut dyn Write) -> io::Result<()> {
    let mut page = Page { out, report, rows: if verbose { usize::MAX } else { ROWS } };
    let method = if report.method == Method::Classic { ", classic method" } else { "" };
    let clock = report.clock_hz.map_or(String::new(), |hertz| format!(" of a {} MHz clock", hertz.0 as f64 / 1e6));
    let (runs, issues) = (counted(report.runs, "run"), counted(report.issues, "issue"));
    page.paragraph(
        "",
        &format!("{runs} ({} distinct), {issues}{method}. Times are in cycles{clock}.", report.distinct_runs),
    )?;
    if !report.pending_runs.is_empty() {
        page.paragraph("Left out, as still going or interrupted: ", &report.pending_runs.join(", "))?;
    }
    page.gaps()?;
    page.summary()?;
    report.frame.iter().try_for_each(|frame| page.frame(frame))?;
    for kernel in report.kernels.iter().filter(|kernel| kernel.status != Status::NotRun) {
        page.kernel(kernel)?;
        if verbose || (kernel.status == Status::Unbounded && kernel.facts_to_fill_in.is_none()) {
            page.edges(kernel)?;
        }
    }
    if let Some(advice) = &report.advice {
        writeln!(page.out)?;
        page.paragraph("Note: ", advice)?;
    }
    if !report.checks.is_empty() {
        writeln!(page.out)?;
    }
    report.checks.iter().try_for_each(|check| page.check(check))
}

/// Writes what `wcet graph` found.
pub fn write_graphs_text(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let mut page = Page { out, report, rows: usize::MAX };
    for function in &report.functions {
        page.heading(&function.demangled)?;
        let start = function.blocks.first().map_or(Pc(0), |block| block.pc);
        page.paragraph(
            "  ",
            &format!(
                "{} from PC {start}, {}",
                counted(function.blocks.len(), "block"),
                counted(function.loops.len(), "loop")
            ),
        )?;
        for own in &function.loops {
            let inside = own.parent.map_or(String::new(), |parent| format!(", inside the loop at {parent}"));
            page.paragraph(
                "  ",
                &format!(
                    "{}loop at {}{inside}",
                    if own.irreducible { "irreducible " } else { "" },
                    located(own.header, &own.source)
                ),
            )?;
        }
        function.notes.iter().try_for_each(|note| page.paragraph("  ", note))?;
    }
    Ok(())
}

fn located(pc: Pc, source: &Option<String>) -> String {
    source.as_ref().map_or(pc.to_string(), |source| format!("{pc} ({source})"))
}

pub(super) fn cycles(time: Option<Cycles>) -> String {
    time.map_or("-".into(), |time| grouped(time.0))
}

pub(crate) fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

/// A time on a clock, rounded up to four digits.
pub(crate) fn seconds(time: Cycles, hertz: Hertz) -> String {
    let seconds = time.0 as f64 / hertz.0 as f64;
    let (scale, unit) = [(1.0, "s"), (1e3, "ms"), (1e6, "us")]
        .into_iter()
        .find(|(scale, _)| seconds * scale >= 1.0)
        .unwrap_or((1e9, "ns"));
    let decimals = 3 - (seconds * scale).max(1.0).log10().min(3.0) as i32;
    let step = 10_f64.powi(decimals);
    format!("{:.*} {unit}", decimals as usize, (seconds * scale * step - 1e-9).ceil().max(0.0) / step)
}

pub(crate) struct Page<'a, R = Report> {
    pub out: &'a mut dyn Write,
    pub report: &'a R,
    pub rows: usize,
}

impl<R> Page<'_, R> {
    pub fn heading(&mut self, text: &str) -> io::Result<()> {
        textwrap::wrap(&printable::line(text), WIDTH)
            .iter()
            .try_for_each(|line| writeln!(self.out, "{BOLD}{line}{BOLD:#}"))
    }

    pub fn paragraph(&mut self, lead: &str, text: &str) -> io::Result<()> {
        let indent = " ".repeat(textwrap::core::display_width(lead));
        let options = textwrap::Options::new(WIDTH)
            .initial_indent(lead)
            .subsequent_indent(&indent)
            .word_separator(textwrap::WordSeparator::AsciiSpace)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        writeln!(self.out, "{}", textwrap::fill(&printable::line(text), options))
    }

    /// A table after a blank line. A heading that starts with `>` has its column set to the right.
    pub fn table(
        &mut self,
        indent: &str,
        headings: &[&str],
        rows: impl ExactSizeIterator<Item = Vec<String>>,
        shown: usize,
    ) -> io::Result<()> {
        let (mut table, count) = (Table::new(), rows.len());
        if count == 0 {
            return Ok(());
        }
        table
            .load_style(presets::NOTHING)
            .set_content_arrangement(ContentArrangement::Dynamic)
            .set_width((WIDTH - indent.len()) as u16);
        table.set_header(headings.iter().map(|heading| heading.trim_start_matches('>')));
        table.add_rows(rows.take(shown).map(|row| row.iter().map(|cell| printable::line(cell)).collect_vec()));
        for (column, heading) in table.column_iter_mut().zip(headings) {
            column.set_padding((0, 2));
            if heading.starts_with('>') {
                column.set_cell_alignment(CellAlignment::Right);
                column.set_constraint(comfy_table::ColumnConstraint::ContentWidth);
            }
        }
        writeln!(self.out)?;
        for (index, line) in table.lines().enumerate() {
            let style = if index == 0 { Style::new().dimmed() } else { Style::new() };
            writeln!(self.out, "{indent}{style}{}{style:#}", line.trim_end())?;
        }
        if count > shown { writeln!(self.out, "{indent}and {} more; -v shows all", count - shown) } else { Ok(()) }
    }

    pub fn list(&mut self, title: &str, items: &[String]) -> io::Result<()> {
        if !items.is_empty() {
            writeln!(self.out, "\n  {title}")?;
        }
        items.iter().try_for_each(|item| self.paragraph("  - ", item))
    }
}

impl Page<'_> {
    /// What the traces leave out, and the bounds so take at its worst.
    fn gaps(&mut self) -> io::Result<()> {
        let unknown = self.report.kernels.iter().filter(|kernel| kernel.has_unknown_sizes);
        let names = unknown.map(|kernel| &kernel.demangled).join(", ");
        if !names.is_empty() {
            let advice = "Record the runs with --runs, or give the sizes in [[argument]] facts";
            let text = format!("{names} may reach buffers as large as memory, which raises the bound. {advice}.");
            self.paragraph("Unknown buffer sizes: ", &text)?;
        }
        let assumed = self.report.assumed_machine.iter();
        assumed
            .map(|name| format!("the model is of {name}."))
            .try_for_each(|text| self.paragraph("No configuration: ", &text))
    }

    fn summary(&mut self) -> io::Result<()> {
        let clock = self.report.clock_hz;
        let was_searched = self.report.kernels.iter().any(|kernel| kernel.witness.is_some());
        let row = |kernel: &KernelReport| {
            let launch = &kernel.launch;
            let bound = match kernel.status {
                Status::Bounded => cycles(launch.bound),
                Status::Unbounded => "unbounded".into(),
                Status::NotRun => "not run".into(),
            };
            let time = clock.map(|hertz| launch.bound.map_or("-".into(), |bound| seconds(bound, hertz)));
            let seen = [grouped(kernel.launches), cycles(launch.observed_max), cycles(launch.like_runs)];
            let figures =
                seen.into_iter().chain(was_searched.then(|| cycles(launch.witness))).chain([bound]).chain(time);
            [kernel.demangled.clone()]
                .into_iter()
                .chain(figures)
                .chain([kernel.holds_for.clone().unwrap_or_default()])
                .collect()
        };
        let seen = ["Kernel", ">Launches", ">Observed", ">Like the runs"].map(Some);
        let others = [was_searched.then_some(">Witness"), Some(">Bound"), clock.map(|_| ">In time"), Some("Holds for")];
        let headings = seen.into_iter().chain(others).flatten().collect_vec();
        self.table("", &headings, self.report.kernels.iter().map(row), usize::MAX)
    }

    /// The observed limits, and what data adds in each place.
    fn data(&mut self, kernel: &KernelReport) -> io::Result<()> {
        let limit = |own: &ObservedLimitReport| {
            vec![own.description.clone(), own.observed.map_or("-".into(), grouped), cycles(own.cycles_per_trip)]
        };
        let headings = ["Observed limit (--write-facts writes them out)", ">Seen", ">Each further trip"];
        self.table("  ", &headings, kernel.observed_limits.iter().map(limit), self.rows)?;
        let cost = |own: &DataCostReport| {
            let entries = own.fact.iter().flat_map(|fact| fact.lines()).filter(|line| !line.starts_with("function"));
            let fact = entries.filter_map(|line| line.split("  #").next()).join(" ");
            vec![own.cause.to_string(), located(own.pc, &own.source), grouped(own.cycles.0), fact]
        };
        let headings = ["Data adds by", "At", ">Cycles", "Unless this fact is true"];
        self.table("  ", &headings, kernel.data_costs.iter().map(cost), self.rows)
    }

    fn kernel(&mut self, kernel: &KernelReport) -> io::Result<()> {
        writeln!(self.out)?;
        self.heading(&kernel.demangled)?;
        let measure = match kernel.launch_time {
            Some(LaunchTime::GpuSimCycle) => "gpu_sim_cycle",
            Some(LaunchTime::Mixed) => "gpu_sim_cycle, or first to last issue where a launch has none",
            _ => "first to last issue",
        };
        let times = |times: &super::Times| {
            let run = times.observed_in.as_ref().map_or("", |place| &place.run);
            let bound = times.bound.map_or(String::new(), |bound| format!("bound {}, ", grouped(bound.0)));
            format!(
                "{bound}mean {}, longest {} in {run}",
                grouped(times.observed_mean.unwrap_or(0.0).round() as u64),
                cycles(times.observed_max)
            )
        };
        kernel.input.iter().try_for_each(|input| self.paragraph("  Input       ", input))?;
        self.paragraph("  Launch      ", &format!("{} ({measure})", times(&kernel.launch)))?;
        self.paragraph("  Warp        ", &times(&kernel.warp))?;
        if let Some(parts) = kernel.parts {
            let named = [
                ("head", parts.head),
                ("release", parts.release),
                ("warp path", parts.warp_path),
                ("unobserved code", parts.unobserved),
                ("allowance", parts.allowance),
                ("tail", parts.tail),
            ];
            self.paragraph(
                "  Parts       ",
                &named.iter().map(|(name, time)| format!("{name} {}", grouped(time.0))).join(", "),
            )?;
        }
        let by_cause = kernel.data_costs.iter().map(|own| (own.cause, own.cycles.0));
        let by_cause = by_cause.into_grouping_map().reduce(|sum, _, more| sum.saturating_add(more));
        if !by_cause.is_empty() {
            let mut named = by_cause.into_iter().sorted().map(|(cause, time)| format!("{cause} {}", grouped(time)));
            self.paragraph("  Data adds   ", &named.join(", "))?;
        }
        if let Some((divergence, warp)) = kernel.divergence.zip(kernel.warp.bound) {
            let share = |time: Cycles| {
                format!("{} ({} of the warp bound)", grouped(time.0), percent(time.0 as f64 / warp.0.max(1) as f64))
            };
            let repeats = kernel
                .regrouping
                .filter(|time| time.0 > 0)
                .map(|time| format!("; {} is for loops that each group of lanes may repeat", share(time)));
            self.paragraph("  Divergence  ", &format!("costs {}{}", share(divergence), repeats.unwrap_or_default()))?;
        }
        let (coverage, sms) = (kernel.coverage, kernel.warps_per_sm.len());
        let per_sm = kernel.warps_per_sm.iter().map(|own| own.warps).minmax().into_option().unwrap_or_default();
        let per_sm = if per_sm.0 == per_sm.1 {
            grouped(per_sm.0)
        } else {
            format!("{} to {}", grouped(per_sm.0), grouped(per_sm.1))
        };
        let warps = format!("{} on {} ({per_sm} each)", counted(kernel.warps, "warp"), counted(sms, "SM"));
        let ruled_out = match kernel.ruled_out.len() {
            0 => String::new(),
            count => format!("; the arguments rule out {}", grouped(count as u64)),
        };
        self.paragraph(
            "  Coverage    ",
            &format!(
                "{} of {}, by {warps}{ruled_out}",
                grouped(coverage.covered as u64),
                counted(coverage.blocks, "block")
            ),
        )?;
        if let Some(witness) = &kernel.witness {
            let folder = printable::line(&witness.folder);
            self.list(
                &format!("The witness in {folder} takes {} cycles:", cycles(kernel.launch.witness)),
                &witness.description,
            )?;
        }
        self.deployed(kernel)?;
        self.data(kernel)?;
        self.tables(kernel)?;
        self.list("Faults of the model:", &kernel.model_faults.iter().map(|own| own.message.clone()).collect_vec())?;
        self.list("No bound, because:", &kernel.missing)?;
        if let Some(facts) = &kernel.facts_to_fill_in {
            writeln!(self.out, "\n  Fill in these facts, and pass their file with --facts:\n")?;
            facts
                .lines()
                .try_for_each(|line| writeln!(self.out, "{}", format!("    {}", printable::line(line)).trim_end()))?;
        }
        self.list("The bound rests on these assumptions:", &kernel.assumptions)
    }

    fn tables(&mut self, kernel: &KernelReport) -> io::Result<()> {
        let by_time = kernel
            .path
            .iter()
            .filter(|block| block.cycles.0 > 0)
            .sorted_by_key(|block| Reverse(block.cycles))
            .collect_vec();
        let row = |block: &&super::PathBlock| {
            let notes = [
                (!block.covered, "never ran"),
                (block.crowded, "mostly waits for other warps"),
                (block.splits, "splits the warp"),
            ]
            .into_iter()
            .filter_map(|(applies, note)| applies.then_some(note));
            vec![
                located(block.pc, &block.source),
                grouped(block.count),
                grouped(block.cycles.0),
                percent(block.share),
                notes.format(", ").to_string(),
            ]
        };
        let headings = |first| [first, ">Count", ">Cycles", ">Share", ""];
        self.table("  ", &headings("Largest contributors"), by_time.iter().take(CONTRIBUTORS).map(row), usize::MAX)?;
        let unobserved =
            by_time.iter().filter(|block| !block.covered).map(|block| row(block)[..4].to_vec()).collect_vec();
        self.table("  ", &headings("Blocks priced from their instructions")[..4], unobserved.into_iter(), self.rows)?;
        let limit = |own: &super::LimitReport| {
            let basis = match own.basis {
                Basis::Proven if kernel.covered_launches.is_empty() => "proven from the code",
                Basis::Proven => "proven for these launches",
                Basis::Fact => "flow fact",
                Basis::Observed if own.observed == Some(own.max) => "observed",
                Basis::Observed => "observed, with allowance",
            };
            let groups = (own.groups > 1).then(|| format!("for each of {} lane groups", own.groups));
            let notes = [basis.to_owned()]
                .into_iter()
                .chain(own.unrolled.map(|factor| format!("unrolled {factor} times")))
                .chain(
                    own.iterations
                        .filter(|&all| all != own.max)
                        .map(|all| format!("{} in the source", counted(all, "iteration"))),
                )
                .chain(groups)
                .chain(own.total.map(|total| format!("at most {} in all", grouped(total))))
                .join("; ");
            vec![
                located(own.pc, &own.source),
                own.observed.map_or("-".into(), grouped),
                grouped(own.max),
                own.share.map_or("-".into(), percent),
                notes,
            ]
        };
        let loops = kernel.loops.iter().sorted_by_key(|own| Reverse(own.cycles));
        self.table("  ", &["Loop", ">Seen", ">Limit", ">Share", "Basis"], loops.map(limit), self.rows)?;
        let shapes =
            kernel.shapes.iter().filter(|_| kernel.shapes.len() > 1).sorted_by_key(|own| Reverse(own.launch_bound));
        let shape = |own: &super::ShapeReport| {
            vec![
                own.shape.clone(),
                grouped(own.launches),
                grouped(own.waves),
                grouped(own.observed_max.0),
                cycles(own.launch_bound),
            ]
        };
        self.table(
            "  ",
            &["Launch shape", ">Launches", ">Waves", ">Observed max", ">Bound"],
            shapes.map(shape),
            self.rows,
        )?;
        let launches =
            &kernel.covered_launches[..if self.rows == usize::MAX { kernel.covered_launches.len() } else { 0 }];
        let launch =
            |own: &super::LaunchReport| vec![own.launch.clone(), grouped(own.launches), grouped(own.observed_max.0)];
        self.table("  ", &["Launch", ">Launches", ">Observed max"], launches.iter().map(launch), self.rows)
    }

    fn edges(&mut self, kernel: &KernelReport) -> io::Result<()> {
        let place =
            |place: &Place| format!("{} {}/{}", place.run.rsplit('/').next().unwrap_or_default(), place.sm, place.warp);
        let row = |edge: &super::EdgeReport| {
            let name = format!("{} -> {}", edge.from, edge.to.map_or("end".into(), |to| to.to_string()));
            let numbers = [edge.bcet.0, edge.acet.round() as u64, edge.wcet.0, edge.wcec, edge.count].map(grouped);
            [name, format!("{:?}", edge.kind).to_lowercase()]
                .into_iter()
                .chain(numbers)
                .chain([edge.total.to_string(), place(&edge.wcet_in)])
                .collect()
        };
        let headings =
            ["Edge", "Kind", ">BCET", ">ACET", ">WCET", ">WCEC", ">Count", ">Total", "WCET in (run SM/warp)"];
        self.table("  ", &headings, kernel.edges.iter().map(row), usize::MAX)
    }

    fn check(&mut self, check: &Check) -> io::Result<()> {
        let (colour, word) = match check.verdict {
            Verdict::Passed => (AnsiColor::Green, "ok     "),
            Verdict::Failed => (AnsiColor::Red, "FAILED "),
            Verdict::Undecided => (AnsiColor::Yellow, "unknown"),
        };
        let style = colour.on_default().bold();
        self.paragraph(&format!("{style}{word}{style:#} "), &format!("{:?}: {}", check.kind, check.message))?;
        check.causes.iter().try_for_each(|cause| self.paragraph("        - ", cause))
    }
}
