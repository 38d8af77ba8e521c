//! Callboard as a library: choose an agent, run it under a budget, verify its work, record the outcome.
//!
//! ```no_run
#![doc = include_str!("../examples/run.rs")]
//! ```
//!
//! The engine never prints. What happens is reported through [`Watch`], as the same events that are stored.
//!
//! What these pages show is kept from one release to the next. A release may add fields to any struct and variants to
//! any enum, so start a value from its `new` or `default`, and end a `match` with `_`.

// The compiler follows a team's future through its plan, steps and attempts to see that it is `Send`.
#![recursion_limit = "256"]

mod agents;
mod apply;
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
mod state;
mod team;
mod tenure;
mod usher;
mod worker;

pub use backup::{BackedUp, Contents, Restored};
pub(crate) use budget::Budget;
pub use callboard_core::attempt::{Artifact, Verdict};
pub use callboard_core::board::{Member, OwnerSettings, Posting, Role, Stance, StanceKind, Target, Terms};
pub use callboard_core::leaderboard::{By, Row, Scope};
pub use callboard_core::learning::Effort;
pub use callboard_core::limits::LimitOverrides;
pub use callboard_core::notes::{Author, NewNote, NoteFilter, RatedNote, Signal, SignalFilter, Topic, Turn};
pub use callboard_core::plan::{Plan, PlanRun};
pub use callboard_core::rubric::Rubric;
pub use callboard_core::task::Pick;
pub use callboard_core::team::{Team, TeamId};
pub use callboard_core::{
    AgentId, Attempt, Check, Event, MemberId, Outcome, Problem, RunnerId, Span, Status, Task, TaskId, Usage,
    Usd,
};
pub use callboard_roster::config::TeamEntry;
pub use callboard_runners::Env;
pub use callboard_runners::process::supervise_if_asked;
pub use callboard_runners::workspace::Applied;
pub use callboard_store::{Filter, Payment, Recorded};
pub use connection::{Server, TASK_VARIABLE, TOKEN_VARIABLE, URL_VARIABLE};
pub use doctor::{Finding, Health};
pub use encoder::Warmup;
pub use engine::{Clock, Engine, Options, Watch};
pub use error::{Code, Error};
pub use gc::Collected;
pub use history::{Reader, attempt_meant};
pub use judging::Review;
pub use plan::PlanRequest;
pub use posting::Posted;
pub use preview::{Preview, Prospect};
pub use project::Project;
pub use request::{Nominee, Prepared, RaceRequest, Request};
pub use rework::Rework;
pub use routing::Scoring;
pub use team::{Allowance, TeamRequest};
pub use worker::{Report, Shift};
// For Callboard's own fronts.
#[doc(hidden)]
pub use {
    agents::Enforcement,
    callboard_roster::config::CheckEntry,
    callboard_roster::{
        AgentEntry, Capabilities, Config, Filter as AgentFilter, PermissionsEntry, Position, Roster,
        STANDARD, file, parse_plan, system_prompt,
    },
    callboard_routing::{Lookalikes, lookalikes},
    callboard_runners::protect::glob_for,
    choice::HELD_UNTIL,
    job::{AgentFront, Handover},
};
