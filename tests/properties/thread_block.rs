//! Random structured kernels, and a plain SM that times one thread block of them.
//!
//! No values are computed. Every register holds loaded data, so input is free to choose each branch's
//! lanes, each loop's trips and each scattered access's sectors.

use itertools::Itertools;
use rand::prelude::*;

const REGISTERS: usize = 4;
const SCHEDULERS: usize = 4;
const HEAD: u64 = 100;
/// Latencies, as on SM75_RTX2060.
const L1: u64 = 37;
const L2: u64 = 240;
const DRAM: u64 = 380;
/// The cycles for which a sector keeps DRAM busy, if all lie in one bank.
const ROW: u64 = 30;
/// The lines of one set of L1.
const WAYS: u64 = 128;

#[derive(Clone, Copy, PartialEq)]
enum Unit {
    Simple,
    Add,
    Special,
    /// A load of each thread's own word.
    Load,
    Gather,
    Scatter,
    Barrier,
}

struct Instruction {
    text: String,
    unit: Unit,
    /// The registers that it touches, the one that it writes first.
    touches: Vec<String>,
}

/// Statements refer to their instructions by index.
enum Statement {
    Plain(usize),
    If { branch: usize, taken: Vec<Statement>, skipped: Vec<Statement> },
    Loop { body: Vec<Statement>, most: u64, is_by_data: bool },
}

#[derive(Default)]
pub struct Kernel {
    code: Vec<Instruction>,
    labels: Vec<(usize, String)>,
    /// The header and the limit of each loop that data ends.
    limits: Vec<(usize, u64)>,
    body: Vec<Statement>,
}

/// What an input is like.
#[derive(Clone, Copy)]
pub struct Data {
    /// The chance that a lane takes a branch, and that it goes on in a loop.
    taken: f64,
    again: f64,
    /// The most sectors of a scattered access, and their latency.
    sectors: u64,
    latency: u64,
}

impl Data {
    pub fn mild(rng: &mut impl Rng) -> Self {
        Self { taken: *[0.0, 0.0, 0.01].choose(rng).unwrap(), again: 0.0, sectors: 1, latency: L1 }
    }

    pub fn any(rng: &mut impl Rng) -> Self {
        Self {
            taken: *[0.02, 0.5, 0.9, 1.0].choose(rng).unwrap(),
            again: *[0.1, 1.0].choose(rng).unwrap(),
            sectors: *[1, 32, 32].choose(rng).unwrap(),
            latency: *[L2, DRAM, DRAM].choose(rng).unwrap(),
        }
    }
}

pub struct Issue {
    pub pc: u64,
    pub warp: usize,
    pub cycle: u64,
}

pub struct Launch {
    pub issues: Vec<Issue>,
    pub cycles: u64,
}

impl Kernel {
    pub fn random(rng: &mut impl Rng) -> Self {
        let mut kernel = Self::default();
        let start = [
            "ld.param.u64 %base, [buffer];",
            "mov.u32 %t, %tid.x;",
            "mul.wide.u32 %o, %t, 4;",
            "add.s64 %own, %base, %o;",
        ];
        let mut body = start.map(|text| kernel.emit(Unit::Simple, text.into())).into_iter().collect_vec();
        body.extend((0..REGISTERS).map(|to| kernel.emit(Unit::Load, format!("ld.global.u32 %r{to}, [%own];"))));
        body.extend(kernel.statements(0, true, rng));
        body.extend(kernel.statements(0, true, rng));
        body.push(kernel.emit(Unit::Simple, "ret;".into()));
        Self { body, ..kernel }
    }

