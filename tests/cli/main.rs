//! Tests of the `wcet` command.

mod corpus;
mod support;
