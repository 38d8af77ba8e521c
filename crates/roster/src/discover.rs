//! Where each tool keeps its agents, the strongest place first.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use callboard_core::agent::Format::{
    self, A2a, Automatosx, Claude, Codex, Copilot, Crewai, Gemini, Jsonl, Opencode, Skill,
};
use callboard_core::{Agent, Problem, RunnerId};

use crate::Config;
use crate::formats::claude_plugins;
use crate::scan::Scan;

/// The folders that agents are looked for in.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    /// The project's root.
    pub project: PathBuf,
    pub home: Option<PathBuf>,
    /// The user's config folder, such as `~/.config`.
    pub config_home: Option<PathBuf>,
    /// The tools whose own folder is not at its usual place in the home folder, each with where it is.
    pub moved: Vec<(Format, PathBuf)>,
    /// Files and folders in any format whose agents replace all others.
    pub only: Vec<PathBuf>,
    /// Where the card of each remote runner is kept, once it has been fetched.
    pub cards: BTreeMap<RunnerId, PathBuf>,
}

impl Sources {
    fn users_folder(&self, tool: Format, usual: &str) -> Option<PathBuf> {
        let moved = self.moved.iter().find(|(owner, _)| *owner == tool);
        moved.map(|(_, folder)| folder.clone()).or_else(|| Some(self.home.as_ref()?.join(usual)))
    }
}

/// The agents from one place.
pub(crate) struct Batch {
    /// The tool whose place it is. `None`: the user listed it.
    pub tool: Option<Format>,
    pub agents: Vec<Agent>,
}

type Places = &'static [(Format, &'static str)];

const PROJECT: Places = &[
    (Claude, ".claude/agents"),
    (Copilot, ".github/agents"),
    (Copilot, ".github/chatmodes"),
    (Opencode, ".opencode/agents|agent"),
    (Opencode, ".opencode/opencode.json|opencode.jsonc"),
    (Opencode, "opencode.json|opencode.jsonc"),
    (Gemini, ".gemini/agents"),
    (Codex, ".codex/config.toml"),
    (Codex, ".codex/agents"),
    (Crewai, "config/agents.yaml|agents.yml"),
    (Crewai, "src/*/config/agents.yaml|agents.yml"),
    (Crewai, "src/*/crews/*/config/agents.yaml|agents.yml"),
    (Automatosx, ".automatosx/agents.json"),
    (Automatosx, ".automatosx/agents"),
    (A2a, ".well-known/agent-card.json"),
    (A2a, ".well-known/agent.json"),
    (Jsonl, "agents.jsonl"),
    (Skill, ".agents/skills"),
    (Skill, ".claude/skills"),
    (Skill, ".github/skills"),
];

/// The user's own places: the tool that owns the folder, the folder's usual name, and what is in it.
const HOME: &[(Format, &str, Places)] = &[
    (Claude, ".claude", &[(Claude, "agents")]),
    (Copilot, ".copilot", &[(Copilot, "agents")]),
    (Gemini, ".gemini", &[(Gemini, "agents")]),
    (Codex, ".codex", &[(Codex, "config.toml"), (Codex, "agents")]),
    (Skill, ".agents", &[(Skill, "skills")]),
    (Claude, ".claude", &[(Skill, "skills")]),
];

const CONFIG_HOME: Places =
    &[(Opencode, "opencode/agents|agent"), (Opencode, "opencode/opencode.json|opencode.jsonc")];

/// Reads every place, in order of precedence.
pub(crate) fn batches(config: &Config, sources: &Sources, scan: &mut Scan) -> Result<Vec<Batch>, Problem> {
    if let Some(path) = sources.only.iter().find(|path| matches!(path.try_exists(), Ok(false))) {
        return Err(Problem::new(format!("the roster {} does not exist", path.display())));
    }
    if !sources.only.is_empty() {
        return Ok(vec![read(scan, &sources.only, None)]);
    }
    let settings = &config.roster;
    let mut listings = Listings::default();
    let mut known = |scan: &mut Scan, base: Option<&PathBuf>, places: Places| -> Vec<Batch> {
        let Some(base) = base else { return Vec::new() };
        let places = places.iter().filter(|(tool, _)| !settings.ignore.contains(tool));
        places.map(|(tool, pattern)| read(scan, &listings.expand(base, pattern), Some(*tool))).collect()
    };
    let users_folder =
        |tool: Format, usual: &str| sources.users_folder(tool, usual).filter(|_| settings.user);
    let mut batches = known(scan, Some(&sources.project).filter(|_| settings.project), PROJECT);
    let listed = listed_paths(config, sources, &mut scan.warnings);
    batches.push(read(scan, &listed, None));
    for (tool, usual, places) in HOME {
        batches.extend(known(scan, users_folder(*tool, usual).as_ref(), places));
    }
    batches.extend(known(scan, sources.config_home.as_ref().filter(|_| settings.user), CONFIG_HOME));
    if let Some(claudes) = users_folder(Claude, ".claude").filter(|_| !settings.ignore.contains(&Claude)) {
        for (plugin, folder) in
            claude_plugins(&claudes, &sources.project).into_iter().filter(|(_, at)| at.exists())
        {
            let mut batch = read(scan, &[folder], Some(Claude));
            for agent in &mut batch.agents {
                agent.id = format!("{plugin}:{}", agent.id).into();
            }
            batches.push(batch);
        }
    }
    crate::remote::add_remote_agents(config, sources, &mut batches);
    Ok(batches)
}

fn read(scan: &mut Scan, paths: &[PathBuf], tool: Option<Format>) -> Batch {
    Batch { tool, agents: paths.iter().flat_map(|path| scan.path(path, tool)).collect() }
}

/// Those of `[roster] paths` that exist. A missing one only warns: a config is shared between machines.
fn listed_paths(config: &Config, sources: &Sources, warnings: &mut Vec<Problem>) -> Vec<PathBuf> {
    if config.roster.paths.is_empty() {
        return Vec::new();
    }
    let location = config.locate(&["roster", "paths"]);
    let base =
        sources.project.join(location.as_ref().and_then(|at| at.path.parent()).unwrap_or(Path::new("")));
    let paths = config.roster.paths.iter().map(|path| match (path.strip_prefix("~"), &sources.home) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => base.join(path),
    });
    let (present, missing): (Vec<_>, Vec<_>) = paths.partition(|path| path.exists());
    warnings.extend(missing.iter().map(|path| {
        Problem::new(format!("`paths` lists {}, which does not exist", path.display())).at(location.clone())
    }));
    present
}

/// Folders' sorted contents, each listed once.
#[derive(Default)]
struct Listings(HashMap<PathBuf, Vec<OsString>>);

impl Listings {
    /// The paths under `base` that match, in any letter case. A step may be `*`, or `this|that`.
    fn expand(&mut self, base: &Path, pattern: &str) -> Vec<PathBuf> {
        pattern.split('/').fold(vec![base.to_owned()], |folders, step| {
            let matches =
                |name: &&OsString| step == "*" || step.split('|').any(|it| name.eq_ignore_ascii_case(it));
            let mut found = Vec::new();
            for folder in folders {
                found.extend(self.names(&folder).iter().filter(matches).map(|name| folder.join(name)));
            }
            found
        })
    }

    fn names(&mut self, folder: &Path) -> &[OsString] {
        self.0.entry(folder.to_owned()).or_insert_with(|| {
            let entries = folder.read_dir().into_iter().flatten().flatten();
            let mut names: Vec<OsString> = entries.map(|entry| entry.file_name()).collect();
            names.sort();
            names
        })
    }
}
