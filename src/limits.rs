//! The largest input that is accepted. Each limit lies well above real use.

/// Bytes in one line of a trace or dump, after decompression.
pub const LINE_BYTES: usize = 16 << 20;
/// Bytes in one PTX file, or in all the dump rows of one input.
pub const PROGRAM_BYTES: usize = 128 << 20;
/// Basic blocks in a program.
pub const BLOCKS: usize = 500_000;
/// Instructions in a program.
pub const INSTRUCTIONS: usize = 4_000_000;
/// Depth of loop nests, of PTX scopes and of device calls.
pub const NESTING: usize = 256;
/// SM numbers are below this.
pub const SMS: u64 = 1024;
/// Warp slot numbers are below this.
pub const SLOTS: u64 = 512;
/// The most bytes of an application's buffers that a search captures.
pub const CAPTURED_BYTES: u64 = 256 << 20;
/// Launches in a plan.
pub const PLANNED_LAUNCHES: usize = 20_000;
