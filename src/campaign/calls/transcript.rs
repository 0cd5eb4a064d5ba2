//! From the library's notes to a run's calls.

use super::director::Director;
use super::gap::Gap;
use super::memory::{DeviceMemory, Variable};
use super::note::{Configuration, Handle, Message, Note, ProcessId, ThreadId};
use super::parameters::Parameters;
use super::streams::{Caller, Streams};
use crate::limits::PLANNED_LAUNCHES;
use crate::trace::{Buffer, HostCall, LaunchRecord, Memory};
use crate::units::{Bytes, DeviceAddress, Stream};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

/// The calls wait in memory, about 100 bytes each, until the run is stored.
const CALLS: usize = 1 << 20;

/// The calls of a run so far. Its processes must use the runtime one after another.
#[derive(Default)]
pub struct Transcript {
    pub calls: Vec<HostCall>,
    process: Option<Process>,
    launches: usize,
    /// In a trial, what decides the library's own calls.
    pub director: Option<Director>,
    /// Whether launches and copies are left out.
    pub is_plan: bool,
}

/// What the runtime knows of one process.
struct Process {
    id: ProcessId,
    parameters: Parameters,
    kernels: HashMap<Handle, String>,
    memory: DeviceMemory,
    /// The sizes of page-locked blocks of host memory.
    pinned: HashMap<Handle, Bytes>,
    /// The buffers that the host can read without a copy.
    visible: BTreeSet<DeviceAddress>,
    streams: Streams,
    /// The stream in which each event was last recorded.
    events: HashMap<Handle, Stream>,
    threads: HashMap<ThreadId, Pending>,
}

/// The launches that a thread has begun. Evaluating the arguments of one may make others.
#[derive(Default)]
struct Pending {
    /// Each configuration, and its arguments by offset.
    pushed: Vec<(Configuration, BTreeMap<Bytes, Vec<u8>>)>,
    /// The configuration that a stub has taken. The simulator hands the stub nothing, so this
    /// counts for the next launch, and not what the stub passes on.
    popped: Option<Configuration>,
}

fn text(name: &[u8]) -> String {
    String::from_utf8_lossy(name).into_owned()
}

impl Transcript {
    pub fn of_a_trial(director: Director) -> Self {
        Self { director: Some(director), ..Self::default() }
    }

    pub fn of_a_plan() -> Self {
        Self { is_plan: true, ..Self::default() }
    }

    /// Takes in a note, and returns its answer: for a kernel the sizes of its parameters, and in a trial orders.
    pub fn add(&mut self, message: Message) -> Result<Vec<u64>, Gap> {
        let Message { process: id, thread, has_thread_stream, note } = message;
        if let Note::Start { folder } = &note {
            self.process = Some(Process::new(id, Parameters::new(OsString::from_vec(folder.clone()).into())));
        }
        let process = self.process.as_mut().filter(|process| process.id == id).ok_or(Gap::Processes)?;
        let answer = match (&note, &mut self.director) {
            (Note::Kernel { name, .. }, _) => process.parameters.of(&text(name)).unwrap_or_default().to_vec(),
            (Note::Start { .. }, Some(director)) => {
                director.is_staged = false;
                Vec::new()
            }
            (Note::Before { is_launch: true, .. }, None) if self.is_plan && self.launches == PLANNED_LAUNCHES => {
                return Err(Gap::EndlessPlan(PLANNED_LAUNCHES));
            }
            (&Note::Before { is_launch, is_copy }, None) if self.is_plan && (is_launch || is_copy) => {
                Director::leave_out().into()
            }
            (&Note::Before { is_launch, .. }, Some(director)) => {
                director.before(is_launch, self.launches, &process.memory)?
            }
            (Note::AfterLaunch {}, Some(director)) => director.after_launch(self.launches),
            (Note::Ended {}, Some(director)) => {
                director.has_ended = true;
                Vec::new()
            }
            _ => Vec::new(),
        };
        let calls = process.follow(note, Caller { thread, has_thread_stream })?;
        self.launches += calls.iter().filter(|call| matches!(call, HostCall::Launch(_))).count();
        self.calls.extend(calls);
        if self.calls.len() > CALLS { Err(Gap::TooMany(CALLS)) } else { Ok(answer) }
    }
}

impl Process {
    fn new(id: ProcessId, parameters: Parameters) -> Self {
        Self {
            id,
            parameters,
            kernels: HashMap::new(),
            memory: DeviceMemory::default(),
            pinned: HashMap::new(),
            visible: BTreeSet::new(),
            streams: Streams::default(),
            events: HashMap::new(),
            threads: HashMap::new(),
        }
    }

