//! What `apply` keeps, and when it reports a conflict.

use std::fs;

use super::*;

/// A result that changes line 2 of `long.txt`, made after `prepare` has been run and committed.
fn with_result(prepare: &str, script: &str) -> Project {
    let project = Project::new();
    project.write("long.txt", &lines("line", 9)).agent("mender", script).sh(prepare);
    project.commit().make_result();
    project
}

const EDIT: &str = "sed -i 's/line 2/two/' long.txt";

#[test]
fn modes_links_and_the_index_stay() {
    let script = format!("{EDIT}; mv key moved-key; chmod +x tool; echo more >> locked");
    let project =
        with_result("echo key > key; echo tool > tool; echo locked > locked; ln -s long.txt link", &script);
    project.chmod("long.txt", 0o600).chmod("key", 0o600).chmod("tool", 0o640).chmod("locked", 0o444);
    project.sh("echo staged > value.txt; git add value.txt; ln long.txt ../snapshot");
    let index = fs::read(project.dir.join(".git/index")).unwrap();

    project.call(&["apply", "last"]).exits(0);

    let modes = ["long.txt", "moved-key", "tool", "locked"].map(|path| project.mode(path));
    assert_eq!(modes, [0o600, 0o600, 0o750, 0o444]);
    assert!(project.dir.join("link").is_symlink() && project.read("link").contains("two"));
    assert_eq!(project.read("../snapshot"), lines("line", 9));
    assert_eq!(fs::read(project.dir.join(".git/index")).unwrap(), index);
}

#[test]
fn a_private_file_that_is_rewritten_under_another_name_stays_private() {
    let project = with_result("echo KEY=1 > settings", "rm settings; echo 'key: 1' > settings.yml");
    project.chmod("settings", 0o600).call(&["apply", "last"]).exits(0);
    assert_eq!(project.mode("settings.yml"), 0o600);
}

#[test]
fn a_file_that_leaves_a_private_folder_stays_private() {
    let project = with_result("mkdir private; echo key > private/key", "mv private keys");
    project.chmod("private", 0o700).call(&["apply", "last"]).exits(0);
    assert_eq!(project.mode("keys/key"), 0o600);
}

#[test]
fn a_file_is_written_by_the_attributes_that_the_patch_gives_it() {
    let script = r"echo '*.cmd eol=crlf' > .gitattributes; printf 'a\r\n' > run.cmd";
    let project = with_result("", script);
    project.call(&["apply", "last"]).exits(0);
    assert_eq!(project.read("run.cmd"), "a\r\n");
}

#[test]
fn a_file_that_both_sides_rename_differently_is_a_conflict() {
    let project = with_result("", "mv long.txt theirs.txt");
    project.git(&["mv", "long.txt", "mine.txt"]);
    project.call(&["apply", "last"]).exits(1).says("theirs.txt");
}

#[test]
fn there_is_no_conflict_where_the_user_has_done_part_of_it_or_renamed_the_file() {
    let script = format!("{EDIT}; rm gone; mv old new; echo same > added");
    for meanwhile in
        ["rm gone", "mv old new", "echo same > added", "echo mine >> old", "git mv long.txt other.txt"]
    {
        let project = with_result("echo gone > gone; seq 20 > old", &script);
        project.sh(meanwhile);
        project.call(&["apply", "last"]).exits(0);
        let edited = project.sh("cat long.txt other.txt 2>/dev/null || true");
        assert_eq!(edited, lines("line", 9).replace("line 2", "two"), "{meanwhile}");
        assert_eq!(project.read("new").ends_with("mine\n"), meanwhile.contains("mine"));
        assert!(!project.dir.join("gone").exists() && !project.dir.join("old").exists());
    }
}

#[test]
fn there_is_no_conflict_in_a_checkout_that_converts_or_overlooks_files() {
    let crlf = "sed -i 's/$/\\r/' long.txt";
    for (meanwhile, ending) in [
        (format!("git config core.autocrlf true; {crlf}"), "\r\n"),
        (format!("git config core.autocrlf input; {crlf}"), "\r\n"),
        ("git config core.autocrlf true".into(), "\n"),
        ("git update-index --assume-unchanged long.txt".into(), "\n"),
        ("git update-index --skip-worktree long.txt".into(), "\n"),
        ("git config core.fileMode false; chmod +x long.txt".into(), "\n"),
        ("git rm -q --cached long.txt; echo long.txt > .gitignore".into(), "\n"),
    ] {
        let project = with_result("", EDIT);
        project.sh(&format!("{meanwhile}; sed -i 's/line 8/mine/' long.txt"));
        project.call(&["apply", "last"]).exits(0);
        let expected = lines("line", 9).replace("line 2", "two").replace("line 8", "mine");
        assert_eq!(project.read("long.txt"), expected.replace('\n', ending), "{meanwhile}");
    }
}

