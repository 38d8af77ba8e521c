//! Recorded outcomes of several agents on the same tasks.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;

use serde::Deserialize;

use crate::problem::Location;
use crate::text::count;
use crate::{Problem, Usd};

/// One agent's recorded attempt at one task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub struct Cell {
    pub solved: bool,
    pub cost_usd: Usd,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    pub id: String,
    /// One for each agent, in the matrix's order.
    pub cells: Vec<Cell>,
}

/// Every agent's outcome on every task. It has at least one of each.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Matrix {
    agents: Vec<String>,
    rows: Vec<Row>,
}

const SHAPE: &str = r#"a line is {"id": "t1", "outcomes": {"agent": {"solved": true, "cost_usd": 0.1}}}"#;

impl Matrix {
    pub fn new(agents: Vec<String>, rows: Vec<Row>) -> Result<Self, Problem> {
        if agents.is_empty() || rows.is_empty() {
            return Err(Problem::new("there are no outcomes to replay").hint(SHAPE));
        }
        let mut seen = HashSet::new();
        if let Some(agent) = agents.iter().find(|agent| !seen.insert(*agent)) {
            return Err(Problem::new(format!("agent `{agent}` is listed twice")));
        }
        if let Some(Row { id, cells }) = rows.iter().find(|row| row.cells.len() != agents.len()) {
            let (outcomes, agents) = (count(cells.len(), "outcome"), count(agents.len(), "agent"));
            return Err(Problem::new(format!("task `{id}` has {outcomes} for {agents}")));
        }
        Ok(Self { agents, rows })
    }

    /// Reads JSON Lines, a task a line. `path` only says where a problem is.
    pub fn parse(path: &Path, text: &str) -> Result<Self, Problem> {
        #[derive(Deserialize)]
        struct Line {
            id: String,
            outcomes: BTreeMap<String, Cell>,
        }
        let at = |line, column| Location { path: path.into(), line, column };
        let mut lines = Vec::new();
        let mut ids = HashSet::new();
        for (number, text) in (1..).zip(text.lines()).filter(|(_, text)| !text.trim().is_empty()) {
            let line: Line = serde_json::from_str(text).map_err(|error| {
                let message = error.to_string();
                let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
                let kind = if error.is_data() { "" } else { "the line is not one JSON object: " };
                Problem::new(format!("{kind}{cause}")).at(at(number, error.column().max(1))).hint(SHAPE)
            })?;
            if !ids.insert(line.id.clone()) {
                return Err(Problem::new(format!("task `{}` is listed twice", line.id)).at(at(number, 1)));
            }
            lines.push((number, line));
        }
        let agents: BTreeSet<_> = lines.iter().flat_map(|(_, line)| line.outcomes.keys().cloned()).collect();
        let rows = lines.into_iter().map(|(number, Line { id, outcomes })| {
            match agents.iter().find(|agent| !outcomes.contains_key(*agent)) {
                Some(agent) => Err(Problem::new(format!("task `{id}` has no outcome for `{agent}`"))
                    .at(at(number, 1))
                    .hint("a replay needs every agent's outcome on every task")),
                None => Ok(Row { id, cells: outcomes.into_values().collect() }),
            }
        });
        let rows = rows.collect::<Result<_, _>>()?;
        Self::new(agents.into_iter().collect(), rows)
    }

    pub fn agents(&self) -> &[String] {
        &self.agents
    }

    pub fn rows(&self) -> &[Row] {
        &self.rows
    }
}
