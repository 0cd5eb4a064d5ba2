//! Quantities and identifiers that must not be mixed up.

use serde::{Deserialize, Serialize};

/// Lanes in a warp, and so the most groups that one warp can split into.
pub const LANES: u64 = 32;

macro_rules! number {
    ($(#[$meta:meta])* $name:ident($inner:ty) as $format:literal) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize, schemars::JsonSchema)]
        $(#[$meta])*
        pub struct $name(pub $inner);

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, $format, self.0)
            }
        }
    };
}

number! {
    /// An instruction's address, as the simulator numbers them.
    Pc(u64) as "{:#x}"
}
number! {
    /// A time or a duration in core clock cycles.
    Cycles(u64) as "{}"
}
number! {
    /// A streaming multiprocessor.
    Sm(u16) as "{}"
}
number! {
    /// A hardware warp slot of one SM. Later thread blocks reuse it.
    Slot(u16) as "{}"
}

number! {
    /// A clock's frequency.
    Hertz(u64) as "{}"
}

number! {
    /// A size, or an offset.
    Bytes(u64) as "{}"
}
number! {
    /// A place in the GPU's memory.
    DeviceAddress(u64) as "{:#x}"
}
number! {
    /// A stream: 0 is the default one, and others count from 1 in order of first use.
    Stream(u32) as "{}"
}

/// Some lanes of a warp, but not none. Lane 0 is the lowest bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaneMask(pub std::num::NonZeroU32);

impl Cycles {
    /// The time from `earlier` to `self`, or zero if `earlier` is later.
    pub fn since(self, earlier: Self) -> Self {
        Self(self.0.saturating_sub(earlier.0))
    }

    /// The count in a type wide enough for sums and products of times.
    pub fn wide(self) -> u128 {
        self.0.into()
    }
}

impl Bytes {
    /// The greatest share of so many consecutive bytes that one of some `takers` gets, if each gets a
    /// `piece` in turn.
    pub fn greatest_share(self, takers: u64, piece: Self) -> f64 {
        let pieces = self.0 / takers.saturating_mul(piece.0).max(1) + 1;
        (pieces as f64 * piece.0 as f64 / self.0.max(1) as f64).min(1.0)
    }
}

/// Declares a `u32` index into an [`index_vec::IndexVec`].
macro_rules! id {
    ($(#[$meta:meta])* $name:ident) => {
        index_vec::define_index_type! {
            $(#[$meta])*
            pub struct $name = u32;
        }
    };
}
pub(crate) use id;

/// A run of consecutive IDs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span<I> {
    /// The first ID.
    pub start: I,
    /// One past the last ID.
    pub end: I,
}

impl<I: index_vec::Idx> Span<I> {
    /// The IDs in order.
    pub fn iter(self) -> impl DoubleEndedIterator<Item = I> + ExactSizeIterator + Clone {
        (self.start.index()..self.end.index()).map(I::from_usize)
    }

    /// The last ID. Spans of blocks, instructions and ipoints are never empty.
    pub fn last(self) -> I {
        I::from_usize(self.end.index() - 1)
    }

    /// How many IDs there are.
    pub fn count(self) -> usize {
        self.end.index() - self.start.index()
    }
}
