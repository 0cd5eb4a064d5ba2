//! One launch with the memory that it finds, and its replay on other contents. No I/O.

use super::edits::Input;
use super::fences::Fences;
use super::rules::{Conduct, Rules};
use super::stopwatch::{Behaviour, Stopwatch, Usage};
use super::targets::{Palette, Target, targets};
use crate::analysis::{Dataflow, Structure};
use crate::bound::{Evidence, KernelBound};
use crate::campaign::{Place, Segment};
use crate::cfg::{FunctionId, InstructionId, Opcode, Owner, Space};
use crate::execute::{Contents, Issued, Launch, Replayer, Stop, Tally};
use crate::machine::{Cache, Machine};
use crate::profile::PointerArgument;
use crate::trace::{Buffer, LaunchRecord};
use crate::units::{Bytes, DeviceAddress, Pc};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use std::ops::{ControlFlow, Range};

/// The application's own data may issue this many instructions: about a minute of replay.
const OWN_ISSUES: u64 = 1 << 26;
/// Other data counts as endless beyond this many times that data's issues, and this many more.
const GROWTH: u64 = 256;
const FURTHER_ISSUES: u64 = 1 << 18;

/// Why an input is of no use.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rejection {
    /// An access is misaligned, or leaves its buffer.
    #[error("the access at PC {0} leaves its buffer or variable")]
    Strays(Pc),
    /// A thread traps, or fails an assertion.
    #[error("it traps at PC {0}")]
    Traps(Pc),
    /// It breaks a flow fact or an observed limit.
    #[error("{0}, which a flow fact or an observed limit rules out")]
    Breaks(String),
    /// The replay cannot be finished.
    #[error(transparent)]
    Stop(#[from] Stop),
}

/// A buffer or a variable that was captured.
pub struct Area {
    pub place: Place,
    /// Where a replay finds it.
    pub extent: Range<u64>,
    /// The first argument that points into it.
    pub pointer: Option<PointerArgument>,
    /// Whether the host had copied to all of it.
    is_copied: bool,
}

impl Area {
    /// `argument 2`, or the like.
    pub fn name(&self) -> String {
        match (&self.place, self.pointer) {
            (Place::Variable(name), _) => format!("variable {name}"),
            (_, Some(PointerArgument { index, offset: Bytes(0) })) => format!("argument {index}"),
            (_, Some(PointerArgument { index, offset })) => format!("argument {index} at byte {offset}"),
            (Place::Buffer(address), None) => format!("buffer {:#x}", address.0),
        }
    }
}

/// A launch that is searched.
pub struct Subject<'a> {
    pub(super) structure: &'a Structure,
    pub(super) machine: Machine,
    pub(super) l1: Option<Cache>,
    pub(super) warps_in_a_block: u64,
    pub(super) sms: u64,
    pub(super) waves: u64,
    /// Ascending.
    pub(super) areas: Vec<Area>,
    pub(super) captured: Contents,
    pub(super) targets: Vec<Target>,
    pub(super) palette: Palette,
    pub(super) rules: Rules,
    /// What the application's own data does.
    pub(super) own: Behaviour,
    replayer: Replayer<'a>,
    launch: Launch,
    fences: Fences,
    most_issues: u64,
}

/// The variables of the program that a kernel names, and a search has to capture.
pub fn variables_of(structure: &Structure, kernel: FunctionId) -> Vec<String> {
    let program = &structure.program;
    let named = program.reachable_from(kernel).into_iter().flat_map(|id| &program.functions[id].names.variables);
    let lasting =
        named.filter(|own| own.owner == Owner::Module && matches!(own.space, Some(Space::Global | Space::Const)));
    lasting.map(|own| own.name.clone()).sorted().dedup().collect()
}

