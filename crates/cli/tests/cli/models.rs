//! `--model`, and what a run says of its model and login.

use callboard_testkit::{ModelServer, Reply};

use crate::support::*;

/// A project whose only runner, `local`, has the model `small`. Each model answers with its own name.
fn with_endpoint() -> (Project, ModelServer) {
    let server = ModelServer::start(|request| Reply::text(request.body["model"].as_str().unwrap()));
    let project = Project::new();
    let url = server.url();
    project.config(&format!("[runners.local]\nkind = 'openai'\nbase_url = '{url}/v1'\nmodel = 'small'"));
    (project, server)
}

#[test]
fn each_model_of_a_race_is_asked_and_has_a_record_of_its_own() {
    let (project, _server) = with_endpoint();
    let race = ["race", "name yourself", "--json", "--pick", "best", "--pattern", "8b"];
    let ran = project.call(&[&race[..], &["--model", "small", "--model", "qwen3:8b"]].concat()).exits(0);
    let task = ran.json();
    assert_eq!(each(&task, "runner"), ["local", "local:qwen3:8b"]);
    assert_eq!((each(&task, "answer"), &task["winning_attempt"]), (vec!["small", "qwen3:8b"], &2.into()));
    assert_eq!(task["attempts"][1]["identity"]["model"], "qwen3:8b");

    let again = project.call(&["run", "name yourself", "--pattern", "8b", "--model", "qwen3:8b"]).exits(0);
    let position = |text: &str| again.stderr.find(text).unwrap_or_else(|| panic!("{}", again.stderr));
    assert!(position("local:qwen3:8b uses qwen3:8b, through 127.0.0.1") < position("attempt 1"));
    again.says("passed 1 of 1");
}

#[test]
fn a_model_goes_to_the_cli_that_is_clearly_meant_and_to_no_other() {
    let project = Project::new();
    project.tool("claude", "exit 1").tool("codex", "exit 1");
    let preview = |flags: &[&str]| project.run(&[&["--dry-run"], flags].concat());
    for (flags, runner) in [
        (&["--model", "opus"][..], "claude-opus"),
        (&["--model", "haiku"], "claude:haiku"),
        (&["--model", "gpt-9"], "codex:gpt-9"),
        (&["--model", "codex:own"], "codex:own"),
        (&["--model", "own", "--runner", "claude-opus"], "claude:own"),
    ] {
        assert_eq!(preview(flags).exits(0).json()["entrants"][0]["runner"], runner);
    }
    preview(&["--model", "own"]).exits(2).says("--model claude:own");
    preview(&["--model=--yolo"]).exits(2).says("not the name of a model");
}

#[test]
fn a_command_takes_no_model() {
    let project = Project::new();
    project.agent("dev", FIX).run(&["--agent", "dev", "--model", "opus"]).exits(2).says("takes no model");
}

#[test]
fn an_answer_to_a_prompt_that_the_server_cut_is_not_delivered() {
    let (project, server) = with_endpoint();
    // The server counts 1,200 tokens, whatever it is sent.
    let ran = project.call(&["run", &"long task ".repeat(2000), "--json", "--pattern", "small"]).exits(1);
    assert_eq!(each(&ran.json(), "outcome"), ["runner_error"]);
    ran.says("read only 1200 tokens of the prompt");
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn agents_are_found_in_the_folders_that_variables_give_the_clis() {
    let project = Project::new();
    let mut command = project.command(&["agents", "list"]);
    for (variable, inside, name) in
        [("CLAUDE_CONFIG_DIR", "agents", "moved-one"), ("GEMINI_CLI_HOME", ".gemini/agents", "moved-two")]
    {
        let folder = project.outside(name).join(inside);
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join("a.md"), format!("---\nname: {name}\ndescription: Moves\n---\nMove."))
            .unwrap();
        command.env(variable, project.outside(name));
    }
    let codex = project.outside("codex");
    std::fs::create_dir_all(&codex).unwrap();
    std::fs::write(codex.join("config.toml"), "[agents.moved-three]\ndescription = 'Moves'").unwrap();
    let listed = Ran::from(command.env("CODEX_HOME", codex).output().unwrap());
    listed.exits(0).says("moved-one").says("moved-two").says("moved-three");
}
