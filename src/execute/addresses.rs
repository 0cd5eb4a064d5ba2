//! Where variables lie.
//!
//! Each space has a window in the generic address space. The places are this module's own: a GPU
//! may choose others, and only alignment and distances within one variable carry over.

use crate::cfg::{FunctionId, Owner, Program, Space, VariableId};
use rustc_hash::FxHashMap;

const WINDOW_BYTES: u64 = 1 << 40;
/// The first window lies above any buffer.
const FIRST_WINDOW: u64 = 0x7000_0000_0000;
/// The global space has a window too, for its variables.
const SPACES: [Space; 5] = [Space::Shared, Space::Local, Space::Const, Space::Param, Space::Global];
/// Variables start at a multiple of this, which is the most that any access needs.
const ALIGNMENT: u64 = 256;
/// A kernel's parameter number `n` starts at `n` times this.
pub const PARAMETER_STRIDE: u64 = 1 << 20;

/// What is added to an address in a space to make it a generic one.
pub fn window(space: Space) -> u64 {
    if space == Space::Global { 0 } else { start_of(space) }
}

fn start_of(space: Space) -> u64 {
    FIRST_WINDOW + WINDOW_BYTES * SPACES.iter().take_while(|&&own| own != space).count() as u64
}

/// The space that a generic address lies in.
pub fn space_at(generic: u64) -> Space {
    let index = generic.checked_sub(FIRST_WINDOW).map(|offset| offset / WINDOW_BYTES);
    index.and_then(|index| SPACES.get(usize::try_from(index).ok()?)).copied().unwrap_or(Space::Global)
}

/// The address of each variable within its space. A call's parameters lie in local memory.
pub struct Addresses(FxHashMap<(FunctionId, VariableId), u64>);

impl Addresses {
    pub fn new(program: &Program, kernel: FunctionId, functions: &[FunctionId]) -> Self {
        let mut ends = FxHashMap::from_iter([(Space::Global, start_of(Space::Global))]);
        let (mut addresses, mut by_name, mut dynamic) = (FxHashMap::default(), FxHashMap::default(), Vec::new());
        for &function in functions {
            for (id, variable) in program.functions[function].names.variables.iter_enumerated() {
                let mut allocate = |space, bytes: u64| {
                    let end: &mut u64 = ends.entry(space).or_default();
                    std::mem::replace(end, *end + bytes.clamp(1, u32::MAX.into()).next_multiple_of(ALIGNMENT))
                };
                let address = match (variable.owner, variable.space, variable.bytes) {
                    (Owner::Caller(Some(index)), ..) if function == kernel => {
                        (index as u64).wrapping_mul(PARAMETER_STRIDE)
                    }
                    (_, Some(Space::Shared), None) => {
                        dynamic.push((function, id));
                        continue;
                    }
                    (_, Some(Space::Param), Some(bytes)) => allocate(Space::Local, bytes),
                    (Owner::Module, Some(space), Some(bytes)) => {
                        *by_name.entry(&variable.name).or_insert_with(|| allocate(space, bytes))
                    }
                    (_, Some(space), Some(bytes)) => allocate(space, bytes),
                    _ => continue,
                };
                addresses.insert((function, id), address);
            }
        }
        // Shared arrays without a size all name the launch's dynamic shared memory.
        let after_static = ends.get(&Space::Shared).copied().unwrap_or(0);
        addresses.extend(dynamic.into_iter().map(|variable| (variable, after_static)));
        Self(addresses)
    }

    /// A dump declares no variables, so theirs are unknown.
    pub fn of(&self, function: FunctionId, variable: VariableId) -> Option<u64> {
        self.0.get(&(function, variable)).copied()
    }
}
