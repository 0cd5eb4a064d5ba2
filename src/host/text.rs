//! A host report for a terminal.

use super::events::Event;
use super::{Count, CounterReport, Explanation, HostReport, MarkerReport, Nanos, SegmentReport};
use crate::cfg::plain_name;
use crate::report::text::{Page, percent};
use crate::report::words::{counted, grouped};
use itertools::Itertools;
use std::cmp::Reverse;
use std::io::{self, Write};

/// How many segments and functions are shown without `-v`.
const SEGMENTS: usize = 12;
const FUNCTIONS: usize = 5;

/// Writes the report. `verbose` leaves no row out.
pub fn write_text(report: &HostReport, verbose: bool, out: &mut dyn Write) -> io::Result<()> {
    let mut page = Page { out, report, rows: if verbose { usize::MAX } else { SEGMENTS } };
    page.totals()?;
    page.segments()?;
    if let Some(explanation) = &report.explanation {
        page.explanation(explanation, if verbose { usize::MAX } else { FUNCTIONS })?;
    }
    page.list("No bound, because:", &report.missing)?;
    if report.bound_ns.is_some() {
        page.list("The bound is an estimate under these assumptions:", &report.assumptions)?;
    }
    if let Some(advice) = &report.advice {
        writeln!(page.out)?;
        page.paragraph("Note: ", advice)?;
    }
    Ok(())
}

fn name(segment: &SegmentReport) -> String {
    let marker = |marker: &MarkerReport| match marker.kind {
        "mark" => marker.name.clone(),
        kind => {
            let (kernel, shape) = super::kernels::kernel_and_shape(&marker.name);
            format!("{}({}{})", kind.trim_start_matches("kernel-"), plain_name(kernel), shape.iter().join(""))
        }
    };
    format!("{} -> {}", marker(&segment.from), marker(&segment.to))
}

fn count(count: &Count, counters: &[CounterReport]) -> String {
    let is_time = Event::named(&count.event).is_some_and(Event::is_time);
    let value = count.value.map(|value| if is_time { Nanos(value).to_string() } else { grouped(value) });
    let scaled = count.counted_share.map(|share| format!(" (scaled from {} of the time)", percent(share)));
    // The reason why a counter could not be opened stands once, above the tables.
    let reason = count.unavailable.as_ref().filter(|_| counters.iter().all(|own| own.reason != count.unavailable));
    let note = scaled.or(reason.map(|reason| format!(" ({reason})")));
    format!("{} {}{}", count.event, value.as_deref().unwrap_or("unavailable"), note.unwrap_or_default())
}

fn caveat(counter: &CounterReport) -> Option<String> {
    let words = match (counter.source, &counter.reason) {
        (_, Some(reason)) => format!("is unavailable: {reason}"),
        ("perf-user-only", _) => "is counted in user mode only, since this user may not observe the kernel".into(),
        ("getrusage", _) => "comes from getrusage".into(),
        _ => return None,
    };
    Some(format!("{} {words}", counter.event))
}

