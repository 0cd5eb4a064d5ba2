//! The report for other programs: JUnit XML for CI servers, and CSV for spreadsheets.

use super::{Check, OF_THE_FRAME, Report, Status, Verdict};
use crate::printable;
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};
use std::io::{self, Write};

/// One JUnit test case.
struct Case<'a> {
    kernel: &'a str,
    name: String,
    /// `failure` or `skipped`, if it did not pass.
    problem: Option<&'static str>,
    message: String,
    details: &'a [String],
}

impl<'a> Case<'a> {
    fn of(check: &'a Check, kernel: &'a str) -> Self {
        let problem = match check.verdict {
            Verdict::Passed => None,
            Verdict::Failed => Some("failure"),
            Verdict::Undecided if check.is_withheld() => Some("failure"),
            Verdict::Undecided => Some("skipped"),
        };
        let name = format!("{:?}", check.kind).to_lowercase();
        Self { kernel, name, problem, message: check.message.clone(), details: &check.causes }
    }
}

/// Writes one test case for each kernel's bound, each check and each pending run.
pub fn write_junit(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let mut cases = Vec::new();
    for kernel in &report.kernels {
        let raised = kernel.model_faults.iter().find(|fault| fault.is_raised);
        let (problem, message) = match (kernel.status, kernel.launch.bound) {
            _ if raised.is_some() => (Some("failure"), raised.iter().map(|fault| &fault.message[..]).collect()),
            (_, Some(bound)) => (None, format!("{bound} cycles")),
            (Status::NotRun, _) => (Some("skipped"), "no run launches it".into()),
            _ => (Some("failure"), "no finite bound".into()),
        };
        cases.push(Case {
            kernel: &kernel.demangled,
            name: "bound".into(),
            problem,
            message,
            details: &kernel.missing,
        });
        let checks = report.checks.iter().filter(|check| check.kernel == kernel.name);
        cases.extend(checks.map(|check| Case::of(check, &kernel.demangled)));
    }
    let of_gone_kernels =
        report.checks.iter().filter(|check| report.kernels.iter().all(|own| own.name != check.kernel));
    cases.extend(
        of_gone_kernels
            .map(|check| Case::of(check, if check.kernel == OF_THE_FRAME { "frame" } else { &check.kernel })),
    );
    cases.extend(report.pending_runs.iter().map(|run| Case {
        kernel: run,
        name: "finished".into(),
        problem: Some(if report.checks.is_empty() { "skipped" } else { "failure" }),
        message: format!("{run}: this run is still going or was interrupted"),
        details: &[],
    }));
    let count = |problem| cases.iter().filter(|case| case.problem == Some(problem)).count().to_string();
    let totals =
        [("name", "wcet"), ("tests", &cases.len().to_string()), ("failures", &count("failure")), ("errors", "0")];
    let mut writer = Writer::new_with_indent(out, ' ', 2);
    writer.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    writer.create_element("testsuites").with_attributes(totals).write_inner_content(|writer| {
        let suite =
            writer.create_element("testsuite").with_attributes(totals).with_attribute(("skipped", &*count("skipped")));
        suite.write_inner_content(|writer| cases.iter().try_for_each(|case| write_case(writer, case))).map(drop)
    })?;
    writeln!(writer.into_inner())
}

fn write_case(writer: &mut Writer<&mut dyn Write>, case: &Case<'_>) -> io::Result<()> {
    let (kernel, message) = (printable::lines(case.kernel), printable::lines(&case.message));
    let element = writer
        .create_element("testcase")
        .with_attributes([("classname", &*kernel), ("name", &format!("{kernel} {}", case.name))]);
    element.write_inner_content(|writer| match case.problem {
        Some(tag) => writer
            .create_element(tag)
            .with_attribute(("message", &*message))
            .write_text_content(BytesText::new(&printable::lines(&case.details.join("\n"))))
            .map(drop),
        None => writer.create_element("system-out").write_text_content(BytesText::new(&message)).map(drop),
    })?;
    Ok(())
}

/// Writes the edge table of every kernel.
pub fn write_csv(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    // A spreadsheet would run a cell that starts like a formula.
    let text = |text: &str| {
        format!(
            "{}{text}",
            if text.trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r']) { "'" } else { "" }
        )
    };
    let mut writer = csv::Writer::from_writer(out);
    let places = itertools::iproduct!(["bcet", "wcet", "wcec"], ["run", "sm", "warp"])
        .map(|(extreme, part)| format!("{extreme}_{part}"));
    writer.write_record(
        ["kernel", "from", "to", "kind", "bcet", "acet", "wcet", "wcec", "total", "count"]
            .map(String::from)
            .into_iter()
            .chain(places),
    )?;
    for (kernel, edge) in report.kernels.iter().flat_map(|kernel| kernel.edges.iter().map(move |edge| (kernel, edge))) {
        let names = [
            text(&kernel.name),
            edge.from.to_string(),
            edge.to.map_or("end".into(), |to| to.to_string()),
            format!("{:?}", edge.kind).to_lowercase(),
        ];
        let numbers: [&dyn ToString; 6] = [&edge.bcet, &edge.acet, &edge.wcet, &edge.wcec, &edge.total, &edge.count];
        let places = [&edge.bcet_in, &edge.wcet_in, &edge.wcec_in]
            .into_iter()
            .flat_map(|place| [text(&place.run), place.sm.to_string(), place.warp.to_string()]);
        writer.write_record(names.into_iter().chain(numbers.map(ToString::to_string)).chain(places))?;
    }
    writer.flush()
}
