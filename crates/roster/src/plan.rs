//! Reading a plan file, with all that is wrong in it and not only the first thing.

use std::collections::HashSet;

use callboard_core::Problem;
use callboard_core::plan::{Fault, MAX_FAULTS, MAX_STEPS, Plan, Step};
use callboard_core::problem::Location;
use serde::de::{DeserializeOwned, IntoDeserializer};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::file::TomlFile;
use crate::slips::{self, explain};

const TOP_SETTINGS: [&str; 5] = ["goal", "final", "parallel", "bounty", "resolver"];

/// The plan in `file`, or its problems in the order of their lines. `more` finds those that depend on a roster.
pub fn parse_plan(file: &TomlFile, more: impl Fn(&Plan) -> Vec<Fault>) -> Result<Plan, Vec<Problem>> {
    let text = file.unix_text();
    let (document, errors) = DeTable::parse_recoverable(&text);
    let mut reader = Reader::default();
    for error in errors.iter().take(MAX_FAULTS) {
        reader.found.push((error.span().map_or(0, |span| span.start), slips::syntax(error, &text)));
    }
    // What follows a syntax error is a guess, and complaints about it would mislead.
    if errors.is_empty() {
        let escaped = slips::escaped_path(document.get_ref(), &text);
        reader.found.extend(escaped.map(|(problem, span)| (span.start, problem)));
        let plan = reader.plan(document.get_ref().clone());
        // A roster is slow to search, and a plan that is too large is refused whatever it names.
        let of_roster = if plan.steps.len() > MAX_STEPS { Vec::new() } else { more(&plan) };
        for Fault { keys, problem } in [plan.faults(), of_roster].concat() {
            let offset = offset_of(document.get_ref(), &keys);
            if !reader.unread.contains(&offset) && !reader.misplaced.iter().any(|key| keys == [*key]) {
                reader.found.push((offset, problem));
            }
        }
        if reader.found.is_empty() {
            return Ok(plan);
        }
    }
    reader.found.sort_by_key(|(offset, _)| *offset);
    let found = reader.found.into_iter().take(MAX_FAULTS);
    Err(found.map(|(offset, problem)| problem.at(Location::of(&file.path, &text, offset))).collect())
}

#[derive(Default)]
struct Reader {
    found: Vec<(usize, Problem)>,
    /// The offsets of the values that could not be read, so that they are not also reported as missing.
    unread: HashSet<usize>,
    misplaced: HashSet<&'static str>,
}

impl Reader {
    fn refuse(&mut self, error: &toml::de::Error, otherwise: usize) {
        let mut problem = explain(error.message());
        self.misplaced.extend(slips::misplaced(&mut problem, &TOP_SETTINGS));
        self.found.push((error.span().map_or(otherwise, |span| span.start), problem));
    }

    fn plan(&mut self, mut document: DeTable<'_>) -> Plan {
        let steps = document.remove("steps");
        let mut plan: Plan = self.fields(document);
        let Some((start, steps)) = steps.map(|steps| (steps.span().start, steps.into_inner())) else {
            return plan;
        };
        let DeValue::Table(steps) = steps else {
            self.found.push((start, Problem::new("each step needs a name").hint("write it as [steps.NAME]")));
            self.unread.insert(start);
            return plan;
        };
        for (name, value) in steps {
            let start = value.span().start;
            let step = match value.into_inner() {
                DeValue::Table(fields) => self.fields(fields),
                _ => {
                    let problem = Problem::new(format!("step `{name}` is not a table"));
                    self.found.push((start, problem.hint("write it as [steps.NAME], with a `task` below")));
                    self.unread.insert(start);
                    Step::default()
                }
            };
            plan.steps.insert(name.into_inner().into_owned(), step);
        }
        plan
    }

    /// Reads a table less the fields that cannot be read, each of which is a problem.
    fn fields<T: DeserializeOwned + Default>(&mut self, table: DeTable<'_>) -> T {
        let read = |table: DeTable<'_>| T::deserialize(Spanned::new(0..0, table).into_deserializer());
        read(table.clone()).unwrap_or_else(|_| {
            let sound = table.into_iter().filter(|(key, value)| {
                let Err(error) = read(DeTable::from_iter([(key.clone(), value.clone())])) else {
                    return true;
                };
                self.refuse(&error, value.span().start);
                self.unread.insert(value.span().start);
                false
            });
            read(sound.collect()).unwrap_or_default()
        })
    }
}

/// Where the value at this path of keys is written, or else the nearest table above it.
fn offset_of(document: &DeTable<'_>, keys: &[String]) -> usize {
    let (mut table, mut offset) = (Some(document), 0);
    for key in keys {
        let Some(value) = table.and_then(|table| table.get(key.as_str())) else { break };
        (table, offset) = (value.get_ref().as_table(), value.span().start);
    }
    offset
}
