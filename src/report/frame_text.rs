//! The frame and the deployed launches, for a terminal.

use super::launches::size;
use super::text::{Page, cycles, percent, seconds};
use super::words::{counted, grouped};
use super::{
    CheckKind, CopyReport, DeployedReport, FrameKernel, FrameLaunchReport, FrameReport, KernelReport, OF_THE_FRAME,
};
use crate::bound::Basis;
use itertools::Itertools;
use std::io;

impl Page<'_> {
    /// A frame of one launch says no more than its kernel does, and is left out unless it is asked for.
    pub(super) fn frame(&mut self, frame: &FrameReport) -> io::Result<()> {
        let report = self.report;
        let is_checked = report.checks.iter().any(|own| own.kernel == OF_THE_FRAME && own.kind == CheckKind::Deadline);
        if frame.kernels.iter().map(|own| own.launches).sum::<u64>() <= 1 && !is_checked && report.plan.is_none() {
            return Ok(());
        }
        writeln!(self.out)?;
        self.heading(
            &frame
                .starts_with
                .as_ref()
                .map_or("Frame: one run".into(), |name| format!("Frame: from each launch of {name}")),
        )?;
        let time = frame
            .bound
            .zip(report.clock_hz)
            .map_or(String::new(), |(bound, hertz)| format!(" ({})", seconds(bound, hertz)));
        let bound = frame.bound.map_or("unbounded".into(), |bound| format!("bound {}{time}", grouped(bound.0)));
        let longest =
            frame.observed_max.map_or(String::new(), |longest| format!(", longest recorded {}", grouped(longest.0)));
        self.paragraph("  GPU time    ", &format!("{bound}{longest}"))?;
        if let Some(plan) = &report.plan {
            let doubt = plan.doubt.iter().map(|doubt| format!(". It may be incomplete, since {doubt}")).join("");
            self.paragraph(
                "  Plan        ",
                &format!("{} by {}{doubt}", counted(plan.launches, "launch"), plan.command),
            )?;
        }
        self.copies(&frame.copies)?;
        let row = |own: &FrameKernel| {
            let basis = own.basis.map(|basis| if basis == Basis::Fact { "flow fact" } else { "observed limit" });
            let note = basis
                .map_or(String::new(), |basis| format!("{basis}; the runs made {}", grouped(own.observed_launches)));
            vec![
                own.demangled.clone(),
                grouped(own.launches),
                cycles(own.cycles),
                own.share.map_or("-".into(), percent),
                note,
            ]
        };
        self.table("  ", &["Kernel", ">Launches", ">Cycles", ">Share", ""], frame.kernels.iter().map(row), usize::MAX)?;
        let launch = |own: &FrameLaunchReport| {
            let name =
                frame.kernels.iter().find(|kernel| kernel.name == own.kernel).map_or("", |kernel| &kernel.demangled);
            vec![format!("{name}{}", own.launch), cycles(own.observed), cycles(own.bound)]
        };
        if self.rows == usize::MAX {
            self.table("  ", &["In order", ">Observed", ">Bound"], frame.launches.iter().map(launch), self.rows)?;
        }
        self.list("The bound rests on those of its kernels, and on these assumptions:", &frame.assumptions)
    }

    fn copies(&mut self, copies: &[CopyReport]) -> io::Result<()> {
        let sizes = |own: &[CopyReport]| {
            let each =
                own.iter().rev().take(self.rows).map(|own| format!("{} x {}", grouped(own.count), size(own.bytes)));
            let more = (own.len() > self.rows).then(|| format!("{} smaller sizes", own.len() - self.rows));
            format!("{} {}", each.chain(more).join(", "), own[0].direction)
        };
        let text = copies.chunk_by(|a, b| a.direction == b.direction).map(sizes).join("; ");
        if text.is_empty() { Ok(()) } else { self.paragraph("  Not timed   ", &format!("copies of {text}")) }
    }

    pub(super) fn deployed(&mut self, kernel: &KernelReport) -> io::Result<()> {
        let row = |own: &DeployedReport| {
            vec![own.launch.clone(), grouped(own.waves), cycles(own.measured), cycles(own.modelled), cycles(own.bound)]
        };
        let headings = ["Launch that no run made", ">Waves", ">Measured", ">Modelled", ">Bound"];
        self.table("  ", &headings, kernel.deployed_launches.iter().map(row), self.rows)?;
        let warning = kernel.deployed_launches.iter().find_map(|own| own.warning.as_ref());
        let advice = kernel.deployed_launches.iter().find_map(|own| own.advice.as_ref());
        warning
            .into_iter()
            .chain(advice)
            .try_for_each(|text| writeln!(self.out).and_then(|()| self.paragraph("  ", text)))
    }
}
