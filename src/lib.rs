//! Bounds the worst-case execution time of CUDA kernels by hybrid analysis: short segments are
//! measured in GPGPU-Sim, and the program's structure says how they can combine.

pub mod analysis;
pub mod bound;
pub mod cfg;
pub mod ilp;
pub mod limits;
pub mod trace;
pub mod units;
