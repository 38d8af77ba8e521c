//! An outcome file: a reusable task, with its inputs and how it is judged.

mod inputs;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use callboard_core::limits::LimitOverrides;
use callboard_core::problem::Location;
use callboard_core::rubric::Rubric;
use callboard_core::{Check, Problem, Usd};
use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Deserializer, MapAccess, Visitor};

use self::inputs::Input;
use crate::config::{CheckEntry, RubricEntry};
use crate::file::TomlFile;
use crate::{Config, slips};

/// The folder of a project in which an outcome is found by its name.
const FOLDER: &str = "outcomes";
const TOP_SETTINGS: [&str; 6] = ["prompt", "rubric", "bounty", "position", "allow_edit", "protect"];

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    prompt: String,
    #[serde(default)]
    inputs: IndexMap<String, Input>,
    checks: Option<IndexMap<String, CheckEntry>>,
    rubric: Option<RubricChoice>,
    #[serde(default)]
    limits: LimitOverrides,
    bounty: Option<Usd>,
    position: Option<String>,
    #[serde(default)]
    allow_edit: Vec<String>,
    #[serde(default)]
    protect: Vec<String>,
}

#[derive(Debug)]
enum RubricChoice {
    Named(String),
    Own(RubricEntry),
}

/// By hand, since an untagged enum would lose the place and the cause of an error in the table.
impl<'de> Deserialize<'de> for RubricChoice {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Choice;
        impl<'de> Visitor<'de> for Choice {
            type Value = RubricChoice;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a rubric's name, or a table of its criteria")
            }

            fn visit_str<E>(self, name: &str) -> Result<RubricChoice, E> {
                Ok(RubricChoice::Named(name.to_owned()))
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<RubricChoice, A::Error> {
                RubricEntry::deserialize(MapAccessDeserializer::new(map)).map(RubricChoice::Own)
            }
        }
        deserializer.deserialize_any(Choice)
    }
}

/// An outcome file, read and filled in with its inputs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OutcomeFile {
    pub file: TomlFile,
    /// The prompt, with the inputs in it.
    pub text: String,
    /// Every input, defaults included.
    pub inputs: BTreeMap<String, String>,
    /// `None`: the file leaves them to the project.
    pub checks: Option<Vec<Check>>,
    pub rubric: Option<Rubric>,
    pub limits: LimitOverrides,
    pub bounty: Option<Usd>,
    pub position: Option<String>,
    pub allow_edit: Vec<String>,
    pub protect: Vec<String>,
    /// The files of the schemas that it names.
    pub schemas: Vec<PathBuf>,
}

impl OutcomeFile {
    /// Reads the file at `name`, or else `outcomes/NAME.toml` of the project at `root`.
    pub fn load(
        name: &Path,
        given: &[(String, String)],
        config: &Config,
        root: &Path,
    ) -> Result<Self, Problem> {
        let file = TomlFile::read(&find(name, root)?)?;
        let entry: Entry = file.parse().map_err(|mut problem| {
            slips::misplaced(&mut problem, &TOP_SETTINGS);
            problem
        })?;
        let dir = file.path.parent().unwrap_or(root);

        let checks = entry.checks.iter().flatten().map(|(name, check)| {
            let check = match check.default {
                None => check.to_check(name, dir),
                Some(_) => Err(Problem::new("an outcome's checks all run, so `default` has no meaning here")),
            };
            check.map_err(|problem| problem.at(file.locate(&["checks", name])))
        });
        let checks = checks.collect::<Result<Vec<_>, _>>()?;
        let mut schemas: Vec<&str> =
            entry.checks.iter().flatten().filter_map(|(_, check)| check.schema.as_ref()?.as_str()).collect();
        let in_rubric = |keys: &[&str]| file.locate(&[&["rubric"], keys].concat());
        let rubric = match &entry.rubric {
            None => None,
            Some(RubricChoice::Named(name)) => {
                Some(config.rubric(name, root).map_err(|problem| or_at(problem, in_rubric(&[])))?)
            }
            Some(RubricChoice::Own(own)) => {
                schemas.extend(own.schema_files());
                let name = file.path.file_stem().unwrap_or_default().to_string_lossy();
                Some(own.to_rubric(&name, dir, &in_rubric)?)
            }
        };

        inputs::check(&entry, &checks, rubric.as_ref(), &file)?;
        let inputs = inputs::resolve(&entry.inputs, given, &file)?;
        Ok(Self {
            text: inputs::fill(entry.prompt.trim(), &inputs),
            inputs,
            checks: entry.checks.is_some().then_some(checks),
            rubric,
            limits: entry.limits,
            bounty: entry.bounty,
            schemas: schemas.into_iter().map(|schema| dir.join(schema)).collect(),
            position: entry.position,
            allow_edit: entry.allow_edit,
            protect: entry.protect,
            file,
        })
    }
}

fn or_at(problem: Problem, location: Option<Location>) -> Problem {
    if problem.location.is_some() { problem } else { problem.at(location) }
}

fn find(name: &Path, root: &Path) -> Result<PathBuf, Problem> {
    if name.is_file() {
        return Ok(name.to_owned());
    }
    let entries = std::fs::read_dir(root.join(FOLDER)).into_iter().flatten().flatten();
    let named: BTreeMap<String, PathBuf> = entries
        .map(|entry| entry.path())
        .filter(|path| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")))
        .filter_map(|path| Some((path.file_stem()?.to_str()?.to_owned(), path)))
        .collect();
    let name = name.to_string_lossy();
    named.get(&*name).cloned().ok_or_else(|| {
        Problem::new(format!("there is no outcome `{name}`"))
            .hint(format!("give the path of a file, or the name of one in {FOLDER}/"))
            .suggest(&name, named.keys().map(String::as_str))
    })
}
