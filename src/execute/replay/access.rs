//! Loads, stores and atomics.

use super::instructions::{Running, Unknown};
use super::memory::{Contents, updated};
use super::registers::{Lanes, ZEROS};
use super::vector::Width;
use crate::cfg::{Kind, Opcode, Space, Type};
use crate::execute::Launch;
use crate::execute::addresses::{PARAMETER_STRIDE, space_at, window};
use crate::execute::state::{Mask, lanes};
use crate::execute::transactions::of_known_addresses;
use crate::units::{DeviceAddress, LANES};
use itertools::Itertools;
use smallvec::SmallVec;

/// The lanes' copies of so many bytes of local memory lie side by side. No element is larger.
const LOCAL_PIECE: u64 = 8;

/// The lanes' accesses in one execution of an instruction.
#[derive(Clone, Debug, Default)]
pub struct Touch {
    /// The memory and the generic address of each active lane.
    pub targets: Vec<(Space, DeviceAddress)>,
    /// How much each moves.
    pub bytes: u64,
    is_atomic: bool,
}

impl Touch {
    /// The sectors that they need, or the turns at the fullest bank of shared memory.
    pub fn transactions(&self) -> u64 {
        let mut sorted: SmallVec<[u64; LANES as usize]> = self.targets.iter().map(|(_, address)| address.0).collect();
        sorted.sort_unstable();
        let space = self.targets.iter().map(|&(space, _)| space).all_equal_value().ok();
        of_known_addresses(space, &sorted, self.bytes, self.is_atomic)
    }
}

/// The memories of the thread block that is running, by generic address.
pub struct Memories<'a> {
    global: &'a mut Contents,
    parameters: Contents,
    shared: Contents,
}

impl<'a> Memories<'a> {
    pub fn new(global: &'a mut Contents, launch: &Launch) -> Self {
        let mut parameters = Contents::default();
        for (field, values) in &launch.arguments {
            let address = DeviceAddress(window(Space::Param) + field.index as u64 * PARAMETER_STRIDE + field.offset.0);
            parameters.write(address, &values.min.to_le_bytes()[..field.bytes.0.min(8) as usize]);
        }
        Self { global, parameters, shared: Contents::default() }
    }

    pub fn start_block(&mut self) {
        self.shared = Contents::default();
    }
}

/// Where one lane's copy of a generic address in local memory lies.
pub fn in_local(address: u64, lane: usize) -> u64 {
    let offset = address.wrapping_sub(window(Space::Local));
    (offset / LOCAL_PIECE).wrapping_mul(LANES).wrapping_add(lane as u64).wrapping_mul(LOCAL_PIECE)
        + offset % LOCAL_PIECE
}

impl Running<'_> {
    /// An access to a `space`, or to those of its generic addresses. `local` is the warp's own memory.
    #[inline(never)]
    pub fn access(
        &mut self,
        space: Option<Space>,
        (memories, local): (&mut Memories<'_>, &mut Contents),
        touch: &mut Touch,
    ) -> Result<(), Unknown> {
        let operation = self.decoded.operation;
        let (address, element) = operation.address().zip(operation.source_type).ok_or(Unknown)?;
        let (bases, unknown) = self.registers.read(self.decoded.inputs[0], self.given);
        if unknown & self.mask != 0 {
            return Err(Unknown);
        }
        // Addresses in these may be held in 32 bits, and then wrap there.
        let width = if matches!(space, None | Some(Space::Global)) { u64::MAX } else { u32::MAX.into() };
        let start = space.map_or(0, window);
        let addresses: Lanes =
            std::array::from_fn(|lane| start + (bases[lane].wrapping_add_signed(address.offset) & width));
        let space_of = |lane: usize| space.unwrap_or_else(|| space_at(addresses[lane]));
        let target = |lane: usize| (space_of(lane), DeviceAddress(addresses[lane]));
        match space {
            Some(space) if self.mask == Mask::MAX => {
                touch.targets.extend(addresses.iter().map(|&own| (space, DeviceAddress(own))))
            }
            _ => touch.targets.extend(lanes(self.mask).map(target)),
        }
        let elements = if operation.opcode == Opcode::St { operation.sources() } else { operation.destinations() };
        (touch.bytes, touch.is_atomic) = (element.bytes() * elements.len().max(1) as u64, operation.blocks_warp());

        let mut left = self.mask;
        while let Some(own) = lanes(left).next().map(space_of) {
            let is_there = |&lane: &usize| space_of(lane) == own;
            let mask = if space.is_some() { left } else { lanes(left).filter(is_there).map(|lane| 1 << lane).sum() };
            left &= !mask;
            let contents = match own {
                Space::Global | Space::Const => &mut *memories.global,
                Space::Param => &mut memories.parameters,
                Space::Shared => &mut memories.shared,
                Space::Local => &mut *local,
            };
            for index in 0..elements.len().max(1) {
                let mut places = addresses;
                places.iter_mut().for_each(|place| *place = place.wrapping_add(index as u64 * element.bytes()));
                if own == Space::Local {
                    places = std::array::from_fn(|lane| in_local(places[lane], lane));
                }
                self.move_element(contents, &places, mask, index, element)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn move_element(
        &mut self,
        contents: &mut Contents,
        places: &Lanes,
        mask: Mask,
        index: usize,
        element: Type,
    ) -> Result<(), Unknown> {
        let (operation, bytes) = (self.decoded.operation, element.bytes());
        let destination = self.decoded.destinations.get(index).copied().flatten();
        let mut numbers = ZEROS;
        match operation.opcode {
            Opcode::Ld if !(8..=64).contains(&element.bits) => self.registers.write(destination, &numbers, mask, mask),
            _ if !(8..=64).contains(&element.bits) => return Err(Unknown),
            Opcode::Ld => {
                contents.gather(places, mask, &mut numbers);
                let width = Width::new(element);
                numbers.iter_mut().for_each(|number| *number = width.extended(*number));
                // GPGPU-Sim does not always extend the sign of a narrow load.
                let in_doubt = if element.kind == Kind::Signed && element.bits < 32 { mask } else { 0 };
                let negative = lanes(in_doubt).map(|lane| ((numbers[lane] >> 63) as Mask) << lane).sum();
                self.registers.write(destination, &numbers, mask, negative);
            }
            Opcode::St => {
                let source = *self.decoded.inputs.get(1 + index).ok_or(Unknown)?;
                let (numbers, unknown) = self.registers.read(source, self.given);
                if unknown & mask != 0 {
                    return Err(Unknown);
                }
                contents.scatter(places, mask, numbers, bytes as usize);
            }
            _ => {
                let all_bits = crate::execute::value::ones(element.bits);
                for lane in lanes(mask) {
                    let operands = (1..self.decoded.inputs.len()).map(|own| Some(self.input(own, lane)? & all_bits));
                    let operands: SmallVec<[u64; 2]> = operands.collect::<Option<_>>().ok_or(Unknown)?;
                    numbers[lane] = contents.number(DeviceAddress(places[lane]), bytes);
                    let new = updated(operation, element, numbers[lane], &operands).ok_or(Unknown)?;
                    contents.write(DeviceAddress(places[lane]), &new.to_le_bytes()[..bytes as usize]);
                }
                self.registers.write(destination, &numbers, mask, 0);
            }
        }
        Ok(())
    }
}
