//! How addresses are dealt out to the channels and banks of DRAM and to the slices of L2.

use super::Options;
use super::options::number;
use crate::units::{Bytes, DeviceAddress};

/// The consecutive bytes that belong to one channel in every tested configuration, and in any other
/// that does not say.
const INTERLEAVE_BITS: u64 = 8;
/// Without a mapping of its own, the simulator counts rows from this bit of an address.
const LOWEST_ROW_BIT: u32 = 13;
/// No GPU has more channels, or more slices in a channel.
const MOST_PARTS: u64 = 1 << 10;

/// Where an address lies, before any hash.
#[derive(Clone, Copy, Debug)]
pub struct Location {
    /// The channel of DRAM.
    pub channel: u64,
    /// The slice of L2, counted through all channels.
    pub slice: u64,
    /// The bank within the channel.
    pub bank: u64,
    /// The row within the bank.
    pub row: u64,
    /// The address among those of the slice.
    pub(super) in_slice: u64,
}

/// The mapping of one GPU.
#[derive(Clone, Debug)]
pub struct Mapping {
    /// The channels of DRAM.
    pub channels: u64,
    /// The slices of L2.
    pub slices: u64,
    interleave: Bytes,
    /// The bits of an address within its channel that give the bank, ascending.
    bank_bits: Vec<u32>,
    /// The consecutive bytes that hold one row of each bank of every channel.
    row_span: Bytes,
    /// Whether a hash moves addresses to other slices than [`Self::locate`] gives.
    pub(super) is_hashed: bool,
    /// Whether consecutive bytes are dealt out evenly. A random mapping, or a hash that is taken
    /// modulo the number of slices, gives some slices up to twice their share.
    pub(super) is_even: bool,
}

impl Mapping {
    /// A mapping has a letter for each bit of an address. After `dramid@`, the channel's bits are not among them.
    pub(super) fn new(options: &Options) -> Self {
        let channels = options.number("gpgpu_n_mem").clamp(1, MOST_PARTS);
        let text = options.parsed("gpgpu_mem_addr_mapping", |text| Some(text.to_owned())).unwrap_or_default();
        let interleave = text.strip_prefix("dramid@").and_then(|rest| number(rest.split(';').next()?));
        let letters = text.rsplit(';').next().unwrap_or_default().chars().filter(char::is_ascii_alphanumeric);
        let bits_of = |letter: char| {
            let numbered = (0..u32::BITS).zip(letters.clone().rev());
            numbered.filter(move |(_, own)| own.eq_ignore_ascii_case(&letter)).map(|(bit, _)| bit)
        };
        let row_in_a_channel = 1 << bits_of('R').next().unwrap_or(LOWEST_ROW_BIT);
        let indexing = options.number("gpgpu_memory_partition_indexing");
        Self {
            channels,
            slices: channels * options.number("gpgpu_n_sub_partition_per_mchannel").clamp(1, MOST_PARTS),
            interleave: Bytes(1 << interleave.unwrap_or(INTERLEAVE_BITS).min(u32::BITS.into())),
            bank_bits: bits_of('B').collect(),
            row_span: Bytes(row_in_a_channel * if text.starts_with("dramid@") { channels } else { 1 }),
            is_hashed: indexing != 0,
            is_even: indexing == 0 || (indexing <= 2 && channels.is_power_of_two()),
        }
    }

    /// Where an address lies. A channel's slices take its banks in turn.
    pub fn locate(&self, DeviceAddress(address): DeviceAddress) -> Location {
        let (piece, within) = (address / self.interleave.0, address % self.interleave.0);
        let (channel, in_channel) = (piece % self.channels, piece / self.channels * self.interleave.0 + within);
        let bank = self.bank_bits.iter().rev().fold(0, |bank, bit| bank << 1 | in_channel >> bit & 1);
        let slices = self.slices / self.channels;
        let below = 1 << self.bank_bits.first().copied().unwrap_or(0);
        Location {
            channel,
            slice: channel * slices + bank % slices,
            bank,
            row: address / self.row_span.0,
            in_slice: in_channel / below / slices * below + in_channel % below,
        }
    }

    /// The time of the busiest of all slices or channels, given each one's without a hash: at most if
    /// `is_upper`, and else at least.
    ///
    /// A hash is there to spread strides that would meet, so it is taken to do no worse than none, but for
    /// its uneven shares. At best it spreads them evenly.
    pub fn busiest(&self, times: impl ExactSizeIterator<Item = f64>, is_upper: bool) -> f64 {
        let count = times.len() as f64;
        let (most, sum) = times.fold((0.0, 0.0), |(most, sum): (f64, f64), time| (most.max(time), sum + time));
        match (self.is_hashed, is_upper) {
            (false, _) => most,
            (true, true) => (self.imbalance() * most).min(sum),
            (true, false) => sum / count,
        }
    }

    fn imbalance(&self) -> f64 {
        if self.is_even { 1.0 } else { 2.0 }
    }

    /// The greatest share of some consecutive bytes that one slice of L2 gets.
    pub fn slice_share(&self, bytes: Bytes) -> f64 {
        (self.imbalance() * bytes.greatest_share(self.slices, self.interleave)).min(1.0)
    }

    /// The same for one channel of DRAM.
    pub fn channel_share(&self, bytes: Bytes) -> f64 {
        (self.slice_share(bytes) * (self.slices / self.channels) as f64).min(1.0)
    }

    /// The most rows that some consecutive bytes have in one bank.
    pub fn rows(&self, bytes: Bytes) -> u64 {
        bytes.0.div_ceil(self.row_span.0).saturating_add(1)
    }
}
