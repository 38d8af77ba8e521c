//! Reading a plan file, with all that is wrong in it and not only the first thing.

use callboard_core::Problem;
use callboard_core::plan::{Fault, MAX_FAULTS, Plan, Step};
use callboard_core::problem::Location;
use serde::de::{DeserializeOwned, IntoDeserializer};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::file::{TomlFile, explain};

/// The plan in `file`, or its problems in the order of their lines. `more` finds those that depend on a roster.
pub fn parse_plan(file: &TomlFile, more: impl Fn(&Plan) -> Vec<Fault>) -> Result<Plan, Vec<Problem>> {
    // The parser would keep Windows line ends in a text of several lines.
    let text = file.text.replace("\r\n", "\n");
    let (document, errors) = DeTable::parse_recoverable(&text);
    let mut reader = Reader::default();
    errors.iter().for_each(|error| reader.refuse(error, 0));
    // What follows a syntax error is a guess, and complaints about it would mislead.
    if errors.is_empty() {
        let plan = reader.plan(document.get_ref().clone());
        for Fault { keys, problem } in [plan.faults(), more(&plan)].concat() {
            let offset = offset_of(document.get_ref(), &keys);
            if !reader.unread.contains(&offset) {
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
    /// Where the values are that could not be read. That they are then missing is no second problem.
    unread: Vec<usize>,
}

impl Reader {
    fn refuse(&mut self, error: &toml::de::Error, otherwise: usize) {
        self.found.push((error.span().map_or(otherwise, |span| span.start), explain(error.message())));
    }

    fn plan(&mut self, mut document: DeTable<'_>) -> Plan {
        let steps = document.remove("steps");
        let mut plan: Plan = self.fields(document);
        let Some((start, steps)) = steps.map(|steps| (steps.span().start, steps.into_inner())) else {
            return plan;
        };
        let DeValue::Table(steps) = steps else {
            self.found.push((start, Problem::new("each step needs a name").hint("write it as [steps.NAME]")));
            self.unread.push(start);
            return plan;
        };
        for (name, value) in steps {
            let start = value.span().start;
            let step = match value.into_inner() {
                DeValue::Table(fields) => self.fields(fields),
                _ => {
                    let problem = Problem::new(format!("step `{name}` is not a table"));
                    self.found.push((start, problem.hint("write it as [steps.NAME], with a `task` below")));
                    self.unread.push(start);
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
                self.unread.push(value.span().start);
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
