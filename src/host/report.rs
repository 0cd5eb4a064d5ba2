//! A host profile to its bound and its report.

use super::bound::{EndToEnd, Price, Threads, end_to_end};
use super::format::{MarkerKind, Source};
use super::profile::{HostProfile, Marker, Segment, SegmentTimes};
use super::{
    CounterReport, HostError, HostParts, HostReport, KernelBounds, KernelTime, MarkerReport, Nanos, SegmentReport,
    WorstOccurrence, counts,
};
use crate::bound::{Method, TRUSTED_RUNS, whole_allowance};
use crate::profile::Spread;
use crate::report::words::counted;
use itertools::Itertools;

impl HostReport {
    /// Bounds the time from a run's first marker to its last, over all its threads.
    pub fn new(profile: &HostProfile, kernels: Option<&KernelBounds>, method: Method) -> Result<Self, HostError> {
        if profile.segments.is_empty() {
            return Err(HostError::Empty("the profile".into()));
        }
        let margin = Margin { method };
        let describe = |(&segment, own)| describe(profile, segment, own, kernels, margin);
        let mut segments: Vec<_> = profile.segments.iter().map(describe).try_collect()?;
        let used = segments.iter().filter_map(|segment| segment.kernel.as_ref()).collect_vec();
        if let Some(kernels) = kernels.filter(|_| used.is_empty()) {
            let help = "record with --kernels, link the CUDA runtime with --cudart shared, and put a marker before the first launch; or put wcet_kernel_begin and wcet_kernel_end around each launch and its wait";
            return Err(kernels.refusal("the runs have no kernel region to put its bounds in".into(), help));
        }
        let missing = used.iter().filter(|kernel| kernel.bound_ns.is_none());
        let missing =
            missing.map(|own| format!("The kernel {} has no bound; its report says why.", own.name)).collect();
        let mut assumptions = assumptions(profile, method, kernels.is_some());
        let names = used.iter().map(|kernel| kernel.name.as_str()).collect_vec();
        assumptions.extend(kernels.iter().flat_map(|kernels| kernels.assumptions(&names)));
        let threads = threads(profile, kernels.is_some(), margin);
        let solved = solve(profile, &mut segments, threads)?;
        Ok(Self {
            schema: 1,
            version: env!("CARGO_PKG_VERSION").into(),
            method,
            runs: profile.runs.len(),
            threads: profile.threads.max as usize,
            observed_max_ns: profile.with_regions.longest,
            observed_outside_kernels_ns: profile.without_regions.longest,
            bound_ns: solved.map(|solved| solved.bound),
            parts: solved.map(|solved| solved.parts),
            gaps_ns: threads.gaps,
            overlap_ns: solved.map(|solved| solved.credit),
            deadline_ns: None,
            marker_overhead_ns: profile.overhead,
            writing_ns: profile.writing,
            counters: profile.counters.iter().map(counter).collect(),
            segments,
            explanation: None,
            missing,
            assumptions,
            advice: advice(profile).filter(|_| method == Method::Default),
        })
    }

    /// Whether there is a deadline, and a bound above it.
    pub fn exceeds_deadline(&self) -> bool {
        self.bound_ns.zip(self.deadline_ns).is_some_and(|(bound, deadline)| bound > deadline)
    }
}

/// How far later runs may lie outside the recorded ones.
#[derive(Clone, Copy)]
struct Margin {
    method: Method,
}

impl Margin {
    fn of(self, spread: &Spread) -> u64 {
        match self.method {
            Method::Default => whole_allowance(spread),
            Method::Classic => 0,
        }
    }

    fn raised(self, spread: &Spread) -> u64 {
        spread.max.saturating_add(self.of(spread))
    }
}

/// Less overlap makes a run longer, so its margin goes below the least that was seen.
fn threads(profile: &HostProfile, has_kernels: bool, margin: Margin) -> Threads {
    let measured = if has_kernels { &profile.without_regions } else { &profile.with_regions };
    let least_overlap = measured.least_overlap.unwrap_or_default();
    Threads {
        limit: margin.raised(&profile.threads),
        gaps: Nanos(margin.raised(&profile.gaps)),
        overlap: Nanos(least_overlap.0.saturating_sub(margin.of(&measured.overlap))),
    }
}

fn describe(
    profile: &HostProfile,
    segment: Segment,
    own: &SegmentTimes,
    kernels: Option<&KernelBounds>,
    margin: Margin,
) -> Result<SegmentReport, HostError> {
    let (from, to) = (&profile.markers[segment.0], &profile.markers[segment.1]);
    let replaced = kernels.filter(|_| from.kind.end().is_some()).map(|all| region(all, from, to)).transpose()?;
    let cost_ns = match &replaced {
        Some(Some(kernel)) => kernel.bound_ns,
        Some(None) => Some(Nanos(0)),
        None => Some(Nanos(margin.raised(&own.slowest))),
    };
    let (times, (counters, start, end)) = (&own.times, &own.worst);
    let worst = times.wcet.origin;
    Ok(SegmentReport {
        from: marker(from),
        to: marker(to),
        bcet_ns: times.bcet.value.0,
        acet_ns: times.total as f64 / times.count as f64,
        wcet_ns: times.wcet.value,
        wcec: times.wcec.value,
        count: times.count,
        cost_ns,
        limit: margin.raised(&own.most),
        path_count: None,
        kernel: replaced.flatten(),
        worst: WorstOccurrence {
            run: profile.runs[worst.run].clone(),
            thread: worst.thread,
            start_ns: worst.start,
            counters: counts::between(counters, start, end),
        },
    })
}

