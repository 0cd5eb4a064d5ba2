//! `PERF_RECORD_SAMPLE`, for any `sample_type`.
//!
//! Fields are read in the order of the kernel's `perf_output_sample`. That has AUX last, although
//! the comment in `linux/perf_event.h` lists the page sizes after it.

use super::attributes::{Attributes, field};
use super::bytes::Bytes;
use crate::host::Thread;

const READ_ENABLED: u64 = 1 << 0;
const READ_RUNNING: u64 = 1 << 1;
const READ_ID: u64 = 1 << 2;
const READ_GROUP: u64 = 1 << 3;
const READ_LOST: u64 = 1 << 4;
const BRANCH_HW_INDEX: u64 = 1 << 17;
const BRANCH_COUNTERS: u64 = 1 << 19;

/// One sample. A field is `None` where `sample_type` lacks it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sample {
    /// Whether the processor was in the kernel.
    pub is_in_kernel: bool,
    /// The event's ID, in its fixed place.
    pub identifier: Option<u64>,
    /// The instruction's address.
    pub ip: Option<u64>,
    /// The thread.
    pub thread: Option<Thread>,
    /// The time in nanoseconds.
    pub time: Option<u64>,
    /// The data's address.
    pub address: Option<u64>,
    /// The event's ID.
    pub id: Option<u64>,
    /// The ID of the inherited event.
    pub stream_id: Option<u64>,
    /// The processor.
    pub cpu: Option<u32>,
    /// The events since the last sample.
    pub period: Option<u64>,
    /// The counters.
    pub read: Option<ReadValues>,
    /// The return addresses, with the kernel's marks between contexts.
    pub call_chain: Option<Vec<u64>>,
    /// The event's own data, with its padding.
    pub raw: Option<Vec<u8>>,
    /// The latest branches.
    pub branches: Option<Branches>,
    /// The registers in user mode.
    pub user_registers: Option<Registers>,
    /// The valid part of the copy of the user stack.
    pub user_stack: Option<Vec<u8>>,
    /// The event's cost.
    pub weight: Option<Weight>,
    /// Where the data came from.
    pub data_source: Option<u64>,
    /// Why a transaction aborted.
    pub transaction: Option<u64>,
    /// The registers at the interrupt.
    pub interrupt_registers: Option<Registers>,
    /// The data's physical address.
    pub physical_address: Option<u64>,
    /// The control group.
    pub cgroup: Option<u64>,
    /// The size of the data's page.
    pub data_page_size: Option<u64>,
    /// The size of the instruction's page.
    pub code_page_size: Option<u64>,
    /// A snapshot of the AUX area.
    pub aux: Option<Vec<u8>>,
}

/// The counters in a sample.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReadValues {
    /// The time enabled.
    pub enabled: Option<u64>,
    /// The time running.
    pub running: Option<u64>,
    /// The event, or each member of its group.
    pub values: Vec<ReadValue>,
}

/// One counter in a sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReadValue {
    /// Its count.
    pub value: u64,
    /// Its ID.
    pub id: Option<u64>,
    /// Its lost samples.
    pub lost: Option<u64>,
}

/// A branch stack.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Branches {
    /// The hardware's index of the latest branch.
    pub hardware_index: Option<u64>,
    /// The branches, latest first.
    pub entries: Vec<Branch>,
    /// Each branch's packed event counts.
    pub counters: Option<Vec<u64>>,
}

/// One taken branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Branch {
    /// Its address.
    pub from: u64,
    /// Its target.
    pub to: u64,
    /// The bit fields of `perf_branch_entry`.
    pub flags: u64,
}

/// A dump of registers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Registers {
    /// 1 for 32 bits, 2 for 64, and 0 if there are no registers, as in a kernel thread.
    pub abi: u64,
    /// One value for each bit of the mask.
    pub values: Vec<u64>,
}

/// A cost, as the hardware defines it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weight {
    /// `PERF_SAMPLE_WEIGHT`.
    Whole(u64),
    /// `PERF_SAMPLE_WEIGHT_STRUCT`.
    Parts(u32, u16, u16),
}

pub fn thread(bytes: &mut Bytes<'_>) -> Option<Thread> {
    Some(Thread { pid: bytes.u32()?, tid: bytes.u32()? })
}

impl Sample {
    /// `None` unless the fields fill `body` exactly.
    pub(super) fn decode(body: &[u8], event: &Attributes) -> Option<Self> {
        // For a sample without a branch stack the kernel writes a count of 0 and no index, while an
        // empty stack has its index. Only the record's size tells the two apart.
        Self::fields(body, event, true).or_else(|| Self::fields(body, event, false))
    }

