//! Claude Code's tool for asking the user.
//!
//! With `--print`, Claude offers the tool only if it has somewhere to send requests for permission. Those go to its
//! stdin, which is closed, so each is still refused. A hook ends the turn at the question, and the answer comes as the
//! next prompt.

use serde::Deserialize;
use serde_json::{Value, json};

pub(super) const TOOL: &str = "AskUserQuestion";
pub(super) const FLAGS: [&str; 2] = ["--permission-prompt-tool", "stdio"];
/// The flags bring these tools too, but nobody is there to approve a plan.
pub(super) const PLAN_TOOLS: [&str; 2] = ["EnterPlanMode", "ExitPlanMode"];

/// The `hooks` of the settings.
pub(super) fn hooks() -> Value {
    let reason = "The question has gone to the user. The answer will be the next message.";
    let decision = json!({"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason});
    let output = json!({"continue": false, "stopReason": reason, "hookSpecificOutput": decision});
    json!({"PreToolUse": [{"matcher": TOOL, "hooks": [{"type": "command", "command": format!("echo '{output}'")}]}]})
}

#[derive(Deserialize)]
struct Input {
    questions: Vec<Question>,
}

#[derive(Deserialize)]
struct Question {
    question: String,
    #[serde(default)]
    options: Vec<Choice>,
}

#[derive(Deserialize)]
struct Choice {
    label: String,
    #[serde(default)]
    description: String,
}

/// The questions in the tool's input, each with its choices as a list.
pub(super) fn text(input: &Value) -> Option<String> {
    let questions = Input::deserialize(input).ok()?.questions.into_iter().map(|asked| {
        let choices = asked.options.into_iter().map(|Choice { label, description }| {
            if description.is_empty() {
                format!("\n- {label}")
            } else {
                format!("\n- {label}: {description}")
            }
        });
        asked.question + &String::from_iter(choices)
    });
    Some(Vec::from_iter(questions).join("\n\n")).filter(|text| !text.trim().is_empty())
}
