use super::*;

const SOLO: &str = "final = 'a'\n[steps.a]\ntask = 'fix the bug'";

/// By the name of the entrant.
fn outcomes(race: &Value, field: &str) -> Vec<String> {
    let mut outcomes = columns(&race["attempts"], &["agent", field]);
    outcomes.sort();
    outcomes
}

fn rivals(rival: &str) -> Project {
    let project =
        office(&[SOLO], &format!("until grep -q 'rival work' \"$SHARED/calls\"; do sleep 0.02; done; {FIX}"));
    project.chair("boss", "description = 'Chairs'", &[SOLO]).seat(
        "rival",
        "description = 'Tries'",
        &format!("work) {rival};;"),
    );
    project.config("[teams.red]\nteammates = ['dev']\n[teams.blue]\nchair = 'boss'\nteammates = ['rival']");
    project
}

#[test]
fn the_first_team_to_pass_stops_the_other_and_is_paid_on_acceptance() {
    let project = rivals("sleep 600");
    let race = project
        .call(&["race", "fix the bug", "--team", "red", "--team", "blue", "--bounty", "2", "--json"])
        .exits(0)
        .json();
    assert_eq!(outcomes(&race, "outcome"), ["team:blue competitor_won", "team:red passed"]);
    assert_eq!(project.git(&["branch", "--list", "callboard/*"]).trim(), race["branch"]);
    let teams = outcomes(&race, "team");
    let [blue, red] = [0, 1].map(|at| teams[at].split_once(' ').unwrap().1);
    assert_eq!(project.team(&["show", blue]).json()["state"], "cancelled");
    assert_eq!(project.team(&["accept"]).exits(0).json()["id"], red);
    assert_eq!(columns(&project.call(&["ledger", "--json"]).json(), &["agent", "amount_usd"]), ["dev 2.0"]);
    assert!(project.workspaces().is_empty());
}

#[test]
fn an_agent_can_beat_a_team_whose_work_fails_the_check() {
    let project = rivals("echo wrong > value.txt");
    let flags = ["race", "fix the bug", "--team", "blue", "--agent", "dev", "--pick", "best", "--json"];
    let race = project.call(&flags).exits(0).json();
    assert_eq!(outcomes(&race, "outcome"), ["dev passed", "team:blue check_failed"]);
    assert_eq!(race["usage"]["tokens"], 400);
}
