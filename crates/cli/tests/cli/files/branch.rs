//! What a delivered branch holds, and what becomes of snapshots.

use super::*;

#[test]
fn a_branch_has_the_agents_change_on_the_last_commit_and_no_uncommitted_work() {
    let project = Project::new();
    let script = "cat .env; sed -i 's/line 2/two/' long.txt; rm scratch; sed s/eyes/none/ notes > notes.example; rm notes";
    project.write("long.txt", &lines("line", 9)).agent("mender", script).commit();
    project.write(".env", PRIVATE).write("scratch", PRIVATE).write("value.txt", PRIVATE);
    project.write("notes", &(lines("note", 9) + PRIVATE)).write("long.txt", &(lines("line", 9) + PRIVATE));

    let task = project.make_result();

    assert_eq!(task["attempts"][0]["answer"], PRIVATE);
    assert_eq!(
        project.git(&["rev-parse", &format!("{}^", branch(&task))]),
        project.git(&["rev-parse", "main"])
    );
    assert_eq!(project.git(&["diff", "--name-only", "main", branch(&task)]), "long.txt\nnotes.example\n");
    assert!(!project.has_object_with(".git".as_ref(), PRIVATE));
    project.call(&["show"]).says("may depend on: .env, long.txt, notes, scratch, value.txt");
}

#[test]
fn a_file_whose_change_needs_the_uncommitted_work_is_on_the_branch_and_is_named() {
    let project = Project::new();
    project.agent("mender", "sed -i s/draft/final/ new.txt value.txt").commit();
    project.write("new.txt", "draft\n").write("value.txt", "draft\n");
    let ran = project.run(&["--no-check"]).exits(0).says("uncommitted work in new.txt, value.txt");
    assert_eq!(project.git(&["show", &format!("{}:new.txt", branch(&ran.json()))]), "final\n");
}

#[test]
fn uncommitted_work_is_never_on_the_branch_without_a_word() {
    for (script, is_on_branch, said) in [
        ("echo theirs >> log", true, "uncommitted work in log,"),
        ("cp folder/notes backup", true, "uncommitted work in backup,"),
        ("mv folder moved", false, "another mode: moved/notes"),
        ("chmod +x folder/notes", false, "another mode: folder/notes"),
    ] {
        let project = Project::new();
        project
            .write(".gitattributes", "log merge=union\n")
            .write("log", "first\n")
            .agent("mender", script)
            .commit();
        project.write("log", &format!("first\n{PRIVATE}\n")).write("folder/notes", PRIVATE);
        project.run(&["--no-check"]).exits(0).says(said);
        assert_eq!(project.has_object_with(".git".as_ref(), PRIVATE), is_on_branch, "{script}");
    }
}

#[test]
fn an_ignored_file_that_is_copied_in_gets_into_no_patch() {
    for script in [
        "echo '!.env' >> .gitignore; echo more >> api/.env",
        "mv api server",
        "sed -i.orig s/my/no/ api/.env",
    ] {
        let project = Project::new();
        project.write(".gitignore", "/api/.env\n").write("api/.env", PRIVATE).write("api/code", "code\n");
        project
            .agent("mender", &format!("{FIX}; {script}"))
            .config("[workspace]\ncopy = ['api/.env']")
            .commit()
            .make_result();
        assert!(!project.call(&["diff"]).says("+fixed").stdout.contains(PRIVATE), "{script}");
    }
}

#[test]
fn a_commit_that_the_user_resets_away_during_the_run_does_not_come_back() {
    let project = Project::new();
    project.agent("mender", &format!("{FIX}; {WAITS}")).commit().write("oops", PRIVATE).commit();
    let task = project
        .run_around(&["--no-check"], |_| drop(project.git(&["reset", "-q", "--hard", "HEAD^"])))
        .exits(0)
        .json();
    assert_eq!(
        project.git(&["log", "--name-only", "--format=", &format!("main..{}", branch(&task))]),
        "value.txt\n"
    );
}

