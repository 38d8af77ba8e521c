//! What happens to a workspace or to Callboard's process by accident is not taken for an agent's work.

use std::process::Stdio;
use std::time::Duration;

use super::*;

#[test]
fn a_workspace_that_vanishes_gives_no_patch() {
    for gone in ["../home/.cache", "../home/.cache/callboard/*/tasks/*/1/agent/work"] {
        let project = Project::new();
        project.agent("mender", &format!("{FIX}; {WAITS}")).commit();
        let ran = project.run_around(&["--check", "true"], |_| drop(project.sh(&format!("rm -rf {gone}"))));
        ran.exits(1).says("has vanished");
        let task = project.task("last");
        assert!(task["status"] == "failed" && task["attempts"][0]["changes"]["files"] == 0, "{task}");
    }
}

#[test]
fn an_entrant_that_wrecks_its_workspace_fails_alone() {
    let unreadable = r"echo '* working-tree-encoding=UTF-16' > .gitattributes; echo x > odd";
    for wreck in ["rm -rf ./* .git", unreadable] {
        let project = Project::new();
        project.agent("wrecker", wreck).agent("mender", FIX).commit();
        let race =
            ["race", "fix the bug", "--agent", "wrecker", "--agent", "mender", "--check", FIXED, "--json"];
        assert_eq!(each(&project.call(&race).exits(0).json(), "outcome"), ["runner_error", "passed"]);
    }
}

#[test]
fn an_agent_that_resets_its_clone_does_not_undo_uncommitted_work() {
    let project = Project::new();
    let script = "git reset -q --hard HEAD^; sed -i 's/line 2/two/' long.txt";
    project.write("long.txt", &lines("line", 9)).agent("mender", script).commit();
    project.write("long.txt", &(lines("line", 9) + "mine\n")).write("notes", "mine\n").make_result();
    project.call(&["apply", "last"]).exits(0);
    assert_eq!(
        project.read("long.txt") + &project.read("notes"),
        lines("line", 9).replace("line 2", "two") + "mine\nmine\n"
    );
}

#[test]
fn pipes_that_an_agent_or_its_checks_leave_hang_nothing() {
    let project = Project::new();
    assert!(project.borrow_tool("mkfifo"));
    let pipes = "mkdir -p sub/.git/objects sub/.git/refs; mkfifo .gitignore .gitattributes sub/.gitignore sub/.git/HEAD";
    project
        .write("tests/check.sh", "true\n")
        .agent("mender", &format!("{FIX}; echo {FIXED} > tests/check.sh; {pipes}"))
        .commit();
    let task = project.run(&["--check", &format!("{pipes}; sh tests/check.sh"), "--attempts", "1"]).json();
    assert_eq!(task["attempts"][0]["changes"]["files"], 2, "{task}");
}

#[test]
fn a_disk_that_an_agent_fills_through_its_temporary_folder_is_freed() {
    if !sandbox_works() {
        return;
    }
    with_own_mounts(|| {
        let project = Project::new();
        let _disk = Disk::under(&project.outside(""));
        project.agent("mender", &format!("{FIX}; cat /dev/zero > /tmp/junk; exit 1"));
        project.run(&["--check", FIXED]).exits(1);
        project.call(&["verify", "last"]).exits(0);
        assert!(project.workspaces().is_empty());
    });
}

#[test]
fn a_hangup_ends_a_run_unless_it_is_ignored() {
    for (trap, code) in [("trap '' HUP", 0), (":", 130)] {
        let project = Project::new();
        project.agent("mender", &format!("{FIX}; {WAITS}"));
        let script = format!("{trap}; exec \"$0\" run 'fix the bug' --no-check");
        let mut shell = project.program("sh");
        shell
            .args(["-c", &script, env!("CARGO_BIN_EXE_callboard")])
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let mut run = shell.spawn().unwrap();
        wait_until("the agent has worked", || project.shared("worked").exists());
        signal(&run, "HUP");
        if code == 0 {
            project.write("../shared/go", "");
        }
        let was_ignored_already = Command::new("sh").args(["-c", "kill -HUP $$"]).status().unwrap().success();
        if was_ignored_already {
            project.write("../shared/go", "");
        }
        assert_eq!(run.wait().unwrap().code(), Some(if was_ignored_already { 0 } else { code }));
    }
}

#[test]
fn time_spent_stopped_counts_towards_no_limit() {
    let project = Project::new();
    project.agent("mender", &format!("{FIX}; {}", WAITS.replace("sleep", "echo waiting >&2; sleep")));
    let pause = |run: &_| {
        signal(run, "STOP");
        std::thread::sleep(Duration::from_secs(6));
        signal(run, "CONT");
    };
    project.run_around(&["--check", FIXED, "--silence", "4s", "--timeout", "5s"], pause).exits(0);
}
