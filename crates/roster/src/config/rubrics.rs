//! A `[rubrics.NAME]` table, or an outcome file's `[rubric]`.

use std::collections::BTreeMap;
use std::path::Path;

use callboard_core::check::Test;
use callboard_core::problem::Location;
use callboard_core::rubric::{BuiltIn, Criterion, Rubric, Source};
use callboard_core::{AgentId, Check, Problem, RunnerId, Span};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::checks::read_schema;
use super::schema::one_of;

/// Finds a path of keys that starts at the rubric's own table.
type Locate<'a> = &'a dyn Fn(&[&str]) -> Option<Location>;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RubricEntry {
    /// Work that scores less is refused.
    #[schemars(range(min = 0, max = 1), extend("default" = Rubric::DEFAULT_PASS_MARK))]
    pass_mark: Option<f64>,
    /// What is scored. Each has exactly one of `run`, `score`, `schema`, `pattern`, `review` and `built_in`.
    #[schemars(with = "BTreeMap<String, CriterionEntry>")]
    criteria: IndexMap<String, CriterionEntry>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table such as { weight = 0.5, run = \"cargo clippy\" }")]
#[schemars(extend("oneOf" = one_of(&["run", "score", "schema", "pattern", "review", "built_in"])))]
struct CriterionEntry {
    /// Its share of the score.
    weight: f64,
    /// A value to aim at, which is shown and decides nothing.
    mark: Option<f64>,
    /// How long it may take.
    #[schemars(extend("default" = Check::DEFAULT_TIMEOUT))]
    timeout: Option<Span>,
    /// A shell command, which scores 1 by exiting 0.
    run: Option<String>,
    /// The JUnit report that `run` writes. The share of its tests that passed is the value.
    junit: Option<String>,
    /// A shell command that prints the value.
    score: Option<String>,
    /// A JSON Schema for the answer: a path from the project's root, or a table.
    #[schemars(extend("type" = ["string", "object"]))]
    schema: Option<Value>,
    /// A regular expression that must occur in the answer.
    pattern: Option<String>,
    /// What a reviewer is to look for. Empty: the quality of the work.
    review: Option<String>,
    /// The agent that reviews.
    agent: Option<AgentId>,
    /// The runner that reviews.
    runner: Option<RunnerId>,
    /// A value that Callboard works out.
    built_in: Option<BuiltIn>,
}

impl CriterionEntry {
    fn source(&self) -> Result<Source, &'static str> {
        let entry = self.clone();
        if entry.junit.is_some() && entry.run.is_none() {
            return Err("has `junit`, but no `run` to write that report");
        }
        if (entry.agent.is_some() || entry.runner.is_some()) && entry.review.is_none() {
            return Err("names a reviewer, but has no `review` to say what to look for");
        }
        let sources = [
            entry.run.map(|run| match entry.junit {
                Some(file) => Source::Junit { run, file },
                None => Source::Test(Test::Run(run)),
            }),
            entry.score.map(|run| Source::Printed { run }),
            entry.schema.map(|schema| Source::Test(Test::Schema(schema))),
            entry.pattern.map(|pattern| Source::Test(Test::Pattern(pattern))),
            entry.review.map(|text| Source::Reviewer {
                agent: entry.agent,
                runner: entry.runner,
                instructions: Some(text).filter(|text| !text.trim().is_empty()),
            }),
            entry.built_in.map(Source::BuiltIn),
        ];
        let mut sources = sources.into_iter().flatten();
        match (sources.next(), sources.next()) {
            (Some(source), None) => Ok(source),
            _ => Err("needs exactly one of `run`, `score`, `schema`, `pattern`, `review` and `built_in`"),
        }
    }
}

impl RubricEntry {
    /// The rubric, which gates. Schemas' files are read now, from `dir`, so that no later edit can change it.
    pub(crate) fn to_rubric(&self, name: &str, dir: &Path, locate: Locate<'_>) -> Result<Rubric, Problem> {
        let mut rubric = self.outline(name, locate)?;
        for criterion in &mut rubric.criteria {
            if let Source::Test(Test::Schema(Value::String(path))) = &criterion.source {
                let schema = read_schema(&dir.join(path))
                    .map_err(|problem| problem.at(locate(&["criteria", &criterion.name, "schema"])))?;
                criterion.source = Source::Test(Test::Schema(schema));
            }
        }
        Ok(rubric)
    }

    /// All that can be checked without reading another file. A schema's path stands in for the schema.
    pub(crate) fn outline(&self, name: &str, locate: Locate<'_>) -> Result<Rubric, Problem> {
        let criteria = self.criteria.iter().map(|(key, entry)| {
            let faulty = |fault: &str| {
                Problem::new(format!("criterion `{key}` of rubric `{name}` {fault}"))
                    .at(locate(&["criteria", key]))
            };
            let criterion = Criterion {
                own_mark: entry.mark,
                timeout: entry.timeout.unwrap_or(Check::DEFAULT_TIMEOUT),
                ..Criterion::new(key, entry.weight, entry.source().map_err(faulty)?)
            };
            criterion.fault().map_or(Ok(criterion), |fault| Err(faulty(&fault)))
        });
        let rubric = Rubric {
            name: name.to_owned(),
            criteria: criteria.collect::<Result<_, _>>()?,
            pass_mark: self.pass_mark.unwrap_or(Rubric::DEFAULT_PASS_MARK),
            gates: true,
        };
        let key = if (0.0..=1.0).contains(&rubric.pass_mark) { "criteria" } else { "pass_mark" };
        rubric.validate().map_err(|problem| problem.at(locate(&[key]).or_else(|| locate(&[]))))?;
        Ok(rubric)
    }

    pub(crate) fn schema_files(&self) -> impl Iterator<Item = &str> {
        self.criteria.values().filter_map(|entry| entry.schema.as_ref()?.as_str())
    }
}

impl super::Config {
    /// The rubric that a user names, which gates even if it is `daws`. Its schemas' paths start at `dir`.
    pub fn rubric(&self, name: &str, dir: &Path) -> Result<Rubric, Problem> {
        match self.rubrics.get(name) {
            Some(entry) => entry.to_rubric(name, dir, &|keys| self.locate_in_rubric(name, keys)),
            None if name == Rubric::DAWS => Ok(Rubric { gates: true, ..Rubric::daws() }),
            None => Err(Problem::new(format!("there is no rubric `{name}`"))
                .suggest(name, self.rubrics.keys().map(String::as_str).chain([Rubric::DAWS]))),
        }
    }

    pub(super) fn check_rubrics(&self) -> Result<(), Problem> {
        for (name, entry) in &self.rubrics {
            if name == Rubric::DAWS {
                return Err(Problem::new("the rubric `daws` is built in")
                    .at(self.locate_in_rubric(name, &[]))
                    .hint("give yours another name"));
            }
            entry.outline(name, &|keys| self.locate_in_rubric(name, keys))?;
        }
        Ok(())
    }

    /// Where a rubric's setting is written. Only the strongest file with that rubric counts, since it replaces the
    /// others'.
    fn locate_in_rubric(&self, name: &str, keys: &[&str]) -> Option<Location> {
        let file = self.files.iter().rev().find(|file| file.locate(&["rubrics", name]).is_some())?;
        file.locate(&[&["rubrics", name], keys].concat())
    }
}
