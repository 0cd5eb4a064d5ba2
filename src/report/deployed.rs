//! The launches of a kernel that no run made.

use super::launches::{Writer, size};
use super::words::{counted, grouped};
use crate::bound::{DeployedBound, Evidence, Filling, Grounds, KernelBound};
use crate::cfg::FunctionId;
use crate::units::{Bytes, Cycles};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;
use std::cmp::Reverse;

/// A launch that `--launch` or `--plan` adds.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct DeployedReport {
    /// As in `<<<120x68, 16x16>>>(8100KiB, 8100KiB, 1920, 1080)`.
    pub launch: String,
    /// Its bound.
    pub bound: Option<Cycles>,
    /// What that is made from.
    pub grounds: Option<Grounds>,
    /// The part of the bound that comes from measurements.
    pub measured: Option<Cycles>,
    /// The rest, which comes from the model.
    pub modelled: Option<Cycles>,
    /// The recorded launch that it is extrapolated from.
    pub extrapolated_from: Option<String>,
    /// Its thread blocks on one SM at a time.
    pub thread_blocks_per_sm: u64,
    /// The SMs that it uses.
    pub sms: u64,
    /// How many thread blocks use one slot in turn.
    pub waves: u64,
    /// What makes the bound many times higher than the launch may turn out to be, if something does.
    pub warning: Option<String>,
    /// What to record so that more of the bound is measured, if the recording is too small.
    pub advice: Option<String>,
}

/// The highest bound first. A launch that comes at several places of a plan counts with its worst.
pub fn describe(evidence: Evidence<'_>, kernel: FunctionId, bound: &KernelBound) -> Vec<DeployedReport> {
    if bound.deployed.is_empty() {
        return Vec::new();
    }
    let writer = Writer::new(&evidence.structure.program, kernel, bound);
    let one = |own: &DeployedBound| {
        let record = &evidence.deployment.launches[own.index].record;
        let is_extrapolated = own.bound.is_some_and(|bound| bound.grounds == Grounds::Extrapolated);
        DeployedReport {
            launch: writer.deployed(record, &own.arguments),
            bound: own.bound.map(|bound| bound.launch),
            grounds: own.bound.map(|bound| bound.grounds),
            measured: own.bound.map(|bound| bound.measured),
            modelled: own.bound.map(|bound| bound.launch.since(bound.measured)),
            extrapolated_from: own
                .sample
                .iter()
                .filter(|_| is_extrapolated)
                .map(|(record, _)| writer.deployed(record, &Default::default()))
                .next(),
            thread_blocks_per_sm: own.filling.thread_blocks,
            sms: own.filling.sms,
            waves: own.filling.waves,
            warning: own.choking_stride.map(|Bytes(stride)| {
                format!("An SM can be given only thread blocks that write to one set of its L1 cache, and its loads in that set then go one line at a time. The bound covers that. It ends if rows are padded so that they are not a multiple of {stride} bytes apart. If you know that it does not happen, give the stores an [[access]] fact.")
            }),
            advice: advice(own, record.block),
        }
    };
    let highest_first = bound.deployed.iter().map(one).sorted_by_key(|own| (own.bound.is_some(), Reverse(own.bound)));
    highest_first.unique_by(|own| own.launch.clone()).collect()
}

/// What a recording lacks of a launch that could be extrapolated from one.
fn advice(own: &DeployedBound, block: [u32; 3]) -> Option<String> {
    let Filling { thread_blocks, sms, exceeded_l2, .. } = own.filling;
    let threads = block.iter().take(block.iter().rposition(|&size| size > 1).unwrap_or(0) + 1).join("x");
    let blocks = format!("at least {} of {threads} threads", counted(thread_blocks * sms, "thread block"));
    let Some((_, sample)) = own.sample else {
        return own
            .is_regular
            .then(|| format!("No run has a regular launch with blocks of this size. Record one with {blocks}."));
    };
    let (mut gaps, mut needs) = (Vec::new(), Vec::new());
    if sample.thread_blocks < thread_blocks {
        gaps.push(format!(
            "has {} on an SM, and this launch {thread_blocks}",
            counted(sample.thread_blocks, "thread block")
        ));
    }
    if sample.sms < sms {
        gaps.push(format!("uses {}, and this launch {}", counted(sample.sms, "SM"), grouped(sms)));
    }
    needs.extend((!gaps.is_empty()).then_some(blocks));
    if let (Some(Bytes(l2)), None) = (exceeded_l2, sample.exceeded_l2) {
        gaps.push("fits into L2, and this launch may not".into());
        // Up to a whole cache of a recording's lines may have been there from the start.
        needs.push(format!("buffers of {} or more", size(Bytes(4 * l2))));
    }
    let (gaps, needs) = (gaps.join("; it "), needs.join(" and "));
    (!gaps.is_empty()).then(|| {
        format!("The recorded launch {gaps}. The model prices that difference. To measure it, record {needs}.")
    })
}
