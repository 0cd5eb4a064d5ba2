//! The limits that only the runs support. A bound shows them, and no check passes on one.

use super::Limit;
use crate::analysis::LoopId;
use crate::execute::{Field, Values};
use crate::profile::PointerArgument;
use crate::units::{Bytes, Cycles};
use itertools::Itertools;

/// Something that other input could take beyond the runs and their allowance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObservedLimit {
    /// The trips of a loop that data ends.
    Loop {
        /// The loop.
        id: LoopId,
        /// Its limit.
        limit: Limit,
        /// What each trip beyond that adds to the launch, if that was worked out.
        further_trip: Option<Cycles>,
    },
    /// The range of an argument that differs between runs.
    Argument(Field, Values),
    /// The size of a buffer that differs between runs.
    Buffer(PointerArgument, Bytes),
}

impl ObservedLimit {
    /// Of the limits of several launch shapes, the highest of each loop, argument and buffer.
    pub(super) fn highest(all: Vec<Self>) -> Vec<Self> {
        let ranked = all.into_iter().map(|own| match own {
            Self::Loop { id, limit, .. } => ((0, id.index()), (limit.max, own)),
            Self::Argument(field, _) => ((1, field.index), (0, own)),
            Self::Buffer(pointer, bytes) => ((1, pointer.index), (bytes.0, own)),
        });
        let highest = ranked.into_grouping_map().max_by_key(|_, &(height, _)| height);
        highest.into_iter().sorted_unstable_by_key(|&(subject, _)| subject).map(|(_, (_, own))| own).collect()
    }
}
