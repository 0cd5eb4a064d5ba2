//! How far apart the addresses of neighbouring lanes lie, which decides how many memory
//! transactions an access needs.
//!
//! A stride says nothing of where the first lane's address lies, and so holds for any data: lanes that
//! load from one address get one value.

use super::ranges::IntegerType;
use super::{Dataflow, Influence, Structure};
use crate::cfg::{Axis, BlockId, InstructionId, Modifier, Opcode, Operand, Register, Space, Special};
use crate::units::LANES;
use index_vec::IndexVec;
use itertools::Itertools;

/// How many operands are looked at for one address.
const FUEL: u32 = 200;

/// How the addresses of a warp's lanes lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The bytes between neighbours in a row of the thread block.
    pub stride: u64,
    /// Whether the address also depends on the row.
    pub by_row: bool,
}

/// The strides of one function's addresses.
pub struct Strides<'a> {
    flow: &'a Dataflow<'a>,
    /// Whether lanes that have rejoined can hold a register from different ways or iterations.
    is_mixed: IndexVec<Register, bool>,
    /// Whether rows are a multiple of 32 threads wide, and the grid has fewer than 2^31 threads across.
    has_whole_rows: bool,
}

impl<'a> Strides<'a> {
    /// `splits` are the branches that can split a warp.
    pub fn new(structure: &Structure, flow: &'a Dataflow<'a>, splits: &[BlockId], has_whole_rows: bool) -> Self {
        Self { flow, is_mixed: Influence::of_splits(structure, flow, splits).registers, has_whole_rows }
    }

    /// The layout of a memory instruction's addresses, if it has one that can be followed.
    pub fn layout(&self, at: InstructionId) -> Option<Layout> {
        let mut walk = Walk { strides: self, open: Vec::new(), fuel: FUEL, by_row: false };
        match walk.operand(self.flow[at].address()?.base)? {
            Stride::Of(stride) => Some(Layout { stride: stride.unsigned_abs(), by_row: walk.by_row }),
            Stride::SameAs(_) => None,
        }
    }

    /// The one unguarded instruction of integer arithmetic that gives an operand, with its sources.
    fn definition(&self, operand: Operand) -> Option<(Opcode, &[Operand])> {
        let writer = &self.flow[*self.flow.writers[operand.register()?].iter().exactly_one().ok()?];
        let is_plain = writer.guard.is_none() && writer.destinations().len() == 1 && !writer.has(Modifier::Hi);
        IntegerType::of(writer).filter(|_| is_plain).map(|_| (writer.opcode, writer.sources()))
    }

    /// What an operand is a copy of.
    fn original(&self, operand: Operand) -> Operand {
        if let Some((Opcode::Mov, &[source])) = self.definition(operand) { source } else { operand }
    }

    /// The value of a literal, or of a sum of two such as `WARP_SZ - 1`.
    fn constant(&self, operand: Operand) -> Option<u64> {
        let literal = |operand| if let Operand::Constant(value) = self.original(operand) { Some(value) } else { None };
        match self.definition(operand) {
            Some((Opcode::Add, &[a, b])) => Some(literal(a)?.wrapping_add(literal(b)?)),
            _ => literal(operand),
        }
    }

    /// Whether an operand is a thread's number in its thread block or its grid. That is not negative, and
    /// is a multiple of 32 in a warp's first lane.
    fn is_thread_number(&self, operand: Operand) -> bool {
        let is = |operand, special| self.original(operand) == Operand::Special(special);
        let is_index = |operand| is(operand, Special::ThreadIndex(Axis::X));
        let is_width = |operand| is(operand, Special::BlockSize(Axis::X));
        let is_block = |operand| is(operand, Special::BlockIndex(Axis::X));
        let is_in_grid = |operand| match self.definition(operand) {
            Some((Opcode::Mad, &[a, b, c])) => {
                is_index(c) && ((is_block(a) && is_width(b)) || (is_width(a) && is_block(b)))
            }
            _ => false,
        };
        let is_plain = |operand| is_index(operand) || is_in_grid(operand);
        // Before it divides with a sign, the compiler adds something that is 0 unless the number is negative.
        let is_sign = |operand| matches!(self.definition(operand), Some((Opcode::Shr, &[of, Operand::Constant(31)])) if is_plain(of));
        let is_rounding = |operand| matches!(self.definition(operand), Some((Opcode::Shr, &[of, _])) if is_sign(of));
        let is_rounded =
            matches!(self.definition(operand), Some((Opcode::Add, &[a, b])) if is_plain(a) && is_rounding(b));
        self.has_whole_rows && (is_plain(operand) || is_rounded)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Stride {
    Of(i64),
    /// That of a register which is being worked out: a loop moves it on by a uniform amount.
    SameAs(Register),
}

struct Walk<'a> {
    strides: &'a Strides<'a>,
    open: Vec<Register>,
    fuel: u32,
    by_row: bool,
}

impl Walk<'_> {
    fn operand(&mut self, operand: Operand) -> Option<Stride> {
        self.fuel = self.fuel.checked_sub(1)?;
        match operand {
            Operand::Register(register) | Operand::Not(register) => self.register(register),
            Operand::Special(Special::ThreadIndex(Axis::X) | Special::Lane) => Some(Stride::Of(1)),
            Operand::Special(Special::ThreadIndex(_)) => {
                self.by_row = true;
                Some(Stride::Of(0))
            }
            Operand::Special(_) | Operand::Constant(_) | Operand::Variable(_) => Some(Stride::Of(0)),
            Operand::Other => None,
        }
    }

