//! Seeded kernels, as PTX and as the paths that warps take through them.

use rand::prelude::*;
use std::fmt::Write;

/// A piece of structured code, by the indices of its instructions.
enum Piece {
    Straight(std::ops::Range<usize>),
    /// The two arms after a branch. The second is the taken one.
    Choice(Vec<Piece>, Vec<Piece>),
    /// A body that ends with its branch, and the most trips.
    Loop(Vec<Piece>, u32),
    /// Tests that each branch to an arm of their own.
    Switch(Vec<(std::ops::Range<usize>, std::ops::Range<usize>)>, std::ops::Range<usize>),
}

pub struct Kernel {
    ptx: String,
    /// For each instruction, whether it waits for a load.
    pub waits: Vec<bool>,
    /// Whether all its loops have constant counts, and it has no other branch.
    pub is_regular: bool,
    body: Vec<Piece>,
    blocks: usize,
    names: usize,
}

impl Kernel {
    fn with(body: impl FnOnce(&mut Self) -> Vec<Piece>) -> Self {
        let mut kernel =
            Self { ptx: String::new(), waits: Vec::new(), is_regular: false, body: Vec::new(), blocks: 0, names: 0 };
        let start = kernel.emit(&["mov.u32 %r0, %tid.x;".into(), "mul.wide.u32 %rd0, %r0, 4;".into()]);
        let middle = body(&mut kernel);
        let end = kernel.emit(&["st.global.u32 [%rd0], %r0;".into(), "ret;".into()]);
        kernel.body = [Piece::Straight(start)].into_iter().chain(middle).chain([Piece::Straight(end)]).collect();
        kernel
    }

    /// Divergent branches and loops, nested up to four deep, in at least `blocks` blocks. With
    /// `in_one_loop`, all of it is the body of one more loop.
    pub fn nested(blocks: usize, in_one_loop: bool, rng: &mut impl Rng) -> Self {
        let mut pieces = |kernel: &mut Self| {
            let mut pieces = Vec::new();
            while kernel.blocks < blocks {
                pieces.extend(kernel.random(4, rng));
            }
            pieces
        };
        Self::with(|kernel| if in_one_loop { vec![kernel.repeat(2, pieces)] } else { pieces(kernel) })
    }

    /// One loop inside another, `depth` times, each run once or twice.
    pub fn deep(depth: usize) -> Self {
        fn nest(kernel: &mut Kernel, depth: usize) -> Vec<Piece> {
            if depth == 0 {
                vec![kernel.work(4)]
            } else {
                vec![
                    kernel.work(2),
                    kernel.repeat(if depth.is_multiple_of(6) { 2 } else { 1 }, |kernel| nest(kernel, depth - 1)),
                ]
            }
        }
        Self::with(|kernel| nest(kernel, depth))
    }

    /// One loop of up to `trips` iterations.
    pub fn long_loop(trips: u32) -> Self {
        Self::with(|kernel| vec![kernel.repeat(trips, |kernel| vec![kernel.work(3)])])
    }

    /// Counted loops, two deep, with blocks as long as those of compiled kernels.
    pub fn regular(rng: &mut impl Rng) -> Self {
        let nest = |kernel: &mut Self, rng: &mut dyn Rng| {
            let before = kernel.work(rng.random_range(5..20));
            let inner = kernel.count(rng.random_range(2..9), |kernel| vec![kernel.work(rng.random_range(5..20))]);
            [before].into_iter().chain(inner).collect()
        };
        let body = |kernel: &mut Self| {
            (0..4).flat_map(|_| kernel.count(rng.random_range(2..5), |kernel| nest(kernel, rng))).collect()
        };
        Self { is_regular: true, ..Self::with(body) }
    }

    /// A chain of tests that each have an arm, in a loop of some `trips` if those are more than one.
    pub fn switch(ways: usize, trips: u32) -> Self {
        let switch = |kernel: &mut Self| {
            let tests: Vec<_> = (0..ways).map(|way| kernel.branch(&format!("CASE{way}"))).collect();
            let default = kernel.emit(&["bra.uni DONE;".into()]);
            let arm = |way| {
                kernel.label(&format!("CASE{way}"));
                let start = kernel.waits.len();
                kernel.work(2 + way % 5);
                start..kernel.emit(&["bra.uni DONE;".into()]).end
            };
            let cases = tests.into_iter().zip((0..ways).map(arm)).collect();
            kernel.label("DONE");
            vec![Piece::Switch(cases, default)]
        };
        Self::with(|kernel| if trips > 1 { vec![kernel.repeat(trips, switch)] } else { switch(kernel) })
    }

    pub fn ptx(&self) -> String {
        format!(".version 8.1\n.target sm_70\n.visible .entry bench()\n{{\n{}}}\n", self.ptx)
    }

