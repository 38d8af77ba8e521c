//! The `acp` runner, against scripted agents. Real ones are in the `real_clis` suite.

use serde_json::{Value, json};

use crate::support::*;

/// Shell functions that speak ACP. Every line from Callboard is kept in `heard`.
const PRELUDE: &str = r#"
hear() { IFS= read -r line || sleep 600; printf '%s\n' "$line" >>"$SHARED/heard"; }
request() { hear; id=$(printf %s "$line" | sed -E 's/.*"id":("[^"]*"|[0-9]+).*/\1/'); }
reply() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }
refuse() { printf '{"jsonrpc":"2.0","id":%s,"error":%s}\n' "$id" "$1"; sleep 600; }
update() { printf '{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":%s}}}\n' "$1"; }
say() { update '"agent_message_chunk","content":{"type":"text","text":"'"$1"'"}'; }
may() {
    printf '{"jsonrpc":"2.0","id":0,"method":"session/request_permission","params":{"sessionId":"s","toolCall":{"toolCallId":"t",%s},"options":[%s]}}\n' \
        "$1" '{"optionId":"nay","name":"","kind":"reject_once"},{"optionId":"aye","name":"","kind":"allow_once"}'
    hear; case $line in *aye*) true ;; *) false ;; esac
}
greet() { request; reply '{"protocolVersion":1,"agentInfo":{"name":"scripted","version":"1.2"}}'; request; }
begin() { greet; reply '{"sessionId":"s"}'; request; }
end() { reply '{"stopReason":"end_turn"'"$1"'}'; sleep 600; }
"#;

fn project_with(script: &str) -> Project {
    let project = Project::new();
    let command = json!(["sh", "-c", format!("{PRELUDE}{script}")]);
    project.config(&format!("[limits]\nattempts = 1\n[runners.agent]\nkind = 'acp'\ncommand = {command}"));
    project
}

