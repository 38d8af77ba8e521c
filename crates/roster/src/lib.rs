//! Reads the config and agent files, and turns them into agents.

mod capabilities;
pub mod config;
mod discover;
pub mod edit;
mod entry;
pub mod file;
mod formats;
mod naming;
mod outcome;
mod permissions;
mod plan;
mod position;
mod prompt;
mod remote;
mod roster;
mod scan;
mod slips;

pub use capabilities::Capabilities;
pub use config::Config;
pub use discover::Sources;
pub use entry::AgentEntry;
pub use naming::Shadowed;
pub use outcome::OutcomeFile;
pub use permissions::PermissionsEntry;
pub use plan::parse_plan;
pub use position::{Position, PositionEntry, Positions};
pub use prompt::system_prompt;
pub use roster::{Filter, Roster, STANDARD};
pub use scan::Skipped;
