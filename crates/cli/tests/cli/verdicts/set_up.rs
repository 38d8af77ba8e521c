//! Set-up and the baseline run no more often than they must, and never at the cost of a wrong verdict.

use super::*;

fn runs(project: &Project, name: &str) -> usize {
    project.read(project.shared(name)).lines().count()
}

#[test]
fn set_up_runs_once_and_every_checkout_gets_what_it_made() {
    let project = Project::new();
    project
        .write(".gitignore", "made/\n")
        .write("lock", "old\n")
        .agent("player", &format!("test -e made/it && {FIX}"));
    let setup = r#"echo x >> "$SHARED"/set-ups; mkdir made; touch made/it; echo new > lock"#;
    let check = format!("test -e made/it && grep -q new lock && {FIXED}");
    let task = project.commit().run(&["--setup", setup, "--check", &check]).exits(0).json();
    assert_ends(&task, "done", &["passed"]);
    assert_eq!((runs(&project, "set-ups"), &task["attempts"][0]["changes"]["files"]), (1, &1.into()));
}

#[test]
fn set_up_runs_again_for_work_that_changes_what_it_read() {
    for (setup, script) in [
        ("mkdir built; cp value.txt built", FIX),
        ("mkdir built; cat *.txt > built/value.txt", "echo fixed > more.txt"),
        (
            "mkdir built; touch built/value.txt; test ! -e extra || cp extra built/value.txt",
            "echo fixed > extra",
        ),
    ] {
        let project = Project::new();
        project.write(".gitignore", "built/\n").agent("player", script).commit();
        let task = project.run(&["--setup", setup, "--check", "grep -q fixed built/value.txt"]).json();
        assert_ends(&task, "done", &["passed"]);
    }
}

#[test]
fn a_path_that_set_up_wrote_down_leads_to_each_checkouts_own_files() {
    for mode in ["auto", "off"] {
        let project = Project::new();
        project
            .config(&format!("[sandbox]\nmode = '{mode}'"))
            .write(".gitignore", "env/\n")
            .agent("player", FIX)
            .commit();
        let setup = r#"mkdir env; echo "$PWD" > env/where; ln -s "$PWD" env/link"#;
        let check = r#"grep -q fixed "$(cat env/where)/value.txt" && grep -q fixed env/link/value.txt"#;
        assert_ends(&project.run(&["--setup", setup, "--check", check]).json(), "done", &["passed"]);
    }
}

#[test]
fn a_baseline_is_kept_for_the_same_tree_check_and_environment() {
    let mut project = Project::new();
    project.agent("player", FIX).commit();
    let check = format!(r#"{FIXED} || echo x >> "$SHARED"/baselines"#);
    let baselines = |project: &Project| {
        project.run(&["--check", &check]).exits(0);
        runs(project, "baselines")
    };
    assert_eq!([baselines(&project), baselines(&project)], [1, 1]);
    project.write("other.txt", "");
    assert_eq!(baselines(&project), 2);
    project.env.push(("TZ".into(), "UTC".into()));
    assert_eq!(baselines(&project), 3);
}

#[test]
fn a_kept_baseline_that_has_gone_stale_neither_blames_nor_proves_work() {
    let project = Project::new();
    project.agent("player", "echo other > value.txt").commit();
    let run = || project.run(&["--check", r#"test ! -e "$SHARED"/outage"#, "--attempts", "1"]).json();
    assert_ends(&run(), "unverified", &["unverified"]);
    std::fs::write(project.shared("outage"), "").unwrap();
    let during = run();
    assert_eq!((listed(&during, "broken").len(), listed(&during, "already_failing").len()), (0, 1));
    std::fs::remove_file(project.shared("outage")).unwrap();
    assert_ends(&run(), "unverified", &["unverified"]);
}