/// The kernel of a region. A wait has none, since its launches are charged where they are made.
///
/// A marker inside a region shows host work there, which the kernel's bound would wipe out.
fn region(kernels: &KernelBounds, begin: &Marker, next: &Marker) -> Result<Option<KernelTime>, HostError> {
    if Some(next.kind) != begin.kind.end() {
        let cause =
            format!("the marker {:?} overlaps the region of {:?}, whose time is replaced", next.name, begin.name);
        return Err(kernels.refusal(cause, "move the marker and its work out of the region"));
    }
    (begin.kind != MarkerKind::Wait).then(|| kernels.time(&begin.name)).transpose()
}

#[derive(Clone, Copy)]
struct Solved {
    bound: Nanos,
    parts: HostParts,
    credit: Nanos,
}

/// Fills in the worst path. There is none if a kernel has no bound.
fn solve(profile: &HostProfile, segments: &mut [SegmentReport], threads: Threads) -> Result<Option<Solved>, HostError> {
    let price = |(&segment, own): (_, &SegmentReport)| Some(Price { segment, cost: own.cost_ns?, limit: own.limit });
    let Some(prices) = profile.segments.keys().zip(&*segments).map(price).collect::<Option<Vec<_>>>() else {
        return Ok(None);
    };
    let EndToEnd { bound, credit, counts } = end_to_end(profile, &prices, threads)?;
    let (mut host, mut kernels) = (profile.gaps.max, 0_u64);
    for ((own, price), count) in segments.iter_mut().zip(prices).zip(counts) {
        let (part, time) =
            if own.kernel.is_some() { (&mut kernels, price.cost) } else { (&mut host, own.wcet_ns.min(price.cost)) };
        *part = part.saturating_add(time.0.saturating_mul(count));
        own.path_count = Some(count);
    }
    let host = host.saturating_sub(credit.0);
    let allowance_ns = Nanos(bound.0.saturating_sub(host).saturating_sub(kernels));
    let parts = HostParts { host_ns: Nanos(host), kernels_ns: Nanos(kernels), allowance_ns };
    Ok(Some(Solved { bound, parts, credit }))
}

fn marker(marker: &Marker) -> MarkerReport {
    let kind = match marker.kind {
        MarkerKind::Mark => "mark",
        MarkerKind::KernelBegin => "kernel-begin",
        MarkerKind::KernelEnd => "kernel-end",
        MarkerKind::Launch => "launch",
        MarkerKind::Wait => "wait",
        MarkerKind::Return => "return",
    };
    MarkerReport { kind, name: marker.name.clone() }
}

fn counter((event, source): &(String, Source)) -> CounterReport {
    let (source, reason) = match source {
        Source::Group | Source::Enabled => ("perf", None),
        Source::GroupUserOnly => ("perf-user-only", None),
        Source::Rusage => ("getrusage", None),
        Source::Unavailable(reason) => ("unavailable", Some(reason.clone())),
    };
    CounterReport { event: event.clone(), source, reason }
}

fn assumptions(profile: &HostProfile, method: Method, has_kernels: bool) -> Vec<String> {
    let has_regions = profile.markers.iter().any(|marker| marker.kind.end().is_some());
    let has_waits = profile.markers.iter().any(|marker| marker.kind == MarkerKind::Wait);
    let (threads, ends) = (profile.threads.max, profile.lasts.len());
    let all = [
        (true, "It runs from the first marker of any thread to the last, on this machine under the load that the runs met.".into()),
        (true, "Other inputs take only segments that some run took: the host's code is not analysed.".into()),
        (method == Method::Default, "No segment is slower or more frequent than the runs and the allowance show.".into()),
        (method == Method::Classic, "No segment is slower or more frequent than in the runs: the classic method adds no allowance.".into()),
        (threads > 1, "Threads that ran side by side can still do so, and the gaps between threads are no longer than charged. A wait for another thread counts as measured, and whatever that thread may take longer is added.".into()),
        (threads > 1 && has_kernels, "No thread works before its first marker while another is in a kernel region: that time is replaced with the region's.".into()),
        (has_waits && has_kernels, "Each launch adds its kernel's bound where it is made, as if the host waited there. The waits themselves then cost nothing, and neither does an asynchronous copy that ends during one.".into()),
        (threads == 1 && ends > 1, format!("The runs ended at {ends} different markers, and none of them ended early by mistake.")),
        (has_regions && !has_kernels, "Kernel regions count as measured, which under GPGPU-Sim is simulation time. Pass --kernels to use the kernels' bounds.".into()),
    ];
    all.into_iter().filter_map(|(applies, text)| applies.then_some(text)).collect()
}

fn advice(profile: &HostProfile) -> Option<String> {
    let (runs, once) = (profile.runs.len(), profile.segments.values().filter(|own| own.slowest.runs == 1).count());
    match runs {
        1 => Some(format!("One run shows no spread, so the bound has no allowance. Record at least {TRUSTED_RUNS}.")),
        ..TRUSTED_RUNS => Some(format!("The allowance rests on only {runs} runs. Record at least {TRUSTED_RUNS}.")),
        _ => (once > 0).then(|| {
            format!(
                "There is no allowance for {} that only one run took. More runs would help.",
                counted(once, "segment")
            )
        }),
    }
}
