//! Bounds the worst-case execution time of CUDA kernels by hybrid analysis: short segments are
//! measured in GPGPU-Sim, and the program's structure says how they can combine.
//!
//! [`pipeline::analyse`] does it all. Data flows one way, and each module is one stage:
//!
//! 1. [`cfg`](mod@cfg) reads dumps or PTX into a [`cfg::Program`].
//! 2. [`analysis`] builds its graphs, a [`analysis::Structure`].
//! 3. [`trace`] reads traces as events, and [`profile`] sums those up in a [`profile::Profile`].
//! 4. [`bound`] turns the profile and a [`machine`] into a model for [`ilp`], and its optimum into a
//!    launch bound.
//! 5. [`report`] and [`udraw`] show the result.
//!
//! [`campaign`] makes the traces, by running an application on the simulator, and [`search`] looks for
//! slow inputs there. [`host`] bounds the code
//! around the launches, and [`doctor`] says what a machine can do.

pub mod analysis;
pub mod bound;
pub mod campaign;
pub mod cfg;
pub mod doctor;
pub mod execute;
pub mod host;
pub mod ilp;
pub mod limits;
pub mod machine;
pub mod pipeline;
pub mod printable;
pub mod profile;
pub mod report;
pub mod search;
pub mod trace;
pub mod udraw;
pub mod units;
