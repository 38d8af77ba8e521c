//! The MCP server that an agent at work is given.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use callboard_core::Permissions;
use serde_json::{Value, json};

/// A stdio server. Its variables hold the attempt's token, and the agent's own program has them too.
#[derive(Clone)]
pub struct McpServer {
    pub program: PathBuf,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
}

impl McpServer {
    pub const NAME: &str = "callboard-agent";
    /// The name under which the docs have users register Callboard's server. That server acts as the user, so an agent
    /// at work must not get it.
    pub(super) const USERS_OWN: &str = "callboard";
    /// How long a CLI waits for the server. It is longer than any of the server's tools takes.
    pub(super) const TIMEOUT_SECONDS: u32 = 330;

    /// Whether an agent's lists of tools let it have the server.
    pub fn is_allowed(permissions: &Permissions) -> bool {
        let names_it = |rules: &Vec<String>| rules.iter().any(|rule| Self::is_named_by(rule));
        permissions.tools.as_ref().is_none_or(names_it) && !names_it(&permissions.denied_tools)
    }

    pub(super) fn is_named_by(rule: &str) -> bool {
        let server = rule.strip_prefix("mcp__").and_then(|rest| rest.split("__").next());
        matches!(server, Some(Self::NAME | Self::USERS_OWN))
    }

    /// An entry of `mcpServers`. The CLI fills in the variables, so that no file holds the token.
    pub(super) fn entry(&self) -> Value {
        let env: Value = self.env.keys().map(|name| (name.clone(), format!("${{{name}}}"))).collect();
        json!({"command": self.program.to_string_lossy(), "args": self.args, "env": env})
    }
}

impl fmt::Debug for McpServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("McpServer").field("program", &self.program).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_of_tools_must_name_the_server_and_a_denial_beats_it() {
        let allowed = |tools: Option<&[&str]>, denied: &[&str]| {
            let list = |rules: &[&str]| rules.iter().map(|&rule| rule.into()).collect();
            let (tools, denied_tools) = (tools.map(list), list(denied));
            McpServer::is_allowed(&Permissions { tools, denied_tools, ..Permissions::default() })
        };
        assert!(allowed(None, &["Bash", "mcp__callboards"]));
        assert!(allowed(Some(&["Read", "mcp__callboard"]), &[]));
        assert!(!allowed(Some(&["Read", "mcp__other"]), &[]));
        assert!(!allowed(None, &["mcp__callboard-agent__post_subtask"]));
    }
}
