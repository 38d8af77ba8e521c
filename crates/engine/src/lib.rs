//! Callboard as a library: choose an agent, run it under a budget, verify its work, record the outcome.
//!
//! ```no_run
#![doc = include_str!("../examples/run.rs")]
//! ```
//!
//! The engine never prints. What happens is reported through [`Watch`], as the same events that are stored.

mod agents;
mod backup;
pub mod board;
mod budget;
mod cards;
mod choice;
mod connection;
mod doctor;
mod encoder;
mod engine;
mod error;
mod gc;
mod history;
mod init;
mod job;
mod judging;
mod learning;
mod lineage;
mod lineup;
mod notes;
mod outcome;
mod plan;
mod posting;
mod preview;
mod project;
mod recovery;
mod request;
mod rework;
mod routing;
mod side_call;
mod team;
mod tenure;
mod usher;
mod worker;

pub use agents::Enforcement;
pub use backup::{BackedUp, Contents, Restored};
pub use budget::Budget;
pub use callboard_roster::config::{CheckEntry, TeamEntry};
pub use callboard_roster::{
    AgentEntry, Capabilities, Config, Filter as AgentFilter, PermissionsEntry, Position, Roster, STANDARD,
    file, parse_plan, system_prompt,
};
pub use callboard_routing::{Lookalikes, lookalikes};
pub use callboard_runners::Env;
pub use callboard_runners::process::supervise_if_asked;
pub use callboard_runners::protect::glob_for;
pub use callboard_runners::workspace::Applied;
pub use callboard_store::{Filter, Payment, Recorded};
pub use choice::HELD_UNTIL;
pub use connection::{Server, TASK_VARIABLE, TOKEN_VARIABLE, URL_VARIABLE};
pub use doctor::{Finding, Health};
pub use encoder::Warmup;
pub use engine::{Clock, Engine, Options, Watch};
pub use error::Error;
pub use gc::Collected;
pub use history::{Reader, attempt_meant};
pub use job::{AgentFront, Handover};
pub use judging::Review;
pub use plan::{PlanHooks, PlanRequest};
pub use preview::{Preview, Prospect};
pub use project::Project;
pub use request::{Nominee, Prepared, RaceRequest, Request};
pub use rework::Rework;
pub use routing::Scoring;
pub use team::{Allowance, TeamRequest};
pub use worker::{Report, Shift};
