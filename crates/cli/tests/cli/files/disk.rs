//! Warm build output that entrants share, and runs that cannot fit.

use super::*;

const RACE: &str = "race fix --agent a --agent b --agent c --agent d --pick best --json --check";

fn race(project: &Project, check: &str) -> Ran {
    project.call(&Vec::from_iter(RACE.split(' ').chain([check])))
}

/// Four entrants, and 3 MiB of build output that set-up or the check makes.
fn racing_project(setup: &str, script: &str) -> Project {
    let project = Project::new();
    project.config(&format!("[workspace]\nwarm = ['build']\nsetup = {setup:?}"));
    ["a", "b", "c", "d"]
        .iter()
        .fold(&project, |project, name| project.agent(name, &format!("{script}; {FIX}")))
        .commit();
    project
}

const BUILD: &str = "test -f build/big || { mkdir -p build; head -c 3M /dev/zero > build/big; }";

fn has_overlays() -> bool {
    sandbox_works()
        && Command::new("bwrap")
            .arg("--help")
            .output()
            .unwrap()
            .stdout
            .escape_ascii()
            .to_string()
            .contains("--overlay")
}

#[test]
fn a_race_needs_room_for_one_copy_of_the_build_output() {
    if !has_overlays() {
        return;
    }
    with_own_mounts(|| {
        for (setup, check) in [(BUILD, "test -s build/big"), ("true", BUILD)] {
            let project = racing_project(setup, "true");
            let _disk = Disk::under(&project.outside("home/.cache"));
            for _ in 0..2 {
                let task = race(&project, &format!("{check} && {FIXED}")).exits(0).json();
                assert_eq!(each(&task, "outcome"), ["passed"; 4]);
            }
        }
    });
}

#[test]
fn a_race_that_cannot_fit_says_so_before_any_agent_runs() {
    with_own_mounts(|| {
        let project = racing_project(BUILD, r#"touch "$SHARED"/ran"#);
        let _disk = Disk::under(&project.outside("home/.cache"));
        race(project.config("[sandbox]\nmode = 'off'"), FIXED).exits(1).says("there is not enough room");
        assert!(!project.shared("ran").exists());
    });
}

#[test]
fn what_an_entrant_or_its_checks_do_to_the_build_output_reaches_nobody_else() {
    let setup = "test -d build || { mkdir -p build/sub; echo base > build/sub/file; }; pwd > build/where";
    let meddle = r#"grep -qx base build/sub/file && grep -qxF "$PWD" build/where && echo forged > build/sub/file && rm -r build"#;
    let project = racing_project(setup, &format!("{meddle} || exit 1"));
    project.write("build/sub/file", "the user's\n");
    for _ in 0..2 {
        let task = race(&project, &format!("{FIXED} && {meddle}")).exits(0).json();
        assert_eq!(each(&task, "outcome"), ["passed"; 4]);
    }
    assert_eq!(project.read("build/sub/file"), "the user's\n");
}

#[test]
fn the_next_task_gets_the_build_output_as_the_checks_on_the_base_left_it() {
    let project = Project::new();
    let setup = "test -d build || { mkdir -p build/kept build/remade; touch build/gone build/kept/old build/remade/old; }";
    project
        .config(&format!("[workspace]\nwarm = ['build']\nsetup = {setup:?}"))
        .agent("mender", &format!("{FIX}; cd build; echo * */*"));
    project
        .run(&[
            "--check",
            "rm -rf build/gone build/remade; mkdir build/remade; touch build/remade/new build/kept/new",
        ])
        .exits(0);
    let task = project.make_result();
    assert_eq!(task["attempts"][0]["answer"], "kept remade kept/new kept/old remade/new");
}