    fn fields(body: &[u8], event: &Attributes, empty_has_index: bool) -> Option<Self> {
        let (mut bytes, has) = (Bytes(body), |field| event.has(field));
        let sample = Self {
            is_in_kernel: false,
            identifier: bytes.when(has(field::IDENTIFIER), Bytes::u64)?,
            ip: bytes.when(has(field::IP), Bytes::u64)?,
            thread: bytes.when(has(field::TID), thread)?,
            time: bytes.when(has(field::TIME), Bytes::u64)?,
            address: bytes.when(has(field::ADDR), Bytes::u64)?,
            id: bytes.when(has(field::ID), Bytes::u64)?,
            stream_id: bytes.when(has(field::STREAM_ID), Bytes::u64)?,
            cpu: bytes.when(has(field::CPU), Bytes::u64)?.map(|with_padding| with_padding as u32),
            period: bytes.when(has(field::PERIOD), Bytes::u64)?,
            read: bytes.when(has(field::READ), |bytes| read_values(bytes, event.read_format))?,
            call_chain: bytes
                .when(has(field::CALLCHAIN), |bytes| bytes.u64().and_then(|n| bytes.list(n, Bytes::u64)))?,
            raw: bytes.when(has(field::RAW), |bytes| bytes.u32().and_then(|n| bytes.take(n.into())))?.map(Vec::from),
            branches: bytes.when(has(field::BRANCH_STACK), |bytes| branches(bytes, event, empty_has_index))?,
            user_registers: bytes.when(has(field::REGS_USER), |bytes| registers(bytes, event.user_registers))?,
            user_stack: bytes.when(has(field::STACK_USER), user_stack)?,
            weight: bytes.when(has(field::WEIGHT | field::WEIGHT_STRUCT), |bytes| match has(field::WEIGHT) {
                true => bytes.u64().map(Weight::Whole),
                false => Some(Weight::Parts(bytes.u32()?, bytes.u16()?, bytes.u16()?)),
            })?,
            data_source: bytes.when(has(field::DATA_SRC), Bytes::u64)?,
            transaction: bytes.when(has(field::TRANSACTION), Bytes::u64)?,
            interrupt_registers: bytes
                .when(has(field::REGS_INTR), |bytes| registers(bytes, event.interrupt_registers))?,
            physical_address: bytes.when(has(field::PHYS_ADDR), Bytes::u64)?,
            cgroup: bytes.when(has(field::CGROUP), Bytes::u64)?,
            data_page_size: bytes.when(has(field::DATA_PAGE_SIZE), Bytes::u64)?,
            code_page_size: bytes.when(has(field::CODE_PAGE_SIZE), Bytes::u64)?,
            aux: bytes.when(has(field::AUX), |bytes| bytes.u64().and_then(|n| bytes.take(n)))?.map(Vec::from),
        };
        bytes.0.is_empty().then_some(sample)
    }
}

fn read_values(bytes: &mut Bytes<'_>, format: u64) -> Option<ReadValues> {
    let has = |part| format & part != 0;
    let (first, enabled, running) =
        (bytes.u64()?, bytes.when(has(READ_ENABLED), Bytes::u64)?, bytes.when(has(READ_RUNNING), Bytes::u64)?);
    let rest = |value, bytes: &mut Bytes<'_>| {
        Some(ReadValue {
            value,
            id: bytes.when(has(READ_ID), Bytes::u64)?,
            lost: bytes.when(has(READ_LOST), Bytes::u64)?,
        })
    };
    let values = match has(READ_GROUP) {
        true => bytes.list(first, |bytes| rest(bytes.u64()?, bytes))?,
        false => vec![rest(first, bytes)?],
    };
    Some(ReadValues { enabled, running, values })
}

fn branches(bytes: &mut Bytes<'_>, event: &Attributes, empty_has_index: bool) -> Option<Branches> {
    let (count, has) = (bytes.u64()?, |part| event.branch_sample_type & part != 0);
    Some(Branches {
        hardware_index: bytes.when(has(BRANCH_HW_INDEX) && (count > 0 || empty_has_index), Bytes::u64)?,
        entries: bytes
            .list(count, |bytes| Some(Branch { from: bytes.u64()?, to: bytes.u64()?, flags: bytes.u64()? }))?,
        counters: bytes.when(has(BRANCH_COUNTERS), |bytes| bytes.list(count, Bytes::u64))?,
    })
}

fn registers(bytes: &mut Bytes<'_>, mask: u64) -> Option<Registers> {
    let abi = bytes.u64()?;
    Some(Registers { abi, values: bytes.list(if abi == 0 { 0 } else { mask.count_ones().into() }, Bytes::u64)? })
}

/// An empty copy has no second size after it.
fn user_stack(bytes: &mut Bytes<'_>) -> Option<Vec<u8>> {
    let size = bytes.u64()?;
    let mut copy = Bytes(bytes.take(size)?);
    Some(copy.take(if size == 0 { 0 } else { bytes.u64()? })?.into())
}