fn heard(project: &Project) -> Vec<Value> {
    let lines = std::fs::read_to_string(project.shared("heard")).unwrap_or_default();
    lines.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

#[test]
fn an_agent_fixes_a_bug_and_its_context_is_not_counted_as_spend() {
    let project = project_with(
        r#"echo 'a banner'; begin; say 'Looking.'
        update '"usage_update","used":150000,"size":200000'; update '"from_the_future"'; echo '{broken'; hear
        printf '{"jsonrpc":"2.0","id":"w","method":"fs/write_text_file","params":{"sessionId":"s","path":"/a","content":""}}\n'; hear
        update '"tool_call","toolCallId":"t","title":"Edit value.txt","kind":"edit","locations":[{"path":"'"$PWD"'/value.txt"}]'
        may '"status":"pending"' && echo fixed >value.txt
        say 'It is '; say 'fixed.'
        update '"usage_update","used":150000,"size":200000,"cost":{"amount":0.25,"currency":"USD"}'
        end ',"usage":{"totalTokens":900,"inputTokens":800,"outputTokens":100}'"#,
    );
    project.config("[agents.fixer]\ndescription = 'Fixes bugs'\npersona = 'You are careful.'");
    let task = project.run(&["--agent", "fixer", "--check", FIXED, "--max-tokens", "1000"]).exits(0).json();

    assert_eq!(task["attempts"][0]["answer"], "It is fixed.");
    assert_eq!(task["attempts"][0]["usage"], json!({"tokens": 900, "cost_usd": 0.25}));
    let heard = heard(&project);
    let server = &heard[1]["params"]["mcpServers"][0];
    assert!(
        server["name"] == "callboard-agent" && server["env"].to_string().contains("CALLBOARD_TOKEN"),
        "{server}"
    );
    let prompt = heard[2]["params"]["prompt"][0]["text"].as_str().unwrap();
    assert!(prompt.contains("You are careful.") && prompt.contains("fix the bug"), "{prompt}");
    assert_eq!((&heard[4]["id"], &heard[4]["error"]["code"]), (&json!("w"), &json!(-32601)));
    project.call(&["show", "last", "--log"]).says("Edit value.txt").says("a banner");
}

#[test]
fn a_request_for_permission_is_answered_from_the_agent_s_position() {
    let project = project_with(
        r#"begin; at='"locations":[{"path":"value.txt"}]'
        may '"title":"Edit","kind":"edit",'"$at" && say 'edits '
        may '"title":"Read","kind":"read",'"$at" && say 'reads'
        end"#,
    );
    project.config("[positions.auditor]\npermissions.write = false");
    project.config("[agents.reader]\ndescription = 'Reads'\nposition = 'auditor'");
    assert_eq!(each(&project.run(&["--agent", "reader"]).json(), "answer"), ["reads"]);
    assert_eq!(each(&project.run(&["--agent", "standard"]).json(), "answer"), ["edits reads"]);
}

#[test]
fn an_agent_that_is_over_budget_is_cancelled_and_then_killed() {
    let spend =
        r#"begin; update '"usage_update","used":1,"size":9,"cost":{"amount":2,"currency":"USD"}'; hear"#;
    let usage = r#"{"totalTokens":70,"inputTokens":60,"outputTokens":10}"#;
    let polite = format!(r#"reply '{{"stopReason":"cancelled","usage":{usage}}}'"#);
    for (reaction, tokens) in [(polite.as_str(), json!(70)), ("trap '' TERM", Value::Null)] {
        let project = project_with(&format!("{spend}; {reaction}; sleep 600"));
        let task = project.run(&["--max-cost", "1"]).exits(1).json();
        assert_eq!(each(&task, "outcome"), ["cost_exceeded"]);
        assert_eq!(task["attempts"][0]["usage"]["tokens"], tokens);
        assert_eq!(heard(&project)[3]["method"], "session/cancel");
    }
}

#[test]
fn each_way_of_failing_is_an_outcome_that_names_its_cause() {
    for (script, outcome, cause) in [
        (
            r#"greet; refuse '{"code":-32000,"message":"Authentication required"}'"#,
            "runner_error",
            "signed out",
        ),
        (r#"begin; refuse '{"code":429,"message":"Slow down"}'"#, "rate_limited", "Slow down"),
        (
            r#"begin; refuse '{"code":-32603,"message":"Internal error","data":{"errorKind":"rate_limit"}}'"#,
            "rate_limited",
            "rate_limit",
        ),
        (r#"request; reply '{"protocolVersion":7}'; sleep 600"#, "runner_error", "version"),
        (r#"begin; reply '{"stopReason":"refusal"}'"#, "runner_error", "refused the task"),
        ("begin; reply 3; sleep 600", "runner_error", "invalid type"),
        ("begin; echo 'out of memory' >&2; exit 3", "runner_error", "code 3: out of memory"),
        ("echo 'usage: agent FILE'", "runner_error", "no result came"),
    ] {
        let attempt = project_with(script).run(&[]).exits(1).json()["attempts"][0].take();
        assert_eq!(attempt["outcome"], outcome, "{script}: {attempt}");
        assert!(attempt["detail"].as_str().unwrap().contains(cause), "{script}: {attempt}");
    }
}

#[test]
fn the_runner_s_model_is_chosen_before_the_prompt() {
    let project = project_with(
        r#"greet
        reply '{"sessionId":"s","configOptions":[{"id":"brain","name":"","category":"model","type":"select","currentValue":"a","options":[]}]}'
        request; refuse '{"code":-32602,"message":"Invalid params"}'"#,
    );
    project.config("model = 'large'").run(&[]).exits(1).says("does not take the model `large`");
    assert_eq!(
        heard(&project)[2]["params"],
        json!({"sessionId": "s", "configId": "brain", "value": "large"})
    );
}

#[test]
fn a_volunteer_is_asked_with_no_tools_and_is_not_believed_if_it_takes_one() {
    let unasked =
        r#"update '"tool_call","toolCallId":"r","title":"Read","kind":"read","status":"completed"'"#;
    for (deciding, status) in [(r#"may '"kind":"read"' && say PASS"#, "done"), (unasked, "open")] {
        let project = project_with(&format!(
            "begin; if [ $CALLBOARD_PURPOSE = decide ]; then {deciding}; say VOLUNTEER; else {FIX}; fi; end"
        ));
        project.config(
            "[board]\nvolunteer = true\n[agents.fixer]\ndescription = 'Fixes bugs'\nvolunteer = true",
        );
        project.config(&format!("[checks.fixed]\nrun = '{FIXED}'"));
        project.call(&["post", "fix the bug", "--to", "goal"]).exits(0);
        project.call(&["work", "--until-idle"]);
        let task = project.call(&["show", "last", "--json"]).json();
        assert_eq!(task["status"], status, "{task}");
        assert!(!task["questions"].as_array().unwrap().is_empty());
    }
}

#[test]
fn doctor_opens_a_session_and_sends_no_prompt() {
    let project = project_with("begin");
    project.call(&["doctor"]).exits(0).says("acp: scripted 1.2 opens a session");
    assert_eq!(heard(&project).len(), 2);
    let signed_out = r#"greet; refuse '{"code":-32000,"message":"Authentication required"}'"#;
    project_with(signed_out).call(&["doctor"]).says("signed out").says("pass_env");
    project_with("exit 2").call(&["doctor"]).says("exited with code 2");
}
