//! What a task would do, told without calling any runner.

use callboard_core::{Check, Entrant, Limits};
use serde::Serialize;

use crate::{Engine, Error, Prepared};

#[derive(Clone, Debug, Serialize)]
pub struct Preview {
    /// A race's entrants, or those that a run may choose from.
    pub entrants: Vec<Prospect>,
    pub checks: Vec<Check>,
    pub limits: Limits,
}

#[derive(Clone, Debug, Serialize)]
pub struct Prospect {
    #[serde(flatten)]
    pub entrant: Entrant,
    pub why: String,
}

impl Engine {
    pub async fn preview(&self, prepared: &Prepared) -> Result<Preview, Error> {
        let entrants = prepared
            .lineup
            .0
            .iter()
            .map(|contender| Prospect { entrant: contender.entrant.clone(), why: contender.why.clone() });
        Ok(Preview {
            entrants: entrants.collect(),
            checks: prepared.spec.checks.clone(),
            limits: prepared.spec.limits,
        })
    }
}
