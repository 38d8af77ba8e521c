use callboard_core::Permissions;
use serde_json::{Value, from_value, json};

use super::*;

fn gate(permissions: Permissions, guarded: bool) -> Gate {
    let access = Access { permissions, guarded, offline: false, commands: vec!["make check".into()] };
    let tools = Tools { names: &[("Edit", "apply_patch"), ("WebSearch", "web_search")], harmless: &[] };
    Gate {
        access,
        tools,
        checkout: "/work".into(),
        attachments: "/attached".into(),
        dir: "/work".into(),
        has_server: true,
        recent: VecDeque::new(),
    }
}

/// The id of the option that is chosen.
fn chosen(gate: &mut Gate, mut call: Value) -> String {
    call["toolCallId"] = json!("call");
    let options = ["allow_always", "allow_once", "reject_always", "reject_once"]
        .map(|kind| json!({"optionId": kind, "name": "", "kind": kind}));
    let request = from_value(json!({"sessionId": "s", "toolCall": call, "options": options})).unwrap();
    let (RequestPermissionOutcome::Selected(selected), _) = gate.answer(&request) else {
        panic!("cancelled")
    };
    selected.option_id.to_string()
}

#[track_caller]
fn expect(permissions: &Permissions, guarded: bool, cases: &[(Value, bool)]) {
    for (call, allowed) in cases {
        let expected = if *allowed { "allow_once" } else { "reject_once" };
        assert_eq!(chosen(&mut gate(permissions.clone(), guarded), call.clone()), expected, "{call}");
    }
}

fn shell(command: &str) -> Value {
    json!({"kind": "execute", "rawInput": {"command": command}})
}

fn on(kind: &str, path: &str) -> Value {
    json!({"kind": kind, "locations": [{"path": path}]})
}

#[test]
fn each_switch_closes_its_kind_of_tool_and_every_unknown_one() {
    let calls = [on("edit", "/work/a"), shell("ls"), json!({"kind": "fetch"}), json!({"title": "deploy"})];
    let all = Permissions::default;
    for (permissions, allowed) in [
        (all(), [true; 4]),
        (Permissions { write: false, ..all() }, [false, true, true, false]),
        (Permissions { shell: false, ..all() }, [true, false, true, false]),
        (Permissions { web: false, ..all() }, [true, true, false, false]),
        (Permissions { tools: Some(vec!["deploy".into()]), ..all() }, [false, false, false, true]),
        (Permissions::no_tools(), [false; 4]),
    ] {
        expect(&permissions, false, &calls.clone().into_iter().zip(allowed).collect::<Vec<_>>());
    }
}

#[test]
fn with_no_sandbox_only_the_workspace_and_the_checks_are_open() {
    let cases = [
        (on("edit", "/work/src/a"), true),
        (on("edit", "/work/../a"), false),
        (on("delete", "/workshop/a"), false),
        (on("read", "/etc/hostname"), false),
        (json!({"kind": "edit"}), false),
        (shell("make check -j2 2>&1"), true),
        (json!({"kind": "execute", "title": "make check"}), true),
        (json!({"kind": "execute", "rawInput": {"command": ["/bin/bash", "-lc", "make check"]}}), true),
        (shell("make checkout"), false),
        (shell("make check & touch a"), false),
        (shell("make check $(touch a)"), false),
        (shell("make check > ../a"), false),
        (shell(""), false),
        (json!({"kind": "switch_mode"}), false),
    ];
    expect(&Permissions::default(), true, &cases);
}

#[test]
fn a_scoped_rule_is_held_against_every_command_and_path() {
    let permissions = Permissions {
        tools: Some(["Bash(git *)", "Edit(docs/**)", "Read"].map(String::from).into()),
        denied_tools: ["Bash(git push:*)", "Read(./.env)"].map(String::from).into(),
        ..Permissions::default()
    };
    let cases = [
        (shell("git status && git diff"), true),
        (shell("git status; ls"), false),
        (shell("git add . && git push"), false),
        (on("edit", "/work/docs/a/b.md"), true),
        (on("edit", "/work/src/a.rs"), false),
        (on("read", "/work/src/a.rs"), true),
        (on("read", "/work/.env"), false),
    ];
    expect(&permissions, false, &cases);
}

#[test]
fn the_attempt_s_own_server_is_always_open_and_the_user_s_own_never() {
    for spelling in ["mcp__NAME__post", "NAME_post", "Tool: NAME/post", "post (NAME MCP Server)"] {
        let call = |name: &str| json!({"title": spelling.replace("NAME", name)});
        expect(&Permissions::default(), true, &[(call("callboard-agent"), true), (call("other"), false)]);
        expect(&Permissions::default(), false, &[(call("callboard"), false), (call("other"), true)]);
    }
    expect(
        &Permissions::default(),
        true,
        &[(json!({"kind": "execute", "title": "callboard-agent/x"}), false)],
    );
}

#[test]
fn a_request_that_holds_only_an_id_is_judged_by_the_call_that_was_announced() {
    let mut gate = gate(Permissions { denied_tools: vec!["Bash".into()], ..Permissions::default() }, false);
    let announced =
        json!({"sessionUpdate": "tool_call", "toolCallId": "call", "title": "ls", "kind": "execute"});
    gate.watch(&from_value(announced).unwrap());
    assert_eq!(chosen(&mut gate, json!({})), "reject_once");
}

#[test]
fn a_call_with_no_locations_is_judged_by_its_arguments_and_its_tool_s_name() {
    let patch = |file: &str| {
        let input = format!("*** Begin Patch\n*** Update File: a\n*** Add File: {file}\n*** End Patch");
        json!({"kind": "other", "title": "apply_patch: …", "rawInput": {"input": input}})
    };
    let commands = |commands: &[&str]| json!({"kind": "execute", "rawInput": {"commands": commands}});
    let read = |path: &str| json!({"kind": "read", "rawInput": {"files": [{"path": "a"}, {"path": path}]}});
    let cases = [
        (patch("b"), true),
        (patch("../b"), false),
        (commands(&["make check"]), true),
        (commands(&["make check", "rm a"]), false),
        (read("/work/b"), true),
        (read("/etc/b"), false),
        (json!({"kind": "search", "rawInput": {"queries": ["sum"]}}), true),
        (json!({"kind": "search", "title": "web_search: sums"}), true),
    ];
    expect(&Permissions::default(), true, &cases);
    expect(&Permissions { write: false, ..Permissions::default() }, false, &[(patch("b"), false)]);
    expect(&Permissions { web: false, ..Permissions::default() }, false, &[(cases[7].0.clone(), false)]);
}

#[test]
fn a_guarded_agent_may_read_an_attachment_and_not_change_it() {
    let cases = [
        (on("read", "/attached/1/log"), true),
        (on("read", "/attached/../secret"), false),
        (on("edit", "/attached/1/log"), false),
    ];
    expect(&Permissions::default(), true, &cases);
}
