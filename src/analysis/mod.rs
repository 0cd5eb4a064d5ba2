//! The structure of a [`Program`]: dominators, loops, the ipoint graph, and what its instructions
//! prove about branches and trip counts. No I/O.
//!
//! Every table covers the whole program and is indexed by its IDs. A block that the entry cannot
//! reach has no dominator and is in no loop; one that cannot reach the exit has no post-dominator.

mod dataflow;
mod dependence;
mod divergence;
mod dominators;
mod influence;
mod ipg;
mod loops;
mod origins;
mod pointers;
mod ranges;
mod regrouping;
mod strides;
mod trips;
mod uniformity;
mod unrolling;

pub use dataflow::Dataflow;
pub use dependence::{Dependence, timing_operands};
pub use divergence::{Divergence, Junction};
pub use dominators::{Dominators, Rejoin};
pub use influence::Influence;
pub use ipg::{Edge, EdgeKind, Ipg, Ipoint, IpointId, Move};
pub use loops::{Loop, LoopForest, LoopId};
pub use origins::{Origin, Origins};
pub use regrouping::{Regrouping, regrouping};
pub use strides::{Layout, Strides};
pub use trips::{MEANINGFUL_TRIPS, Proof, prove_trips};
pub use uniformity::divergent_branches;
pub use unrolling::Unrolled;

use crate::cfg::{BlockId, CfgError, FunctionId, Program};
use index_vec::{IndexVec, index_vec};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::sync::OnceLock;

/// A program with all its graphs.
#[derive(Debug)]
pub struct Structure {
    /// The code.
    pub program: Program,
    /// The blocks that can run just before each block, unreachable ones left out.
    pub predecessors: Predecessors,
    /// The dominator and post-dominator trees.
    pub dominators: Dominators,
    /// The loop nests.
    pub loops: LoopForest,
    /// Where a warp can switch from one group of lanes to another.
    pub divergence: Divergence,
    /// The ipoints.
    pub ipg: Ipg,
    dependence: IndexVec<FunctionId, OnceLock<Dependence>>,
    unrolled: IndexVec<FunctionId, OnceLock<FxHashMap<LoopId, Unrolled>>>,
}

/// A list of blocks for each block.
pub type Predecessors = IndexVec<BlockId, SmallVec<[BlockId; 2]>>;

impl Structure {
    /// Builds every graph of a program.
    pub fn new(program: Program) -> Result<Self, CfgError> {
        let dominators = Dominators::new(&program);
        let mut predecessors: Predecessors = index_vec![SmallVec::new(); program.blocks.len()];
        for (id, block) in program.blocks.iter_enumerated().filter(|&(id, _)| dominators.is_reachable(id)) {
            block.successors.iter().for_each(|&successor| predecessors[successor].push(id));
        }
        let loops = LoopForest::new(&program, &dominators, &predecessors)?;
        let divergence = Divergence::new(&program, &dominators);
        let ipg = Ipg::new(&program);
        let dependence = index_vec![OnceLock::new(); program.functions.len()];
        let unrolled = index_vec![OnceLock::new(); program.functions.len()];
        Ok(Self { program, predecessors, dominators, loops, divergence, ipg, dependence, unrolled })
    }

    /// The function that holds a loop.
    pub fn function_of_loop(&self, id: LoopId) -> FunctionId {
        self.program.blocks[self.loops.all[id].header].function
    }

    /// How a loop was unrolled, if it is the main loop that unrolling made.
    pub fn unrolled(&self, id: LoopId) -> Option<Unrolled> {
        let function = self.function_of_loop(id);
        self.unrolled[function].get_or_init(|| unrolling::main_loops(self, function)).get(&id).copied()
    }

    /// Where data has a say in a kernel.
    pub fn dependence(&self, kernel: FunctionId) -> &Dependence {
        self.dependence[kernel].get_or_init(|| Dependence::new(self, kernel))
    }
}
