//! Disks that fill up.

use callboard_core::board::Posting;
use callboard_engine::board::Board;

use super::super::Team;
use super::audit::Belongings;
use crate::mounts::{Disk, with_own_mounts};
use crate::plan::text;
use crate::support::*;

fn names_the_cause(said: &str) -> bool {
    ["is full", "No space left on device"].iter().any(|cause| said.contains(cause))
}

#[test]
fn a_run_whose_disk_fills_says_so_blames_no_agent_and_keeps_the_work() {
    with_own_mounts(|| {
        for place in ["project/.git/callboard", "home/.cache", ""] {
            for moment in ["start", "base", "agent", "failing-agent", "check", "failing-check"] {
                fill_during_a_run(place, moment);
            }
        }
    });
}

fn fill_during_a_run(place: &str, moment: &str) {
    let project = Project::new();
    let disk = Disk::under(&project.outside(place));
    // Each moment comes once.
    let fills = |at: &str| {
        format!(r#"rm "$SHARED"/{at} 2>/dev/null && ! cat /dev/zero 2>/dev/null > "$SHARED"/ballast"#)
    };
    std::os::unix::fs::symlink(disk.ballast(), project.shared("ballast")).unwrap();
    let agent = format!("{FIX}; {} && exit 1; {}; true", fills("failing-agent"), fills("agent"));
    let check = format!(
        "{}; {FIXED} || exit 1; {} && exit 1; {}; true",
        fills("base"),
        fills("failing-check"),
        fills("check")
    );
    project
        .agent("mender", &agent)
        .config(&format!("[sandbox]\nmode = 'off'\n[checks.fixed]\nrun = {check:?}"));
    project.write(&format!("../shared/{moment}"), "");
    let belongings = Belongings::of(&project);
    if moment == "start" {
        disk.fill();
    }

    let ran = project.run(&[]);
    let case = format!("`{place}` at {moment}: {}", ran.stderr);
    assert!(ran.code == 0 || (ran.code == 1 && names_the_cause(&ran.stderr)), "{case}");
    // A recovery that is tried too early must spoil nothing.
    project.call(&["tasks"]);
    disk.free();

    let tasks = project.all_tasks();
    belongings.assert_intact(&project);
    let outcomes = tasks.iter().flat_map(|task| each(task, "outcome"));
    assert!(outcomes.clone().all(|outcome| ["passed", "lease_lost"].contains(&outcome)), "{case} {tasks:?}");
    match moment {
        "start" | "base" => drop(project.run(&[]).exits(0)),
        _ if tasks[0]["status"] == "done" => {}
        _ => drop(project.call(&["verify", text(&tasks[0]["id"])]).exits(0)),
    }
    assert!(project.call(&["diff", "last"]).stdout.ends_with("-broken\n+fixed\n"), "{case}");
}

#[test]
fn a_worker_takes_nothing_while_its_disk_is_full_and_then_carries_on() {
    with_own_mounts(|| {
        let team = Team::new();
        let bob = team.helper("bob");
        let disk = Disk::under(&bob.outside("home/.cache"));
        let once = format!(r#"mkdir "$SHARED"/once && cat /dev/zero > '{}'"#, disk.ballast().display());
        bob.agent("mender", &format!("{FIX}; {once}; true")).config("[sandbox]\nmode = 'off'");
        let ids = [team.ana.post(&[]), team.ana.post(&[])];

        let _worker = bob.logging_worker();
        wait_until("it says why it waits", || bob.worker_said("is full; trying again"));
        assert_eq!(each(&team.ana.task(&ids[1]), "outcome"), [""; 0]);
        disk.free();

        wait_until("both are done", || ids.iter().all(|id| team.ana.status(id) == "done"));
        team.ana.call(&["diff", &ids[0], "--attempt", "1"]).says("+fixed");
    });
}

#[test]
fn a_board_whose_disk_is_full_tells_every_writer_why_and_needs_no_restart() {
    with_own_mounts(|| {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let project = Project::new();
        let disk = Disk::under(&project.outside("disk"));
        let url = format!("sqlite:{}", disk.0.join("board.db").display());
        let board = runtime.block_on(async {
            let engine = project.engine(Default::default()).await;
            let service = engine.service(Some(&url)).await.unwrap();
            service.found(&"ana".into(), Some("token")).await.unwrap();
            service.sign_in("token").await.unwrap()
        });
        // Posts that come together share a commit, and those that are too large for the cache fail before it.
        let post_many = || {
            let posts = Vec::from_iter((0..12).map(|_| {
                let board = board.clone();
                let posting = Posting { task: "x".repeat(400_000), ..Default::default() };
                runtime.spawn(async move { board.post(&posting, None).await })
            }));
            Vec::from_iter(posts.into_iter().map(|post| runtime.block_on(post).unwrap()))
        };
        disk.fill();
        for refused in post_many() {
            let said = refused.map(drop).unwrap_err().to_string();
            assert!(names_the_cause(&said) && said.contains("board.db"), "{said}");
        }
        disk.free();

        let posting = Posting { task: "fix".into(), ..Default::default() };
        let taken = runtime.block_on(board.post(&posting, None)).unwrap();
        let stored = runtime.block_on(board.tasks(&Default::default())).unwrap();
        assert_eq!(Vec::from_iter(stored.into_iter().map(|task| task.id)), [taken.id]);
    });
}