    fn register(&mut self, register: Register) -> Option<Stride> {
        let Strides { flow, is_mixed, .. } = self.strides;
        if is_mixed[register] {
            return None;
        }
        if self.open.contains(&register) {
            return Some(Stride::SameAs(register));
        }
        self.open.push(register);
        let strides: Option<Vec<_>> = flow.writers[register].iter().map(|&writer| self.result(writer)).collect();
        self.open.pop();
        strides?.into_iter().filter(|&stride| stride != Stride::SameAs(register)).dedup().exactly_one().ok()
    }

    fn result(&mut self, at: InstructionId) -> Option<Stride> {
        use Stride::{Of, SameAs};
        let (flow, operation) = (self.strides.flow, &self.strides.flow[at]);
        if let Some(guard) = operation.guard {
            self.register(guard.register).filter(|&stride| stride == Of(0))?;
        }
        if operation.opcode == Opcode::Ld {
            let is_common = matches!(operation.space, Some(Space::Global | Space::Const | Space::Shared));
            let is_uniform =
                (is_common || flow.loads_kernel_parameter(at)) && self.operand(operation.address()?.base)? == Of(0);
            return is_uniform.then_some(Of(0));
        }
        if let Some(stride) = self.part_of_the_thread_index(at) {
            return Some(Of(stride));
        }
        let sources = operation.inputs();
        let strides: Vec<Stride> = sources.iter().map(|&source| self.operand(source)).collect::<Option<_>>()?;
        if strides.iter().all(|&stride| stride == Of(0)) {
            return operation.opcode.is_pure().then_some(Of(0));
        }
        let integer = IntegerType::of(operation).filter(|_| operation.destinations().len() == 1)?;
        let literal = || i64::try_from(integer.literal(*sources.get(1)?)?).ok();
        let times = |a: i64| if a == 0 { Some(0) } else { a.checked_mul(literal()?) };
        let is_low = !operation.has(Modifier::Hi);
        Some(match (operation.opcode, &strides[..]) {
            (Opcode::Mov | Opcode::Cvt | Opcode::Cvta, &[only])
            | (Opcode::Add | Opcode::Sub, &[only, Of(0)])
            | (Opcode::Add, &[Of(0), only])
            | (Opcode::Mad, &[Of(0), Of(0), only @ SameAs(_)]) => only,
            (Opcode::Add, &[Of(a), Of(b)]) => Of(a.checked_add(b)?),
            (Opcode::Sub, &[Of(a), Of(b)]) => Of(a.checked_sub(b)?),
            (Opcode::Mul, &[Of(a), Of(0)]) if is_low => Of(times(a)?),
            (Opcode::Mad, &[Of(a), Of(0), Of(c)]) if is_low => Of(times(a)?.checked_add(c)?),
            (Opcode::Shl, &[Of(a), Of(0)]) => Of(a.checked_mul(1_i64.checked_shl(literal()?.try_into().ok()?)?)?),
            _ => return None,
        })
    }

    /// The stride of a warp's number, as in `threadIdx.x / 32`, or of a lane's, as in `threadIdx.x & 31`.
    fn part_of_the_thread_index(&self, at: InstructionId) -> Option<i64> {
        let (strides, operation) = (self.strides, &self.strides.flow[at]);
        let constant = match *operation.sources() {
            [number, other] if strides.is_thread_number(number) => strides.constant(other)?,
            [other, number] if operation.opcode == Opcode::And && strides.is_thread_number(number) => {
                strides.constant(other)?
            }
            _ => return None,
        };
        match (operation.opcode, constant % LANES) {
            (Opcode::And, low) if low == LANES - 1 => Some(1),
            (Opcode::Rem, 0) => Some(1),
            (Opcode::And | Opcode::Div, 0) => Some(0),
            (Opcode::Shr, _) if constant >= LANES.ilog2().into() => Some(0),
            _ => None,
        }
    }
}
