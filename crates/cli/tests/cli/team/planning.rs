use super::*;

#[test]
fn a_team_ends_in_review_with_one_branch_and_a_receipt_for_every_call() {
    let project = office(&[PLAN], FIX);
    let team = project.start_team(&[]).exits(0).json();
    assert_eq!(project.calls(""), ["me plan", "dev work", "writer work", "me review"]);
    assert_eq!(columns(&team["calls"], &["who", "purpose"]), ["me plan", "me review"]);
    assert_eq!([&team["state"], &team["status"], &team["review"]], ["review", "done", "It will do."]);
    assert_eq!(team["usage"]["tokens"], 400);
    assert_eq!(project.call(&["show", "last", "--json"]).json()["usage"]["tokens"], 400);

    let branch = team["branch"].as_str().unwrap();
    assert_eq!(project.git(&["branch", "--list", "callboard/*"]).trim(), branch);
    assert_eq!(project.git(&["show", &format!("{branch}:notes.txt")]), "fixed\n");
    assert!(project.prompt("me.review").contains("+fixed"));
    assert!(project.workspaces().is_empty());
}

#[test]
fn the_chair_sees_each_teammate_whole_and_no_position_that_is_made_up() {
    let project = office(&[PLAN], FIX);
    project.seat(
        "Ann Lee",
        "description = 'Tests'\nrole = 'Tester'\ngoal = 'Break it'\nbio = 'Ten years of QA'",
        "",
    );
    project.seat("bystander", "description = 'Fixes the bug and writes it up'", "");
    project.start_team(&["--teammate", "dev", "--teammate", "ann lee", "--teammate", "writer"]).exits(0);
    let prompt = project.prompt("me.plan");
    assert!(prompt.contains("- name: dev\n  position: dev\n  role: "), "{prompt}");
    assert!(
        prompt.contains("- name: Ann Lee\n  role: Tester\n  goal: Break it\n  bio: Ten years of QA\n"),
        "{prompt}"
    );
    assert!(!prompt.contains("bystander"));
}

#[test]
fn with_nobody_named_the_best_fit_and_each_position_are_picked() {
    let project = office(&[PLAN], FIX);
    project.seat("chef", "description = 'Cooks dinner'", "").seat(
        "translator",
        "description = 'Translates menus into French'",
        "",
    );
    let preview = project
        .team(&["start", "translate the menu into French", "--size", "2", "--dry-run"])
        .exits(0)
        .json();
    assert!(
        preview["entrants"][0]["why"].as_str().unwrap().starts_with("me chairs translator, dev;"),
        "{preview}"
    );
    assert_eq!(project.calls(""), [""; 0]);
    project.start_team(&["--teammate", "me"]).exits(2).says("cannot be a teammate");
    project.start_team(&["--teammate", "deb"]).exits(2).says("did you mean `dev`?");
    project.start_team(&["--team", "none"]).exits(2).says("no team `none`");
}

#[test]
fn a_position_decides_before_a_name_and_a_step_with_neither_is_routed() {
    let plan = "final = 'b'\n[steps.a]\ntask = 'write it up'\nposition = 'Developer'\nagent = 'writer'\n\
                [steps.b]\ntask = 'write things up'\nneeds = 'a'";
    let team = office(&[plan], FIX).start_team(&[]).exits(0).json();
    assert_eq!(columns(&team["steps"], &["name", "teammate"]), ["a dev", "b writer"]);
}

#[test]
fn a_faulty_plan_goes_back_with_all_its_errors_and_its_commands_never_run() {
    let faulty = "final = 'a'\n[steps.a]\ntask = 'x'\nagent = 'me'\nneeds = ['b']\ncheck = 'touch $SHARED/ran'\n\
                  [steps.b]\ntask = 'y'\nposition = 'designer'\nneeds = ['a']\nallow_edit = ['**']";
    let project = office(&["I would rather not.", &PLAN.replace("'writer'", "'nobody'"), faulty, PLAN], FIX);
    assert_eq!(project.start_team(&[]).exits(0).json()["state"], "review");
    assert_eq!(project.calls("plan").len(), 4);
    let prompt = project.prompt("me.plan");
    for error in [
        "cycle: a -> b -> a",
        "line 4: step `a`: `me` does no steps",
        "not the name of a check",
        "position `designer`",
        "has only `task`",
    ] {
        assert!(prompt.contains(error), "{error}: {prompt}");
    }
    assert!(!project.shared("ran").exists());
}

#[test]
fn after_three_returns_the_team_stops_and_no_teammate_has_run() {
    let project = office(&["final = 'missing'"], FIX);
    let team = project.start_team(&[]).exits(1).says("sent back 3 times").json();
    assert_eq!(project.calls(""), ["me plan"; 4]);
    assert_eq!(team["state"], "planning");
    project.team(&["accept"]).exits(1).says("is planning");
}

#[test]
fn with_no_twin_the_standard_agent_chairs_or_the_user_is_told_to_name_one() {
    let project = Project::new();
    project.agent("dev", FIX);
    project.start_team(&[]).exits(2).says("--chair");
    project.runner("any", "true", true);
    project.start_team(&["--dry-run"]).exits(0).says("standard chairs dev");
}