#[test]
fn posts_plans_and_repositories_with_no_commit_deliver_nothing_private_either() {
    for way in ["post", "plan", "unborn"] {
        let project = Project::new();
        if way == "unborn" {
            project.sh("rm -rf .git; git init -q");
        }
        project.agent("mender", FIX).write(".env", PRIVATE);
        project.write(
            "plan.toml",
            "final = 'only'\nsteps.only = { task = 'fix it', agent = 'mender', check = 'true' }",
        );
        match way {
            "post" => {
                project.post(&["--to", "mender"]);
                project.drain();
            }
            "plan" => drop(project.call(&["plan", "run", "plan.toml"]).exits(0)),
            _ => drop(project.make_result()),
        }
        assert_eq!(
            project.git(&["show", &format!("{}:value.txt", branch(&project.task("last")))]),
            "fixed\n"
        );
        assert!(!project.has_object_with(".git".as_ref(), PRIVATE), "{way}");
    }
}

#[test]
fn a_snapshot_goes_with_its_task_even_if_it_has_been_packed() {
    let project = Project::new();
    project.agent("mender", FIX).commit().write(".env", PRIVATE).make_result();
    let own = project.state().join("git");
    project.call(&["gc"]).exits(0);
    assert!(project.has_object_with(&own, PRIVATE));

    project.call(&["gc", "--older-than", "1ms"]).exits(0);

    assert!(!project.has_object_with(&own, PRIVATE));
    project.call(&["apply", "last"]).exits(0);
}

#[test]
fn what_a_user_adds_between_two_rounds_of_a_plan_is_not_put_on_the_board() {
    let project = Project::new();
    project.agent("mender", &format!("test -f .env && {FIX}")).commit();
    project.write(
        "../plan.toml",
        &format!("final = 'only'\nsteps.only = {{ task = 'fix it', agent = 'mender', check = '{FIXED}' }}"),
    );
    project.call(&["plan", "run", "../plan.toml"]).exits(1);

    project.write(".env", PRIVATE).call(&["plan", "resume"]).exits(0);

    project.call(&["gc", "--older-than", "1ms"]).exits(0);
    assert!(!project.read(project.state().join("history.db")).contains(PRIVATE));
    assert!(!project.has_object_with(&project.state().join("git"), PRIVATE));
}

#[test]
fn gc_takes_nothing_from_a_run_that_is_under_way() {
    let project = Project::new();
    project
        .with_filters()
        .write("secret/key", "plain\n")
        .agent("mender", &format!("{FIX}; {WAITS}; git stash -q; git stash pop"));
    project.commit().write(".env", PRIVATE);
    let check = format!("{FIXED} && test -f .env && grep -q plain secret/key");
    project
        .run_around(&["--check", &check], |_| drop(project.call(&["gc", "--older-than", "1ms"]).exits(0)))
        .exits(0);
}

#[test]
fn a_branch_named_callboard_is_not_in_the_way() {
    let project = Project::new();
    project.agent("mender", FIX).commit().git(&["checkout", "-qb", "callboard"]);
    let task = project.make_result();
    assert!(branch(&task).starts_with("callboard-tasks/"));
    project.call(&["apply", "last"]).exits(0);
    project.call(&["gc"]).exits(0).says(branch(&task));
    assert_eq!(project.git(&["branch", "--format=%(refname:short)"]), "callboard\nmain\n");
}

#[test]
fn the_commit_is_in_the_users_name_and_is_signed_if_theirs_are() {
    let project = Project::new();
    project.agent("mender", FIX).commit();
    let described = |task: &Value| project.git(&["log", "-1", "--format=%an %ce %G?", branch(task)]);
    assert_eq!(described(&project.make_result()), "Callboard callboard@localhost N\n");
    if !project.borrow_tool("ssh-keygen") {
        return;
    }
    project.sh(r#"git config user.name Ana; git config user.email ana@example.com; ssh-keygen -q -t ed25519 -N '' -f ../key
                  echo "ana@example.com $(cat ../key.pub)" > ../signers; git config gpg.ssh.allowedSignersFile ../signers
                  git config gpg.format ssh; git config commit.gpgSign true; git config user.signingKey "$PWD/../key""#);
    assert_eq!(described(&project.make_result()), "Ana ana@example.com G\n");

    project.sh("rm ../key ../key.pub");
    let ran = project.run(&["--no-check"]).exits(0).says("is not signed");
    assert_eq!(described(&ran.json()), "Ana ana@example.com N\n");
}
