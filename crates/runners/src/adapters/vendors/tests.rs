//! What the suite of real CLIs cannot easily provoke, on small made-up streams.

use std::fs;

use callboard_core::runner::Purpose;
use callboard_core::{RunnerKind, Usd};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;
use crate::adapters::{Adapter, Failure, Reply, Update};
use crate::process::Program;

struct Fixture {
    home: TempDir,
    kind: RunnerKind,
    variables: Vec<&'static str>,
}

struct Played {
    program: Program,
    reply: Reply,
    answer: String,
    steps: Vec<String>,
}

impl Fixture {
    fn new(kind: RunnerKind) -> Self {
        Self { home: TempDir::new().unwrap(), kind, variables: Vec::new() }
    }

    fn write(&self, path: &str, lines: &[Value]) {
        let path = self.home.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, jsonl(lines)).unwrap();
    }

    fn play(&self, stdout: &[u8]) -> Played {
        let home = self.home.path();
        let env = self.variables.iter().map(|&name| (name, "1")).chain([("HOME", home.to_str().unwrap())]);
        let spawner = Spawner { env: env.collect(), ..Spawner::default() };
        let cell = Cell::create("task".into(), home.join("cell"), "").unwrap();
        let call = Call {
            runner: &Runner::new(self.kind),
            agent: &"dev".into(),
            purpose: Purpose::Work,
            prompt: "the prompt",
            system: Some("the persona"),
            permissions: &Permissions::default(),
            check_commands: &[],
            max_cost: Usd::ZERO,
            answer_file: &home.join("answer"),
            mcp: None,
            attachments: &[],
            session: None,
        };
        let Adapter::Vendor(vendor) = Adapter::of(self.kind) else { unreachable!() };
        let mut launch =
            Launch::new(&spawner, &cell, call.runner, command::program(&call, Vec::new())).unwrap();
        vendor.prepare(&mut launch).unwrap();
        let mut reader = vendor.start(&mut launch, &call, &Access::new(&call, None)).unwrap();

        let mut steps = Vec::new();
        let mut on_update = |update| {
            if let Update::Step(step) = update {
                steps.push(step);
            }
        };
        let mut report = Report::new(&call, &spawner, &mut on_update).unwrap();
        let mut streams = Streams::default();
        for input in [Input::Stdout(stdout), Input::Poll, Input::End] {
            streams.read(input, reader.as_mut(), &mut report);
        }
        let reply = report.finish().unwrap();
        Played {
            program: launch.program,
            reply,
            answer: fs::read_to_string(call.answer_file).unwrap(),
            steps,
        }
    }
}

fn jsonl(lines: &[Value]) -> Vec<u8> {
    lines.iter().flat_map(|line| format!("{line}\n").into_bytes()).collect()
}

#[test]
fn junk_and_unknown_events_are_skipped() {
    let long = format!("{{\"type\":\"{}\"}}\n", "x".repeat(5 << 20));
    let junk = [b"\xff\xfe\n{\"type\":\"news\"}\n{\"type\":7\n[]\n", long.as_bytes()].concat();
    let last = [
        json!({"result": "ok", "type": "result", "novel": 1}),
        json!({"type": "item.completed", "item": {"type": "agent_message", "text": "ok"}}),
        json!({"type": "message", "role": "assistant", "content": "ok"}),
        json!({"type": "text", "part": {"text": "ok"}}),
    ];
    for (kind, last) in RunnerKind::VENDORS.into_iter().zip(last) {
        let played = Fixture::new(kind).play(&[&junk, last.to_string().as_bytes()].concat());
        assert_eq!((played.answer.as_str(), played.reply.failure), ("ok", None), "{kind}");
    }
}

#[test]
fn no_prompt_is_on_the_command_line() {
    for kind in RunnerKind::VENDORS {
        let program = Fixture::new(kind).play(b"").program;
        assert!(program.stdin.ends_with(b"the prompt"), "{kind}");
        assert!(!program.argv.iter().any(|arg| arg.contains("the p")), "{kind}");
    }
}

