//! A CLI's own names for the tools that an agent's permissions speak of.

use callboard_core::Permissions;

use crate::adapters::McpServer;
use crate::adapters::access::{allows, rules};

#[derive(Clone, Copy, Default)]
pub(in crate::adapters) struct Tools {
    /// Claude Code's name for each tool, and then the CLI's. One of the CLI's may stand for several.
    pub names: &'static [(&'static str, &'static str)],
    /// Tools that touch nothing outside the session. They are off only for an agent that has no tools at all.
    pub harmless: &'static [&'static str],
}

impl Tools {
    /// Claude Code's names for the CLI's tool `own`.
    pub fn known_as(&self, own: &str) -> impl Iterator<Item = &'static str> {
        self.names.iter().filter(move |(_, name)| *name == own).map(|(known, _)| *known)
    }

    /// The CLI's tools of which `permissions` allow no use.
    pub(super) fn denied(&self, permissions: &Permissions) -> Vec<&'static str> {
        let own = self.names.iter().map(|(_, own)| *own);
        let mut denied: Vec<_> = own.filter(|own| !self.is_on(own, permissions)).collect();
        if permissions.tools.as_ref().is_some_and(Vec::is_empty) {
            denied.extend(self.harmless);
        }
        denied.sort_unstable();
        denied.dedup();
        denied
    }

    fn is_on(&self, own: &str, permissions: &Permissions) -> bool {
        self.known_as(own).any(|tool| allows(permissions, tool))
    }

    /// The limits that turning tools off cannot keep. They still hold for each use that the CLI asks about.
    pub fn unenforced(&self, permissions: &Permissions) -> Vec<String> {
        let is_other_server = |rule: &&String| rule.starts_with("mcp__") && !McpServer::is_named_by(rule);
        let servers = permissions.denied_tools.iter().filter(is_other_server);
        let mut gaps: Vec<_> = servers.map(|rule| format!("the rule `{rule}`")).collect();
        let scoped = rules(permissions).filter(|rule| rule.contains('('));
        gaps.extend(scoped.map(|rule| format!("the rule `{rule}`, for uses that it does not ask about")));
        if permissions.tools.as_ref().is_some_and(|tools| !tools.is_empty()) {
            gaps.push("the list of tools, for MCP tools that its settings approve".into());
        }
        let shared =
            self.names.iter().find(|(tool, own)| !allows(permissions, tool) && self.is_on(own, permissions));
        gaps.extend(shared.map(|(tool, own)| format!("no `{tool}` (its tool `{own}` does that too)")));
        gaps
    }
}
