//! Tests of the `wcet` command.

mod bad_input;
mod bounds;
mod corpus;
mod exports;
mod gates;
mod inputs;
mod support;