impl<'a> Subject<'a> {
    /// A recorded launch of `kernel`, which found `segments`. Fails if its own data cannot be replayed.
    pub fn new(
        evidence: Evidence<'a>,
        (kernel, bound): (FunctionId, &KernelBound),
        record: &LaunchRecord,
        segments: &[Segment],
    ) -> Result<Self, Rejection> {
        let (structure, machine) = (evidence.structure, evidence.profile.machine());
        let replayer = Replayer::new(structure, kernel)?;
        let functions = structure.program.reachable_from(kernel).into_iter();
        let flows = functions.map(|id| Dataflow::new(&structure.program, id, id == kernel)).collect_vec();
        let (mut captured, mut areas) = (Contents::default(), Vec::new());
        for segment in segments {
            let Some(area) = area(segment, &replayer, &flows, record, bound) else { continue };
            captured.write(DeviceAddress(area.extent.start), &segment.bytes);
            areas.push(area);
        }
        areas.sort_by_key(|area| area.extent.start);
        let buffers = segments.iter().filter_map(|own| match own.place {
            Place::Buffer(address) => Some(Buffer { address, bytes: own.size() }),
            Place::Variable(_) => None,
        });
        let (launch, timings) = (replayer.launch(record), evidence.profile.shapes.get(&(kernel, record.shape())));
        let mut subject = Self {
            structure,
            l1: machine.memory.l1(record.shared).filter(|_| !machine.memory.skips_l1),
            machine,
            warps_in_a_block: launch.dimensions.map_or(1, |own| own.warps_in_a_block().max(1)),
            sms: timings.map_or(1, |own| own.launches.sms.max(1)),
            waves: timings.map_or(1, |own| own.launches.waves.max(1)),
            areas,
            captured,
            targets: Vec::new(),
            palette: Palette::default(),
            rules: Rules::default(),
            own: Behaviour::default(),
            fences: Fences::new(structure, &replayer, &flows, record, &buffers.collect_vec()),
            replayer,
            launch,
            most_issues: OWN_ISSUES,
        };
        let mut reads: FxHashMap<InstructionId, Range<u64>> = FxHashMap::default();
        subject.own = subject.run(subject.captured.clone(), |Issued { id, touch, .. }| {
            for &(_, DeviceAddress(address)) in &touch.targets {
                let own = reads.entry(id).or_insert(address..address);
                *own = own.start.min(address)..own.end.max(address + touch.bytes);
            }
        })?;
        subject.most_issues = subject.own.issues.saturating_mul(GROWTH).saturating_add(FURTHER_ISSUES);
        subject.rules = Rules::new(evidence, kernel, bound);
        subject.targets = targets(&subject, &flows, &subject.fences, &reads);
        subject.palette = Palette::new(&subject, &flows, record);
        Ok(subject)
    }

    /// Whether any of its memory can change its time.
    pub fn has_targets(&self) -> bool {
        !self.targets.is_empty()
    }

    /// What an input makes it do.
    pub fn evaluate(&self, input: &Input) -> Result<Behaviour, Rejection> {
        self.measure(input).1
    }

    /// The same, with how many issues were replayed for it.
    pub(super) fn measure(&self, input: &Input) -> (u64, Result<Behaviour, Rejection>) {
        let mut issues = 0;
        let outcome = self.run(input.apply(self), |_| issues += 1).and_then(|behaviour| self.admit(behaviour));
        (issues, outcome)
    }

    /// The same for any contents of some of its buffers and variables.
    pub fn evaluate_segments(&self, segments: &[Segment]) -> Result<Behaviour, Rejection> {
        let mut contents = self.captured.clone();
        for (area, segment) in itertools::iproduct!(&self.areas, segments).filter(|(a, b)| a.place == b.place) {
            contents.write(DeviceAddress(area.extent.start), &segment.bytes);
        }
        self.admit(self.run(contents, |_| ())?)
    }

    /// The contents that an input gives to all that the kernel's arguments lead to, or that can change its time.
    pub fn segments(&self, input: &Input) -> Vec<Segment> {
        let contents = input.apply(self);
        let is_own = |index: usize, area: &Area| {
            area.pointer.is_some()
                || matches!(area.place, Place::Variable(_))
                || self.targets.iter().any(|own| own.area == index)
        };
        let segment = |area: &Area| {
            let mut bytes = vec![0; (area.extent.end - area.extent.start) as usize];
            contents.read(DeviceAddress(area.extent.start), &mut bytes);
            Segment { place: area.place.clone(), bytes }
        };
        self.areas
            .iter()
            .enumerate()
            .filter(|&(index, area)| is_own(index, area))
            .map(|(_, area)| segment(area))
            .collect()
    }

    /// Whether a launch is this one, in all that the kernel reads of its arguments.
    pub(super) fn is(&self, record: &LaunchRecord) -> bool {
        self.replayer.launch(record) == self.launch
    }

    pub(super) fn area_at(&self, address: u64) -> Option<usize> {
        let last = self.areas.partition_point(|area| area.extent.start <= address).checked_sub(1)?;
        self.areas[last].extent.contains(&address).then_some(last)
    }

    pub(super) fn is_copied(&self, address: DeviceAddress) -> bool {
        self.machine.memory.keeps_copies && self.area_at(address.0).is_some_and(|area| self.areas[area].is_copied)
    }

