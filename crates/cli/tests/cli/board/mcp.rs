//! `callboard mcp` as a member's client of a shared board.

use serde_json::json;

use super::Team;

#[test]
fn a_client_claims_another_members_task_only_once_a_person_has_approved_it() {
    let team = Team::new();
    let (bob, id) = (team.member("bob"), team.ana.post(&["--check", "fixed"]));
    let mut client = bob.mcp(&[]);
    client.is_refused("claim_task", json!({"id": id}), "only a person can consent");
    client.is_refused("claim_task", json!({}), "no open task");
    client.is_refused("cancel_task", json!({"id": id}), "only ana");

    bob.call(&["approve", &id]).exits(0);
    let workspace = client.call("claim_task", json!({}))["workspace"]["path"].clone();
    bob.write(&format!("{}/value.txt", workspace.as_str().unwrap()), "fixed\n");
    assert_eq!(client.call("complete_task", json!({"id": id}))["status"], "done");
    assert_eq!(team.ana.task(&id)["holder"]["owner"], "bob");
    team.ana.call(&["diff", &id]).says("+fixed");
}
