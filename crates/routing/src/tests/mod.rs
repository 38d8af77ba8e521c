//! The router as a whole. `hybrid` runs on a toy encoder here; tests/model.rs has the real one.

mod behaviour;
mod properties;

use callboard_core::Agent;

use crate::encoder::tests::toy;
use crate::{Options, Router, Scorer};

fn router(agents: &[Agent], scorer: Scorer) -> Router {
    Router::new(agents, Options { scorer, fallback: Some(Agent::new("standard", "")), encoder: Some(toy()) })
}
