//! The structure of a [`Program`]: dominators, loops, the ipoint graph, and what its instructions
//! prove about branches and trip counts. No I/O.
//!
//! Every table covers the whole program and is indexed by its IDs. A block that the entry cannot
//! reach has no dominator and is in no loop; one that cannot reach the exit has no post-dominator.

mod dataflow;
mod divergence;
mod dominators;
mod ipg;
mod loops;
mod ranges;
mod regrouping;
mod strides;
mod trips;
mod uniformity;

pub use dataflow::Dataflow;
pub use divergence::{Divergence, Junction};
pub use dominators::{Dominators, Rejoin};
pub use ipg::{Edge, EdgeKind, Ipg, Ipoint, IpointId, Move};
pub use loops::{Loop, LoopForest, LoopId};
pub use regrouping::{Regrouping, regrouping};
pub use strides::{Layout, lane_layout};
pub use trips::{Proof, prove_trips};
pub use uniformity::{data_dependent_blocks, data_dependent_branches, divergent_branches};

use crate::cfg::{BlockId, CfgError, Program};
use index_vec::{IndexVec, index_vec};
use smallvec::SmallVec;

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
        Ok(Self { program, predecessors, dominators, loops, divergence, ipg })
    }
}
