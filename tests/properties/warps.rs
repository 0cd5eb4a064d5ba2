//! Every trace of the executor is accepted, and every bound is at or above it.

use crate::executor::Input;
use crate::programs::{Code, structure};
use crate::{case, cases};
use itertools::Itertools;
use rand::prelude::*;
use std::ops::ControlFlow;
use wcet::analysis::{LoopId, Structure};
use wcet::bound::{Deployment, Detail, Evidence, Facts, KernelBound, Method, bound_kernel};
use wcet::cfg::FunctionId;
use wcet::profile::{Profile, Profiler, SourceId};
use wcet::trace::{Reading, read_text};

/// The seeds of programs with a stall that another stall hides in all their training. In the first two,
/// one group of lanes stalls on a result of another. In the third, the runs ended where the warp can go on.
const HIDDEN_STALLS: [u64; 8] = [3_457, 3_624, 5_970, 13_702, 15_122, 15_385, 21_991, 23_123];

type Issues = Vec<(u64, u64)>;

fn warps(
    code: &Code,
    structure: &Structure,
    limit: &dyn Fn(LoopId) -> u64,
    sizes: &[usize],
    rng: &mut impl Rng,
) -> Vec<Issues> {
    sizes.iter().filter_map(|&paths| Input { code, structure, limit, paths }.run(rng)).collect()
}

fn time(issues: &Issues) -> u64 {
    issues[issues.len() - 1].1 - issues[0].1
}

/// One launch for each warp, listing the issues that `listed` accepts.
fn profile(structure: &Structure, warps: &[Issues], listed: impl Fn(u64) -> bool, seed: u64) -> Profile {
    let launch = |issues: &Issues| {
        let tuples =
            issues.iter().filter(|(pc, _)| listed(*pc)).map(|(pc, cycle)| format!("{pc:#x}, 0, 0, {cycle}\n")).join("");
        format!("NEW KERNEL\n{tuples}gpu_sim_cycle = {}\n", issues[issues.len() - 1].1 + 6)
    };
    profile_of(structure, &warps.iter().map(launch).join(""), seed)
}

pub fn profile_of(structure: &Structure, text: &str, seed: u64) -> Profile {
    let mut profiler = Profiler::new(structure, SourceId::new(0), "trace");
    let read = read_text(text.as_bytes(), "trace", Reading { threads: 1, chunk_bytes: 1 << 14 }, |batch| {
        profiler.consume(batch).map(ControlFlow::Continue)
    });
    read.and_then(|()| profiler.finish()).unwrap_or_else(|error| panic!("seed {seed}: {error}"))
}

pub fn bound(structure: &Structure, profile: &Profile, facts: &str, method: Method, seed: u64) -> KernelBound {
    let result = Facts::parse("facts", facts, structure, profile).map_err(Into::into).and_then(|facts| {
        bound_kernel(
            Evidence { structure, profile, facts: &facts, deployment: &Deployment::default() },
            FunctionId::new(0),
            method,
            Detail::Explained,
        )
    });
    result.unwrap_or_else(|error| panic!("seed {seed}: {error}")).unwrap()
}

#[test]
fn every_trace_is_accepted_and_bounded() {
    let mut checked = 0;
    for (seed, mut rng) in cases(400) {
        let code = Code::random(&mut rng, true);
        let warps = warps(&code, &structure(code.ptx()), &|_| 4, &[1, 2, 3, 8, 32], &mut rng);
        let Some(longest) = warps.iter().map(time).max() else { continue };
        for structure in [code.ptx(), code.dump(false), code.dump(true)].map(structure) {
            let every = profile(&structure, &warps, |_| true, seed);
            let classic = bound(&structure, &every, "", Method::Classic, seed);
            assert_eq!(classic.pooled.warp_max().0, longest, "seed {seed}");
            assert!(classic.warp.is_some_and(|warp| warp.exact && warp.bound.0 >= longest), "seed {seed}");
            let default = bound(&structure, &every, "", Method::Default, seed);
            assert!(
                default.warp.is_none_or(|warp| warp.bound.0 >= longest) && default.faults.is_empty(),
                "seed {seed}"
            );

            let first_only =
                profile(&structure, &warps, |pc| code.0.iter().flatten().any(|block| block.pc == pc), seed);
            let launch = bound(&structure, &first_only, "", Method::Classic, seed).worst.unwrap().launch;
            assert!(launch >= classic.pooled.launch_max(), "seed {seed}");
        }
        checked += 1;
    }
    assert!(checked > 300);
}

#[test]
fn a_bound_from_some_lane_decisions_covers_others_within_the_same_limits() {
    let (mut beyond_training, mut inexact, mut bounds) = (0, 0, 0);
    for (seed, mut rng) in cases(600).chain(HIDDEN_STALLS.map(case)) {
        let code = Code::random(&mut rng, true);
        let structure = structure(code.ptx());
        let stated = structure.loops.all.iter().map(|_| rng.random_range(1..=4)).collect_vec();
        let sizes = *[&[1][..], &[1, 1, 1], &[2, 32]].choose(&mut rng).unwrap();
        let training = warps(&code, &structure, &|id| stated[id.index()], sizes, &mut rng);
        let Some(trained) = training.iter().map(time).max() else { continue };
        let profile = profile(&structure, &training, |_| true, seed);
        let fact = |(own, max): (&wcet::analysis::Loop, &u64)| {
            let function = structure.program.blocks[own.header].function.index();
            format!(
                "[[loop]]\nfunction = 'f{function}'\npc = {}\nmax = {max}\n",
                structure.program.block_pc(own.header)
            )
        };
        for facts in [structure.loops.all.iter().zip(&stated).map(fact).join(""), String::new()] {
            let result = bound(&structure, &profile, &facts, Method::Default, seed);
            // A limit on a loop's total is an assumption of its own, which these inputs do not keep.
            let Some(warp) =
                result.warp.as_ref().filter(|_| result.limits.iter().all(|(_, limit)| limit.total.is_none()))
            else {
                assert!(facts.is_empty(), "seed {seed}: {:?}", result.obstacles);
                continue;
            };
            assert_eq!(result.faults, [], "seed {seed}");
            (bounds, inexact) = (bounds + 1, inexact + usize::from(!warp.exact));
            let limit = |id| result.limits.iter().find(|(own, _)| *own == id).map_or(0, |(_, limit)| limit.max);
            for issues in warps(&code, &structure, &limit, &[1, 2, 4, 32, 32], &mut rng) {
                assert!(
                    warp.bound.0 >= time(&issues),
                    "seed {seed}: {} < {}\n{}\n{training:?}\n{issues:?}",
                    warp.bound,
                    time(&issues),
                    code.ptx()
                );
                beyond_training += usize::from(time(&issues) > trained);
            }
        }
    }
    assert!(beyond_training > 500, "only {beyond_training} test warps were slower than their training");
    assert!(inexact * 20 < bounds, "{inexact} of {bounds} optima were not proven");
}