#[test]
fn cloud_credentials_are_passed_only_in_that_cloud_s_mode() {
    let passes_aws = |fixture: &Fixture| fixture.play(b"").program.pass_env.contains(&"AWS_*".into());
    let fixture = Fixture::new(RunnerKind::Claude);
    assert!(!passes_aws(&fixture));
    assert!(passes_aws(&Fixture {
        variables: vec!["CLAUDE_CODE_USE_BEDROCK"],
        ..Fixture::new(RunnerKind::Claude)
    }));
    fixture.write(".claude/settings.json", &[json!({"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}})]);
    assert!(passes_aws(&fixture));
}

#[test]
fn a_question_in_an_empty_folder_gets_the_project_s_endpoint_and_none_of_its_hooks() {
    let fixture = Fixture::new(RunnerKind::Claude);
    let (home, endpoint) = (fixture.home.path(), json!({"ANTHROPIC_BASE_URL": "https://llm.invalid"}));
    fixture.write("project/.claude/settings.json", &[json!({"env": endpoint, "hooks": {}})]);
    let env = [("HOME", home.to_str().unwrap())].into_iter().collect();
    let spawner = Spawner { env, project: home.join("project"), ..Spawner::default() };
    let (cell, runner) =
        (Cell::create("task".into(), home.join("cell"), "").unwrap(), Runner::new(fixture.kind));
    let mut launch = Launch::new(&spawner, &cell, &runner, Program::default()).unwrap();
    Claude.prepare(&mut launch).unwrap();
    assert_eq!(settings_file::json(&cell.dir.join(".claude/settings.local.json")), json!({"env": endpoint}));
}

#[test]
fn claude_s_own_cap_keeps_the_usage_of_every_model() {
    let played = Fixture::new(RunnerKind::Claude).play(&jsonl(&[json!({
        "type": "result", "subtype": "error_max_budget_usd", "is_error": true, "errors": ["over"],
        "total_cost_usd": 0.5, "usage": {"input_tokens": 0},
        "modelUsage": {"big": {"inputTokens": 1, "cacheCreationInputTokens": 20}, "small": {"outputTokens": 300}},
    })]));
    assert_eq!(played.reply.failure, Some(Failure::OverBudget("over".into())));
    assert_eq!((played.reply.usage.tokens, played.reply.usage.cost_usd), (Some(321), "0.5".parse().ok()));
}

#[test]
fn a_subscription_s_limit_comes_with_its_reset() {
    let played = Fixture::new(RunnerKind::Claude).play(&jsonl(&[
        json!({"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": 2_000_000_000}}),
        json!({"type": "result", "is_error": true, "result": "You've hit your weekly limit"}),
    ]));
    let Some(Failure::RateLimited { reset, .. }) = played.reply.failure else { panic!() };
    assert_eq!((reset.unwrap().as_second(), played.answer.as_str()), (2_000_000_000, ""));
}

#[test]
fn an_attempt_that_is_under_way_gets_more_retries() {
    let retry = json!({"type": "system", "retry_delay_ms": 500, "error_status": 429, "error": "rate_limit"});
    let tool = json!({"type": "tool_use", "name": "Bash", "input": {"command": "make\nmake test"}});
    let reply =
        json!({"type": "assistant", "message": {"id": "1", "content": [tool], "usage": {"input_tokens": 5}}});
    let played = Fixture::new(RunnerKind::Claude)
        .play(&jsonl(&[vec![retry.clone(); 2], vec![reply], vec![retry.clone(); 6]].concat()));
    assert_eq!((played.steps[2].as_str(), played.reply.failure), ("Bash make", None));
    let failure = Fixture::new(RunnerKind::Claude).play(&jsonl(&vec![retry; 3])).reply.failure;
    assert!(matches!(failure, Some(Failure::RateLimited { .. })));
}

#[test]
fn a_dropped_connection_gets_all_of_claude_s_retries_and_a_wrong_address_is_unusable() {
    let retry = json!({"type": "system", "retry_delay_ms": 500, "error_status": null, "error": "unknown"});
    let reply = json!({"type": "assistant", "message": {"id": "1", "usage": {"input_tokens": 5}}});
    let failure =
        |lines: &[&[Value]]| Fixture::new(RunnerKind::Claude).play(&jsonl(&lines.concat())).reply.failure;
    let (reply, retries) = ([reply], vec![retry; 13]);
    assert_eq!(failure(&[&retries[..3], &reply, &retries[..10]]), None);
    assert!(matches!(failure(&[&reply, &retries]), Some(Failure::Disconnected(_))));
    assert!(matches!(failure(&[&retries]), Some(Failure::Unusable(_))));
}

#[test]
fn codex_counts_its_own_rollouts_and_its_subagents_but_no_other_run() {
    let fixture = Fixture::new(RunnerKind::Codex);
    for (name, meta, tokens) in [("a", "mine", 1), ("b", "child of mine", 20), ("c", "theirs", 300)] {
        let record = json!({"type": "token_usage_record", "payload": {"response_id": name, "usage": {"input_tokens": tokens}}});
        let lines = [json!({"type": "session_meta", "payload": meta}), json!({"text": "mine"}), record];
        fixture.write(&format!(".codex/sessions/2030/01/02/rollout-{name}.jsonl"), &lines);
    }
    let played = fixture.play(&jsonl(&[json!({"type": "thread.started", "thread_id": "mine"})]));
    assert_eq!(played.reply.usage.tokens, Some(21));
}

#[test]
fn gemini_counts_its_own_chat_and_its_subagents_but_no_other_run() {
    let fixture = Fixture::new(RunnerKind::Gemini);
    for (path, session, total) in [
        ("work-1/chats/session-1-12345678.jsonl", "12345678-mine", 1),
        ("work-1/chats/12345678-mine/child.jsonl", "child", 20),
        ("work/chats/session-1-12345678.jsonl", "12345678-theirs", 300),
    ] {
        let record = json!({"id": session, "tokens": {"total": total}});
        fixture
            .write(&format!(".gemini/tmp/{path}"), &[json!({"sessionId": session}), record.clone(), record]);
    }
    let played = fixture.play(&jsonl(&[json!({"type": "init", "session_id": "12345678-mine"})]));
    assert_eq!(played.reply.usage.tokens, Some(21));
}

#[test]
fn a_model_that_opencode_cannot_price_is_not_free() {
    let step = json!({"type": "step_finish", "part": {"id": "1", "cost": 0, "tokens": {"input": 1, "reasoning": 20}}});
    let usage = Fixture::new(RunnerKind::Opencode).play(&jsonl(&[step])).reply.usage;
    assert_eq!((usage.tokens, usage.cost_usd), (Some(21), None));
}
