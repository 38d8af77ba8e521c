//! A team to speak to.

use callboard_core::team::{Charter, Founding, Outbox, Part, Rules, Said, Seat, Team};
use callboard_core::{Agent, Task, TaskSpec};
use jiff::Timestamp;
use serde_json::json;

/// `lead` chairs.
pub fn charter(teammates: &[&str]) -> Charter {
    let parts = teammates.iter().map(|name| (*name, Part::Teammate)).chain([("lead", Part::Chair)]);
    let seats = parts.map(|(name, part)| Seat::of(&Agent::new(name, ""), part, None)).collect();
    Charter { name: None, seats, rules: Rules::default() }
}

thread_local! {
    static FOUNDED: Team = {
        let mut task = json!(TaskSpec { text: "Ship it".into(), ..TaskSpec::default() });
        let fields = json!({"id": "0123456789", "status": "running", "poster": "ana", "questions": [], "round": 1,
            "created_at": Timestamp::UNIX_EPOCH, "updated_at": Timestamp::UNIX_EPOCH, "usage": {}, "attempts": []});
        task.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        let task: Task = serde_json::from_value(task).unwrap();
        let founding = Founding { id: task.id.as_str().into(), task: task.id.clone(), charter: charter(&["dev"]) };
        Team::found(founding, &task, &mut Outbox::at(Timestamp::UNIX_EPOCH)).unwrap()
    };
}

/// A new team whose teammate has said each of `messages`, and what became of those that were taken.
pub fn after<'m>(messages: impl IntoIterator<Item = &'m str>) -> (Team, Vec<Said>) {
    let (mut team, mut outbox) = (FOUNDED.with(Team::clone), Outbox::at(Timestamp::UNIX_EPOCH));
    let speaker = team.as_seat("dev", None).unwrap();
    let said = messages.into_iter().filter_map(|text| team.say(&speaker, text, &mut outbox).ok()).collect();
    // The store keeps a team as JSON, and no message may make that unreadable.
    let stored: Team = serde_json::from_str(&serde_json::to_string(&team).unwrap()).unwrap();
    assert_eq!((stored.deliverables, stored.unseen), (team.deliverables.clone(), team.unseen.clone()));
    (team, said)
}
