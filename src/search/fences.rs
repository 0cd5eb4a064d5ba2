//! Where each access may go. A bound takes accesses to stay inside their own buffers, and so must a witness.

use crate::analysis::{Dataflow, Structure};
use crate::bound::{Root, access_roots};
use crate::cfg::{FunctionId, InstructionId, Space, VariableId};
use crate::execute::{Replayer, Touch};
use crate::profile::PointerArgument;
use crate::trace::{Buffer, LaunchRecord};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use std::ops::Range;

pub struct Fences {
    /// The generic addresses of the buffers and variables that an access can be an offset from.
    own: FxHashMap<InstructionId, Vec<Range<u64>>>,
    /// Those of all buffers and variables, ascending, for an access that could be in any.
    all: Vec<Range<u64>>,
}

fn extent(Buffer { address, bytes }: Buffer) -> Range<u64> {
    address.0..address.0.saturating_add(bytes.0)
}

impl Fences {
    pub fn new(
        structure: &Structure,
        replayer: &Replayer<'_>,
        flows: &[Dataflow<'_>],
        record: &LaunchRecord,
        buffers: &[Buffer],
    ) -> Self {
        let behind = |pointer: PointerArgument| {
            let pointers = &record.arguments.get(pointer.index)?.pointers;
            Some(extent(pointers.iter().find(|own| own.at == pointer.offset)?.buffer))
        };
        let variable = |function: FunctionId, id: VariableId| {
            let own = &structure.program.functions[function].names.variables[id];
            let bytes = own.bytes.or((own.space == Some(Space::Shared)).then_some(record.shared.0))?;
            replayer.address_of(function, id).map(|start| start.0..start.0.saturating_add(bytes))
        };
        let of_root = |root: &Root| match *root {
            Root::Argument(pointer) => behind(pointer),
            Root::Variable(function, id) => variable(function, id),
            Root::Local | Root::Parameters | Root::Anything => None,
        };
        let rooted = flows.iter().flat_map(|flow| access_roots(flow, |pointer| behind(pointer).is_some()));
        let variables =
            flows.iter().flat_map(|flow| flow.names().variables.indices().filter_map(|id| variable(flow.function, id)));
        Self {
            // A null pointer leads to no buffer, and so allows nothing.
            own: rooted.map(|(id, roots)| (id, roots.iter().filter_map(of_root).collect())).collect(),
            all: buffers
                .iter()
                .copied()
                .map(extent)
                .chain(variables)
                .sorted_by_key(|own| (own.start, own.end))
                .collect(),
        }
    }

    /// What an access can be an offset from, unless that is anything.
    pub fn of(&self, id: InstructionId) -> Option<&[Range<u64>]> {
        self.own.get(&id).map(Vec::as_slice)
    }

    /// Whether all lanes of an access are aligned, and inside what they may reach.
    pub fn allow(&self, id: InstructionId, touch: &Touch) -> bool {
        let own = self.of(id);
        touch.targets.iter().filter(|(space, _)| *space != Space::Param).all(|&(_, address)| {
            let holds =
                |range: &Range<u64>| range.start <= address.0 && address.0.saturating_add(touch.bytes) <= range.end;
            let nearest = || self.all[..self.all.partition_point(|range| range.start <= address.0)].last();
            address.0.is_multiple_of(touch.bytes)
                && own.map_or_else(|| nearest().is_some_and(holds), |own| own.iter().any(holds))
        })
    }
}
