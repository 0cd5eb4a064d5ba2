//! The solver against trying every flow.

use crate::cases;
use index_vec::IndexVec;
use itertools::Itertools;
use rand::prelude::*;
use smallvec::smallvec;
use wcet::ilp::{ArcId, Model, Routine, Row};

const MOST: u64 = 3;

/// A path of nodes with a few more arcs, each limited by a cap or by a row.
fn random_model(rng: &mut impl Rng, cost: u128) -> Model {
    let mut model = Model::default();
    let nodes = (0..rng.random_range(2..=4)).map(|_| model.node()).collect_vec();
    let entry = model.arc("entry".into(), nodes[nodes.len() - 1], nodes[0], 1);
    let others =
        (0..rng.random_range(1..=3)).map(|_| (*nodes.choose(rng).unwrap(), *nodes.choose(rng).unwrap())).collect_vec();
    for (from, to) in nodes.iter().copied().tuple_windows().chain(others) {
        let arc = model.arc(format!("a{}", model.arcs.len()), from, to, MOST);
        model.arcs[arc].cost = rng.random_range(0..cost);
        match rng.random() {
            true => model.arcs[arc].cap = Some(rng.random_range(1..=MOST)),
            false => model
                .rows
                .push(Row { name: "limit".into(), terms: smallvec![(arc, 2), (entry, -rng.random_range(2..=7))] }),
        }
    }
    model.routines.push(Routine { entry, callers: Vec::new() });
    model
}

#[test]
fn the_bound_is_the_optimum_of_all_flows() {
    let mut exact = 0;
    for (seed, mut rng) in cases(200) {
        // Half of the models have costs with more digits than a float.
        let model = random_model(&mut rng, if seed % 2 == 0 { 1000 } else { 1 << 58 });
        let flows = model.arcs.iter().map(|arc| 0..=arc.most).multi_cartesian_product();
        let optimum = flows.filter_map(|flows| model.check(&IndexVec::<ArcId, _>::from_vec(flows))).max().unwrap();
        let solution = model.solve().unwrap();
        assert!(solution.bound.wide() >= optimum, "seed {seed}");
        assert!(!solution.exact || solution.bound.wide() == optimum, "seed {seed}");
        assert!(solution.exact || seed % 2 == 1, "seed {seed}: {} for {optimum}", solution.bound);
        exact += usize::from(solution.exact);
    }
    assert!(exact > 150, "only {exact} optima were proven");
}
