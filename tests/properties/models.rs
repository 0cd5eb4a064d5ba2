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

/// A chain of tests, each with an arm, of which a warp takes at most 32, all in a loop.
#[test]
fn a_wide_switch_takes_its_costliest_arms() {
    for (seed, mut rng) in cases(4) {
        let (mut model, trips) = (Model::default(), rng.random_range(1..100));
        let [start, mut test, done, exit] = [(); 4].map(|()| model.node());
        let first = model.arc("first".into(), start, test, trips);
        let (mut costs, mut splits) = (Vec::new(), Vec::new());
        for _ in 0..300 {
            let (end, next) = (model.node(), model.node());
            let own = model.arc("test".into(), test, end, trips);
            let ways = [done, next].map(|to| model.arc("way".into(), end, to, trips));
            model.rows.extend(ways.map(|way| Row { name: "once".into(), terms: smallvec![(way, 1), (own, -1)] }));
            splits.push((model.arc("split".into(), done, end, trips), 1));
            // Many arms are equally costly.
            costs.push(rng.random_range(1..40));
            model.arcs[ways[0]].cost = costs[costs.len() - 1];
            test = next;
        }
        model.arc("default".into(), test, done, trips);
        let last = model.arc("last".into(), done, exit, trips);
        model.arc("again".into(), exit, start, trips);
        let (begin, finish) = (model.node(), model.node());
        model.arc("enter".into(), begin, start, 1);
        model.arc("leave".into(), exit, finish, 1);
        let entry = model.arc("entry".into(), finish, begin, 1);
        model.rows.push(Row { name: "lanes".into(), terms: splits.into_iter().chain([(last, -31)]).collect() });
        model.rows.push(Row { name: "loop".into(), terms: smallvec![(first, 1), (entry, -(trips as i64))] });
        model.routines.push(Routine { entry, callers: Vec::new() });
        let optimum = u128::from(trips) * costs.into_iter().k_largest(32).sum::<u128>();
        let solution = model.solve().unwrap();
        assert_eq!((solution.bound.wide(), solution.exact), (optimum, true), "seed {seed}");
    }
}
