//! Dominators and loops against their definitions.

use crate::cases;
use crate::programs::{Code, ipdom, nearest, reaches, structure, successors};

#[test]
fn dominators_meet_their_definition() {
    for (seed, mut rng) in cases(400) {
        let code = Code::random(&mut rng, false);
        for structure in [code.ptx(), code.dump(false), code.dump(true)].map(structure) {
            for (blocks, function) in code.0.iter().zip(&structure.program.functions) {
                let id = |block: usize| function.blocks.start + block;
                let dominates = |a: usize, b: usize| reaches(blocks, 0, b, None) && !reaches(blocks, 0, b, Some(a));
                for block in 0..blocks.len() {
                    let strict = (0..blocks.len()).filter(|&other| other != block && dominates(other, block)).collect();
                    assert_eq!(structure.dominators.idom(id(block)), nearest(strict, dominates).map(id), "seed {seed}");
                    let can_exit = reaches(blocks, block, blocks.len(), None);
                    let expected = can_exit.then(|| ipdom(blocks, block)).filter(|&other| other < blocks.len());
                    assert_eq!(structure.dominators.ipdom(id(block)), expected.map(id), "seed {seed}");
                    for other in 0..blocks.len() {
                        assert_eq!(
                            structure.dominators.dominates(id(other), id(block)),
                            dominates(other, block),
                            "seed {seed}"
                        );
                    }
                }
            }
        }
    }
}

#[test]
fn loops_hold_exactly_the_cycles_and_only_back_edges_run_backwards() {
    let mut irreducible = 0;
    for (seed, mut rng) in cases(400) {
        let code = Code::random(&mut rng, false);
        let structure = structure(code.ptx());
        irreducible += structure.loops.all.iter().filter(|own| own.irreducible).count();
        for (blocks, function) in code.0.iter().zip(&structure.program.functions) {
            let order: Vec<_> = structure.loops.order(function.blocks).collect();
            assert_eq!(order.len(), (0..blocks.len()).filter(|&block| reaches(blocks, 0, block, None)).count());
            for (position, &id) in order.iter().enumerate() {
                let block = id.index() - function.blocks.start.index();
                let on_cycle = successors(blocks, block).into_iter().any(|next| reaches(blocks, next, block, None));
                assert_eq!(structure.loops.innermost(id).is_some(), on_cycle, "seed {seed}");
                for &next in &structure.program.blocks[id].successors {
                    assert_eq!(
                        order[..=position].contains(&next),
                        structure.loops.is_back_edge(id, next),
                        "seed {seed}"
                    );
                }
            }
        }
    }
    assert!(irreducible > 10, "the generator makes too few irreducible loops");
}
