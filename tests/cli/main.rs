//! Tests of the `wcet` command.

mod bad_input;
mod bounds;
mod corpus;
mod exports;
mod gates;
mod host;
mod html;
mod inputs;
mod launch_records;
mod launches;
mod manual;
mod ordinary_files;
mod replay;
mod runner;
mod schema;
mod simulator;
mod slurm;
mod snapshots;
mod stand_in;
mod stored;
mod support;
mod threads;
mod traps;
mod tutorial;
