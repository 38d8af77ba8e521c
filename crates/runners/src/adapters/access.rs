//! What an agent may use in one call, in terms that every vendor's CLI can be told.

use callboard_core::{Network, Permissions};

use super::Call;
use crate::sandbox::Sandbox;

pub(super) const WRITING_TOOLS: [&str; 3] = ["Edit", "Write", "NotebookEdit"];
pub(super) const WEB_TOOLS: [&str; 2] = ["WebFetch", "WebSearch"];

#[derive(Debug)]
pub(super) struct Access {
    pub permissions: Permissions,
    /// There is no sandbox, so the CLI's own restrictions on commands stay on.
    pub guarded: bool,
    /// The sandbox's network is off.
    pub offline: bool,
    /// The commands that a guarded shell may run, with any further arguments.
    pub commands: Vec<String>,
}

impl Access {
    pub fn new(call: &Call, sandbox: Option<&Sandbox>) -> Self {
        let offline = sandbox.is_some_and(|sandbox| sandbox.network == Network::Off);
        Self {
            permissions: Permissions { web: call.permissions.web && !offline, ..call.permissions.clone() },
            guarded: sandbox.is_none() && !call.runner.unguarded,
            offline,
            commands: call.check_commands.iter().flat_map(|check| simple_commands(check)).collect(),
        }
    }

    pub fn allows(&self, tool: &str) -> bool {
        allows(&self.permissions, tool)
    }

    pub fn has_no_tools(&self) -> bool {
        self.permissions.tools.as_ref().is_some_and(Vec::is_empty)
    }

    /// Every tool that the permissions name, and then those of `known`.
    pub fn named_and<'a>(&'a self, known: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
        let mut tools: Vec<&str> = rules(&self.permissions).map(tool_of).chain(known).collect();
        tools.sort_unstable();
        tools.dedup();
        tools
    }
}

/// Whether any use of `tool` is allowed. A rule such as `Bash(git *)` covers only some uses.
pub(super) fn allows(permissions: &Permissions, tool: &str) -> bool {
    let switched_off = (!permissions.write && WRITING_TOOLS.contains(&tool))
        || (!permissions.web && WEB_TOOLS.contains(&tool))
        || (!permissions.shell && tool == "Bash");
    let listed =
        permissions.tools.as_ref().is_none_or(|rules| rules.iter().any(|rule| tool_of(rule) == tool));
    listed && !switched_off && !permissions.denied_tools.iter().any(|rule| rule == tool)
}

/// The allowing rules, then the denying ones.
pub(super) fn rules(permissions: &Permissions) -> impl Iterator<Item = &str> {
    permissions.tools.iter().flatten().chain(&permissions.denied_tools).map(String::as_str)
}

/// `Bash` for `Bash(git *)`.
pub(super) fn tool_of(rule: &str) -> &str {
    rule.split_once('(').map_or(rule, |(tool, _)| tool)
}

/// Splits a list or pipeline into its commands, because the CLIs permit each one separately. Quoted text is not split.
fn simple_commands(check: &str) -> Vec<String> {
    let plain = !check.contains(['\'', '"', '`', '(', '\\']);
    let parts = if plain {
        check.split("&&").flat_map(|part| part.split([';', '|', '\n'])).collect()
    } else {
        vec![check]
    };
    parts.into_iter().map(str::trim).filter(|part| !part.is_empty()).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_switch_beats_the_list_and_a_scoped_rule_names_its_tool() {
        let permissions = Permissions {
            write: false,
            tools: Some(["Edit", "Bash(git *)", "Read", "Grep"].map(String::from).into()),
            denied_tools: ["Grep", "Read(.env)"].map(String::from).into(),
            ..Permissions::default()
        };
        let allowed = ["Edit", "Bash", "Read", "Grep", "Glob"].map(|tool| allows(&permissions, tool));
        assert_eq!(allowed, [false, true, true, false, false]);
    }

    #[test]
    fn a_check_is_split_only_where_that_is_certain() {
        assert_eq!(simple_commands("make && make test 2>&1 || true"), ["make", "make test 2>&1", "true"]);
        assert_eq!(simple_commands("grep 'a|rm' log"), ["grep 'a|rm' log"]);
    }
}
