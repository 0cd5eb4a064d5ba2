//! Which branches can split a warp.
//!
//! A register is uniform if all lanes that run together hold the same value in it. That is so for
//! values that only kernel parameters, block indices and constants have an influence on. Everything
//! else varies, and `bra.uni` is not believed.

use super::influence::Influence;
use super::{Dataflow, Structure};
use crate::cfg::{BlockId, InstructionId, Opcode, Operand, Register, Space, Special};
use rustc_hash::FxHashSet;

/// The blocks of a function whose last instruction may send the lanes of a warp different ways.
pub fn divergent_branches(structure: &Structure, flow: &Dataflow<'_>) -> FxHashSet<BlockId> {
    let varies =
        |id: InstructionId| is_loaded(flow, id) || flow[id].inputs().iter().any(|&input| differs_by_lane(input));
    let is_source =
        |register: Register| flow.is_set_elsewhere(register) || flow.writers[register].iter().any(|&id| varies(id));
    Influence::on_branches(structure, flow, is_source).branches
}

fn differs_by_lane(operand: Operand) -> bool {
    matches!(operand, Operand::Special(Special::ThreadIndex(_) | Special::Lane))
}

/// Whether lanes with equal operands may still get different results.
fn is_loaded(flow: &Dataflow<'_>, id: InstructionId) -> bool {
    let operation = &flow[id];
    let is_fixed_load =
        flow.loads_kernel_parameter(id) || (operation.opcode, operation.space) == (Opcode::Ld, Some(Space::Const));
    // Each thread has local memory of its own, at an address of its own.
    !(is_fixed_load || operation.opcode.is_pure()) || operation.space == Some(Space::Local)
}