impl Page<'_, HostReport> {
    fn totals(&mut self) -> io::Result<()> {
        let report = self.report;
        let bound = report.bound_ns.map_or("unbounded".into(), |bound| format!("bound {bound}"));
        self.heading(&format!("End to end: {bound}"))?;
        if let Some(deadline) = report.deadline_ns {
            let verdict = report.bound_ns.map(|_| if report.exceeds_deadline() { "EXCEEDED" } else { "met" });
            self.paragraph("  Deadline    ", &format!("{deadline}: {}", verdict.unwrap_or("unknown")))?;
        }
        if let Some(parts) = report.parts {
            let (host, kernels, allowance) = (parts.host_ns, parts.kernels_ns, parts.allowance_ns);
            self.paragraph("  Parts       ", &format!("measured {host}, kernels {kernels}, allowance {allowance}"))?;
        }
        if let Some(overlap) = report.overlap_ns.filter(|_| report.threads > 1) {
            let (threads, gaps) = (report.threads, report.gaps_ns);
            let text = format!("up to {threads} in a run; {gaps} of gaps added, {overlap} of overlap taken off");
            self.paragraph("  Threads     ", &text)?;
        }
        let (longest, outside) = (report.observed_max_ns, report.observed_outside_kernels_ns);
        let outside = if outside < longest { format!("; {outside} outside kernel regions") } else { String::new() };
        self.paragraph("  Observed    ", &format!("at most {longest} in {}{outside}", counted(report.runs, "run")))?;
        let writing = (report.writing_ns.0 > 0).then(|| format!("; {} of writing is left out", report.writing_ns));
        let overhead = format!("{} a marker, included in each segment", report.marker_overhead_ns);
        self.paragraph("  Overhead    ", &(overhead + &writing.unwrap_or_default()))?;
        report.counters.iter().filter_map(caveat).try_for_each(|caveat| self.paragraph("  Counter     ", &caveat))
    }

    fn segments(&mut self) -> io::Result<()> {
        let report = self.report;
        let on_path = |own: &SegmentReport| own.cost_ns.zip(own.path_count).map(|(cost, n)| cost.0.saturating_mul(n));
        let sorted = report.segments.iter().sorted_by_key(|own| Reverse((on_path(own), own.wcet_ns))).collect_vec();
        let times = |own: &&SegmentReport| {
            let share = on_path(own).zip(report.bound_ns).map(|(time, all)| percent(time as f64 / all.0.max(1) as f64));
            vec![
                name(own),
                own.wcet_ns.to_string(),
                grouped(own.wcec),
                own.cost_ns.map_or("-".into(), |cost| cost.to_string()),
                own.path_count.map_or("-".into(), grouped),
                share.unwrap_or("-".into()),
                own.kernel
                    .as_ref()
                    .map_or(if own.is_measured() { "" } else { "waits for kernels" }, |_| "kernel's bound")
                    .into(),
            ]
        };
        let headings = ["Segment", ">Worst", ">Count", ">Charged", ">On path", ">Share", ""];
        self.table("  ", &headings, sorted.iter().map(times), self.rows)?;
        let counters = |own: &&SegmentReport| {
            vec![
                name(own),
                own.worst.run.clone(),
                own.worst.counters.iter().map(|own| count(own, &report.counters)).join(", "),
            ]
        };
        let counted = sorted.iter().filter(|own| own.is_measured() && !own.worst.counters.is_empty());
        let rows = counted.map(counters).collect_vec();
        self.table("  ", &["Worst occurrence of", "Run", "Counters"], rows.into_iter(), self.rows)
    }

    fn explanation(&mut self, own: &Explanation, shown: usize) -> io::Result<()> {
        let Some(segment) = self.report.segments.get(own.segment) else { return Ok(()) };
        writeln!(self.out)?;
        self.heading(&format!("Why {} took {} in {}", name(segment), segment.wcet_ns, segment.worst.run))?;
        let states = own.states.map_or("unknown: switch records are absent or incomplete".into(), |own| {
            format!("running {}, preempted {}, blocked {}", own.running_ns, own.preempted_ns, own.blocked_ns)
        });
        self.paragraph("  Time        ", &states)?;
        let asked = own.period_ns.map(|period| format!("{:.0} Hz asked for", 1e9 / period.0 as f64));
        let achieved = own.achieved_hz.map(|rate| format!("{rate:.0} Hz achieved while running"));
        let samples = [Some(grouped(own.samples)), asked, achieved, own.user_only.then(|| "user mode only".into())];
        self.paragraph("  Samples     ", &samples.into_iter().flatten().join(", "))?;
        let gaps = format!("{} lost, throttled {}", counted(own.lost, "record"), counted(own.throttled, "time"));
        self.paragraph("  Gaps        ", &gaps)?;
        let rows = own.functions.iter().map(|function| {
            let file = function.file.as_deref().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
            let share = percent(function.samples as f64 / own.samples as f64);
            vec![function.name.clone(), grouped(function.samples), share, file.into()]
        });
        self.table("  ", &["Function", ">Samples", ">Share", "File"], rows, shown)
    }
}