    fn emit(&mut self, unit: Unit, text: String) -> Statement {
        let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '%');
        let touches = words.filter(|word| word.starts_with('%')).map(String::from).collect();
        self.code.push(Instruction { text, unit, touches });
        Statement::Plain(self.code.len() - 1)
    }

    fn label(&mut self, name: &str) {
        self.labels.push((self.code.len(), name.into()));
    }

    /// Barriers can only stand where all threads come, which `is_uniform` says.
    fn statements(&mut self, depth: usize, is_uniform: bool, rng: &mut impl Rng) -> Vec<Statement> {
        let mut all = Vec::new();
        for _ in 0..rng.random_range(1..=3) {
            let ([to, from], id) = ([(); 2].map(|()| rng.random_range(0..REGISTERS)), self.code.len());
            match rng.random_range(0..if depth < 2 { 10 } else { 6 }) {
                0 => all.push(self.emit(Unit::Special, format!("sin.approx.f32 %r{to}, %r{from};"))),
                1 => all.push(self.emit(Unit::Load, format!("ld.global.u32 %r{to}, [%own];"))),
                kind @ (2 | 3) => {
                    all.push(self.emit(Unit::Add, format!("mad.wide.u32 %a{id}, %r{from}, 4, %base;")));
                    all.push(match kind {
                        2 => self.emit(Unit::Gather, format!("ld.global.u32 %r{to}, [%a{id}];")),
                        _ => self.emit(Unit::Scatter, format!("st.global.u32 [%a{id}], %r{to};")),
                    });
                }
                4 | 5 if is_uniform => all.push(self.emit(Unit::Barrier, "bar.sync 0;".into())),
                4 | 5 => all.push(self.emit(Unit::Add, format!("add.s32 %r{to}, %r{to}, %r{from};"))),
                6 | 7 => all.extend(self.branch(from, depth, rng)),
                kind => all.extend(self.repeat((kind == 8).then_some(from), depth, is_uniform, rng)),
            }
        }
        all
    }

    fn branch(&mut self, on: usize, depth: usize, rng: &mut impl Rng) -> [Statement; 2] {
        let id = self.code.len();
        // Against a constant, one side would know the register, and input could not choose a loop's trips there.
        let test = self.emit(Unit::Simple, format!("setp.ne.s32 %p{id}, %r{on}, %t;"));
        self.emit(Unit::Simple, format!("@%p{id} bra T{id};"));
        let mut skipped = if rng.random() { self.statements(depth + 1, false, rng) } else { Vec::new() };
        skipped.push(self.emit(Unit::Simple, format!("bra.uni E{id};")));
        self.label(&format!("T{id}"));
        let taken = self.statements(depth + 1, false, rng);
        self.label(&format!("E{id}"));
        [test, Statement::If { branch: id + 1, taken, skipped }]
    }

    /// A loop that a register ends, or else a counter.
    fn repeat(&mut self, by: Option<usize>, depth: usize, is_uniform: bool, rng: &mut impl Rng) -> [Statement; 2] {
        let (id, most) = (self.code.len(), rng.random_range(2..=4));
        let start = self.emit(Unit::Simple, format!("mov.u32 %i{id}, 0;"));
        self.label(&format!("L{id}"));
        self.limits.extend(by.map(|_| (id + 1, most)));
        let mut body = vec![self.emit(Unit::Add, format!("add.s32 %i{id}, %i{id}, 1;"))];
        body.extend(self.statements(depth + 1, is_uniform && by.is_none(), rng));
        let end = by.map_or(most.to_string(), |register| format!("%r{register}"));
        body.push(self.emit(Unit::Simple, format!("setp.lt.s32 %p{id}, %i{id}, {end};")));
        body.push(self.emit(Unit::Simple, format!("@%p{id} bra L{id};")));
        [start, Statement::Loop { body, most, is_by_data: by.is_some() }]
    }

    pub fn ptx(&self) -> String {
        let labels = |at: usize| {
            self.labels.iter().filter(|label| label.0 == at).map(|label| format!("{}:\n", label.1)).join("")
        };
        let code = self.code.iter().enumerate().map(|(at, own)| format!("{}{}\n", labels(at), own.text)).join("");
        format!(".version 8.1\n.entry k(.param .u64 buffer)\n{{\n{code}}}\n")
    }

    pub fn facts(&self) -> String {
        self.limits
            .iter()
            .map(|(header, most)| format!("[[loop]]\nfunction = 'k'\npc = {}\nmax = {most}\n", header * 8))
            .join("")
    }

    pub fn launch(&self, warps: usize, data: Data, rng: &mut impl Rng) -> Launch {
        let warp = |_| {
            let mut path = Vec::new();
            follow(&self.body, 32, data, rng, &mut path);
            path.reverse();
            Warp { path, ..Warp::default() }
        };
        Sm {
            code: &self.code,
            warps: (0..warps).map(warp).collect(),
            data,
            free: [[0; 2]; SCHEDULERS],
            port: 0,
            bank: 0,
            written: 0,
            done: 0,
        }
        .run()
    }
}

/// Notes each instruction that some lanes issue, with their number. The taken side of a branch runs first.
fn follow(statements: &[Statement], lanes: u64, data: Data, rng: &mut impl Rng, path: &mut Vec<(usize, u64)>) {
    for statement in statements.iter().filter(|_| lanes > 0) {
        match statement {
            Statement::Plain(at) => path.push((*at, lanes)),
            Statement::If { branch, taken, skipped } => {
                path.push((*branch, lanes));
                let taking = (0..lanes).filter(|_| rng.random_bool(data.taken)).count() as u64;
                follow(taken, taking, data, rng, path);
                follow(skipped, lanes - taking, data, rng, path);
            }
            Statement::Loop { body, most, is_by_data } => {
                let mut left = lanes;
                for _ in 0..*most {
                    follow(body, left, data, rng, path);
                    left = (0..left).filter(|_| !is_by_data || rng.random_bool(data.again)).count() as u64;
                }
            }
        }
    }
}

