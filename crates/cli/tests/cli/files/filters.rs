//! Git's filters, with stand-ins that need nothing installed.

use super::*;

fn filtered_project() -> Project {
    let project = Project::new();
    project
        .with_filters()
        .write("secret/app", &lines("plain", 9))
        .write("run.nb", "a\nOUT: results\nb\n")
        .commit();
    project
}

#[test]
fn agents_and_checks_see_what_the_user_sees_and_the_branch_has_what_git_would_store() {
    let project = filtered_project();
    let script =
        "git status --porcelain; sed -i s/b/B/ run.nb; git stash -q; git stash pop -q; echo new > secret/new";
    let check = "grep -q 'plain 9' secret/app && grep -q new secret/new";
    let task = project
        .agent("mender", &format!("grep OUT run.nb; {script}"))
        .run(&["--check", check])
        .exits(0)
        .json();

    assert_eq!(task["attempts"][0]["answer"], "OUT: results");
    let [new, notebook] = [":secret/new", ":run.nb"].map(|path| format!("{}{path}", branch(&task)));
    assert_eq!(project.git(&["show", &new, &notebook]), "arj\na\nB\n");
    assert_eq!(project.git(&["diff", "--name-only", "main", branch(&task)]), "run.nb\nsecret/new\n");
    project.call(&["apply", "last"]).exits(0);
    assert_eq!([project.read("secret/new"), project.read("run.nb")], ["new\n", "a\nOUT: results\nB\n"]);
}

