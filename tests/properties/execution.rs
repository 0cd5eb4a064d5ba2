//! Whatever is worked out with values unknown covers what happens with them known.

use crate::kernels::{Kernel, WORDS, kernel};
use itertools::Itertools;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use std::collections::BTreeMap;
use wcet::analysis::{Dataflow, Structure, prove_trips};
use wcet::cfg::{FunctionId, InstructionId, Program, ProgramFile};
use wcet::execute::{Contents, Dimensions, Field, Launch, Plan, Replayer, Stop, Tally, Values, execute};
use wcet::units::{Bytes, DeviceAddress};

const BUFFER: u64 = 0xc000_0000;
const KERNEL: FunctionId = FunctionId::from_raw_unchecked(1);
/// A kernel whose warps issue more than this is not tried.
const FUEL: u64 = 20_000;

/// The most of each access.
type Transactions = BTreeMap<InstructionId, u64>;
type Known = (Tally, Transactions);

#[derive(Clone, Debug)]
struct Case {
    kernel: Kernel,
    dimensions: Dimensions,
    /// Each number, and how far its range reaches below and above it.
    arguments: [(i32, u32, u32); 2],
    buffers: [Vec<i32>; 2],
}

fn case() -> impl Strategy<Value = Case> {
    let blocks = proptest::sample::select(
        &[[1, 1, 1], [5, 1, 1], [32, 1, 1], [40, 1, 1], [8, 12, 1], [64, 2, 1], [128, 1, 1]][..],
    );
    let dimensions = (1..7_u32, 1..3_u32, blocks).prop_map(|(x, y, block)| Dimensions { grid: [x, y, 1], block });
    let reach = || prop_oneof![3 => 0..1_u32, 2 => 0..9_u32, 1 => 0..100_000_u32];
    let argument = || (-4..130, reach(), reach());
    let buffer = || proptest::collection::vec(prop_oneof![6 => -2..20, 1 => any::<i32>()], 1..12);
    (kernel(), dimensions, [argument(), argument()], [buffer(), buffer()])
        .prop_map(|(kernel, dimensions, arguments, buffers)| Case { kernel, dimensions, arguments, buffers })
}

fn field(index: usize) -> Field {
    Field { index, offset: Bytes(0), bytes: Bytes(if index == 2 { 8 } else { 4 }) }
}

impl Case {
    fn launch(&self, with_ranges: bool) -> Launch {
        let values = |&(value, below, above): &(i32, u32, u32)| {
            let [below, above] = [below, above].map(|reach| if with_ranges { i64::from(reach) } else { 0 });
            Values { min: i64::from(value) - below, max: i64::from(value) + above }
        };
        let all = self.arguments.iter().map(values).chain([Values { min: BUFFER as i64, max: BUFFER as i64 }]);
        Launch { dimensions: Some(self.dimensions), arguments: (0..).map(field).zip(all).collect() }
    }

    /// Each warp's instructions, and the most that any did.
    fn replayed(&self, structure: &Structure, buffer: &[i32]) -> Option<(BTreeMap<u64, Vec<InstructionId>>, Known)> {
        let (replayer, mut transactions) = (Replayer::new(structure, KERNEL).unwrap(), Transactions::new());
        let (mut contents, mut warps) = (Contents::default(), BTreeMap::<_, Vec<_>>::new());
        contents.write(
            DeviceAddress(BUFFER),
            &buffer.iter().cycle().take(WORDS).flat_map(|word| word.to_le_bytes()).collect_vec(),
        );
        match replayer.replay(&self.launch(false), &mut contents, FUEL, |issued| {
            warps.entry(issued.warp).or_default().push(issued.id);
            if !issued.touch.targets.is_empty() {
                let most = transactions.entry(issued.id).or_default();
                *most = issued.touch.transactions().max(*most);
            }
            std::ops::ControlFlow::Continue(())
        }) {
            Err(Stop::TooLong) => None,
            tally => Some((warps, (tally.unwrap(), transactions))),
        }
    }
}

fn assert_covers(unknown: &Tally, (known, transactions): &Known, what: &str) {
    for (block, own) in &known.blocks {
        assert!(
            unknown.blocks.get(block).is_some_and(|all| all.can_reach(own.certain)),
            "{what}: {block:?} runs {own}"
        );
    }
    for &block in &known.splits {
        assert!(unknown.may_split(block), "{what}: {block:?} splits");
    }
    for (id, trips) in &known.trips {
        assert!(
            unknown.trips.get(id).is_some_and(|most| most.is_none() || most >= trips),
            "{what}: {id:?} has {trips:?} trips"
        );
    }
    for (id, own) in transactions {
        assert!(unknown.accesses.get(id).is_some_and(|most| most.transactions >= *own), "{what}: {id:?} has {own:?}");
    }
}

fn check(case: &Case) {
    let text = case.kernel.ptx();
    let structure = Structure::new(Program::parse(&[ProgramFile::new("k.ptx", text)]).unwrap()).unwrap();
    let [Some((warps, known)), Some(other)] = case.buffers.each_ref().map(|buffer| case.replayed(&structure, buffer))
    else {
        return;
    };
    let (program, plan) = (&structure.program, Plan::new(&structure, KERNEL).unwrap());

    let exact = execute(&plan, &case.launch(false)).unwrap();
    assert_covers(&exact.tally, &known, "data unknown");
    let paths = exact.paths.by_warp(case.dimensions);
    for (&warp, issued) in &warps {
        let started = issued
            .iter()
            .map(|&id| (program.block_of(id), id))
            .filter(|&(block, id)| program.blocks[block].instructions.start == id);
        let counts = started.map(|(block, _)| block).counts().into_iter().map(|(block, count)| (block, count as u64));
        assert_eq!(paths.check(warp, counts.sorted()), Ok(()), "warp {warp}");
    }
    if !exact.tally.depends_on_data {
        // Sectors are those of the worst alignment that a stride allows, which a small grid may lack.
        let paths = Tally { accesses: Default::default(), census: Default::default(), ..exact.tally.clone() };
        assert_eq!(paths, known.0, "data has no say, so nothing is left open");
    }
    if !exact.tally.depends_on_data || structure.dependence(KERNEL).is_regular() {
        assert!((&warps, &known) == (&other.0, &other.1), "a regular kernel does the same for other data");
    }

    let ranged = case.launch(true);
    for (what, launch) in [("arguments in ranges", &ranged), ("nothing known", &Launch::default())] {
        match execute(&plan, launch) {
            Err(Stop::TooLong) => {}
            wider => assert_covers(&wider.unwrap().tally, &known, what),
        }
    }
    let mut flow = Dataflow::new(program, KERNEL, true);
    let loaded = |id| {
        Some((id, ranged.arguments[Field::loaded_by(&flow[id], flow.names()).first()?]))
            .map(|(id, own)| (id, own.min..=own.max))
    };
    flow.arguments = flow.instructions.iter().filter_map(loaded).collect();
    for (&id, &trips) in
        known.0.trips.iter().filter(|(id, _)| program.blocks[structure.loops.all[**id].header].function == KERNEL)
    {
        assert!(
            prove_trips(&structure, &flow, id).is_none_or(|proof| Some(proof.max) >= trips),
            "{id:?} has {trips:?} trips"
        );
    }
}

proptest! {
    #![proptest_config(Config { cases: 400 * crate::factor() as u32, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn unknown_values_cover_known_ones(case in case()) {
        check(&case);
    }
}
