//! The config's tables of plain settings.

use std::path::PathBuf;

use callboard_core::agent::Format;
use callboard_core::learning::Effort;
use callboard_core::{AgentId, RunnerId, Span};
use indexmap::IndexMap;
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Workspace {
    /// A shell command that prepares each checkout. Unset: detected. Empty: none.
    pub setup: Option<String>,
    pub setup_timeout: Span,
    /// Globs of ignored files to copy into each checkout.
    pub copy: Vec<String>,
    /// Folders of build output to carry from the base into each checkout. Unset: detected.
    pub warm: Option<Vec<String>>,
    /// Where checkouts are made. Unset: the user's cache folder.
    pub dir: Option<PathBuf>,
    /// Treats the config's folder as the whole project, even inside a repository.
    pub standalone: bool,
}

impl Default for Workspace {
    fn default() -> Self {
        Self {
            setup: None,
            setup_timeout: Span::minutes(15),
            copy: Vec::new(),
            warm: None,
            dir: None,
            standalone: false,
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Learning {
    /// Whether past outcomes have a say in who is chosen. They are recorded either way.
    pub enabled: bool,
    pub effort: Effort,
}

impl Default for Learning {
    fn default() -> Self {
        Self { enabled: true, effort: Effort::default() }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Protect {
    /// Globs to protect besides the built-in ones.
    pub paths: Vec<String>,
    /// Globs that agents may edit although they look like tests.
    pub allow_edit: Vec<String>,
}

/// Who reviews where a criterion names nobody, and when.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Review {
    pub agent: Option<AgentId>,
    pub runner: Option<RunnerId>,
    /// Whether work is reviewed without being asked for.
    pub always: bool,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sandbox {
    pub mode: SandboxMode,
    pub network: bool,
    /// More paths that agents and checks may read.
    pub read: Vec<PathBuf>,
    /// More paths that they may write.
    pub write: Vec<PathBuf>,
    /// More environment variables that they get, with or without a sandbox.
    pub pass_env: Vec<String>,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self {
            mode: SandboxMode::Auto,
            network: true,
            read: Vec::new(),
            write: Vec::new(),
            pass_env: Vec::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SandboxMode {
    Auto,
    Required,
    Off,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Routing {
    /// The name of a scorer. Unset: `hybrid`.
    pub scorer: Option<String>,
    /// The encoder, as a repository or a folder. Unset: the default one, if it can be had.
    pub model: Option<String>,
    /// The agent for tasks that nobody fits. Empty: none.
    pub fallback: String,
    /// From a task's label to the position that gets the task.
    pub labels: IndexMap<String, String>,
}

impl Default for Routing {
    fn default() -> Self {
        Self { scorer: None, model: None, fallback: crate::STANDARD.to_owned(), labels: IndexMap::new() }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Board {
    /// How long a claim holds without being renewed.
    pub lease: Span,
    /// Names the repository, in place of its first commit. All members must use the same name.
    pub repository: Option<String>,
    /// The master switch for volunteering.
    pub volunteer: bool,
    /// How long an agent has to say whether it volunteers.
    pub question_timeout: Span,
    /// Takes other members' tasks even where there is no sandbox.
    pub unsandboxed: bool,
}

impl Default for Board {
    fn default() -> Self {
        Self {
            lease: Span::seconds(30),
            repository: None,
            volunteer: true,
            question_timeout: Span::seconds(60),
            unsandboxed: false,
        }
    }
}

/// The `[roster]` table: where agent files are looked for.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Discovery {
    /// More files and folders, relative to the config file that lists them.
    pub paths: Vec<PathBuf>,
    /// Whether to look in the known places of the project.
    pub project: bool,
    /// Whether to look in the known places of the user's home and config folders.
    pub user: bool,
    /// Formats whose known places are left alone.
    pub ignore: Vec<Format>,
}

impl Default for Discovery {
    fn default() -> Self {
        Self { paths: Vec::new(), project: true, user: true, ignore: Vec::new() }
    }
}