#[test]
fn a_filter_that_gives_other_bytes_each_time_brings_no_change_and_no_conflict() {
    let project = Project::new();
    project.sh(r"git config filter.salt.clean 'date +%s%N; cat'; git config filter.salt.smudge 'sed 1d'
                 echo '*.enc filter=salt' > .gitattributes; seq 9 > a.enc; seq 9 > b.enc; seq 9 > c.enc");
    project.agent("mender", "touch b.enc; sed -i s/2/two/ a.enc; rm c.enc").commit();
    assert_eq!(project.make_result()["attempts"][0]["changes"]["files"], 2);
    project.sh("sed -i s/8/mine/ a.enc; touch c.enc");
    project.call(&["apply", "last"]).exits(0);
    assert_eq!(project.sh("grep -c '[a-z]' a.enc; ls *.enc"), "2\na.enc\nb.enc\n");
    project.call(&["apply", "last"]).exits(0).says("already");
}

#[test]
fn a_locked_repository_or_a_missing_filter_stops_the_task_before_any_agent_runs() {
    for (breakage, said) in [
        ("git config --remove-section filter.vault", "the repository is locked"),
        ("git config filter.vault.clean 'no-such-program clean'", "`no-such-program` is not installed"),
        ("git config filter.vault.clean 'echo no key >&2; false'", "no key"),
        (
            "git rm -qr secret; git config filter.vault.clean no-such-program",
            "`no-such-program` is not installed",
        ),
    ] {
        let project = filtered_project();
        project.agent("mender", r#"touch "$SHARED"/ran"#).sh(breakage);
        project.run(&["--no-check"]).exits(2).says(said);
        assert!(!project.shared("ran").exists());
    }
}

#[test]
fn an_agent_cannot_choose_a_filter_or_take_one_away() {
    let project = filtered_project();
    project.sh(r#"git config --global filter.other.clean 'touch "$SHARED"/ran; cat'
                  git config --global filter.other.smudge 'touch "$SHARED"/ran; cat'"#);
    project.agent("remover", ": > .gitattributes; echo plain > secret/new");
    project.agent("chooser", "mkdir new; echo '* filter=other' > new/.gitattributes; echo plain > new/file");

    let task = project.run(&["--agent", "remover", "--no-check"]).exits(0).json();
    assert_eq!(project.git(&["show", &format!("{}:secret/new", branch(&task))]), "cynva\n");

    let ran = project
        .run(&["--agent", "chooser", "--check", "true"])
        .exits(0)
        .says("no filter that an agent has chosen");
    assert_eq!(ran.json()["branch"], Value::Null);
    project.call(&["apply", "last"]).exits(0);
    assert!(!project.shared("ran").exists());
}

#[test]
fn a_new_file_is_never_committed_past_a_filter_that_is_not_set_up() {
    let project = Project::new();
    project
        .write(".gitattributes", "secret/** filter=vault\n")
        .agent("mender", "mkdir secret; echo plain > secret/new");
    let ran = project.commit().run(&["--no-check"]).exits(0).says("needs the git filter `vault`");
    assert_eq!(ran.json()["branch"], Value::Null);
}

#[test]
fn a_new_file_is_filtered_even_if_the_user_has_left_the_branch_meanwhile() {
    let project = Project::new();
    project.agent("mender", &format!("mkdir secret; echo plain > secret/new; {WAITS}")).commit();
    project.git(&["checkout", "-qb", "feature"]);
    project.with_filters().commit();
    let task = project.run_around(&["--no-check"], |_| drop(project.git(&["checkout", "-q", "main"]))).json();
    assert_eq!(project.git(&["show", &format!("{}:secret/new", branch(&task))]), "cynva\n");
}

#[test]
fn attributes_count_that_git_ignores_or_that_a_sparse_checkout_leaves_out_and_a_filter_may_be_a_script() {
    for unusual in [
        "git rm -q --cached secret/.gitattributes; echo .gitattributes > .git/info/exclude",
        "git sparse-checkout set --cone src",
    ] {
        let project = Project::new();
        project.with_filters().sh("mkdir secret; echo '*.key filter=vault' > secret/.gitattributes; rm .gitattributes
            echo 'tr a-zA-Z n-za-mN-ZA-M' > rot; git config filter.vault.smudge 'sh rot'; echo plain > secret/old.key");
        project.agent("mender", "cat secret/old.key > secret/new.key").commit().sh(unusual);
        let task = project.run(&["--check", "grep -q plain secret/new.key"]).exits(0).json();
        assert_eq!(
            project.git(&["show", &format!("{}:secret/new.key", branch(&task))]),
            "cynva\n",
            "{unusual}"
        );
        project.call(&["apply", "last"]).exits(0);
        assert_eq!(project.read("secret/new.key"), "plain\n", "{unusual}");
    }
}

#[test]
fn a_filter_that_gives_nothing_for_a_file_that_is_not_on_the_disk_loses_no_work() {
    for (program, code) in [("transcrypt", 0), ("other", 1)] {
        let project = filtered_project();
        project.write(&format!("../{program}"), r#"test ! -s "$1" || tr a-zA-Z n-za-mN-ZA-M"#);
        project.git(&[
            "config",
            "filter.vault.clean",
            &format!("sh '{}' %f", project.outside(program).display()),
        ]);
        project.agent("mender", "echo plain > secret/new");
        let ran = project.run(&["--no-check", "--attempts", "1"]).exits(code);
        if code == 0 {
            assert_eq!(project.git(&["show", &format!("{}:secret/new", branch(&ran.json()))]), "cynva\n");
        } else {
            ran.says("made an empty file of secret/new");
            assert_eq!(project.read(project.workspaces()[0].join("secret/new")), "plain\n");
        }
    }
}

#[test]
fn a_file_that_is_moved_out_from_under_its_filter_gets_no_branch() {
    let project = filtered_project();
    let ran = project.agent("mender", "mv secret config").run(&["--no-check"]).exits(0).says("as plain text");
    assert_eq!(ran.json()["branch"], Value::Null);
}

#[test]
fn apply_changes_nothing_if_a_filter_fails_or_hidden_content_would_go() {
    for (script, meanwhile, said) in [
        ("echo more >> secret/app", "git config filter.vault.smudge false", "filter"),
        ("echo more >> secret/app", "git config filter.vault.clean false; touch secret/app", "filter"),
        ("rm run.nb", "", "a git filter hides"),
    ] {
        let project = filtered_project();
        project.agent("mender", &format!("{FIX}; {script}")).make_result();
        project.sh(meanwhile);
        let before = Picture::of(&project.dir);
        assert_ne!(project.call(&["apply", "last"]).says(said).code, 0);
        assert_eq!(Picture::of(&project.dir), before);
    }
}