#[test]
fn a_file_that_git_merges_by_union_gets_both_sides() {
    let project = with_result("echo 'long.txt merge=union' > .gitattributes", "echo theirs >> long.txt");
    project.sh("echo mine >> long.txt");
    project.call(&["apply", "last"]).exits(0);
    assert!(project.read("long.txt").ends_with("mine\ntheirs\n"));
}

#[test]
fn nothing_of_the_users_is_replaced_or_written_through() {
    let script = format!("{EDIT}; mkdir new; echo theirs > new/file; rm -r folder; echo theirs > folder");
    for (meanwhile, named) in [
        ("mkdir new; echo mine > new/file; echo new > .gitignore", "new/file"),
        ("echo mine > new", "new"),
        ("ln -s ../shared new", "new"),
        ("mkdir -p new/file; echo mine > new/file/inside", "new/file"),
        ("echo mine > folder/untracked", "folder"),
        ("echo mine >> folder/file", "folder/file"),
        ("mv long.txt ../shared; ln -s ../shared/long.txt .", "long.txt"),
    ] {
        let project = with_result("mkdir folder; echo old > folder/file", &script);
        project.sh(meanwhile);
        let before = Picture::of(&project.dir);
        project.call(&["apply", "last"]).exits(1).says(&format!(" {named}\n"));
        assert_eq!(Picture::of(&project.dir), before, "{meanwhile}");
        assert!(!project.shared("file").exists());
    }
}

#[test]
fn a_patch_whose_base_is_collected_is_still_merged() {
    let project = Project::new();
    project
        .write("long.txt", &lines("line", 9))
        .agent("mender", EDIT)
        .commit()
        .write("draft", "")
        .make_result();
    project.call(&["gc", "--older-than", "1ms"]).exits(0);

    project.sh("sed -i 's/line 2/mine/' long.txt");
    project.call(&["apply", "last"]).exits(1).says(" long.txt\n");
    project.sh("git checkout -q long.txt; sed -i 's/line 4/mine/' long.txt");
    project.call(&["apply", "last"]).exits(0);
    assert_eq!(project.read("long.txt"), lines("line", 9).replace("line 2", "two").replace("line 4", "mine"));
    project.call(&["apply", "last"]).exits(0).says("already");
}

#[test]
fn applies_that_run_at_once_all_stay_applied() {
    let project = Project::new();
    project
        .write("long.txt", &lines("line", 20))
        .agent("mender", r#"sed -i "$(cat "$SHARED"/line)s/line/done/" long.txt"#);
    let edited = [2, 7, 12, 17];
    let ids =
        edited.map(|line| project.write("../shared/line", &line.to_string()).make_result()["id"].clone());

    let applies = ids.map(|id| project.spawn(&["apply", id.as_str().unwrap()]));

    applies.into_iter().for_each(|apply| drop(Ran::from(apply.wait_with_output().unwrap()).exits(0)));
    assert_eq!(project.read("long.txt").matches("done").count(), edited.len());
}

#[test]
fn a_folder_on_another_disk_is_applied_to_and_a_full_one_changes_nothing() {
    with_own_mounts(|| {
        let script = format!("{EDIT}; seq 200000 > disk/file; mkdir disk/new; echo new > disk/new/file");
        let project = with_result("mkdir disk; echo old > disk/file", &script);
        let disk = Disk::under(&project.dir.join("disk"));
        let before = Picture::of(&project.dir);

        disk.fill();
        project.call(&["apply", "last"]).exits(1).says("No space left");
        disk.free();
        assert_eq!(Picture::of(&project.dir), before);

        project.call(&["apply", "last"]).exits(0);
        assert_eq!(project.sh("ls -A disk; cat disk/new/file"), "file\nnew\nnew\n");
    });
}
