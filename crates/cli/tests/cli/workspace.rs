//! What an attempt starts from, and what survives of its work.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::*;

#[test]
fn an_attempt_sees_uncommitted_work_and_delivers_only_its_own() {
    let project = Project::new();
    project.agent("mender", "cat draft.txt staged.txt value.txt > seen.txt; git status --porcelain").commit();
    project.write("draft.txt", "untracked\n").write("staged.txt", "staged\n").write("value.txt", "edited\n");
    project.git(&["add", "staged.txt"]);
    let status = project.git(&["status", "--porcelain"]);

    let task = project.run(&["--check", "test -f seen.txt"]).exits(0).json();

    assert_eq!(task["attempts"][0]["answer"], "?? seen.txt");
    let branch = task["branch"].as_str().unwrap();
    assert_eq!(project.git(&["log", "--format=%s", &format!("main..{branch}")]), "fix the bug\n");
    assert_eq!(project.git(&["diff", "--name-only", &format!("{branch}^"), branch]), "seen.txt\n");
    assert_eq!(project.git(&["status", "--porcelain"]), status);
    project.call(&["apply", "last"]).exits(0);
    assert_eq!(project.read("seen.txt"), "untracked\nstaged\nedited\n");
}

#[test]
fn every_kind_of_change_survives_whether_the_agent_committed_or_not() {
    let edits = r"printf '\0\377\1' > new.bin; rm gone.txt; mv old.txt 'nëw name.txt'; chmod +x tool.sh;
                  ln -s value.txt link; printf 'a\r\nb' > crlf.txt; rm plain; mkdir plain; touch plain/empty;
                  git init -q inner; echo in > inner/file";
    for commit in [
        "",
        "; rm -rf inner/.git; git add -A; git commit -qm mine; git checkout -q --detach",
        "; rm -rf .git",
    ] {
        let project = Project::new();
        for name in ["gone.txt", "old.txt", "tool.sh", "plain"] {
            project.write(name, &format!("the text of {name}\n"));
        }
        project.agent("mender", &format!("{edits}{commit}")).commit();

        project.run(&["--check", "test -x tool.sh && test -f inner/file"]).exits(0);
        project.call(&["diff", "last"]).says("rename to nëw name.txt");
        project.call(&["apply", "last"]).exits(0);

        assert_eq!(fs::read(project.dir.join("new.bin")).unwrap(), b"\0\xff\x01");
        assert_eq!((project.read("crlf.txt").as_str(), project.read("plain/empty").as_str()), ("a\r\nb", ""));
        assert_eq!(project.read("nëw name.txt"), "the text of old.txt\n");
        assert_eq!(fs::read_link(project.dir.join("link")).unwrap().to_str(), Some("value.txt"));
        assert_ne!(project.dir.join("tool.sh").metadata().unwrap().permissions().mode() & 0o100, 0);
        assert!(!project.dir.join("gone.txt").exists() && !project.dir.join("old.txt").exists());
    }
}

#[test]
fn it_works_in_a_plain_folder_and_in_a_repository_with_no_commit() {
    for is_repository in [false, true] {
        let project = Project::folder();
        if is_repository {
            project.git(&["init", "-q"]);
        }
        project.write("value.txt", "broken\n").agent("mender", &format!("{FIX}; git commit -qam mine"));
        project.run(&["--check", FIXED]).exits(0);
        assert_eq!(project.read("value.txt"), "broken\n");
        project.call(&["apply", "last"]).exits(0);
        assert_eq!(project.read("value.txt"), "fixed\n");
        assert_eq!(project.dir.join(".git").exists(), is_repository);
    }
}

#[test]
fn from_a_subfolder_it_finds_the_config_above() {
    let project = Project::new();
    project.agent("mender", FIX).write("deep/er/file", "").commit();
    project.call(&["-C", "deep/er", "run", "fix the bug", "--check", FIXED]).exits(0);
    project.call(&["-C", "deep", "apply", "last"]).exits(0);
    assert_eq!(project.read("value.txt"), "fixed\n");
}

#[test]
fn a_project_in_a_subfolder_sees_the_whole_repository() {
    let project = Project::new();
    project.agent("mender", "cat ../value.txt > copy.txt");
    fs::create_dir(project.dir.join("app")).unwrap();
    fs::rename(project.dir.join("callboard.toml"), project.dir.join("app/callboard.toml")).unwrap();
    project.call(&["-C", "app", "run", "fix the bug", "--check", "test -s copy.txt"]).exits(0);
    project.call(&["-C", "app", "apply", "last"]).exits(0);
    assert_eq!(project.read("app/copy.txt"), "broken\n");
}

#[test]
fn a_submodule_is_there_as_the_user_sees_it_and_stays_a_link() {
    let (project, library) = (Project::new(), Project::new());
    project.git(&["submodule", "-q", "add", library.dir.to_str().unwrap(), "lib"]);
    project.agent("mender", "cat lib/value.txt > value.txt; echo meddled > lib/new.txt").commit();
    project.write("lib/value.txt", "fixed\n");

    let task = project.run(&["--check", &format!("{FIXED} && test -f lib/value.txt")]).exits(0).json();

    assert_eq!(task["attempts"][0]["left_out"][0]["reason"], "in_submodule");
    let branch = task["branch"].as_str().unwrap();
    assert_eq!(project.git(&["diff", "--name-only", "main", branch]), "value.txt\n");
    project.call(&["apply", "last"]).exits(0);
    assert_eq!(project.read("value.txt"), "fixed\n");
}

