//! Job titles, each with a template and permissions.

use std::sync::LazyLock;

use callboard_core::{Agent, Permissions, Problem};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::entry::{set, set_text};
use crate::permissions::narrow;
use crate::{Config, PermissionsEntry};

/// A `[positions.NAME]` table. With a built-in position's name, it changes only what it mentions.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PositionEntry {
    /// More names for it, besides those that it already has.
    pub aliases: Vec<String>,
    /// The tasks that its holders should get, where they have no description.
    pub description: Option<String>,
    /// The role of holders that have none.
    pub role: Option<String>,
    /// The character of holders that have none.
    pub character: Option<String>,
    /// The goal of holders that have none.
    pub goal: Option<String>,
    /// The background of holders that have none.
    pub bio: Option<String>,
    /// Typical tasks.
    pub tasks: Option<Vec<String>>,
    /// The skills of holders that have none.
    pub skills: Option<Vec<String>>,
    /// The most that a holder may do.
    pub permissions: PermissionsEntry,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Position {
    /// In lower case.
    pub name: String,
    pub aliases: Vec<String>,
    pub description: String,
    pub role: Option<String>,
    pub character: Option<String>,
    pub goal: Option<String>,
    pub bio: Option<String>,
    /// Typical tasks.
    pub tasks: Vec<String>,
    pub skills: Vec<String>,
    /// The most that a holder may do.
    pub permissions: Permissions,
}

impl Position {
    fn apply(&mut self, entry: &PositionEntry) {
        self.aliases.extend(entry.aliases.iter().cloned());
        set(&mut self.description, &entry.description);
        set_text(&mut self.role, &entry.role);
        set_text(&mut self.character, &entry.character);
        set_text(&mut self.goal, &entry.goal);
        set_text(&mut self.bio, &entry.bio);
        set(&mut self.tasks, &entry.tasks);
        set(&mut self.skills, &entry.skills);
        self.permissions = entry.permissions.over(&self.permissions);
    }

    /// Fills in a holder's empty fields, and holds it to the position's permissions.
    pub(crate) fn shape(&self, agent: &mut Agent) {
        // The position's text goes only to a holder with no description. Otherwise all holders would look alike to the
        // router.
        if agent.description.is_empty() {
            agent.description.clone_from(&self.description);
            if agent.hints.examples.is_empty() {
                agent.hints.examples.clone_from(&self.tasks);
            }
        }
        for (field, template) in [
            (&mut agent.role, &self.role),
            (&mut agent.character, &self.character),
            (&mut agent.goal, &self.goal),
            (&mut agent.bio, &self.bio),
        ] {
            if field.is_none() {
                field.clone_from(template);
            }
        }
        if agent.skills.is_empty() {
            agent.skills.clone_from(&self.skills);
        }
        agent.permissions = narrow(&agent.permissions, &self.permissions);
    }
}

static BUILT_IN: LazyLock<IndexMap<String, PositionEntry>> = LazyLock::new(|| {
    let text = concat!(
        include_str!("../positions/dev.toml"),
        include_str!("../positions/researcher.toml"),
        include_str!("../positions/designer.toml"),
        include_str!("../positions/writer.toml"),
        include_str!("../positions/operator.toml"),
    );
    toml::from_str::<Config>(text).expect("the built-in positions are a valid config").positions
});

/// The built-in positions and the user's, with the rules from a task's label to a position.
#[derive(Clone, Debug)]
pub struct Positions {
    positions: Vec<Position>,
    labels: IndexMap<String, String>,
}

impl Positions {
    pub fn new(config: &Config) -> Self {
        let mut positions: IndexMap<String, Position> = IndexMap::new();
        for (name, entry) in BUILT_IN.iter().chain(&config.positions) {
            let new = || Position { name: name.trim().to_lowercase(), ..Position::default() };
            positions.entry(key(name)).or_insert_with(new).apply(entry);
        }
        let labels = config.routing.labels.iter().map(|(label, position)| (key(label), position.clone()));
        Self { positions: positions.into_values().collect(), labels: labels.collect() }
    }

    pub fn all(&self) -> &[Position] {
        &self.positions
    }

    /// The position with this name or alias, in any letter case.
    /// A name beats an alias, and an alias of the user's beats a built-in one.
    pub fn resolve(&self, name: &str) -> Option<&Position> {
        let wanted = key(name);
        let is_alias = |aliases: &[String]| aliases.iter().any(|alias| key(alias) == wanted);
        let by_alias = || {
            let holders = self.positions.iter().filter(|position| is_alias(&position.aliases));
            holders
                .min_by_key(|position| BUILT_IN.get(&position.name).is_some_and(|it| is_alias(&it.aliases)))
        };
        self.positions.iter().find(|position| key(&position.name) == wanted).or_else(by_alias)
    }

    /// The name to store and compare: an alias becomes its position, and an unknown one is lower-cased.
    pub fn canonical(&self, name: &str) -> String {
        self.resolve(name).map_or_else(|| name.trim().to_lowercase(), |position| position.name.clone())
    }

    /// The first of a task's labels that `[routing.labels]` has a rule for, and the rule's position.
    pub fn for_labels<'a>(&self, labels: impl IntoIterator<Item = &'a str>) -> Option<(&'a str, String)> {
        labels.into_iter().find_map(|label| Some((label, self.canonical(self.labels.get(&key(label))?))))
    }
}

/// Makes `Software Engineer` and `software-engineer` the same.
fn key(name: &str) -> String {
    let words = name.split(|c: char| c.is_whitespace() || matches!(c, '-' | '_'));
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ").to_lowercase()
}

/// Checks that no name or alias in the config could mean two of its positions.
pub(crate) fn check(config: &Config) -> Result<(), Problem> {
    let mut owners: IndexMap<String, &str> = IndexMap::new();
    for (name, entry) in &config.positions {
        for word in std::iter::once(name).chain(&entry.aliases) {
            let owner = *owners.entry(key(word)).or_insert(name);
            let message = match (key(word).is_empty(), owner == name) {
                (true, _) => "a position's name or alias is empty".to_owned(),
                (_, false) => format!("`{word}` names both the position `{owner}` and the position `{name}`"),
                _ => continue,
            };
            return Err(Problem::new(message).at(config.locate(&["positions", name])));
        }
    }
    match config.routing.labels.iter().find(|(_, position)| key(position).is_empty()) {
        Some((label, _)) => Err(Problem::new(format!("the label `{label}` has no position"))
            .at(config.locate(&["routing", "labels", label]))),
        None => Ok(()),
    }
}
