//! However an attempt ends, none of its processes is left, with and without the sandbox.

use std::fs;
use std::process::Child;

use crate::support::*;

/// Does its work, leaves a daemon in a session of its own with a bare environment, and says that it has.
const DAEMON: &str = r#"echo fixed > value.txt
    (setsid env -i /bin/sh -c 'trap "" TERM HUP; : > "$0"; while :; do /bin/sleep 1; done' "$SHARED"/daemon &)
    until test -e "$SHARED"/daemon; do sleep 0.01; done"#;

fn in_each_mode(script: &str, test: impl Fn(&Project)) {
    for mode in ["off"].into_iter().chain(sandbox_works().then_some("required")) {
        let project = Project::new();
        project.agent("a", script).config(&format!("[sandbox]\nmode = '{mode}'"));
        test(&project);
    }
}

fn survivors(project: &Project) -> Vec<String> {
    let mark = project.shared("daemon").display().to_string();
    let listing =
        std::process::Command::new("ps").args(["-axww", "-o", "pid=,args="]).output().unwrap().stdout;
    String::from_utf8_lossy(&listing).lines().filter(|line| line.contains(&mark)).map(String::from).collect()
}

fn start(project: &Project) -> Child {
    let run = project.spawn(&["run", "fix the bug", "--check", FIXED, "--json"]);
    wait_until("the daemon runs", || project.shared("daemon").exists());
    assert!(!survivors(project).is_empty());
    run
}

#[track_caller]
fn assert_swept_with_the_patch_kept(project: &Project) {
    assert_eq!(survivors(project), [""; 0]);
    project.call(&["diff", "last"]).exits(0).says("+fixed");
    assert!(project.workspaces().is_empty());
}

#[test]
fn success_sweeps_descendants_too() {
    in_each_mode(DAEMON, |project| {
        project.run(&["--check", FIXED]).exits(0);
        assert_swept_with_the_patch_kept(project);
    });
}

#[test]
fn a_limit_sweeps_descendants() {
    in_each_mode(&format!("{DAEMON}; echo '{{\"usage\":{{\"tokens\":9}}}}'; sleep 600"), |project| {
        project.run(&["--check", FIXED, "--max-total-tokens", "1"]).exits(1);
        assert_swept_with_the_patch_kept(project);
    });
}

#[test]
fn ctrl_c_cancels_the_task_and_exits_130() {
    in_each_mode(&format!("{DAEMON}; sleep 600"), |project| {
        let run = start(project);
        signal(&run, "INT");
        let task = Ran::from(run.wait_with_output().unwrap()).exits(130).json();
        assert_eq!(
            (task["status"].as_str().unwrap(), each(&task, "outcome")),
            ("cancelled", vec!["cancelled"])
        );
        assert_swept_with_the_patch_kept(project);
    });
}

#[test]
fn cancelled_is_said_only_once_every_process_is_gone() {
    in_each_mode(&format!("{DAEMON}; sleep 600"), |project| {
        let run = start(project);
        assert_eq!(project.call(&["cancel", "last", "--json"]).exits(0).json()["status"], "cancelled");
        assert_swept_with_the_patch_kept(project);
        Ran::from(run.wait_with_output().unwrap()).exits(1);
    });
}

#[test]
fn a_paused_run_can_be_cancelled_and_changes_nothing_when_it_wakes() {
    in_each_mode(&format!("{DAEMON}; sleep 600"), |project| {
        let run = start(project);
        // Paused in the middle of a write, it would keep the database locked. Its next is ten seconds off.
        wait_until("it is idle", || {
            project.call(&["show", "last", "--json"]).json()["attempts"][0]["seconds"] != 0.0
        });
        project.config("[board]\nlease = '1s'");
        signal(&run, "STOP");
        let cancelled = project.call(&["cancel", "last", "--json"]);
        let left = survivors(project);
        signal(&run, "CONT");
        assert_eq!((cancelled.exits(0).json()["status"].as_str().unwrap(), left), ("cancelled", vec![]));
        assert_eq!(Ran::from(run.wait_with_output().unwrap()).exits(1).json()["status"], "cancelled");
        assert_swept_with_the_patch_kept(project);
    });
}

#[test]
fn after_sigkill_nothing_runs_on_and_the_next_command_recovers_the_work() {
    in_each_mode(&format!("{DAEMON}; sleep 600"), |project| {
        let mut run = start(project);
        run.kill().unwrap();
        run.wait().unwrap();
        wait_until("the supervisor has swept", || survivors(project).is_empty());

        let tasks = project.call(&["tasks", "--json"]).says("with its patch kept").json();

        assert_eq!(
            (tasks[0]["status"].as_str().unwrap(), each(&tasks[0], "outcome")),
            ("failed", vec!["lease_lost"])
        );
        assert_swept_with_the_patch_kept(project);
        project.call(&["verify", "last"]).exits(0);
    });
}

#[test]
fn recovery_waits_for_a_lock_that_outlives_its_process() {
    let project = Project::new();
    let script = format!("{DAEMON}; sleep 600");
    let mut run = start(project.agent("a", &script));
    run.kill().unwrap();
    run.wait().unwrap();
    let lock = fs::read_dir(project.state().join("running")).unwrap().next().unwrap().unwrap();
    let lock = fs::File::open(lock.path()).unwrap();
    lock.lock().unwrap();

    let tasks = project.spawn(&["tasks", "--json"]);
    std::thread::sleep(std::time::Duration::from_millis(150));
    lock.unlock().unwrap();
    assert_eq!(Ran::from(tasks.wait_with_output().unwrap()).json()[0]["status"], "failed");
}

#[test]
fn an_agent_that_kills_its_supervisor_is_swept_all_the_same() {
    let project = Project::new();
    let script = format!("{}; kill -9 $PPID; sleep 600", DAEMON.replace("env -i ", ""));
    project.agent("a", &script).config("[sandbox]\nmode = 'off'");
    project.run(&["--check", FIXED, "--attempts", "1"]).exits(1);
    assert_swept_with_the_patch_kept(&project);
}

#[test]
fn agents_and_checks_get_only_the_allowlisted_environment() {
    in_each_mode(r#"env > "$SHARED"/agent; echo fixed > value.txt"#, |project| {
        let mut run = project.command(&["run", "fix the bug", "--check", r#"env > "$SHARED"/check"#]);
        run.envs([
            ("DATABASE_URL", "hunter2"),
            ("ANTHROPIC_API_KEY", "hunter2"),
            ("CALLBOARD_TOKEN", "hunter2"),
            ("LANG", "C"),
        ]);
        Ran::from(run.output().unwrap()).exits(0);
        for seen in ["agent", "check"].map(|name| fs::read_to_string(project.shared(name)).unwrap()) {
            assert!(!seen.contains("hunter2") && seen.contains("LANG=C\n"), "{seen}");
        }
    });
}
