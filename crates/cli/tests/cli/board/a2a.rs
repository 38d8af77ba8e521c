//! The board as an A2A agent, with a real worker behind it.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::json;

use super::*;

/// The whole response, to its end.
fn exchange(team: &Team, start: &str, body: &str) -> String {
    let host = team.url.trim_start_matches("http://");
    let mut socket = TcpStream::connect(host).unwrap();
    let headers = format!("Host: {host}\r\nAuthorization: Bearer {ADMIN_TOKEN}\r\nA2A-Version: 1.0");
    write!(socket, "{start} HTTP/1.0\r\n{headers}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
    let mut response = String::new();
    socket.read_to_string(&mut response).unwrap();
    response
}

fn rpc(team: &Team, method: &str, params: Value) -> String {
    exchange(
        team,
        "POST /a2a",
        &json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string(),
    )
}

#[test]
fn nothing_published_holds_a_position_a_permission_a_system_prompt_or_a_note() {
    let team = Team::new();
    let bo = team.helper("bo");
    // It quotes all that it was told wherever a careless front would pick that up.
    let script = format!(
        "prompt=$(cat); echo \"$prompt\" >&2\n\
         case $prompt in *hopeless*) exit 1 ;; esac; {FIX}; echo Fixed. # LOCAL-command"
    );
    bo.config("[positions.LOCAL-position]\ndescription = 'LOCAL-template'\npermissions.denied_tools = ['LOCAL-tool']");
    bo.agent("fixer", &script).config("position = 'LOCAL-position'\npersona = 'LOCAL-persona'");
    bo.call(&["note", "add", "LOCAL-note: the bug is in the value", "--kind", "decision"]).exits(0);
    let _worker = bo.worker();

    let send = |method: &str, text: &str| {
        let message = json!({"messageId": text, "role": "ROLE_USER", "parts": [{"text": text}]});
        rpc(&team, method, json!({"message": message, "metadata": {"callboard": {"to": "fixer"}}}))
    };
    let published = [
        send("SendStreamingMessage", "fix"),
        send("SendMessage", "repair"),
        rpc(&team, "GetTask", json!({"id": team.ana.task("last")["id"]})),
        {
            let id = team.ana.post_text("hopeless", &["--to", "fixer", "--position", "LOCAL-position"]);
            wait_until("it has been tried", || {
                each(&team.ana.task(&id), "outcome").contains(&"runner_error")
            });
            wait_until("it is let go", || team.ana.status(&id) != "running");
            team.ana.call(&["show", &id, "--log"]).says("LOCAL-persona").says("LOCAL-note");
            assert!(team.ana.task(&id).to_string().contains("LOCAL-persona"), "there is nothing to leak");
            rpc(&team, "GetTask", json!({"id": id}))
        },
        rpc(&team, "ListTasks", json!({"includeArtifacts": true})),
    ];
    assert!(
        published[..3].iter().all(|reply| reply.contains("TASK_STATE_COMPLETED") && reply.contains("+fixed"))
    );
    assert!(published.iter().all(|reply| reply.contains("TASK_STATE_")), "{published:#?}");
    let card = exchange(&team, "GET /.well-known/agent-card.json", "");
    assert!(card.contains("supportedInterfaces"));
    for reply in published.iter().chain([&card]).map(|reply| reply.to_lowercase()) {
        for local in ["local-", "position", "permission", "persona"] {
            assert!(!reply.contains(local), "{local} in {reply}");
        }
    }
}

#[test]
fn one_board_is_a_remote_agent_of_another_project_whose_own_checks_judge_the_patch() {
    let team = Team::new();
    let bo = team.helper("bo");
    // Too long to be sent inline.
    let _worker = bo.runner("any", &format!("{FIX}; seq 100000 >numbers.txt; echo Fixed."), true).worker();

    let mut project = Project::new();
    project.env.push(("BOARD_TOKEN".into(), ADMIN_TOKEN.into()));
    project.config(&format!(
        "[runners.board]\nkind = 'a2a'\nurl = '{}/a2a'\napi_key_env = 'BOARD_TOKEN'",
        team.url
    ));
    let task = project.run(&["--agent", "board", "--check", FIXED]).exits(0).json();
    assert_eq!((each(&task, "outcome"), each(&task, "answer")), (vec!["passed"], vec!["Fixed."]));
    assert_eq!(task["attempts"][0]["changes"]["insertions"], 100_001);
}
