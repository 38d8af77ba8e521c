//! Answering an ACP agent's requests for permission, from its position and its tool limits.

mod input;

use std::collections::VecDeque;
use std::path::{Component, Path, PathBuf};

use agent_client_protocol::v1::schema::{
    PermissionOptionKind, RequestPermissionOutcome, RequestPermissionRequest, SelectedPermissionOutcome,
    SessionUpdate, ToolCallContent, ToolCallId, ToolCallUpdate, ToolKind,
};
use globset::Glob;

use crate::adapters::access::{Access, WEB_TOOLS, tool_of};
use crate::adapters::presets::Tools;
use crate::adapters::{Attached, McpServer};
use crate::process::Cell;

/// More tool calls than any agent has under way at once.
const REMEMBERED: usize = 64;

pub(super) struct Gate {
    access: Access,
    /// The agent's own names for its tools, if it is a preset's CLI.
    tools: Tools,
    checkout: PathBuf,
    /// The folder of the attachments, which even a guarded agent may read.
    attachments: PathBuf,
    dir: PathBuf,
    /// Whether the agent was given Callboard's MCP server.
    has_server: bool,
    /// The latest tool calls. A request for permission may hold only the id of a call that was announced earlier.
    recent: VecDeque<(ToolCallId, KnownCall)>,
}

/// What is known of one tool call.
#[derive(Clone, Default)]
struct KnownCall {
    kind: ToolKind,
    name: Option<String>,
    title: String,
    /// Which of Callboard's MCP servers its tool is from.
    server: Option<&'static str>,
    command: Option<String>,
    paths: Vec<PathBuf>,
}

impl Gate {
    pub fn new(access: Access, tools: Tools, cell: &Cell, has_server: bool) -> Self {
        Self {
            access,
            tools,
            checkout: cell.checkout(),
            attachments: Attached::folder(cell),
            dir: cell.dir.clone(),
            has_server,
            recent: VecDeque::new(),
        }
    }

    pub fn watch(&mut self, update: &SessionUpdate) {
        match update {
            SessionUpdate::ToolCall(call) => drop(self.remember(&call.clone().into())),
            SessionUpdate::ToolCallUpdate(call) => drop(self.remember(call)),
            _ => {}
        }
    }

