//! Clones as large projects have them, and bases that git has dropped.

use callboard_engine::{Engine, Posting};

use super::*;

const DROP_HEAD: &str = "echo amended > amended; git add amended; git commit -q --amend -m amended
                         git remote set-head origin -d; git update-ref -d refs/remotes/origin/main
                         git reflog expire --expire=now --all; git gc -q --prune=now";

/// A project that is a clone, made with `flags`, of one with some history and a folder outside any sparse checkout.
fn cloned(flags: &str, script: &str) -> Project {
    let project = Project::new();
    project
        .write("far/away.txt", &lines("far", 9))
        .write("value.txt", "older\n")
        .agent("mender", script)
        .commit();
    project.write("value.txt", "broken\n").commit();
    project.sh(&format!(
        r#"git config uploadpack.allowFilter true; mv "$PWD" ../origin; cd ..; git clone -q {flags} "file://$PWD/origin" project"#
    ));
    project
}

fn kinds_of_clone() -> impl Iterator<Item = String> {
    let filters = ["", "--filter=blob:none", "--filter=tree:0"].into_iter();
    filters.flat_map(|filter| ["", "--sparse", "--sparse --depth=1"].map(|more| format!("{filter} {more}")))
}

#[test]
fn runs_apply_backup_and_gc_work_in_every_kind_of_clone() {
    for flags in kinds_of_clone() {
        let project = cloned(&flags, &format!("{FIX}; git status --porcelain; git commit -qam mine"));
        // Nothing has to be fetched.
        project.write("draft", PRIVATE).sh("mv ../origin ../away");

        let task = project.run(&["--check", FIXED]).exits(0).json();

        assert_eq!(task["attempts"][0]["answer"], "M value.txt", "{flags}");
        assert_eq!(project.git(&["diff", "--name-only", "main", branch(&task)]), "value.txt\n", "{flags}");
        for command in ["backup ../backup", "gc", "verify last", "apply last", "gc --older-than 1ms"] {
            project.call(&Vec::from_iter(command.split(' '))).exits(0);
        }
        assert_eq!(project.read("value.txt"), "fixed\n");
        project.git(&["fsck"]);
    }
}

#[test]
fn an_agent_in_a_partial_clone_can_read_the_history() {
    for flags in ["--filter=blob:none", "--filter=tree:0"] {
        let project = cloned(flags, &format!("{FIX}; git log -p -- value.txt | grep -c older"));
        assert_eq!(project.make_result()["attempts"][0]["answer"], "2");
    }
}

#[tokio::test]
async fn a_worker_in_a_partial_clone_fetches_what_an_older_commit_needs() {
    for flags in ["--filter=blob:none", "--filter=tree:0"] {
        let project = cloned(flags, "cat value.txt far/away.txt > seen");
        let commit = Some(project.git(&["rev-parse", "HEAD^"]).trim().to_owned());
        let posting = Posting { task: "fix the bug".into(), commit, ..Posting::default() };
        let engine = Engine::open(project.options()).await.unwrap();
        let id = engine.post(posting, None).await.unwrap().task.id.to_string();
        project.drain();
        project.call(&["diff", &id]).says("+older\n+far 1");
    }
}

#[test]
fn a_file_outside_a_sparse_checkout_is_edited_and_never_silently_kept_or_replaced() {
    let project = cloned("--sparse", "sed -i 's/far 2/two/' far/away.txt");
    project.make_result();
    project.call(&["apply", "last"]).exits(0);
    assert_eq!(project.read("far/away.txt"), lines("far", 9).replace("far 2", "two"));

    let project = cloned("--sparse", "rm far/away.txt");
    project.make_result();
    project.call(&["apply", "last"]).exits(1).says("git sparse-checkout add");

    let project = cloned("--sparse --filter=blob:none", "mkdir far; echo blind >> far/away.txt");
    project.run(&["--no-check", "--attempts", "1"]).exits(1).says("git sparse-checkout add");
}

#[test]
fn a_base_that_git_drops_during_the_run_is_not_brought_back_and_the_change_is_delivered() {
    for flags in ["", "--depth=1", "--filter=blob:none --sparse --depth=1"] {
        let project = cloned(flags, &format!("{FIX}; {WAITS}; git log -p > /dev/null"));
        project.write("oops", PRIVATE).commit();

        let drop_it = |_: &_| drop(project.sh(&format!("git rm -q oops; {DROP_HEAD}")));
        let ran = project
            .run_around(&["--check", FIXED], drop_it)
            .exits(0)
            .says("the branch starts from your HEAD");

        assert_eq!(
            project.git(&["diff", "--name-only", "main", branch(&ran.json())]),
            "value.txt\n",
            "{flags}"
        );
        assert!(!project.has_object_with(".git".as_ref(), PRIVATE));
        project.git(&["fsck"]);
        project.call(&["apply", "last"]).exits(0);
    }
}

#[test]
fn a_base_that_git_drops_later_can_be_verified_until_it_is_collected() {
    for flags in ["", "--depth=1"] {
        let project = cloned(flags, FIX);
        let (base, task) = (project.git(&["rev-parse", "HEAD"]), project.write("draft", "").make_result());
        project.sh(&format!("git branch -qD {}; {DROP_HEAD}; ! git cat-file -e {base}", branch(&task)));

        project.call(&["gc"]).exits(0);
        project.call(&["verify", "last", "--check", "git log -p && test -f draft -a ! -e amended"]).exits(0);
        project.call(&["gc", "--older-than", "1ms"]).exits(0);

        project.call(&["verify", "last"]).exits(1).says("no longer stored");
        project.call(&["apply", "last"]).exits(0);
        project.git(&["fsck"]);
    }
}

#[test]
fn a_base_that_was_lost_for_want_of_pins_stops_nothing() {
    let project = cloned("", FIX);
    let task = project.write("draft", "").make_result();
    project
        .sh(&format!("rm -r .git/callboard/project/git/pins; git branch -qD {}; {DROP_HEAD}", branch(&task)));
    for command in ["backup ../backup", "gc", "apply last", "gc --older-than 1ms"] {
        project.call(&Vec::from_iter(command.split(' '))).exits(0);
    }
    assert_eq!(project.read("value.txt"), "fixed\n");
}

#[test]
fn the_packs_that_the_users_git_has_replaced_are_not_kept() {
    let project = cloned("", FIX);
    for round in 0..3 {
        project.write("round", &round.to_string()).commit().git(&["gc", "-q"]);
        project.make_result();
    }
    assert_eq!(project.sh("ls .git/callboard/project/git/pins/pack/*.pack | wc -l"), "1\n");
}
