//! What executes an agent.

use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{RunnerId, Usd};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RunnerKind {
    Claude,
    Codex,
    Gemini,
    Opencode,
    /// Any program that speaks the Agent Client Protocol.
    Acp,
    /// A remote agent that speaks A2A. It sees nothing of the project, and its artifacts become files.
    A2a,
    /// Any chat-completions endpoint. It answers in text and changes no files.
    Openai,
    Command,
}

impl RunnerKind {
    /// The kinds that are a vendor's CLI, whose program has the kind's name.
    pub const VENDORS: [Self; 4] = [Self::Claude, Self::Codex, Self::Gemini, Self::Opencode];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Opencode => "opencode",
            Self::Acp => "acp",
            Self::A2a => "a2a",
            Self::Openai => "openai",
            Self::Command => "command",
        }
    }

    pub fn takes_model(self) -> bool {
        !matches!(self, Self::Command | Self::A2a)
    }

    /// Whether it works in a copy of the project.
    pub fn sees_files(self) -> bool {
        !matches!(self, Self::Openai | Self::A2a)
    }

    pub fn edits_files(self) -> bool {
        self != Self::Openai
    }
}

impl fmt::Display for RunnerKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// A `[runners.NAME]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Runner {
    /// What executes.
    pub kind: RunnerKind,
    /// As the vendor spells it. A vendor's CLI without one uses its own default.
    pub model: Option<String>,
    /// The program and its arguments. For a vendor's CLI it replaces the program's name.
    #[serde(default)]
    pub command: Vec<String>,
    /// More arguments. A vendor's CLI gets them after Callboard's own.
    #[serde(default)]
    pub args: Vec<String>,
    /// For `openai`: the URL before `/chat/completions`. For `a2a`: the agent's, or its card's.
    #[serde(alias = "url")]
    pub base_url: Option<String>,
    /// For `openai` and `a2a`: the environment variable that holds the key.
    pub api_key_env: Option<String>,
    /// For `openai`: more fields of the request, such as `temperature`.
    #[serde(default)]
    pub params: BTreeMap<String, serde_json::Value>,
    /// Variables to set for it.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// Variables to pass on from Callboard's own environment, beyond the allowlist. `NAME*` matches any ending.
    #[serde(default)]
    pub pass_env: Vec<String>,
    /// Whether it takes any agent's work. Unset: all do but `command` and `a2a`.
    pub general: Option<bool>,
    /// Lets a vendor's CLI use its shell freely even where there is no sandbox.
    #[serde(default)]
    pub unguarded: bool,
    /// Dollars for a million tokens, used when the runner reports no cost.
    pub prices: Option<Prices>,
}

impl Runner {
    pub fn new(kind: RunnerKind) -> Self {
        Self {
            kind,
            model: None,
            command: Vec::new(),
            args: Vec::new(),
            base_url: None,
            api_key_env: None,
            params: BTreeMap::new(),
            env: BTreeMap::new(),
            pass_env: Vec::new(),
            general: None,
            unguarded: false,
            prices: None,
        }
    }

    /// A command or a remote agent does one job unless it says otherwise; a model can play any agent.
    pub fn is_general(&self) -> bool {
        self.general.unwrap_or(!matches!(self.kind, RunnerKind::Command | RunnerKind::A2a))
    }

    /// Where it is reached, if it is a remote agent.
    pub fn remote_url(&self) -> Option<&str> {
        self.base_url.as_deref().filter(|_| self.kind == RunnerKind::A2a)
    }
}

/// Dollars for a million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Prices {
    /// For tokens that it reads.
    pub input: Usd,
    /// For tokens that it writes.
    pub output: Usd,
    /// For tokens read from a cache. Unset: the input price.
    pub cache_read: Option<Usd>,
    /// For tokens written to a cache. Unset: the input price.
    pub cache_write: Option<Usd>,
}

/// What a call to a runner will use, as far as can be told before it is made.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Identity {
    /// The model that sees the code. Unset: the program's own default.
    pub model: Option<String>,
    /// The login or the key that pays, such as "your Claude Max subscription" or "ANTHROPIC_API_KEY". Never a secret.
    pub login: Option<String>,
    pub billing: Billing,
}

/// As in `opus, through the Claude Max subscription`.
impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {}", self.model_in_words(), self.login_in_words())
    }
}

impl Identity {
    pub fn model_in_words(&self) -> &str {
        self.model.as_deref().unwrap_or("its default model")
    }

    pub fn login_in_words(&self) -> String {
        match (&self.login, self.billing) {
            (Some(login), Billing::Metered) => format!("billed to {login}"),
            (Some(login), _) => format!("through {login}"),
            (None, _) => "with no login that Callboard can see".to_owned(),
        }
    }
}

/// How the calls of a login are paid for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Billing {
    /// Each call is billed.
    Metered,
    /// The calls are paid for already.
    Subscription,
    #[default]
    Unknown,
}

/// Why a runner is called. A command runner sees it as `CALLBOARD_PURPOSE`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Purpose {
    #[default]
    Work,
    /// The user asks about the project, and the answer is the result.
    Ask,
    /// A chair is asked for its team's plan.
    Plan,
    /// Asked to reply in a team's thread.
    Reply,
    /// Asked whether it volunteers.
    Decide,
    Review,
    /// Asked by the usher, to judge notes or to extract them.
    Recall,
}

impl Purpose {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Work => "work",
            Self::Ask => "ask",
            Self::Plan => "plan",
            Self::Reply => "reply",
            Self::Decide => "decide",
            Self::Review => "review",
            Self::Recall => "recall",
        }
    }
}

/// A rate-limited runner, which gets no work before `until`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hold {
    pub runner: RunnerId,
    pub until: Timestamp,
    pub reason: String,
}
