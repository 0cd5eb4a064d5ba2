//! The registers and private memory of a warp's threads.
//!
//! States are copied at every branch that data decides, so they share what neither has written.

use super::domain::Domain;
use super::value::{Value, ones};
use crate::units::{LANES, id};
use index_vec::{IndexVec, index_vec};
use std::collections::BTreeMap;
use std::rc::Rc;

/// Some lanes of a warp. Lane 0 is the lowest bit.
pub type Mask = u32;

/// One value for each lane.
pub type Lanes = [Value; LANES as usize];

/// The lanes of a mask, ascending.
pub fn lanes(mut mask: Mask) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros())?;
        mask &= mask - 1;
        Some(lane as usize)
    })
}

id! {
    /// A register that outlives its ipoint, or a loop's count of iterations.
    KeptId
}

/// Some bytes of private memory that were stored together: their address, and how many they are.
type Cell = (u64, u8);

/// The most bytes of one cell.
const CELL_BYTES: u64 = 8;

#[derive(Clone)]
pub struct State {
    kept: IndexVec<KeptId, Rc<Lanes>>,
    /// Local memory and the parameters of calls. For one lane, cells that hold something never overlap.
    cells: BTreeMap<Cell, Rc<Lanes>>,
}

fn empty(bytes: u8) -> Value {
    Value::unknown(8 * bytes)
}

impl State {
    pub fn new(registers: usize, initial: Value) -> Self {
        Self { kept: index_vec![Rc::new([initial; LANES as usize]); registers], cells: BTreeMap::new() }
    }

    pub fn register(&self, id: KeptId) -> &Lanes {
        &self.kept[id]
    }

    pub fn register_mut(&mut self, id: KeptId) -> &mut Lanes {
        Rc::make_mut(&mut self.kept[id])
    }

    fn cell_mut(&mut self, cell: Cell) -> &mut Lanes {
        Rc::make_mut(self.cells.entry(cell).or_insert_with(|| Rc::new([empty(cell.1); LANES as usize])))
    }

    /// The cells in which a lane holds some of these bytes.
    fn overlapping(&self, lane: usize, (address, bytes): Cell) -> impl Iterator<Item = (Cell, Value)> {
        let near =
            self.cells.range((address.saturating_sub(CELL_BYTES - 1), 0)..(address.saturating_add(bytes.into()), 0));
        let values = near.map(move |(&cell, lanes)| (cell, lanes[lane]));
        values.filter(move |&((start, length), value)| {
            start.saturating_add(length.into()) > address && !value.is_anything()
        })
    }

    pub fn load(&self, lane: usize, address: u64, bytes: u8) -> Value {
        let (mut number, mut found) = (0_u128, 0);
        for ((start, length), value) in self.overlapping(lane, (address, bytes)) {
            if (start, length) == (address, bytes) {
                return value;
            }
            // Eight bytes below the address leave room for a cell that starts before it.
            let shift = 8 * (start + CELL_BYTES - address);
            let place = |bits: u64| u128::from(bits).checked_shl(shift as u32).unwrap_or(0) >> (8 * CELL_BYTES);
            if let Some(part) = value.constant() {
                (number, found) = (number | place(part), found | place(ones(8 * length)));
            }
        }
        let wanted = u128::from(ones(8 * bytes));
        if found & wanted == wanted { Value::known(number as u64, 8 * bytes) } else { empty(bytes) }
    }

    pub fn store(&mut self, lane: usize, address: u64, value: Value) {
        let own = (address, value.bits / 8);
        let others: Vec<_> = self.overlapping(lane, own).filter(|&(cell, _)| cell != own).collect();
        for ((start, length), old) in others {
            self.cell_mut((start, length))[lane] = empty(length);
            // The bytes that stay become cells of their own.
            for offset in (0..u64::from(length)).filter(|offset| (start + offset).wrapping_sub(address) >= own.1.into())
            {
                self.cell_mut((start + offset, 1))[lane] =
                    old.constant().map_or(empty(1), |old| Value::known(old >> (8 * offset), 8));
            }
        }
        self.cell_mut(own)[lane] = value;
    }

    /// Forgets what some lanes hold in the cells that start in a range of addresses.
    pub fn forget(&mut self, mask: Mask, addresses: std::ops::Range<u64>) {
        for (&(_, bytes), values) in self.cells.range_mut((addresses.start, 0)..(addresses.end, 0)) {
            let values = Rc::make_mut(values);
            lanes(mask).for_each(|lane| values[lane] = empty(bytes));
        }
    }

    /// Copies some lanes' cells from one variable to another.
    pub fn copy(&mut self, mask: Mask, from: u64, to: u64, bytes: u64) {
        self.forget(mask, to..to + bytes);
        let cells: Vec<_> =
            self.cells.range((from, 0)..(from + bytes, 0)).map(|(&cell, values)| (cell, values.clone())).collect();
        for ((address, length), values) in cells {
            let own = self.cell_mut((address - from + to, length));
            lanes(mask).for_each(|lane| own[lane] = values[lane]);
        }
    }

    /// Changes each value of some lanes that differs in `other`, given both.
    pub fn combine(&mut self, other: &Self, mask: Mask, mut change: impl FnMut(usize, Value, Value) -> Value) {
        let mut one = |own: &mut Rc<Lanes>, other: &Lanes| {
            for lane in lanes(if std::ptr::eq(&**own, other) { 0 } else { mask }) {
                let value = if own[lane] == other[lane] { own[lane] } else { change(lane, own[lane], other[lane]) };
                if value != own[lane] {
                    Rc::make_mut(own)[lane] = value;
                }
            }
        };
        self.kept.iter_mut().zip(&other.kept).for_each(|(own, other)| one(own, other));
        for &cell in other.cells.keys() {
            self.cells.entry(cell).or_insert_with(|| Rc::new([empty(cell.1); LANES as usize]));
        }
        for (cell, own) in &mut self.cells {
            match other.cells.get(cell) {
                Some(other) => one(own, other),
                None => one(own, &[empty(cell.1); LANES as usize]),
            }
        }
    }

    /// Changes each value of some lanes that a counter moves.
    pub fn change_moving(&mut self, mask: Mask, mut change: impl FnMut(Value) -> Value) {
        for own in self.kept.iter_mut().chain(self.cells.values_mut()) {
            let moving: Mask = (0..).zip(own.iter()).map(|(lane, value)| Mask::from(value.moves()) << lane).sum();
            for lane in lanes(mask & moving) {
                let value = change(own[lane]);
                if value != own[lane] {
                    Rc::make_mut(own)[lane] = value;
                }
            }
        }
    }

    /// About how much work a copy or a comparison of it is, in instructions.
    pub fn weight(&self) -> u64 {
        (self.kept.len() + self.cells.len()) as u64 / 64
    }
}

/// Lanes that may be at one place in the code, with what they hold if they are.
#[derive(Clone)]
pub struct Group {
    pub mask: Mask,
    pub state: State,
}

impl Group {
    /// Takes in lanes that have come to the same place by another way.
    pub fn merge(&mut self, other: &Self, domain: &mut Domain) {
        let mask = self.mask;
        let merged = |lane: usize, own, other| if mask >> lane & 1 == 1 { domain.join(own, other) } else { other };
        self.state.combine(&other.state, other.mask, merged);
        self.mask |= other.mask;
    }
}