    /// The text of each instruction.
    pub fn texts(&self) -> Vec<&str> {
        self.ptx.lines().filter(|line| line.ends_with(';')).collect()
    }

    fn name(&mut self) -> usize {
        self.names += 1;
        self.names
    }

    fn emit(&mut self, instructions: &[String]) -> std::ops::Range<usize> {
        let start = self.waits.len();
        for instruction in instructions {
            self.waits.push(instruction.starts_with("xor"));
            self.ptx.extend([instruction, "\n"]);
        }
        start..self.waits.len()
    }

    fn label(&mut self, label: &str) {
        self.blocks += 1;
        let _ = writeln!(self.ptx, "{label}:");
    }

    fn work(&mut self, length: usize) -> Piece {
        let value = self.name();
        let load = [format!("ld.global.u32 %r{value}, [%rd0];"), format!("xor.b32 %r0, %r0, %r{value};")];
        let additions = (0..length).map(|step| format!("add.s32 %r0, %r0, {step};"));
        Piece::Straight(
            self.emit(&load.into_iter().filter(|_| value.is_multiple_of(3)).chain(additions).collect::<Vec<_>>()),
        )
    }

    fn branch(&mut self, target: &str) -> std::ops::Range<usize> {
        let predicate = self.name();
        self.blocks += 1;
        self.emit(&[format!("setp.lt.s32 %p{predicate}, %r0, {predicate};"), format!("@%p{predicate} bra {target};")])
    }

    fn repeat(&mut self, trips: u32, body: impl FnOnce(&mut Self) -> Vec<Piece>) -> Piece {
        let label = format!("L{}", self.name());
        self.label(&label);
        let mut body = body(self);
        body.push(Piece::Straight(self.branch(&label)));
        Piece::Loop(body, trips)
    }

    /// A loop that a counter ends.
    fn count(&mut self, trips: u32, body: impl FnOnce(&mut Self) -> Vec<Piece>) -> [Piece; 2] {
        let name = self.name();
        let start = self.emit(&[format!("mov.u32 %r{name}, 0;")]);
        self.label(&format!("L{name}"));
        let mut body = body(self);
        body.push(Piece::Straight(self.emit(&[
            format!("add.s32 %r{name}, %r{name}, 1;"),
            format!("setp.lt.s32 %p{name}, %r{name}, {trips};"),
            format!("@%p{name} bra L{name};"),
        ])));
        [Piece::Straight(start), Piece::Loop(body, trips)]
    }

    fn random(&mut self, depth: usize, rng: &mut impl Rng) -> Vec<Piece> {
        let mut pieces = vec![self.work(rng.random_range(1..8))];
        for _ in 0..if depth == 0 { 0 } else { rng.random_range(1..=2) } {
            if rng.random_bool(0.4) {
                pieces.push(self.repeat(rng.random_range(2..5), |kernel| kernel.random(depth - 1, rng)));
            } else {
                let [other, end] = [(); 2].map(|()| format!("L{}", self.name()));
                pieces.push(Piece::Straight(self.branch(&other)));
                let mut first = self.random(depth - 1, rng);
                first.push(Piece::Straight(self.emit(&[format!("bra.uni {end};")])));
                self.label(&other);
                pieces.push(Piece::Choice(first, self.random(depth - 1, rng)));
                self.label(&end);
            }
            pieces.push(self.work(rng.random_range(1..4)));
        }
        pieces
    }

    /// Calls `issue` with each instruction of one warp. With `longest`, loops run to their limits.
    pub fn walk(&self, longest: bool, rng: &mut impl Rng, issue: &mut dyn FnMut(usize)) {
        walk(&self.body, longest, rng, issue);
    }
}

fn walk(pieces: &[Piece], longest: bool, rng: &mut impl Rng, issue: &mut dyn FnMut(usize)) {
    for piece in pieces {
        match piece {
            Piece::Straight(instructions) => instructions.clone().for_each(&mut *issue),
            Piece::Loop(body, trips) => (0..if longest { *trips } else { rng.random_range(1..=*trips) })
                .for_each(|_| walk(body, longest, rng, issue)),
            Piece::Choice(first, taken) => {
                let lanes = if longest { 1 } else { rng.random_range(0..3) };
                [(taken, lanes < 2), (first, lanes > 0)]
                    .into_iter()
                    .filter(|arm| arm.1)
                    .for_each(|(arm, _)| walk(arm, longest, rng, issue));
            }
            Piece::Switch(cases, default) => {
                for (test, arm) in cases {
                    test.clone()
                        .chain(arm.clone().filter({
                            let taken = rng.random_ratio(16, cases.len().max(16) as u32);
                            move |_| taken
                        }))
                        .for_each(&mut *issue);
                }
                default.clone().for_each(&mut *issue);
            }
        }
    }
}
