//! Runs the real test runners on tiny projects, and reads their results through a probe.
//!
//! The ignored tests need more than python3, node and cargo. `.ci/test-runners` installs that and runs them.

mod bad_input;
mod cargo;
mod doctest;
mod go;
mod javascript;
mod junit;
mod node_test;
mod project;
mod pytest;
mod rspec;
mod shims;
mod unittest;