    /// Answers a request, and gives the call's title if it is refused. Options are chosen by kind, since agents give
    /// them different ids.
    pub fn answer(
        &mut self,
        request: &RequestPermissionRequest,
    ) -> (RequestPermissionOutcome, Option<String>) {
        let used = self.remember(&request.tool_call);
        let option = |kind| request.options.iter().find(|option| option.kind == kind);
        // Never "always", which would outlast this call, and which some agents write into their settings.
        let allowed = option(PermissionOptionKind::AllowOnce).filter(|_| self.permits(&used));
        let outcome = match allowed.or_else(|| option(PermissionOptionKind::RejectOnce)) {
            Some(option) => {
                RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(option.option_id.clone()))
            }
            None => RequestPermissionOutcome::Cancelled,
        };
        (outcome, allowed.is_none().then_some(used.title))
    }

    fn remember(&mut self, call: &ToolCallUpdate) -> KnownCall {
        let earlier = self.recent.iter().position(|(id, _)| *id == call.tool_call_id);
        let earlier = earlier.and_then(|at| self.recent.remove(at)).map(|(_, used)| used).unwrap_or_default();
        let fields = &call.fields;
        let diffs = fields.content.iter().flatten().filter_map(|content| match content {
            ToolCallContent::Diff(diff) => Some(diff.path.clone()),
            _ => None,
        });
        let mut paths: Vec<_> =
            fields.locations.iter().flatten().map(|at| at.path.clone()).chain(diffs).collect();
        if paths.is_empty() {
            paths.extend(fields.raw_input.iter().flat_map(input::paths));
        }
        let name = input::tool_name(call);
        let used = KnownCall {
            kind: fields.kind.unwrap_or(earlier.kind),
            name: name.map(String::from).or(earlier.name),
            title: fields.title.clone().unwrap_or(earlier.title),
            server: earlier
                .server
                .or_else(|| name.into_iter().chain(fields.title.as_deref()).find_map(server)),
            command: fields.raw_input.as_ref().and_then(input::command).or(earlier.command),
            paths: if paths.is_empty() { earlier.paths } else { paths },
        };
        self.recent.push_front((call.tool_call_id.clone(), used.clone()));
        self.recent.truncate(REMEMBERED);
        used
    }

    fn permits(&self, used: &KnownCall) -> bool {
        let (access, permissions) = (&self.access, &self.access.permissions);
        let paths: Option<Vec<String>> = used.paths.iter().map(|path| self.inside(path)).collect();
        let on_files = |tools: &[&str]| {
            let subjects = paths.as_deref().filter(|paths| !paths.is_empty());
            self.rules_allow(tools, subjects) && (subjects.is_some() || !access.guarded)
        };
        let is_attached = |path: &PathBuf| {
            path.starts_with(&self.attachments) && path.components().all(|part| part != Component::ParentDir)
        };
        let on_attachments = !used.paths.is_empty() && used.paths.iter().all(is_attached);
        match self.kind_of(used) {
            ToolKind::Read if on_attachments => access.allows("Read"),
            ToolKind::Read => on_files(&["Read"]),
            ToolKind::Search => on_files(&["Grep", "Glob"]),
            ToolKind::Edit | ToolKind::Delete | ToolKind::Move => on_files(&["Edit", "Write"]),
            ToolKind::Execute => {
                let command = used.command.as_deref().unwrap_or(&used.title).trim();
                let parts = parts(command);
                let is_check = |part: &String| access.commands.iter().any(|check| starts_with(part, check));
                let only_checks = access.commands.iter().any(|check| check == command)
                    || parts.as_ref().is_some_and(|parts| parts.iter().all(is_check));
                self.rules_allow(&["Bash"], parts.as_deref()) && (only_checks || !access.guarded)
            }
            ToolKind::Fetch => self.rules_allow(&WEB_TOOLS, None),
            ToolKind::Think => !access.has_no_tools(),
            // The next mode may be one that no longer asks.
            ToolKind::SwitchMode => false,
            _ if used.server.is_some() => self.has_server && used.server == Some(McpServer::NAME),
            // An unknown tool could do anything, so it is allowed only if it is listed or the agent has no limits.
            _ => {
                let free = !access.guarded && permissions.write && permissions.shell && permissions.web;
                let name = used.name.as_deref().unwrap_or(&used.title);
                self.rules_allow(&[name], None) && (free || permissions.tools.is_some())
            }
        }
    }

    /// Agents call some of their tools `other`, or give a search of the web the kind of a search of files. A preset
    /// says what those are.
    fn kind_of(&self, used: &KnownCall) -> ToolKind {
        // Cline's titles start with the tool's name.
        let name = used.name.as_deref().or(used.title.split(':').next()).unwrap_or_default();
        match (used.kind, self.tools.known_as(name).next()) {
            (ToolKind::Other | ToolKind::Search, Some("WebFetch" | "WebSearch")) => ToolKind::Fetch,
            (ToolKind::Other, Some("Edit" | "Write")) => ToolKind::Edit,
            (ToolKind::Other, Some("Bash")) => ToolKind::Execute,
            // These do nothing by themselves. The tools that they lead to are asked about in turn.
            (ToolKind::Other, Some("Agent" | "Skill" | "TodoWrite")) => ToolKind::Think,
            (kind, _) => kind,
        }
    }

    /// Whether one of `tools` may be used on all `subjects`. If the subjects are unknown, a rule with a pattern, such
    /// as `Bash(git *)`, never allows the use and always denies it.
    fn rules_allow(&self, tools: &[&str], subjects: Option<&[String]>) -> bool {
        let permissions = &self.access.permissions;
        let denying = permissions.denied_tools.iter().filter(|rule| tools.contains(&tool_of(rule)));
        let denied = denying
            .filter_map(|rule| scope(rule))
            .any(|scope| subjects.is_none_or(|all| all.iter().any(|subject| fits(scope, subject))));
        let is_listed = |tool: &str, rules: &[String]| {
            let scopes = || rules.iter().filter(|rule| tool_of(rule) == tool).filter_map(|rule| scope(rule));
            rules.iter().any(|rule| rule == tool)
                || subjects.is_some_and(|all| all.iter().all(|it| scopes().any(|scope| fits(scope, it))))
        };
        let allows = |tool: &&str| {
            self.access.allows(tool) && permissions.tools.as_ref().is_none_or(|rules| is_listed(tool, rules))
        };
        !denied && tools.iter().any(allows)
    }

    /// `path` relative to the folder in which the agent starts, if it is in the workspace.
    fn inside(&self, path: &Path) -> Option<String> {
        let path = self.dir.join(path);
        let plain = path.components().all(|part| part != Component::ParentDir);
        let told = path.strip_prefix(&self.dir).or_else(|_| path.strip_prefix(&self.checkout)).ok()?;
        plain.then(|| told.to_string_lossy().into_owned())
    }
}

/// ACP has no field for a tool's server, and each agent spells it into the title in its own way.
fn server(title: &str) -> Option<&'static str> {
    // Vibe spells the hyphen in a server's name as an underscore.
    let qualified = title.replacen("mcp_callboard_agent.", "callboard-agent.", 1);
    let qualified = qualified.trim_start_matches("Tool: ").trim_start_matches("mcp_").trim_start_matches('_');
    [McpServer::NAME, McpServer::USERS_OWN].into_iter().find(|name| {
        qualified.strip_prefix(name).is_some_and(|tool| tool.starts_with(['_', '/', '-', '.']))
            || title.ends_with(&format!("({name} MCP Server)"))
    })
}

/// The commands of a list or a pipeline. `None` if it could run or write anything besides.
fn parts(command: &str) -> Option<Vec<String>> {
    let command = command.replace("2>&1", "");
    let parts = command.split(['&', '|', ';', '\n']).map(str::trim).filter(|part| !part.is_empty());
    let parts: Vec<String> = parts.map(String::from).collect();
    (!parts.is_empty() && !command.contains(['`', '$', '(', '<', '>', '\\'])).then_some(parts)
}

/// Whether `command` starts with the whole words of `start`.
fn starts_with(command: &str, start: &str) -> bool {
    command.strip_prefix(start).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
}

/// `git *` for `Bash(git *)`.
fn scope(rule: &str) -> Option<&str> {
    rule.split_once('(')?.1.strip_suffix(')')
}

fn fits(scope: &str, subject: &str) -> bool {
    let start = scope.strip_suffix(":*").or_else(|| scope.strip_suffix(" *"));
    start.is_some_and(|start| starts_with(subject, start))
        || Glob::new(scope.trim_start_matches("./")).is_ok_and(|it| it.compile_matcher().is_match(subject))
}

#[cfg(test)]
mod tests;
