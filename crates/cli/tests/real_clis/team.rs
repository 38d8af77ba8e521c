//! A team in which the CLI plays the chair and the teammates.

use callboard_testkit::{ModelServer, Reply, Tool};
use serde_json::Value;

use crate::CALL;
use crate::cli::Cli;
use crate::trial::{BUGGY, CHECK, FIXED, SANDBOX, Trial};

const PLAN: &str = "My plan:\n```toml\nfinal = 'notes'\n\
    [steps.fix]\ntask = 'Mend the arithmetic'\nposition = 'dev'\ncheck = 'make check'\n\
    [steps.notes]\ntask = 'Describe the change'\nposition = 'writer'\nneeds = ['fix']\n```";

pub fn work_as_a_team(cli: Cli) {
    let replies = [
        Reply::text(&PLAN.replace("'writer'", "'poet'")),
        Reply::text(PLAN),
        Reply::tool(Tool::read("sum.sh")),
        Reply::tool(Tool::edit("sum.sh", BUGGY, FIXED)),
        Reply::text("It adds now.\n[STATE 0] {\"cause\": \"a-minus-sign\"}"),
        Reply::tool(Tool::create("NOTES.md", "It adds.\n")),
        Reply::text("[DELIVERABLE] NOTES.md"),
        Reply::text("The goal is met."),
        Reply::text("It was a minus sign."),
    ];
    let server = ModelServer::start(move |request| replies[request.number].clone());
    let trial = Trial::new(cli, SANDBOX, &server);
    trial.configure();
    let team = |args: &[&str]| -> Value {
        let printed = trial.callboard(&[&["team"], args, &["--json"]].concat());
        println!("{printed}");
        serde_json::from_str(&printed).unwrap()
    };
    let started =
        team(&["start", "sum.sh subtracts", "--teammate", "dev", "--teammate", "writer", "--check", CHECK]);
    assert_eq!(
        [&started["state"], &started["status"], &started["review"]],
        ["review", "done", "The goal is met."]
    );
    assert_eq!(started["deliverables"][0]["target"], "NOTES.md");
    assert_eq!(team(&["say", "last", "@dev why?"])["replies"][0]["text"], "It was a minus sign.");
    assert_eq!(team(&["accept"])["usage"]["tokens"], 9 * CALL);

    let diff = trial.callboard(&["diff", "last"]);
    assert!(diff.contains(&format!("+{FIXED}\n")) && diff.contains("+It adds.\n"), "{diff}");
    let requests = server.requests();
    assert!(requests[1].mentions("no teammate holds the position `poet`"));
    assert!(requests[5].mentions("a-minus-sign") && requests[8].mentions("@dev why?"));
}
