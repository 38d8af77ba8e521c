//! Who does the work.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{AgentId, RunnerId};

/// An agent, whichever file it came from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Agent {
    pub id: AgentId,
    /// A display name, where it differs from the id.
    pub name: Option<String>,
    pub description: String,
    /// A job title, in lower case. An agent without one is generic.
    pub position: Option<String>,
    /// Its owner's stand-in. A twin has no position.
    pub twin: bool,
    pub role: Option<String>,
    pub character: Option<String>,
    pub goal: Option<String>,
    pub bio: Option<String>,
    /// The body of its file, which becomes the system prompt.
    pub persona: Option<String>,
    /// A label to filter by.
    pub team: Option<String>,
    pub category: Option<String>,
    pub capabilities: Vec<String>,
    pub expertise: Vec<String>,
    pub skills: Vec<String>,
    #[serde(flatten)]
    pub hints: Hints,
    /// `None`: any general runner.
    pub runner: Option<RunnerId>,
    /// The model that its file asks for. Runners with that model are preferred.
    pub model: Option<String>,
    /// Where a remote agent is reached: its A2A endpoint, or the address of its card.
    pub url: Option<String>,
    pub permissions: Permissions,
    pub enabled: bool,
    /// `false`: it works only when named.
    pub auto_route: bool,
    pub volunteer: bool,
    pub origin: Origin,
}

impl Default for Agent {
    fn default() -> Self {
        Self {
            id: AgentId::default(),
            name: None,
            description: String::new(),
            position: None,
            twin: false,
            role: None,
            character: None,
            goal: None,
            bio: None,
            persona: None,
            team: None,
            category: None,
            capabilities: Vec::new(),
            expertise: Vec::new(),
            skills: Vec::new(),
            hints: Hints::default(),
            runner: None,
            model: None,
            url: None,
            permissions: Permissions::default(),
            enabled: true,
            auto_route: true,
            volunteer: false,
            origin: Origin::default(),
        }
    }
}

impl Agent {
    pub fn new(id: impl Into<AgentId>, description: impl Into<String>) -> Self {
        Self { id: id.into(), description: description.into(), ..Self::default() }
    }
}

/// What an agent's author says about the tasks it should and should not get.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Hints {
    pub examples: Vec<String>,
    pub not_for: Vec<String>,
    pub primary_intents: Vec<String>,
    pub secondary_signals: Vec<String>,
    pub negative_intents: Vec<String>,
    pub keywords: Vec<String>,
    pub anti_keywords: Vec<String>,
    pub redirects: Vec<Redirect>,
}

/// "Tasks that mention `phrase` belong to `suggest`."
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Redirect {
    pub phrase: String,
    pub suggest: AgentId,
}

/// What an agent may do. The default allows everything.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Permissions {
    /// `false`: the workspace is read-only and no patch is delivered.
    pub write: bool,
    /// `false`: no shell tool.
    pub shell: bool,
    /// `false`: no tools that search or fetch the web.
    pub web: bool,
    /// The only tools it may use, by Claude Code's names where one exists. `None`: all.
    pub tools: Option<Vec<String>>,
    /// Tools it may not use, named likewise.
    pub denied_tools: Vec<String>,
}

impl Default for Permissions {
    fn default() -> Self {
        Self { write: true, shell: true, web: true, tools: None, denied_tools: Vec::new() }
    }
}

impl Permissions {
    /// For a question that needs only an answer.
    pub fn no_tools() -> Self {
        Self { write: false, shell: false, web: false, tools: Some(Vec::new()), denied_tools: Vec::new() }
    }
}

/// What is forbidden, such as `read-only; no web`.
impl std::fmt::Display for Permissions {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { write, shell, web, tools, denied_tools } = self;
        let switches = [(write, "read-only"), (shell, "no shell"), (web, "no web")];
        let mut limits: Vec<String> =
            switches.into_iter().filter(|(allowed, _)| !**allowed).map(|(_, limit)| limit.into()).collect();
        limits.extend(tools.as_deref().map(|tools| match tools {
            [] => "no tools".into(),
            tools => format!("only {}", tools.join(", ")),
        }));
        limits.extend((!denied_tools.is_empty()).then(|| format!("never {}", denied_tools.join(", "))));
        if limits.is_empty() { f.pad("no limits") } else { f.pad(&limits.join("; ")) }
    }
}

/// Where an agent is defined.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    pub format: Format,
    pub path: Option<PathBuf>,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    #[default]
    BuiltIn,
    Config,
    Claude,
    Copilot,
    Opencode,
    Gemini,
    Codex,
    Crewai,
    Skill,
    A2a,
    Automatosx,
    Jsonl,
}

impl Format {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::BuiltIn => "built_in",
            Self::Config => "config",
            Self::Claude => "claude",
            Self::Copilot => "copilot",
            Self::Opencode => "opencode",
            Self::Gemini => "gemini",
            Self::Codex => "codex",
            Self::Crewai => "crewai",
            Self::Skill => "skill",
            Self::A2a => "a2a",
            Self::Automatosx => "automatosx",
            Self::Jsonl => "jsonl",
        }
    }
}
