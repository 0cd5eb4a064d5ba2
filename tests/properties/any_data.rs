//! A bound from mild input covers harsh input, for a thread block with barriers and scattered accesses.

use crate::programs::structure;
use crate::thread_block::{Data, Kernel, Launch};
use crate::warps::{bound, profile_of};
use crate::{case, cases};
use itertools::Itertools;
use rand::prelude::*;
use std::collections::HashSet;
use wcet::bound::Method;

fn tuples(launch: &Launch, is_listed: impl Fn(u64) -> bool) -> String {
    let listed = launch.issues.iter().filter(|issue| is_listed(issue.pc));
    let lines = listed.map(|issue| format!("{:#x}, {}, 0, {}\n", issue.pc, issue.warp, issue.cycle)).join("");
    format!("NEW KERNEL\n{lines}gpu_sim_cycle = {}\n", launch.cycles)
}

#[test]
fn a_bound_from_mild_input_covers_any_other() {
    let (mut far_beyond, mut near_the_bound) = (0, 0);
    for (seed, mut rng) in cases(200).chain([case(1763)]) {
        let kernel = Kernel::random(&mut rng);
        let (structure, warps) = (structure(kernel.ptx()), *[1, 2, 5, 8].choose(&mut rng).unwrap());
        let mild = [(); 3].map(|()| kernel.launch(warps, Data::mild(&mut rng), &mut rng));
        let others = [(); 8].map(|()| kernel.launch(warps, Data::any(&mut rng), &mut rng));
        let [observed, slowest] = [&mild[..], &others].map(|all| all.iter().map(|own| own.cycles).max().unwrap());
        let entries: HashSet<_> =
            structure.program.blocks.indices().map(|id| structure.program.block_pc(id).0).collect();
        for is_full in [true, false] {
            let text = mild.iter().map(|launch| tuples(launch, |pc| is_full || entries.contains(&pc))).join("");
            let result =
                bound(&structure, &profile_of(&structure, &text, seed), &kernel.facts(), Method::Default, seed);
            assert_eq!((result.faults.len(), result.observed_limits.len()), (0, 0), "seed {seed}: {:?}", result.faults);
            let bound = result.worst.unwrap().launch.0;
            assert!(
                bound >= slowest,
                "seed {seed}, {warps} warps, full {is_full}: {bound} < {slowest}\n{}",
                kernel.ptx()
            );
            near_the_bound += usize::from(slowest * 3 > bound);
        }
        far_beyond += usize::from(slowest > observed * 2);
    }
    assert!(far_beyond > 60, "only {far_beyond} kernels took twice as long as their runs");
    assert!(near_the_bound > 100, "only {near_the_bound} bounds were within three times an input");
}
