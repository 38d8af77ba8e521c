//! The diagnostic log.

use crate::support::*;

#[test]
fn it_shows_each_command_with_its_folder_time_and_status_under_its_task_and_attempt() {
    let project = Project::new();
    let ran = project.agent("dev", FIX).run(&["-v", "--check", FIXED]).exits(0);
    let attempt =
        format!("task{{id={}}}:attempt{{number=1 entrant=dev on dev}}", ran.json()["id"].as_str().unwrap());
    for command in [FIX, FIXED, "git "] {
        let fields = [&attempt, command, "folder=", "seconds=", "status="];
        let is_logged = |line: &str| fields.iter().all(|field| line.contains(field));
        assert!(ran.stderr.lines().any(is_logged), "{command}:\n{}", ran.stderr);
    }
    assert!(!project.run(&["--check", FIXED]).exits(0).stderr.contains("DEBUG"));
}

#[test]
fn the_variable_sets_the_level_and_a_mistyped_one_is_refused() {
    let mut project = Project::new();
    project.agent("dev", FIX);
    project.env = vec![("CALLBOARD_LOG".into(), "info".into())];
    assert!(
        !project.run(&["--check", FIXED]).exits(0).says("the attempt has ended").stderr.contains("DEBUG")
    );
    project.env = vec![("CALLBOARD_LOG".into(), "dbug".into())];
    project.call(&["tasks"]).exits(2).says("CALLBOARD_LOG cannot be `dbug`");
}

#[test]
fn it_shows_an_error_that_the_work_goes_on_without_and_no_secret() {
    let mut project = Project::new();
    let key = "Zx9-not-for-the-log-Q7";
    project.env = vec![("CALLBOARD_LOG".into(), "trace".into()), ("SHOP_API_KEY".into(), key.into())];
    project.agent(
        "dev",
        &format!(r#"{FIX}; echo "$CALLBOARD_TOKEN" > "$SHARED"/token; echo "$SHOP_API_KEY" >&2"#),
    );
    project.config("[sandbox]\npass_env = ['SHOP_API_KEY', 'SHARED']");
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    project.config(&format!("[runners.remote]\nkind = 'a2a'\nurl = 'http://{closed}'"));

    let ran = project
        .run(&["--agent", "dev", "--check", FIXED])
        .exits(0)
        .says("cannot fetch a remote agent's card");
    let token = project.read(project.shared("token"));
    assert!(
        token.len() > 32 && !ran.stderr.contains(token.trim()) && !ran.stderr.contains(key),
        "{}",
        ran.stderr
    );
}
