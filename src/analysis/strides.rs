//! How far apart the addresses of neighbouring lanes lie, which decides how many memory
//! transactions an access needs.

use super::Dataflow;
use super::ranges::IntegerType;
use crate::cfg::{Axis, InstructionId, Modifier, Opcode, Operand, Register, Space, Special};
use itertools::Itertools;

const FUEL: u32 = 200;

/// How the addresses of a warp's lanes lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The bytes between neighbours in a row of the thread block.
    pub stride: u64,
    /// Whether the address also depends on the row.
    pub by_row: bool,
}

/// The layout of a memory instruction's addresses. `None` if it depends on data, or cannot be
/// followed.
pub fn lane_layout(flow: &Dataflow<'_>, at: InstructionId) -> Option<Layout> {
    let address = flow[at].address()?;
    let mut walk = Walk { flow, open: Vec::new(), fuel: FUEL, by_row: false };
    let stride = walk.operand(address.base)?;
    Some(Layout { stride: stride.or_zero().unsigned_abs(), by_row: walk.by_row })
}

#[derive(Clone, Copy, PartialEq)]
enum Stride {
    Of(i64),
    /// That of a register which is being worked out: a loop moves it on by a uniform amount.
    Unchanged,
}

impl Stride {
    fn or_zero(self) -> i64 {
        if let Self::Of(stride) = self { stride } else { 0 }
    }
}

struct Walk<'a> {
    flow: &'a Dataflow<'a>,
    open: Vec<Register>,
    fuel: u32,
    by_row: bool,
}

impl Walk<'_> {
    fn operand(&mut self, operand: Operand) -> Option<Stride> {
        self.fuel = self.fuel.checked_sub(1)?;
        let Some(register) = operand.register().filter(|&register| !self.flow.writers[register].is_empty()) else {
            self.by_row |= matches!(operand, Operand::Special(Special::ThreadIndex(Axis::Y | Axis::Z)));
            return Some(Stride::Of(
                matches!(operand, Operand::Special(Special::ThreadIndex(Axis::X) | Special::Lane)).into(),
            ));
        };
        if self.open.contains(&register) {
            return Some(Stride::Unchanged);
        }
        self.open.push(register);
        let strides: Option<Vec<_>> = self.flow.writers[register].iter().map(|&writer| self.result(writer)).collect();
        self.open.pop();
        let known = strides?.into_iter().filter(|&stride| stride != Stride::Unchanged).dedup().at_most_one();
        Some(known.ok()?.unwrap_or(Stride::Unchanged))
    }

    fn result(&mut self, at: InstructionId) -> Option<Stride> {
        let operation = &self.flow[at];
        if operation.opcode == Opcode::Ld {
            return self.flow.loads_kernel_parameter(at).then_some(Stride::Of(0));
        }
        let sources = operation.inputs();
        let strides: Vec<Stride> = sources.iter().map(|&source| self.operand(source)).collect::<Option<_>>()?;
        let literal = |index: usize| i64::try_from(IntegerType::of(operation)?.literal(*sources.get(index)?)?).ok();
        let times = |a: i64| if a == 0 { Some(0) } else { a.checked_mul(literal(1)?) };
        use Stride::{Of, Unchanged};
        Some(match (operation.opcode, &strides[..]) {
            (_, all) if all.iter().all(|&stride| stride == Of(0)) && operation.space != Some(Space::Global) => Of(0),
            (Opcode::Mov | Opcode::Cvt | Opcode::Cvta, &[only])
            | (Opcode::Add | Opcode::Sub, &[only, Of(0)])
            | (Opcode::Add, &[Of(0), only]) => only,
            (Opcode::Add, &[Of(a), Of(b)]) => Of(a.checked_add(b)?),
            (Opcode::Sub, &[Of(a), Of(b)]) => Of(a.checked_sub(b)?),
            (Opcode::Mul, &[Of(a), Of(0)]) if !operation.has(Modifier::Hi) => Of(times(a)?),
            (Opcode::Mad, &[Of(0), Of(0), Unchanged]) => Unchanged,
            (Opcode::Mad, &[Of(a), Of(0), Of(c)]) => Of(times(a)?.checked_add(c)?),
            (Opcode::Shl, &[Of(a), Of(0)]) => Of(a.checked_mul(1_i64.checked_shl(literal(1)?.try_into().ok()?)?)?),
            _ => return None,
        })
    }
}
