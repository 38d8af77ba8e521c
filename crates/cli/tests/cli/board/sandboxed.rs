//! A worker that takes other members' tasks because it has a sandbox, and not by a waiver.

use super::Team;
use crate::support::*;

#[test]
fn another_members_task_reaches_nothing_of_its_workers_and_is_stopped_inside_the_sandbox() {
    if !sandbox_works() {
        return;
    }
    let team = Team::new();
    let bob = team.helper("bob");
    let (token, callboard) = (&bob.env[1].1, env!("CARGO_BIN_EXE_callboard"));
    let probe = format!(
        r#"cat ~/.ssh/id "$SHARED"/../project/draft; env | grep -c {token}; touch ~/stray "$SHARED"/../project/stray
        {callboard} post "fix the bug" --to helper --wait > /dev/null && echo helped; {FIX}"#
    );
    bob.agent("prober", &probe).agent("helper", FIX);
    bob.agent("sleeper", r#"setsid sleep 600.0622 & sleep 600.0622"#);
    bob.write("../home/.ssh/id", "secret").write("draft", "private").config("[board]\nunsandboxed = false");
    let _worker = bob.worker();

    let task = team.ana.ask(&["post", "fix the bug", "--to", "prober", "--wait"]);

    assert_eq!((task["status"].as_str(), each(&task, "answer")), (Some("done"), vec!["0\nhelped"]));
    assert!(!bob.outside("home/stray").exists() && !bob.dir.join("stray").exists());

    let sleepers = || {
        let processes = std::fs::read_dir("/proc").unwrap().flatten();
        let commands = processes.filter_map(|process| std::fs::read(process.path().join("cmdline")).ok());
        commands.filter(|command| command == b"sleep\x00600.0622\0").count()
    };
    let id = team.ana.post(&["--to", "sleeper"]);
    wait_until("both sleep", || sleepers() == 2);
    assert_eq!(each(&team.ana.ask(&["cancel", &id]), "outcome"), ["cancelled"]);
    wait_until("neither is left", || sleepers() == 0);
}

#[test]
fn another_members_task_reads_the_history_of_its_commit_and_none_of_the_workers_own_work() {
    if !sandbox_works() {
        return;
    }
    let team = Team::new();
    let bob = team.helper("bob");
    let probe = format!(
        r#"git cat-file --batch-all-objects --batch | grep -ac 'not for others'
        ls "$SHARED"/../project/.git/objects 2>/dev/null; git fsck --no-dangling 2>&1
        git log --format=%s; git tag; git diff --name-only origin/HEAD...HEAD; {FIX}"#
    );
    bob.agent("prober", &probe).config("[board]\nunsandboxed = false");
    for (name, tags) in [("second", "v-second"), ("third", "v-second\nv-third")] {
        team.origin.write(name, name).git(&["add", name]);
        team.origin.git(&["commit", "-qm", name]);
        team.origin.git(&["tag", "-am", name, &format!("v-{name}")]);
        team.ana.git(&["pull", "-q"]);
        bob.git(&["fetch", "-q", "--tags"]);
        bob.write("value.txt", &format!("not for others: stashed before the {name}")).git(&[
            "stash",
            "push",
            "-q",
            "value.txt",
        ]);
        bob.write("unpushed", &format!("not for others: committed before the {name}"))
            .git(&["add", "unpushed"]);
        bob.git(&["commit", "-qm", "not for others"]);
        bob.git(&["tag", &format!("private-{name}")]);
        let history = team.origin.git(&["log", "--format=%s"]);

        let id = team.ana.post(&["--to", "prober"]);
        bob.drain();

        assert_eq!(each(&team.ana.task(&id), "answer"), [format!("0\n{history}{tags}")]);
    }
    assert_eq!(packed_histories(&bob), 1);
    bob.call(&["gc"]).exits(0);
    assert_eq!(packed_histories(&bob), 0);
}

#[test]
fn another_members_task_works_in_a_partial_clone_and_side_branches_share_a_pack() {
    for filter in ["--filter=blob:none", "--filter=tree:0"] {
        let team = Team::new();
        team.origin.git(&["config", "uploadpack.allowFilter", "true"]);
        team.origin.write("second", "second").commit();
        let bob = team.helper("bob");
        let config = bob.read("callboard.toml");
        std::fs::remove_dir_all(&bob.dir).and_then(|()| std::fs::create_dir(&bob.dir)).unwrap();
        bob.git(&["clone", "-q", filter, &format!("file://{}", team.origin.dir.display()), "."]);
        bob.write("callboard.toml", &config).agent("prober", &format!("git fsck --no-dangling 2>&1; {FIX}"));
        let trunk = team.origin.git(&["branch", "--show-current"]);
        for side in ["one", "another"] {
            team.origin.git(&["switch", "-qc", side, trunk.trim()]);
            team.origin.write(side, side).commit().git(&["switch", "-q", trunk.trim()]);
            team.ana.git(&["fetch", "-q"]);
            team.ana.git(&["switch", "-q", side]);

            let id = team.ana.post(&["--to", "prober"]);
            bob.drain();

            let task = team.ana.task(&id);
            assert_eq!(
                (task["status"].as_str(), each(&task, "answer")),
                (Some("done"), vec![""]),
                "{filter}"
            );
        }
        assert_eq!(packed_histories(&bob), 1);
    }
}

fn packed_histories(project: &Project) -> usize {
    let by_boundary = project.state().join("git/histories").read_dir().unwrap().flatten();
    by_boundary.flat_map(|folder| folder.path().read_dir().unwrap()).count()
}