    /// The calls that a note stands for.
    fn follow(&mut self, note: Note, caller: Caller) -> Result<Vec<HostCall>, Gap> {
        let pending = self.threads.entry(caller.thread).or_default();
        let mut calls = Vec::new();
        match note {
            Note::Start { .. } => calls.push(HostCall::Start),
            Note::Kernel { function, name } => drop(self.kernels.insert(function, text(&name))),
            Note::Variable { variable, name, bytes } => {
                self.memory.variables.insert(variable, Variable { name: text(&name), bytes, address: None });
            }
            Note::VariableAddress { variable, address } => {
                self.memory.variables.entry(variable).and_modify(|variable| variable.address = Some(address));
            }
            Note::Allocate { address, bytes } => calls.extend(self.allocate(address, bytes)),
            Note::AllocateManaged { address, bytes } => {
                calls.extend(self.allocate(address, bytes));
                self.visible.insert(address);
            }
            Note::AllocateArray { array, channel_bits } => {
                self.memory.arrays.insert(array, Bytes(channel_bits.into_iter().map(u64::from).sum::<u64>() / 8));
            }
            Note::Pin { host, bytes } => drop(self.pinned.insert(host, bytes)),
            // The device now sees the host's bytes at that address.
            Note::Map { host, address } => {
                let &bytes = self.pinned.get(&host).ok_or(Gap::UnknownMapping)?;
                calls.extend(self.allocate(address, bytes));
                calls.push(HostCall::Copy { from: Memory::Host, to: Memory::Device(address), bytes, stream: None });
                self.visible.insert(address);
            }
            Note::Free { address } => {
                calls.extend(self.memory.buffers.remove(&address).map(|_| HostCall::Free(address)))
            }
            Note::Reset {} => calls.extend(std::mem::take(&mut self.memory.buffers).into_keys().map(HostCall::Free)),
            Note::Copy(transfer) => {
                let stream = transfer.stream.map(|stream| self.streams.number(stream, caller));
                calls.extend(self.memory.copies(&transfer, stream)?.take(CALLS + 1));
            }
            Note::Push { configuration } => pending.pushed.push((configuration, BTreeMap::new())),
            Note::Pop {} => pending.popped = pending.pushed.pop().map(|(configuration, _)| configuration),
            Note::Argument { offset, bytes } => {
                let (_, arguments) = pending.pushed.last_mut().ok_or(Gap::UnknownLaunch)?;
                arguments.insert(offset, bytes);
            }
            Note::Launch { function, configuration, arguments } => {
                let configuration = pending.popped.take().unwrap_or(configuration);
                calls.extend(self.launch(function, configuration, arguments, caller)?);
            }
            Note::LaunchAsConfigured { function } => {
                let (configuration, arguments) = pending.pushed.pop().ok_or(Gap::UnknownLaunch)?;
                calls.extend(self.launch(function, configuration, arguments.into_values().collect(), caller)?);
            }
            Note::Event { event, stream } => drop(self.events.insert(event, self.streams.number(stream, caller))),
            Note::DestroyEvent { event } => drop(self.events.remove(&event)),
            Note::DestroyStream { stream } => self.streams.destroy(stream),
            Note::WaitForDevice {} => calls.push(HostCall::Wait(None)),
            Note::WaitForStream { stream } => calls.push(HostCall::Wait(Some(self.streams.number(stream, caller)))),
            Note::WaitForEvent { event } => {
                calls.extend(self.events.get(&event).map(|&stream| HostCall::Wait(Some(stream))));
            }
            Note::Before { .. } | Note::AfterLaunch {} | Note::Ended {} => {}
            Note::Failed {} => pending.popped = None,
            Note::Overlap {} => return Err(Gap::Threads),
            Note::Unsupported { call } => return Err(Gap::Unsupported(call)),
        }
        // After a wait, the host sees the device's bytes in those buffers.
        if matches!(calls[..], [HostCall::Wait(_)]) {
            let visible = self.visible.iter().filter_map(|address| self.memory.buffers.get_key_value(address));
            calls.extend(visible.map(|(&address, &bytes)| HostCall::Copy {
                from: Memory::Device(address),
                to: Memory::Host,
                bytes,
                stream: None,
            }));
        }
        Ok(calls)
    }

    /// Asking for no bytes gives a null pointer, which is no buffer.
    fn allocate(&mut self, address: DeviceAddress, bytes: Bytes) -> Option<HostCall> {
        (address.0 != 0).then(|| {
            self.memory.buffers.insert(address, bytes);
            self.visible.remove(&address);
            HostCall::Allocate(Buffer { address, bytes })
        })
    }

    fn launch(
        &mut self,
        function: Handle,
        Configuration { grid, block, shared, stream }: Configuration,
        arguments: Vec<Vec<u8>>,
        caller: Caller,
    ) -> Result<Option<HostCall>, Gap> {
        // A launch without threads does not run, even where the runtime reports success.
        if grid.contains(&0) || block.contains(&0) {
            return Ok(None);
        }
        let kernel = self.kernels.get(&function).ok_or(Gap::UnknownLaunch)?.clone();
        if self.parameters.of(&kernel).is_none() {
            return Err(Gap::NoParameters(kernel));
        }
        let stream = self.streams.number(stream, caller);
        let arguments = arguments.into_iter().map(|bytes| self.memory.argument(bytes)).collect();
        Ok(Some(HostCall::Launch(LaunchRecord { kernel, grid, block, shared, stream, arguments })))
    }
}
