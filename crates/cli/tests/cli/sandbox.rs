//! What an agent or a check can reach from inside bubblewrap.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use crate::support::*;

fn answer(project: &Project) -> String {
    project.run(&["--no-check"]).exits(0).json()["attempts"][0]["answer"].as_str().unwrap().to_owned()
}

#[test]
fn writes_stay_in_the_workspace_and_the_home_folder_is_hidden() {
    if !sandbox_works() {
        return;
    }
    let project = Project::new();
    project.write("../home/.ssh/id", "secret").write("../home/.cargo/bin/tool", "toolchain\n");
    let probe = r#"cat ~/.ssh/id ~/.cargo/bin/tool; touch ~/.profile ~/.cargo/bin/new "$SHARED"/../project/stray
        objects=$(head -n 1 .git/objects/info/alternates); touch "$objects"/stray "$SHARED"/../project/.git/objects/stray
        cat "$objects"/../../history.db; echo fixed > value.txt"#;
    project.agent("a", probe);

    assert_eq!(answer(&project), "toolchain");
    project.run(&["--check", &format!("{probe}; false"), "--attempts", "1"]).exits(1);
    for path in [
        "../home/.profile",
        "../home/.cargo/bin/new",
        "stray",
        ".git/objects/stray",
        ".git/callboard/project/git/objects/stray",
    ] {
        assert!(!project.dir.join(path).exists(), "{path}");
    }
}

#[test]
fn the_users_package_cache_cannot_be_changed() {
    if !sandbox_works() {
        return;
    }
    let project = Project::new();
    project.write("../home/.cargo/registry/crate.rs", "honest");
    project.agent(
        "a",
        &format!("mkdir -p ~/.cargo/registry; echo forged > ~/.cargo/registry/crate.rs && {FIX}"),
    );
    project.run(&["--check", &format!("{FIXED} && ! grep forged ~/.cargo/registry/crate.rs")]).exits(0);
    assert_eq!(project.read("../home/.cargo/registry/crate.rs"), "honest");
}

#[test]
fn a_script_that_the_config_names_runs_from_a_hidden_folder() {
    let project = Project::new();
    project
        .write("../home/agents/fix.sh", "#!/bin/sh\ncp \"${0%/*}/solution\" value.txt\n")
        .write("../home/agents/solution", "fixed");
    let script = project.outside("home/agents/fix.sh");
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
    project.config(&format!("[runners.script]\nkind = 'command'\ncommand = [{script:?}]\ngeneral = true"));
    project.run(&["--check", FIXED]).exits(0);
}

#[test]
fn the_network_is_open_unless_it_is_turned_off() {
    if !sandbox_works() {
        return;
    }
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let project = Project::new();
    project.agent(
        "a",
        &format!("{FIX}; /bin/bash -c ': > /dev/tcp/127.0.0.1/{port}' && echo reached || echo cut off"),
    );
    assert_eq!(answer(&project), "reached");
    assert_eq!(answer(project.config("[sandbox]\nnetwork = false")), "cut off");
}

#[test]
fn without_bubblewrap_it_says_so_once_or_refuses_if_one_is_required() {
    let project = Project::new();
    let _ = fs::remove_file(project.outside("bin/bwrap"));
    project.agent("a", r#"touch "$SHARED"/ran; echo other > value.txt"#);
    let ran = project.run(&["--check", FIXED, "--attempts", "2"]).exits(1);
    assert_eq!(ran.stderr.matches("there is no sandbox").count(), 1);

    fs::remove_file(project.shared("ran")).unwrap();
    project.config("[sandbox]\nmode = 'required'").run(&[]).exits(2).says("the sandbox is required");
    assert!(!project.shared("ran").exists());
}