#[derive(Default)]
struct Warp {
    /// What it has yet to issue, the next last.
    path: Vec<(usize, u64)>,
    ready: std::collections::HashMap<String, u64>,
    is_at_barrier: bool,
}

struct Sm<'a> {
    code: &'a [Instruction],
    warps: Vec<Warp>,
    data: Data,
    /// When each scheduler's two arithmetic units are free, and the same for the way to memory and for DRAM.
    free: [[u64; 2]; SCHEDULERS],
    port: u64,
    bank: u64,
    /// The lines that scattered stores have written.
    written: u64,
    /// When the last result or store completes.
    done: u64,
}

impl Sm<'_> {
    fn run(mut self) -> Launch {
        let (mut issues, mut now, mut schedulers) = (Vec::new(), HEAD, [0; SCHEDULERS]);
        loop {
            if self.warps.iter().all(|warp| warp.is_at_barrier) {
                self.warps.iter_mut().for_each(|warp| warp.is_at_barrier = false);
                now += 1;
            }
            let earliest = |warp: usize| Some((self.earliest(warp)?.max(now).max(schedulers[warp % SCHEDULERS]), warp));
            let Some((cycle, warp)) = (0..self.warps.len()).filter_map(earliest).min() else { break };
            issues.push(Issue { pc: 8 * self.issue(warp, cycle) as u64, warp, cycle });
            (now, schedulers[warp % SCHEDULERS]) = (cycle, cycle + 1);
        }
        Launch { issues, cycles: self.done.max(now) + 1 }
    }

    fn earliest(&self, index: usize) -> Option<u64> {
        let warp = Some(&self.warps[index]).filter(|warp| !warp.is_at_barrier)?;
        let next = &self.code[warp.path.last()?.0];
        let unit = match next.unit {
            Unit::Simple | Unit::Add => self.free[index % SCHEDULERS][0],
            Unit::Special => self.free[index % SCHEDULERS][1],
            _ => 0,
        };
        Some(next.touches.iter().filter_map(|register| warp.ready.get(register).copied()).fold(unit, u64::max))
    }

    fn issue(&mut self, index: usize, now: u64) -> usize {
        let (at, lanes) = self.warps[index].path.pop().unwrap();
        let (own, free) = (&self.code[at], &mut self.free[index % SCHEDULERS]);
        let ready = match own.unit {
            Unit::Simple | Unit::Barrier => now + 5,
            Unit::Add => {
                free[0] = now + 2;
                now + 9
            }
            Unit::Special => {
                free[1] = now + 8;
                now + 26
            }
            // Scattered accesses can evict the lines of regular ones.
            Unit::Load if self.code.iter().any(|own| matches!(own.unit, Unit::Gather | Unit::Scatter)) => {
                self.access(now, lanes.min(4), self.data.latency)
            }
            Unit::Load => self.access(now, lanes.min(4), L2),
            // Written lines stay in their set, and misses pass in turn through the ways that are left.
            Unit::Gather if self.data.latency == DRAM && self.written > 0 => {
                let (sectors, ways) = (lanes.min(self.data.sectors), WAYS - self.written.min(WAYS - 1));
                self.port = self.port.max(now) + (sectors - 1) * (DRAM / ways).saturating_sub(1);
                self.access(now, sectors, DRAM)
            }
            Unit::Gather => self.access(now, lanes.min(self.data.sectors), self.data.latency),
            Unit::Scatter => {
                self.written += lanes.min(self.data.sectors);
                self.access(now, lanes.min(self.data.sectors), self.data.latency)
            }
        };
        let writes = own.unit != Unit::Scatter && !own.text.starts_with('@');
        self.warps[index]
            .ready
            .extend(own.touches.first().filter(|_| writes).map(|register| (register.clone(), ready)));
        self.warps[index].is_at_barrier = own.unit == Unit::Barrier;
        self.done = self.done.max(ready);
        at
    }

    fn access(&mut self, now: u64, sectors: u64, latency: u64) -> u64 {
        self.port = self.port.max(now) + sectors;
        if latency == DRAM {
            // Up to four sectors are those of one line, and so of one row.
            self.bank = self.bank.max(self.port - sectors) + if sectors > 4 { sectors * ROW } else { ROW };
        }
        latency + if latency == DRAM { self.bank - ROW } else { self.port - 1 }
    }
}
