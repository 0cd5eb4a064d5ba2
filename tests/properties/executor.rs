//! A plain warp: 32 lanes that each follow their own path, run by a reconvergence stack and timed
//! by a scoreboard.

use crate::programs::{Code, Op, REGISTERS, ipdom, successors};
use rand::prelude::*;
use std::collections::{HashMap, VecDeque};
use wcet::analysis::{LoopId, Structure};

const ADD_LATENCY: u64 = 6;
const LOAD_LATENCY: u64 = 240;
const LONGEST_PATH: usize = 60;

/// The blocks that one thread goes to at its branches, in order.
type Choices = VecDeque<usize>;

/// What decides the lanes of one warp.
pub struct Input<'a> {
    pub code: &'a Code,
    pub structure: &'a Structure,
    /// How often one thread may run each loop's header for each entry.
    pub limit: &'a dyn Fn(LoopId) -> u64,
    /// How many different paths the lanes have.
    pub paths: usize,
}

impl Input<'_> {
    /// The PC and cycle of each issue, if paths within the limits were found.
    pub fn run(&self, rng: &mut impl Rng) -> Option<Vec<(u64, u64)>> {
        let (same, bias) = (rng.random(), *[0.1, 0.5, 0.5, 0.9].choose(rng).unwrap());
        let mut path = || {
            (0..30).find_map(|_| {
                let mut choices = Choices::new();
                self.walk(0, &mut || rng.random_bool(bias), same, &mut choices).map(|_| choices)
            })
        };
        let paths: Vec<_> = (0..self.paths).map(|_| path()).collect::<Option<_>>()?;
        let mut warp = Warp { code: self.code, lanes: paths, issues: Vec::new(), cycle: 100 };
        warp.call(0, (0..self.paths).collect());
        Some(warp.issues)
    }

    /// Takes one thread through a function. Returns whether it lives on.
    fn walk(&self, function: usize, coin: &mut dyn FnMut() -> bool, same: bool, choices: &mut Choices) -> Option<bool> {
        let (blocks, loops) = (&self.code.0[function], &self.structure.loops);
        let first = self.structure.program.functions[function].blocks.start;
        let (mut block, mut trips) = (0, HashMap::new());
        while let Some(own) = blocks.get(block) {
            trips.retain(|&id, _| loops.contains(id, first + block));
            if let Some(id) = loops.headed_by(first + block) {
                let count = trips.entry(id).or_insert(0);
                *count += 1;
                (*count <= (self.limit)(id) && choices.len() < LONGEST_PATH).then_some(())?;
            }
            for &op in &own.ops {
                if op == Op::Exit || matches!(op, Op::Call(callee) if !self.walk(callee, coin, same, choices)?) {
                    return Some(false);
                }
            }
            let ways = successors(blocks, block);
            let taken = if matches!(own.ops.last(), Some(Op::Branch(_, true))) { same } else { coin() };
            block = if taken { ways[0] } else { ways[ways.len() - 1] };
            choices.push_back(block);
        }
        Some(true)
    }
}

struct Warp<'a> {
    code: &'a Code,
    lanes: Vec<Choices>,
    issues: Vec<(u64, u64)>,
    cycle: u64,
}

impl Warp<'_> {
    /// Runs a function, and returns the lanes that live on.
    fn call(&mut self, function: usize, lanes: Vec<usize>) -> Vec<usize> {
        let blocks = &self.code.0[function];
        let (mut alive, mut ready) = (lanes.clone(), [0; REGISTERS]);
        // Each entry: the next block, the block where it ends, and its lanes.
        let mut stack = vec![(0, blocks.len(), lanes)];
        while let Some((block, end, mut lanes)) = stack.pop() {
            lanes.retain(|lane| alive.contains(lane));
            if block == end {
                continue;
            }
            for (index, &op) in blocks[block].ops.iter().enumerate() {
                if lanes.is_empty() {
                    break;
                }
                self.issue(blocks[block].pc + 8 * index as u64, op, &mut ready);
                let survivors = match op {
                    Op::Call(callee) => self.call(callee, lanes.clone()),
                    Op::Exit => Vec::new(),
                    _ => continue,
                };
                alive.retain(|lane| !lanes.contains(lane) || survivors.contains(lane));
                lanes = survivors;
            }
            let choices: Vec<_> = lanes.iter().map(|&lane| (lane, self.lanes[lane].pop_front().unwrap())).collect();
            let side = |next| {
                (next, choices.iter().filter(|choice| choice.1 == next).map(|choice| choice.0).collect::<Vec<_>>())
            };
            let sides: Vec<_> =
                successors(blocks, block).into_iter().map(side).filter(|(_, lanes)| !lanes.is_empty()).collect();
            let rejoin = if sides.len() > 1 { ipdom(blocks, block) } else { end };
            stack.push((rejoin, end, lanes));
            stack.extend(sides.into_iter().rev().map(|(next, lanes)| (next, rejoin, lanes)));
        }
        alive
    }

    fn issue(&mut self, pc: u64, op: Op, ready: &mut [u64]) {
        self.cycle += 1;
        match op {
            Op::Add(to, from) => {
                self.cycle = self.cycle.max(ready[to]).max(ready[from]);
                ready[to] = self.cycle + ADD_LATENCY;
            }
            Op::Load(to) => {
                self.cycle = self.cycle.max(ready[to]);
                ready[to] = self.cycle + LOAD_LATENCY;
            }
            _ => {}
        }
        self.issues.push((pc, self.cycle));
    }
}
