//! ACP agents that are a vendor's CLI, and so get its login, its variables and its own controls.

use callboard_core::RunnerKind;
use serde_json::{Map, Value};

use super::{Claude, Codex, Gemini, Opencode, Reader, Vendor};
use crate::adapters::acp::Ledger;

/// Programs that fetch a package and run it.
const LAUNCHERS: [&str; 2] = ["npx", "bunx"];

/// What a vendor adds to an ACP session.
#[derive(Default)]
pub(in crate::adapters) struct OverAcp {
    /// For `session/new`.
    pub meta: Option<Map<String, Value>>,
    /// Finds each call's tokens in the CLI's history, since ACP gives them only at the end.
    pub history: Option<Box<dyn Reader>>,
    /// The agent puts an MCP server's variables on a command line. So it is given only their names, and fills in the
    /// values.
    pub fills_in_variables: bool,
    /// The usage that it reports for a turn is that of the turn's last call to the model.
    pub counts_last_call_only: bool,
    /// Where an agent that has no reader of its history records its tokens.
    pub ledger: Option<Ledger>,
    /// The agent was told the model when it was started, so the session does not choose one.
    pub has_model: bool,
    /// The same for the MCP server.
    pub has_server: bool,
    /// It sends its own notices and errors as the model's text, each in one piece that starts with a word such
    /// as `Info:`.
    pub sends_notices: bool,
    /// It ends its turn when a tool is refused, and waits to be told what to do instead.
    pub stops_when_refused: bool,
    /// The user's instructions, if the agent cannot read them itself. They go before the prompt.
    pub instructions: Option<String>,
}

impl OverAcp {
    pub(super) fn metered_by(history: impl Reader + 'static) -> Self {
        Self { history: Some(Box::new(history)), ..Self::default() }
    }
}

/// The vendor whose CLI `command` starts. An argument that merely names one does not count.
pub(in crate::adapters) fn behind(command: &[String]) -> Option<(RunnerKind, &'static dyn Vendor)> {
    Some(match program_of(command)?.name {
        "claude-agent-acp" | "claude-code-acp" => (RunnerKind::Claude, &Claude),
        "codex-acp" => (RunnerKind::Codex, &Codex),
        "gemini" | "gemini-cli" => (RunnerKind::Gemini, &Gemini),
        "opencode" | "opencode-ai" => (RunnerKind::Opencode, &Opencode),
        _ => return None,
    })
}

/// The program that a command starts, by itself or through a launcher.
pub(in crate::adapters) struct ProgramName<'a> {
    /// Without its folder, npm scope or version.
    pub name: &'a str,
    /// The package that a launcher fetches, without its version.
    pub package: Option<&'a str>,
}

pub(in crate::adapters) fn program_of(command: &[String]) -> Option<ProgramName<'_>> {
    let mut words = command.iter().filter(|word| !word.starts_with('-'));
    let program = name(words.next()?);
    if !LAUNCHERS.contains(&program) {
        return Some(ProgramName { name: program, package: None });
    }
    let fetched = words.next()?;
    let versioned = fetched.rsplit_once('@').filter(|(package, _)| !package.is_empty());
    Some(ProgramName {
        name: name(fetched),
        package: Some(versioned.map_or(fetched, |(package, _)| package)),
    })
}

fn name(program: &str) -> &str {
    let last = program.rsplit_once('/').map_or(program, |(_, last)| last);
    last.split_once('@').map_or(last, |(name, _)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_is_lent_only_to_the_vendor_s_own_program() {
        for (command, kind) in [
            ("/opt/bin/gemini --acp", Some(RunnerKind::Gemini)),
            ("npx -y @zed-industries/codex-acp@0.16.0", Some(RunnerKind::Codex)),
            ("my-agent --provider gemini", None),
            ("npx my-agent opencode", None),
        ] {
            let words: Vec<String> = command.split(' ').map(String::from).collect();
            assert_eq!(behind(&words).map(|(kind, _)| kind), kind, "{command}");
        }
    }
}
