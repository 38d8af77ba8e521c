//! `agents add` and `agents edit`.

use callboard_core::{Problem, RunnerId};
use callboard_engine::{AgentEntry, Engine, PermissionsEntry, Roster};
use clap::Args;

use super::{short_path, show};
use crate::commands::Ended;
use crate::render::joined;
use crate::terminal::Terminal;

#[derive(Debug, Args)]
pub struct Add {
    /// The new agent's id
    id: String,
    #[command(flatten)]
    fields: Box<Fields>,
}

impl Add {
    pub async fn execute(self, engine: &Engine, terminal: &Terminal) -> Ended {
        let roster = engine.add_agent(&self.id, &self.fields.entry())?;
        report(engine, terminal, &roster, &self.id).await
    }
}

#[derive(Debug, Args)]
pub struct Edit {
    /// The agent's id
    id: String,
    /// Remove this key from the agent's table
    #[arg(long, value_name = "KEY")]
    unset: Vec<String>,
    #[command(flatten)]
    fields: Box<Fields>,
}

impl Edit {
    pub async fn execute(self, engine: &Engine, terminal: &Terminal) -> Ended {
        let (changes, unset) = (self.fields.entry(), Vec::from_iter(self.unset.iter().map(String::as_str)));
        if changes == AgentEntry::default() && unset.is_empty() {
            let hint = format!("`{}` lists the fields", terminal.command("agents edit --help"));
            return Err(Problem::new("nothing to change was given").hint(hint).into());
        }
        let roster = engine.edit_agent(&self.id, &changes, &unset)?;
        report(engine, terminal, &roster, &self.id).await
    }
}

/// Shows the agent as it now is, and what else the change has done to the roster.
async fn report(engine: &Engine, terminal: &Terminal, after: &Roster, id: &str) -> Ended {
    let before = engine.roster()?;
    terminal.note(&format!("saved in {}", short_path(&engine.project().config_file())));
    let gone = before.agents().iter().map(|agent| agent.id.as_str()).filter(|id| after.get(id).is_err());
    let gone = joined(gone, ", ");
    if !gone.is_empty() {
        terminal.note(&format!("with an agent of your own, these built-in ones leave the roster: {gone}"));
    }
    let is_new = |warning: &&Problem| before.warnings().iter().all(|old| old.message != warning.message);
    after.warnings().iter().filter(is_new).for_each(|warning| terminal.caution(warning));
    show::print(engine, terminal, after.get(id)?).await
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Fields (a list replaces the old one, and '' clears a text or list)")]
struct Fields {
    /// The tasks that it should get
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// A task that it should get
    #[arg(long = "example", value_name = "TASK")]
    examples: Option<Vec<String>>,
    /// A task that it should not get
    #[arg(long, value_name = "TASK")]
    not_for: Option<Vec<String>>,
    /// A word that speaks for it
    #[arg(long = "keyword", value_name = "WORD")]
    keywords: Option<Vec<String>>,
    /// Its position, by name or alias
    #[arg(long, value_name = "NAME")]
    position: Option<String>,
    /// Its runner [default: any general one]
    #[arg(long, value_name = "ID")]
    runner: Option<RunnerId>,
    /// The model that it prefers
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Its team, a label to filter by
    #[arg(long, value_name = "NAME")]
    team: Option<String>,
    /// Its category, a label to filter by
    #[arg(long, value_name = "NAME")]
    category: Option<String>,
    /// A capability, to filter by
    #[arg(long = "capability", value_name = "NAME")]
    capabilities: Option<Vec<String>>,
    /// The start of its system prompt
    #[arg(long, value_name = "TEXT")]
    persona: Option<String>,
    /// Its role, for its system prompt
    #[arg(long, value_name = "TEXT")]
    role: Option<String>,
    /// Its character, for its system prompt
    #[arg(long, value_name = "TEXT")]
    character: Option<String>,
    /// Its goal, for its system prompt
    #[arg(long, value_name = "TEXT")]
    goal: Option<String>,
    /// Its background, for its system prompt
    #[arg(long, value_name = "TEXT")]
    bio: Option<String>,
    /// A skill, for its system prompt and for routing
    #[arg(long = "skill", value_name = "NAME")]
    skills: Option<Vec<String>>,
    /// Whether it is your stand-in, which has no position
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    twin: Option<bool>,
    /// Whether it works at all
    #[arg(long, value_name = "BOOL")]
    enabled: Option<bool>,
    /// Whether it gets tasks without being named
    #[arg(long, value_name = "BOOL")]
    auto_route: Option<bool>,
    /// Whether it offers itself on a shared board
    #[arg(long, value_name = "BOOL")]
    volunteer: Option<bool>,
    /// Whether it may change files
    #[arg(long, value_name = "BOOL")]
    write: Option<bool>,
    /// Whether it may use a shell
    #[arg(long, value_name = "BOOL")]
    shell: Option<bool>,
    /// Whether it may use the web
    #[arg(long, value_name = "BOOL")]
    web: Option<bool>,
}

impl Fields {
    fn entry(self) -> AgentEntry {
        let list = |items: Option<Vec<String>>| {
            items.map(|items| items.into_iter().filter(|item| !item.trim().is_empty()).collect())
        };
        let permissions =
            PermissionsEntry { write: self.write, shell: self.shell, web: self.web, ..Default::default() };
        AgentEntry {
            description: self.description,
            examples: list(self.examples),
            not_for: list(self.not_for),
            keywords: list(self.keywords),
            position: self.position,
            runner: self.runner,
            model: self.model,
            team: self.team,
            category: self.category,
            capabilities: list(self.capabilities),
            persona: self.persona,
            role: self.role,
            character: self.character,
            goal: self.goal,
            bio: self.bio,
            skills: list(self.skills),
            twin: self.twin,
            enabled: self.enabled,
            auto_route: self.auto_route,
            volunteer: self.volunteer,
            permissions: (permissions != PermissionsEntry::default()).then_some(permissions),
            ..AgentEntry::default()
        }
    }
}
