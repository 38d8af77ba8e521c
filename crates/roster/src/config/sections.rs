//! The config's tables of plain settings.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::path::PathBuf;

use callboard_core::agent::Format;
use callboard_core::learning::Effort;
use callboard_core::{AgentId, Network, RunnerId, Span};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Workspace {
    /// A shell command that prepares each checkout. Unset: detected. Empty: none.
    pub setup: Option<String>,
    /// How long that may take.
    pub setup_timeout: Span,
    /// Globs of ignored files to copy into each checkout.
    pub copy: Vec<String>,
    /// Folders of build output that each checkout starts with. Unset: as detected, such as `target` or `node_modules`.
    pub warm: Option<Vec<String>>,
    /// Where checkouts are made, outside the project. Unset: `callboard` in the user's cache folder.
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

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Learning {
    /// Whether past outcomes have a say in who is chosen. They are recorded either way.
    pub enabled: bool,
    /// How much a solved task is worth paying for.
    pub effort: Effort,
}

impl Default for Learning {
    fn default() -> Self {
        Self { enabled: true, effort: Effort::default() }
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Protect {
    /// Globs of files that agents cannot change. Their edits to these are left out.
    pub paths: Vec<String>,
    /// Globs of files whose edits are accepted in advance: they need no review, and are not left out.
    pub allow_edit: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Tests {
    /// Tests that are known to fail, and do not count as failing. Each is a test's full name as Callboard shows it,
    /// its name in the source, or its file or package. A `*` stands for any text.
    pub known_failures: Vec<String>,
}

/// Who reviews where a criterion names nobody, and when.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Review {
    /// The agent that reviews. Unset: `standard`.
    pub agent: Option<AgentId>,
    /// The runner that reviews. Unset: the agent's own, or a general one other than the author's.
    pub runner: Option<RunnerId>,
    /// Whether work is reviewed without being asked for.
    pub always: bool,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Sandbox {
    /// `auto` uses a sandbox where there is one, and `required` refuses to run without.
    pub mode: SandboxMode,
    /// `true`: any host. `"allowlist"`: only the runner's API, the project's registries and `hosts`. `"shared"`: the machine's
    /// own network, with all its services. `false`: none.
    pub network: Network,
    /// More hosts for the allowlist, as `HOST` or `HOST:PORT`. A `*` stands for any text.
    pub hosts: Vec<String>,
    /// The ports of this machine's services that agents and checks may reach, such as a database's.
    pub services: Vec<NonZeroU16>,
    /// More paths that agents and checks may read.
    pub read: Vec<PathBuf>,
    /// More paths that they may write.
    pub write: Vec<PathBuf>,
    /// More environment variables that they get, with or without a sandbox. `NAME*` matches any ending.
    pub pass_env: Vec<String>,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self {
            mode: SandboxMode::Auto,
            network: Network::Open,
            hosts: Vec::new(),
            services: Vec::new(),
            read: Vec::new(),
            write: Vec::new(),
            pass_env: Vec::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SandboxMode {
    Auto,
    Required,
    Off,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Routing {
    /// How tasks are matched with agents.
    #[schemars(extend("enum" = ["hybrid", "lexical", "rules", "keywords"], "default" = "hybrid"))]
    pub scorer: Option<String>,
    /// The encoder, as a repository or a folder. Unset: the default one, if it can be had.
    pub model: Option<String>,
    /// The agent for tasks that nobody fits. Empty: none.
    pub fallback: String,
    /// From a task's label to the position that gets the task.
    #[schemars(with = "BTreeMap<String, String>")]
    pub labels: IndexMap<String, String>,
}

impl Default for Routing {
    fn default() -> Self {
        Self { scorer: None, model: None, fallback: crate::STANDARD.to_owned(), labels: IndexMap::new() }
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Board {
    /// How long a worker's claim on a task holds without being renewed, up to an hour.
    pub lease: Span,
    /// Names the repository, in place of its first commit. A shallow clone needs this, and all members must agree.
    pub repository: Option<String>,
    /// The master switch for volunteering.
    pub volunteer: bool,
    /// How long an agent has to say whether it volunteers.
    pub question_timeout: Span,
    /// Takes other members' tasks even where there is no sandbox, or one that cannot hold them to the allowlist.
    pub unsandboxed: bool,
    /// Gives other members' tasks the network that your own get, in place of the allowlist.
    pub open_network: bool,
}

impl Default for Board {
    fn default() -> Self {
        Self {
            lease: Span::seconds(30),
            repository: None,
            volunteer: true,
            question_timeout: Span::seconds(60),
            unsandboxed: false,
            open_network: false,
        }
    }
}

/// The `[roster]` table: where agent files are looked for.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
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
