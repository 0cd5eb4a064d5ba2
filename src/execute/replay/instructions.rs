//! Instructions that neither go to memory nor choose the next.

use super::code::Decoded;
use super::registers::{Given, Lanes, Registers, ZEROS};
use super::vector::{Vector, Width};
use crate::analysis::timing_operands;
use crate::cfg::{Kind, Opcode, Operation, Type};
use crate::execute::arithmetic::source_bits;
use crate::execute::collectives::{partner, vote};
use crate::execute::domain::Domain;
use crate::execute::interpreter::part_widths;
use crate::execute::state::{Mask, lanes};
use crate::execute::symbolic::{Approximations, Calculation};
use crate::execute::value::{Extension, Value, ones};
use crate::units::LANES;
use smallvec::SmallVec;
use std::cell::RefCell;

/// What an instruction needs is not known, and it can change the launch's time.
pub struct Unknown;

/// The lanes of a warp for which one instruction runs.
pub struct Running<'a> {
    pub registers: &'a mut Registers,
    pub given: &'a Given<'a>,
    pub decoded: &'a Decoded<'a>,
    pub mask: Mask,
}

impl Running<'_> {
    #[inline(always)]
    pub fn vector(&mut self, vector: &Vector) -> Result<(), Unknown> {
        let (mut sources, mut unknown): ([&Lanes; 3], _) = ([&ZEROS; 3], 0);
        for (numbers, &source) in sources.iter_mut().zip(&self.decoded.inputs) {
            let more;
            (*numbers, more) = self.registers.read(source, self.given);
            unknown |= more;
        }
        let mut results = ZEROS;
        if unknown & self.mask != 0 || !vector.run(sources, &mut results) {
            return self.lane_by_lane();
        }
        self.registers.write(self.decoded.destinations[0], &results, self.mask, 0);
        Ok(())
    }

    #[inline(never)]
    pub fn lane_by_lane(&mut self) -> Result<(), Unknown> {
        let Decoded { operation, inputs, destinations, .. } = self.decoded;
        let is_unknown = |&source| self.registers.read(source, self.given).1 & self.mask != 0;
        if inputs[..timing_operands(operation).len()].iter().any(is_unknown) {
            return Err(Unknown);
        }
        let mut all = SmallVec::<[_; 2]>::new();
        for index in 0..destinations.len() {
            let mut results = [None; LANES as usize];
            lanes(self.mask).for_each(|lane| results[lane] = self.result(lane, index));
            all.push(results);
        }
        destinations
            .iter()
            .zip(&all)
            .for_each(|(&place, results)| self.registers.write_each(place, results, self.mask));
        Ok(())
    }

    pub fn input(&self, index: usize, lane: usize) -> Option<u64> {
        self.registers.number(*self.decoded.inputs.get(index)?, self.given, lane)
    }

    /// What one lane gets in the destination number `index`.
    fn result(&self, lane: usize, index: usize) -> Option<u64> {
        let operation = self.decoded.operation;
        match operation.opcode {
            Opcode::Activemask => Some(self.mask.into()),
            Opcode::Vote => {
                let ballot = lanes(self.mask).map(|lane| Some((self.input(0, lane)? as Mask & 1) << lane));
                vote(operation, ballot.sum::<Option<_>>()?, self.mask).constant()
            }
            Opcode::Shfl => {
                let (partner, is_in_range) = partner(operation, lane, self.input(1, lane)?, self.input(2, lane)?);
                let received = || self.input(0, partner).filter(|_| self.mask >> partner & 1 == 1);
                if index == 0 { received() } else { Some(is_in_range.into()) }
            }
            opcode if opcode.is_pure() => {
                let sources: SmallVec<[_; 4]> =
                    (0..self.decoded.inputs.len()).map(|own| self.input(own, lane)).collect();
                calculate(operation, &sources, index)
            }
            _ => None,
        }
    }
}

/// What a pure instruction gives its destination number `index`, as a register holds that.
pub fn calculate(operation: &Operation, sources: &[Option<u64>], index: usize) -> Option<u64> {
    // No counter is ever opened, so it stays as it is.
    thread_local!(static DOMAIN: RefCell<Domain> = RefCell::new(Domain::new()));
    let (result_type, source_type) =
        operation.result_type.zip(operation.source_type).filter(|(a, b)| a.bits.max(b.bits) <= 64)?;
    if operation.opcode == Opcode::Mov && sources.len().max(operation.destinations().len()) > 1 {
        let (from, to) = part_widths(operation, source_type.bits)?;
        let parts = (0..).zip(sources).map(|(at, &part)| Some((part? & ones(from)) << (at * from)));
        return Some(parts.sum::<Option<u64>>()? >> (index as u8 * to) & ones(to));
    }
    let value = |(index, number): (usize, &Option<u64>)| {
        let bits = source_bits(operation, source_type, index);
        number.map_or(Value::unknown(bits), |number| Value::known(number, bits))
    };
    let sources: SmallVec<[Value; 4]> = sources.iter().enumerate().map(value).collect();
    let calculation = Calculation { operation, result_type, source_type, approximations: Approximations::Taken };
    let result = DOMAIN.with_borrow_mut(|domain| calculation.result(domain, &sources, index));
    let kind = if result.extension == Extension::Sign { Kind::Signed } else { Kind::Unsigned };
    Some(Width::new(Type { kind, bits: result.bits }).extended(result.constant()?))
}
