//! Tools by Claude Code's names, and how limits from several places add up.

use callboard_core::Permissions;
use callboard_core::agent::Format;
use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::formats::same_key;

/// A `permissions` table in the config. What it leaves out stays as it was.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PermissionsEntry {
    /// `false`: the workspace is read-only, and no patch is delivered.
    pub write: Option<bool>,
    /// `false`: no shell tool.
    pub shell: Option<bool>,
    /// `false`: no tools that search or fetch the web.
    pub web: Option<bool>,
    /// The only tools that it may use, by Claude Code's names.
    pub tools: Option<Vec<String>>,
    /// Tools that it may not use.
    pub denied_tools: Option<Vec<String>>,
}

impl PermissionsEntry {
    pub(crate) fn over(&self, base: &Permissions) -> Permissions {
        let names = |tools: &Vec<String>| -> Vec<String> {
            let written = tools.iter().flat_map(|text| split_tools(text));
            written.flat_map(|name| tool_names(name, Format::Config)).collect()
        };
        let tools = self.tools.as_ref().map(names).or_else(|| base.tools.clone());
        settle(Permissions {
            write: self.write.unwrap_or(base.write),
            shell: self.shell.unwrap_or(base.shell),
            web: self.web.unwrap_or(base.web),
            tools: tools.filter(|tools| !tools.iter().any(|tool| tool == "*")),
            denied_tools: self.denied_tools.as_ref().map_or_else(|| base.denied_tools.clone(), names),
        })
    }

    /// A permission that this table grants and `actual` lacks.
    pub(crate) fn overruled(&self, actual: &Permissions) -> Option<&'static str> {
        [
            ("write", self.write, actual.write),
            ("shell", self.shell, actual.shell),
            ("web", self.web, actual.web),
        ]
        .into_iter()
        .find_map(|(name, wanted, has)| (wanted == Some(true) && !has).then_some(name))
    }
}

const EDITING: &[&str] = &["Edit", "Write", "MultiEdit", "NotebookEdit"];

const CLAUDE_TOOLS: &str =
    "Read Write Edit MultiEdit NotebookEdit Bash Glob Grep WebFetch WebSearch Agent TodoWrite";

/// Claude Code's tools, and what Copilot, OpenCode, Gemini CLI and CrewAI call them.
const SYNONYMS: &[(&[&str], &str)] = &[
    (&["Read"], "view read/* read/readFile read_file read_many_files FileReadTool"),
    (&["Glob"], "list ls list_directory search/fileSearch search/listDirectory DirectoryReadTool"),
    (&["Grep"], "grep_search search_file_content search/textSearch"),
    (&["Grep", "Glob"], "search search/*"),
    (&["Read", "Grep", "Glob"], "codebase search/codebase"),
    (&["Edit", "Write"], "edit/* editFiles edit/editFiles patch apply_patch"),
    (&["Edit"], "replace"),
    (&["Write"], "write_file createFile edit/createFile FileWriterTool"),
    (
        &["Bash"],
        "shell execute execute/* runCommands terminalCommand runInTerminal execute/runInTerminal \
         runCommands/runInTerminal run_shell_command",
    ),
    (&["WebFetch", "WebSearch"], "web web/*"),
    (&["WebFetch"], "fetch web/fetch ScrapeWebsiteTool"),
    (&["WebSearch"], "google_web_search SerperDevTool"),
    (&["Agent"], "task custom-agent runSubagent agent/runSubagent"),
    (&["TodoWrite"], "todo todos write_todos"),
];

/// The names in `Read, Bash(git add:*) Grep`: commas and spaces part them, except in brackets.
pub(crate) fn split_tools(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0_usize;
    let parts = text.split(move |c: char| {
        match c {
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0 && (c.is_whitespace() || matches!(c, ',' | ';' | '|' | '，' | '、'))
    });
    parts
        .map(|name| {
            name.trim_matches(['"', '\'', '“', '”', '‘', '’', '`', '[', ']']).trim_end_matches(['.', '。'])
        })
        .filter(|name| !name.is_empty())
}

/// Claude Code's names for a tool. An unknown name, such as an MCP tool's, is kept and grants nothing.
pub(crate) fn tool_names(written: &str, format: Format) -> Vec<String> {
    let name = unscoped(written);
    let scope = &written[name.len()..];
    // To Copilot and OpenCode, `edit` is every way of changing a file.
    let broad = matches!(format, Format::Copilot | Format::Opencode) && same_key(name, "edit");
    let name = if broad { "edit/*" } else { name };
    if let Some(own) = CLAUDE_TOOLS.split(' ').find(|own| same_key(own, name)) {
        return vec![format!("{own}{scope}")];
    }
    match SYNONYMS.iter().find(|(_, others)| others.split(' ').any(|other| same_key(other, name))) {
        Some((own, _)) => own.iter().map(|own| format!("{own}{scope}")).collect(),
        None => vec![written.to_owned()],
    }
}

/// `Bash` for `Bash(git diff:*)`.
fn unscoped(tool: &str) -> &str {
    tool.split_once('(').map_or(tool, |(name, _)| name)
}

/// What both allow.
pub(crate) fn narrow(a: &Permissions, b: &Permissions) -> Permissions {
    let covered = |these: &[String], by: &[String]| -> Vec<String> {
        let is_covered = |tool: &&String| by.iter().any(|other| other == *tool || other == unscoped(tool));
        these.iter().filter(is_covered).cloned().collect()
    };
    settle(Permissions {
        write: a.write && b.write,
        shell: a.shell && b.shell,
        web: a.web && b.web,
        tools: match (&a.tools, &b.tools) {
            (Some(a), Some(b)) => Some([covered(a, b), covered(b, a)].concat()),
            (a, b) => a.clone().or_else(|| b.clone()),
        },
        denied_tools: [a.denied_tools.as_slice(), &b.denied_tools].concat(),
    })
}

/// Drops repeats and denied tools, and turns off whatever the remaining tools cannot do.
fn settle(limits: Permissions) -> Permissions {
    let denied: IndexSet<String> = limits.denied_tools.into_iter().collect();
    if denied.contains("*") {
        return Permissions::no_tools();
    }
    let tools: Option<IndexSet<String>> = limits.tools.map(|tools| {
        tools.into_iter().filter(|tool| !denied.contains(tool) && !denied.contains(unscoped(tool))).collect()
    });
    let has = |names: &[&str]| match &tools {
        Some(tools) => tools.iter().any(|tool| names.contains(&unscoped(tool))),
        // Denying `Edit` and `Write` is taken to deny the notebook editor too.
        None => names.iter().take(2).any(|name| !denied.contains(*name)),
    };
    let shell = limits.shell && has(&["Bash"]);
    Permissions {
        write: limits.write && (shell || has(EDITING)),
        shell,
        web: limits.web && has(&["WebFetch", "WebSearch"]),
        tools: tools.map(Vec::from_iter),
        denied_tools: Vec::from_iter(denied),
    }
}
