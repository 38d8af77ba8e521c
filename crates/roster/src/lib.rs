//! Reads the config and agent files, and turns them into agents.

pub mod config;
mod entry;
pub mod file;
mod roster;

pub use config::Config;
pub use entry::AgentEntry;
pub use roster::{Roster, STANDARD};
