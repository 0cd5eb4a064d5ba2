//! What `execute` finds in launches too large to run thread by thread.

use std::collections::BTreeMap;
use wcet::analysis::Structure;
use wcet::cfg::{FunctionId, Program, ProgramFile};
use wcet::execute::{Dimensions, Execution, Field, Launch, Plan, Stop, Values, execute};
use wcet::units::Bytes;

/// Runs `body`, which finds a pointer in `%base`, an argument in `%n` and its thread's number in `%i`.
fn executed(body: &str, blocks: u32, n: i64) -> Result<Execution, Stop> {
    let ptx = format!(
        ".version 8.1\n.entry k(.param .u64 base, .param .u32 n)\n{{\n.shared .u32 tile[2048];\nld.param.u64 %base, [base];\n\
         ld.param.u32 %n, [n];\nmad.lo.u32 %i, %ctaid.x, %ntid.x, %tid.x;\n{body}\nEND:\nret;\n}}\n"
    );
    let structure = Structure::new(Program::parse(&[ProgramFile::new("k.ptx", ptx)]).unwrap()).unwrap();
    let known = |index, bytes, value| {
        (Field { index, offset: Bytes(0), bytes: Bytes(bytes) }, Values { min: value, max: value })
    };
    let launch = Launch {
        dimensions: Some(Dimensions { grid: [blocks, 1, 1], block: [256, 1, 1] }),
        arguments: BTreeMap::from([known(0, 8, 0xc000_0000), known(1, 4, n)]),
    };
    execute(&Plan::new(&structure, FunctionId::new(0)).unwrap(), &launch)
}

fn trips(execution: &Execution) -> Vec<Option<u64>> {
    execution.tally.trips.values().copied().collect()
}

#[test]
fn like_warps_are_run_once() {
    let execution =
        executed("setp.ge.u32 %p, %i, %n;\n@%p bra END;\nst.global.u32 [%base], 0;", 4_000_000, 1_000_000_007).unwrap();
    assert!(execution.paths.classes() < 10, "{}", execution.paths.classes());
    assert_eq!(execution.tally.splits.len(), 1);
}

#[test]
fn a_long_loop_is_counted_in_closed_form() {
    let strided = "LOOP:\nmad.wide.u32 %at, %i, 4, %base;\nst.global.u32 [%at], 0;\nadd.u32 %i, %i, 1024;\nsetp.lt.u32 %p, %i, %n;\n@%p bra LOOP;";
    let execution = executed(strided, 4, 2_000_000_001).unwrap();
    assert_eq!((trips(&execution), execution.tally.depends_on_data), (vec![Some(1_953_126)], false));
}

#[test]
fn an_argument_limits_a_loop_that_data_can_end() {
    let search = |test: &str| {
        let body = format!(
            "mov.u32 %k, 0;\nLOOP:\nld.global.u32 %v, [%base];\nadd.u32 %k, %k, 1;\nsetp.ne.u32 %p, %v, 0;\n{test}\n@%p bra LOOP;"
        );
        trips(&executed(&body, 1000, 70_000_000).unwrap())
    };
    assert_eq!(search("setp.lt.u32 %q, %k, %n;\nand.pred %p, %p, %q;"), [Some(70_000_000)]);
    assert_eq!(search(""), [None]);
}

#[test]
fn sectors_and_bank_conflicts_follow_from_the_addresses() {
    let transactions = |access: &str| {
        let execution = executed(access, 100, 0).unwrap();
        let (_, last) = execution.tally.accesses.iter().max_by_key(|&(id, _)| id).unwrap();
        (last.transactions, last.is_by_data)
    };
    let global = |stride: u32, offset: u32| {
        transactions(&format!("mad.wide.u32 %at, %i, {stride}, %base;\nld.global.u32 %v, [%at+{offset}];"))
    };
    assert_eq!(
        [global(0, 0), global(4, 0), global(4, 4), global(8, 0), global(128, 0)],
        [1, 4, 5, 8, 32].map(|own| (own, false))
    );
    let shared = |stride: u32| {
        transactions(&format!(
            "mov.u32 %tile, tile;\nmad.lo.u32 %at, %laneid, {stride}, %tile;\nld.shared.u32 %v, [%at];"
        ))
    };
    assert_eq!([0, 4, 8, 128, 132].map(shared), [1, 1, 2, 32, 1].map(|own| (own, false)));
    let gather = "ld.global.u32 %v, [%base];\nmad.wide.u32 %at, %v, 4, %base;\nsetp.lt.u32 %p, %laneid, 7;\n@%p ld.global.u32 %w, [%at];";
    assert_eq!(transactions(gather), (7, true));
}

#[test]
fn a_warp_that_never_ends_is_named() {
    assert_eq!(executed("LOOP:\nsetp.ne.u32 %p, %n, 0;\n@%p bra LOOP;", 1, 1).unwrap_err(), Stop::Endless);
}