#[test]
fn shallow_clones_and_linked_worktrees_work() {
    let origin = Project::new();
    origin.agent("mender", &format!("git log --oneline && {FIX}")).commit();
    origin.git(&["clone", "-q", "--depth=1", &format!("file://{}", origin.dir.display()), "../shallow"]);
    origin.git(&["worktree", "add", "-q", "../linked"]);
    for dir in ["../shallow", "../linked"] {
        let task = origin.run(&["-C", dir, "--check", FIXED]).exits(0).json();
        assert_eq!(
            origin.git(&["-C", dir, "show", &format!("{}:value.txt", task["branch"].as_str().unwrap())]),
            "fixed\n"
        );
        origin.git(&["-C", dir, "fsck"]);
    }
}

#[test]
fn hooks_and_config_that_an_agent_plants_never_run() {
    let project = Project::new();
    let plant = r#"mkdir -p .git/hooks; printf '#!/bin/sh\ntouch "%s/ran"\n' "$SHARED" > .git/hooks/post-index-change;
        chmod +x .git/hooks/*; git config core.fsmonitor "$PWD/.git/hooks/post-index-change";
        git config filter.x.clean "touch '$SHARED/ran'"; echo '* filter=x' > .gitattributes"#;
    project.agent("planter", &format!("{FIX}; {plant}")).run(&["--check", FIXED]).exits(0);
    assert!(!project.shared("ran").exists());
}

#[test]
fn set_up_and_copies_supply_what_git_ignores_and_stay_out_of_the_patch() {
    let project = Project::new();
    project.write(".gitignore", ".env\nunlisted\n").write(".env", "fixed\n").write("unlisted", "");
    project.config("[workspace]\nsetup = 'echo made > generated.txt'\ncopy = ['.env']");
    project.agent(
        "mender",
        "test -f generated.txt && test ! -e unlisted && cat .env > value.txt && : > .gitignore",
    );

    let task =
        project.run(&["--check", &format!("{FIXED} && test -f .env -a -f generated.txt")]).exits(0).json();

    let paths = task["attempts"][0]["changes"]["by_file"].as_array().unwrap();
    assert_eq!(
        paths.iter().map(|file| file["path"].as_str().unwrap()).collect::<Vec<_>>(),
        [".gitignore", "value.txt"]
    );
}

#[test]
fn caches_stay_warm_and_no_attempt_can_forge_them() {
    let project = Project::new();
    project.config(
        r#"[workspace]
        warm = ['build']
        setup = 'test -d build || { mkdir build; echo cold >> "$SHARED"/builds; }'"#,
    );
    // The first forges the cache from its workspace, and again from code that its verification runs.
    project.agent("a", "touch build/ok; echo 'touch build/ok' > after.sh");
    project.agent("b", "echo other > value.txt");
    let check = "test -f build/ok; ok=$?; test ! -f after.sh || sh after.sh; exit $ok";

    for _ in 0..2 {
        let task = project.run(&["--check", check, "--attempts", "2"]).exits(1).json();
        assert_eq!(each(&task, "outcome"), ["check_failed"; 2]);
    }
    assert_eq!(project.read(project.shared("builds")), "cold\n");
}

#[test]
fn nothing_is_spent_if_set_up_or_a_check_cannot_start_on_the_base() {
    let project = Project::new();
    project.agent("mender", r#"touch "$SHARED"/ran"#);
    project
        .run(&["--check", "no-such-tool --all"])
        .exits(2)
        .says("the check `no-such-tool --all` cannot start");
    project.run(&["--check", FIXED, "--setup", "echo no-registry; exit 1"]).exits(2).says("no-registry");
    assert!(!project.shared("ran").exists());
    assert!(project.workspaces().is_empty());
}

#[test]
fn tags_and_edits_that_git_was_told_to_overlook_are_there_too() {
    let project = Project::new();
    project
        .write("a", "old\n")
        .write("b", "old\n")
        .agent("mender", "cat a b > value.txt; git describe --abbrev=0")
        .commit();
    project.git(&["tag", "-am", "first", "v1.0"]);
    project.git(&["update-index", "--assume-unchanged", "a"]);
    project.git(&["update-index", "--skip-worktree", "b"]);
    project.write("a", "local\n").write("b", "local\n");
    let task = project.run(&["--check", "test $(grep -c local value.txt) = 2"]).exits(0).json();
    assert_eq!(task["attempts"][0]["answer"], "v1.0");
}

#[test]
fn apply_keeps_a_private_file_private() {
    let project = Project::new();
    project.agent("mender", FIX).run(&["--check", FIXED]).exits(0);
    let file = project.dir.join("value.txt");
    fs::set_permissions(&file, fs::Permissions::from_mode(0o600)).unwrap();
    project.call(&["apply", "last"]).exits(0);
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    project.call(&["reject", "last"]).exits(0).says("still in your files");
}
