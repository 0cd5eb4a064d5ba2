//! What can be wrong with a dump or a PTX file.

use crate::units::Pc;

/// A program that cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum CfgError {
    /// The file holds no function.
    #[error(
        "{0}: no basic-block dump and no PTX function found\n  help: pass the simulator's dump, or the APP.N.sm_XX.ptx files that it leaves behind"
    )]
    NoFunctions(String),
    /// A dump is damaged or cut off.
    #[error(
        "{file}:{line}: {cause}\n  help: the dump is damaged or cut off; record it again, or pass the PTX with --cfg"
    )]
    Dump {
        /// The file.
        file: String,
        /// The line, from 1.
        line: usize,
        /// What is wrong there.
        cause: String,
    },
    /// A branch whose target only the missing links section could give.
    #[error(
        "{file}:{line}: the target of `{text}` is unknown, because the dump has neither its label nor a links section\n  help: keep the `Printing basic blocks links` section, or pass the PTX with --cfg"
    )]
    NoLinks {
        /// The file.
        file: String,
        /// The line, from 1.
        line: usize,
        /// The branch.
        text: String,
    },
    /// PTX that is not well formed.
    #[error(
        "{file}:{line}: {cause}\n  help: the PTX is damaged or cut off; pass it as the compiler or the simulator wrote it"
    )]
    Ptx {
        /// The file.
        file: String,
        /// The line, from 1.
        line: usize,
        /// What is wrong there.
        cause: String,
    },
    /// Two inputs describe different code under one name or address.
    #[error(
        "{file}: function {function} at PC {pc} disagrees with the code in {other}\n  help: these files seem to come from different builds; pass the files of one build"
    )]
    Conflict {
        /// One file.
        file: String,
        /// The function in that file.
        function: String,
        /// Its first PC.
        pc: Pc,
        /// The other file.
        other: String,
    },
    /// A dump and the PTX have the same function at different addresses.
    #[error(
        "{file}: function {function} starts at PC {pc}, but the PTX puts it at PC {in_ptx}, as when a PTX file is missing or out of order\n  help: PCs run on from one PTX file to the next; pass all of one build's files, in the order in which the simulator loads them"
    )]
    Misplaced {
        /// The dump.
        file: String,
        /// The function.
        function: String,
        /// Its first PC in the dump.
        pc: Pc,
        /// Its first PC in the PTX.
        in_ptx: Pc,
    },
    /// The input exceeds one of [`crate::limits`].
    #[error(
        "{file}: more than {limit} {what}, which is the limit\n  help: analyse a build with fewer or smaller kernels"
    )]
    TooLarge {
        /// The file.
        file: String,
        /// What there is too much of.
        what: &'static str,
        /// The limit.
        limit: usize,
    },
}