    fn admit(&self, mut behaviour: Behaviour) -> Result<Behaviour, Rejection> {
        // An access that the application's data never made is priced whatever a fact says.
        let is_worse = |id: &InstructionId, new: &Usage| {
            let Some(old) = self.own.usage.get(id) else { return false };
            let is_more = |count: fn(&Usage) -> u64| count(new) * old.executions > count(old) * new.executions;
            new.most_transactions > old.most_transactions
                || is_more(|own| own.l1_misses)
                || is_more(|own| own.l2_misses)
        };
        let worse = behaviour.usage.iter().filter(|(id, usage)| is_worse(id, usage));
        behaviour.conduct.worse_accesses = worse.map(|(&id, _)| self.structure.program.instructions[id].pc).collect();
        self.rules.broken_by(&behaviour.conduct).map_or(Ok(behaviour), |rule| Err(Rejection::Breaks(rule)))
    }

    fn run(&self, mut contents: Contents, mut watch: impl FnMut(Issued<'_>)) -> Result<Behaviour, Rejection> {
        let (mut stopwatch, mut rejection) = (Stopwatch::new(self), None);
        let mut headers = HeaderCounts::default();
        let outcome = self.replayer.replay(&self.launch, &mut contents, self.most_issues, |issued| {
            rejection = self.objection(issued, stopwatch.issues(), &mut headers);
            if rejection.is_some() {
                return ControlFlow::Break(());
            }
            watch(issued);
            stopwatch.note(issued);
            ControlFlow::Continue(())
        });
        let tally = rejection.map_or(outcome.map_err(Rejection::from), Err)?;
        Ok(Behaviour { conduct: self.conduct(&tally), ..stopwatch.finish() })
    }

    fn objection(
        &self,
        Issued { warp, id, touch }: Issued<'_>,
        issues: u64,
        headers: &mut HeaderCounts,
    ) -> Option<Rejection> {
        let instruction = &self.structure.program.instructions[id];
        let opcode = instruction.operation.opcode;
        if opcode == Opcode::Trap || (opcode == Opcode::Call && instruction.name() == "__assertfail") {
            return Some(Rejection::Traps(instruction.pc)).filter(|_| instruction.operation.guard.is_none());
        }
        if !self.fences.allow(id, touch) {
            return Some(Rejection::Strays(instruction.pc));
        }
        (issues > self.most_issues || headers.is_hopeless(self, warp, instruction.pc)).then_some(Stop::TooLong.into())
    }

    fn conduct(&self, tally: &Tally) -> Conduct {
        let Structure { program, loops, .. } = self.structure;
        Conduct {
            blocks: tally.blocks.iter().map(|(&block, own)| (program.block_pc(block), own.certain)).collect(),
            trips: tally
                .trips
                .iter()
                .map(|(&id, trips)| (program.block_pc(loops.all[id].header), trips.unwrap_or(u64::MAX)))
                .collect(),
            ..Conduct::default()
        }
    }
}

/// Ends a replay early in which a warp keeps to one limited loop for far too long.
#[derive(Default)]
struct HeaderCounts(FxHashMap<(u64, Pc), u64>);

impl HeaderCounts {
    /// A warp can enter a loop many times, so only the whole replay shows that a limit is kept.
    fn is_hopeless(&mut self, subject: &Subject<'_>, warp: u64, pc: Pc) -> bool {
        let Some(&limit) = subject.rules.trips.get(&pc) else { return false };
        let count = self.0.entry((warp, pc)).or_default();
        *count += 1;
        *count > limit.max(subject.own.conduct.blocks.get(&pc).copied().unwrap_or(0)).saturating_mul(GROWTH)
    }
}

fn area(
    segment: &Segment,
    replayer: &Replayer<'_>,
    flows: &[Dataflow<'_>],
    record: &LaunchRecord,
    bound: &KernelBound,
) -> Option<Area> {
    let (start, pointer) = match &segment.place {
        &Place::Buffer(address) => {
            let mut pointers = record
                .arguments
                .iter()
                .enumerate()
                .flat_map(|(index, own)| own.pointers.iter().map(move |own| (index, own)));
            let first = pointers.find(|(_, own)| own.buffer.address == address);
            (address, first.map(|(index, own)| PointerArgument { index, offset: own.at }))
        }
        Place::Variable(name) => {
            let named = |flow: &Dataflow<'_>| {
                let id = flow.names().variables.position(|own| own.owner == Owner::Module && own.name == *name)?;
                replayer.address_of(flow.function, id)
            };
            (flows.iter().find_map(named)?, None)
        }
    };
    let allocation = pointer.and_then(|pointer| bound.pooled.launches.records.buffers.by_pointer.get(&pointer));
    let is_copied = allocation.is_some_and(|own| own.is_copied);
    Some(Area { place: segment.place.clone(), extent: start.0..start.0 + segment.size().0, pointer, is_copied })
}
