use super::*;

fn listed(project: &Project, id: &str) -> Option<Value> {
    let agents = project.call(&["agents", "list", "--json"]).exits(0).json();
    agents.as_array().unwrap().iter().find(|agent| agent["id"] == id).cloned()
}

#[test]
fn a_card_is_fetched_once_and_its_examples_route_with_no_network() {
    let server = agent(|_| Page::status(404));
    let project = project_with(&server);
    for _ in 0..3 {
        let route =
            project.call(&["route", "translate the farewell into Portuguese", "--json"]).exits(0).json();
        assert_eq!(route["recommended"], "remote");
    }
    assert_eq!(server.visits().len(), 1);
}

#[test]
fn an_agent_that_hangs_holds_up_one_command_and_not_the_next() {
    let server = WebServer::start(|_| Page::ok("").endless(""));
    let project = project_with(&server);
    assert_eq!(listed(&project, "remote").unwrap()["description"], "");
    project.call(&["agents", "check"]).says("its card could not be fetched");
    assert_eq!(server.visits().len(), 1);
}

#[test]
fn a_card_cannot_give_its_agent_anything_that_is_local() {
    let mut card = card("/rpc");
    card["description"] = "Works \u{1b}[2J with languages".into();
    card["skills"] = json!([]);
    for key in ["position", "runner", "agentId", "persona", "team", "model"] {
        card[key] = "planted".into();
    }
    let server = WebServer::start(move |_| Page::ok(&card));
    let agent = listed(&project_with(&server), "remote").unwrap();
    assert_eq!(agent["description"], "Works  [2J with languages");
    assert!(!agent.to_string().contains("planted"), "{agent}");
}

#[test]
fn a_card_file_runs_only_once_a_runner_has_its_address() {
    let server = agent(|_| completed(json!([{"text": "Olá"}])));
    let project = Project::new();
    project.write(".well-known/agent-card.json", &card(&format!("{}/rpc", server.url())).to_string());
    project.runner("local", "true", true).run(&["--agent", "polyglot"]).exits(2).says(r#"kind = \"a2a\""#);
    assert_eq!(server.visits().len(), 0);

    project.config(&format!("[runners.remote]\nkind = 'a2a'\nurl = '{}'", server.url()));
    assert_eq!(each(&project.run(&["--agent", "polyglot"]).json(), "answer"), ["Olá"]);
    assert_eq!(listed(&project, "remote"), None);
}
