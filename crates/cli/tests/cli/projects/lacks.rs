//! A base that fails in the copy because the copy lacks something.

use crate::support::*;

/// Checks that `check` stops the task and fails `doctor` with the `line`, and that the task is done once that is added.
#[track_caller]
fn is_mended_by(project: &Project, check: &str, table: &str, line: &str) {
    project
        .write("check.sh", &format!("{check}\n{FIXED}"))
        .config("[checks.tests]\nrun = 'sh check.sh'")
        .agent("a", FIX);
    let cure = format!("add `{line}` under [{table}]");
    project.call(&["run", "fix it"]).exits(2).says(&cure);
    assert!(!each(&project.call(&["show", "last", "--json"]).json(), "outcome").contains(&"check_failed"));
    project.call(&["doctor"]).exits(1).says(&cure);
    assert_eq!(project.config(&format!("[{table}]\n{line}")).run(&[]).exits(0).json()["status"], "done");
    project.call(&["doctor"]).exits(0).says("`tests` fails");
}

#[test]
fn a_hidden_file_is_named() {
    for project in with_each_backend() {
        project.write("../home/.cache/models/small/weights", "x");
        let check = r#"test -e ~/.cache/models/small/weights || { echo "no model at $HOME/.cache/models/small/weights"; exit 1; }"#;
        is_mended_by(&project, check, "sandbox", r#"read = ["~/.cache/models"]"#);
    }
}

#[test]
fn an_ignored_file_is_named() {
    let project = Project::new();
    project.write(".gitignore", "config/").write("config/local.sh", "A=1");
    is_mended_by(&project, "cat config/local.sh || exit 3", "workspace", r#"copy = ["config/local.sh"]"#);
}

#[test]
fn a_variable_is_named_and_the_trial_gets_no_secret() {
    let mut project = Project::new();
    project.env.push(("SHOP_TOKEN".into(), "hush-0123456789".into()));
    let check = r#"test -n "$SHOP_TOKEN" || { echo SHOP_TOKEN is not set; exit 1; }"#;
    is_mended_by(&project, check, "sandbox", r#"pass_env = ["SHOP_TOKEN"]"#);

    let mut project = Project::new();
    project.env.push(("SHOP_TOKEN".into(), "hush-0123456789".into()));
    project
        .agent("a", FIX)
        .run(&["--check", &format!(r#"echo "$SHOP_TOKEN" >> "$SHARED"/seen; {check}"#)])
        .exits(2);
    assert_eq!(project.read(project.shared("seen")), "\nhush-0000000000\n");
}

#[test]
fn a_local_service_is_named() {
    let (project, (port, _)) = (Project::new(), web_server("127.0.0.1", ""));
    if sandbox_works() && project.borrow_tool("pasta") && project.borrow_tool("curl") {
        is_mended_by(
            &project,
            &format!("curl -sS 127.0.0.1:{port} || exit 7"),
            "sandbox",
            &format!("services = [{port}]"),
        );
    }
}

#[test]
fn a_trial_that_is_shown_a_hidden_file_cannot_send_it_away() {
    for project in with_each_backend() {
        let (port, requests) = web_server("127.0.0.1", "");
        project.borrow_tool("curl");
        project.write("../home/.ssh/id", "key").agent("a", FIX).config("[sandbox]\nnetwork = 'shared'");
        project
            .run(&["--check", &format!("cat ~/.ssh/id && curl 127.0.0.1:{port}")])
            .exits(2)
            .says("~/.ssh/id");
        // Looking whether a port is served makes a connection that sends nothing.
        assert!(requests.try_iter().all(|request| request.is_empty()));
    }
}

#[test]
fn a_base_that_only_warns_of_a_missing_file_is_worked_on() {
    let project = Project::new();
    project.write(".gitignore", ".env").write(".env", "A=1").agent("a", FIX);
    let check =
        format!("test -e .env || echo 'skipping .env'; {FIXED} || {{ echo the value is wrong; exit 1; }}");
    assert_eq!(project.run(&["--check", &check]).exits(0).json()["status"], "done");
}

#[test]
fn doctor_runs_set_up_and_the_checks_unless_it_is_told_to_be_quick() {
    let project = Project::new();
    project.agent("a", FIX).config("[workspace]\nsetup = 'touch made \"$SHARED\"/ran'");
    project.config("[checks.tests]\nrun = 'test -e made'").call(&["doctor", "--quick"]).exits(0);
    assert!(!project.shared("ran").exists());
    project.call(&["doctor"]).exits(0).says("`tests` passes");
    assert!(
        project.workspaces().is_empty()
            && project.call(&["tasks", "--json"]).json()["tasks"].as_array().is_none_or(Vec::is_empty)
    );
}

#[test]
fn a_lack_that_another_hides_is_named_with_it() {
    let mut project = Project::new();
    project.env.push(("REGION".into(), "eu".into()));
    project.write(".gitignore", ".env").write(".env", "A=1").agent("a", FIX);
    project.write("test", "cat .env || exit 1; test -n \"$REGION\" || { echo process.env.REGION; exit 1; }");
    let ran = project.call(&["run", "fix it", "--check", "cat test | sh"]).exits(2);
    ran.says(r#"add `pass_env = ["REGION"]` under [sandbox] and `copy = [".env"]` under [workspace]"#);
}

#[test]
fn only_the_files_that_are_needed_are_named_and_on_one_line() {
    let project = Project::new();
    project.write(".gitignore", ".env*").write(".env", "A=1").write(".env.local", "B=1\n").agent("a", FIX);
    project.write(".env.test", "SHOP_KEY=sk_test_51c0ffee51c0ffee");
    let check = r"cat .env.l* .env.t* 2>&- | grep -cE '^B|=sk_test_[0-9a-f]{16}$' | grep -q 2";
    project
        .call(&["run", "fix it", "--check", check])
        .exits(2)
        .says(r#"`copy = [".env.local", ".env.test"]`"#);
}

#[test]
fn a_folder_that_cannot_be_written_is_named() {
    for project in with_each_backend() {
        project
            .write("../home/.cache/tool/old", "")
            .config("[sandbox]\nread = ['~/.cache/tool']")
            .agent("a", FIX);
        let new = project.outside("home/.cache/tool/new");
        let check = format!("touch {new:?} 2>&1 | sed s/Permission/permission/ | (! grep .)");
        project.call(&["run", "fix it", "--check", &check]).exits(2).says(r#"`write = ["~/.cache/tool"]`"#);
    }
}

#[test]
fn a_copy_from_outside_the_repository_is_refused() {
    let project = Project::new();
    project.config("[workspace]\ncopy = ['../.env']").agent("a", FIX);
    project
        .call(&["run", "fix it", "--check", FIXED])
        .exits(2)
        .says("`../.env`, which is outside the repository");
}
