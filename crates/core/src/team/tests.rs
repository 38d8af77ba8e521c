use std::time::Duration;

use serde_json::json;

use super::*;
use crate::{Agent, Task, TaskSpec};

/// Ana's team: `lead` chairs, she has a `twin`, and the teammates are `dev`, `Ann Lee` and `小明`.
pub(super) struct Scene {
    pub team: Team,
    pub outbox: Outbox,
}

impl Scene {
    pub fn new() -> Self {
        let parts = [("lead", Part::Chair), ("twin", Part::Twin)].into_iter();
        let parts = parts.chain(["dev", "Ann Lee", "小明"].map(|name| (name, Part::Teammate)));
        let seats = parts.map(|(name, part)| Seat::of(&Agent::new(name, ""), part, None)).collect();
        let spec = TaskSpec { text: "Ship it, @dev".into(), ..TaskSpec::default() };
        let mut task = json!(spec);
        let fields = json!({"id": "0123456789", "status": "running", "poster": "ana", "questions": [], "round": 1,
            "created_at": Timestamp::UNIX_EPOCH, "updated_at": Timestamp::UNIX_EPOCH, "usage": {}, "attempts": []});
        task.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        let task: Task = serde_json::from_value(task).unwrap();
        let charter = Charter { name: None, seats, rules: Rules::default() };
        let founding = Founding { id: task.id.as_str().into(), task: task.id.clone(), charter };
        let mut outbox = Outbox::at(Timestamp::UNIX_EPOCH);
        Self { team: Team::found(founding, &task, &mut outbox).unwrap(), outbox }
    }

    pub fn say(&mut self, who: &str, text: &str) -> Said {
        let speaker = self.team.as_seat(who, None).unwrap_or_else(|_| self.team.as_owner());
        self.team.say(&speaker, text, &mut self.outbox).unwrap()
    }

    pub fn owed(&self) -> Vec<&str> {
        self.team.turns.iter().map(|turn| turn.who.as_str()).collect()
    }

    pub fn last_message(&self) -> &str {
        let mut events = self.outbox.events.iter().rev();
        events
            .find_map(
                |event| if let TeamEvent::Said { message } = event { Some(&*message.text) } else { None },
            )
            .unwrap()
    }

    fn make(&mut self, step: Move) -> Result<(), Denial> {
        self.team.make(step, &mut self.outbox)
    }

    fn holdup(&self) -> Option<Holdup> {
        self.team.holdup(&self.team.turns[0], self.outbox.now)
    }

    fn rest(&mut self) {
        self.outbox.now += Duration::from_secs(5);
    }

    /// Takes the next turn, at 100 tokens.
    #[track_caller]
    fn end_turn(&mut self, reply: Reply) {
        let is_free = |turn: &&TeamTurn| self.team.holdup(turn, self.outbox.now).is_none();
        let TeamTurn { number, who, .. } =
            self.team.turns.iter().find(is_free).expect("a turn is free").clone();
        let task = TaskId::from(format!("call{}", self.team.calls.len()));
        self.make(Move::TakeTurn { turn: number, task: task.clone() }).unwrap();
        assert!(self.make(Move::TakeTurn { turn: number, task: "other".into() }).is_err());
        let usage = Usage { tokens: Some(100), cost_usd: None, list_cost_usd: None };
        let call = Call {
            task: task.clone(),
            who,
            purpose: Purpose::Reply,
            usage,
            seconds: 1.0,
            ended_at: Timestamp::MIN,
        };
        self.make(Move::EndTurn { task, call: Some(call), reply }).unwrap();
    }

    #[track_caller]
    fn reply(&mut self, text: &str) {
        self.end_turn(Reply::Given { text: text.into() });
    }

    fn execute(&mut self, steps: &[(&str, StepStatus, f64)]) {
        let steps = steps.iter().enumerate().map(|(index, (teammate, status, score))| Step {
            plan: "plan".into(),
            name: format!("s{index}"),
            teammate: (*teammate).into(),
            task: None,
            reason: None,
            status: *status,
            score: Some(*score),
            usage: Usage { tokens: Some(10), cost_usd: None, list_cost_usd: None },
            ignored: false,
        });
        self.make(Move::Execute {
            plan: "plan".into(),
            outline: "@dev goes first".into(),
            steps: steps.collect(),
        })
        .unwrap();
    }
}

const REVIEW: Move = Move::Review { review: None, task: None };

#[test]
fn the_kickoff_a_plan_and_bare_names_wake_nobody() {
    let mut scene = Scene::new();
    assert!(scene.last_message().contains("@dev\nChair: lead\nTeammates: dev, Ann Lee, 小明"));
    scene.execute(&[("dev", StepStatus::Open, 0.0)]);
    scene.say("lead", "dev and Ann Lee know, and so does @lead");
    assert_eq!(scene.owed(), [""; 0]);
}

#[test]
fn three_mentions_make_exactly_three_turns() {
    let mut scene = Scene::new();
    scene.say("ana", "@dev, @ann lee 和@小明请看. @DEV first");
    assert_eq!(scene.owed(), ["dev", "Ann Lee", "小明"]);
    (0..3).for_each(|_| scene.reply("Looks fine."));
    assert_eq!((scene.owed().len(), scene.team.calls.len()), (0, 3));
}

#[test]
fn a_turn_outlasts_a_cooldown_each_cap_and_an_interruption() {
    let mut scene = Scene::new();
    (0..4).for_each(|_| drop(scene.say("ana", "@dev?")));
    scene.reply("one");
    assert_eq!(scene.holdup(), Some(Holdup::Cooldown(scene.outbox.now + Duration::from_secs(5))));
    scene.rest();
    let limits = scene.team.limits;
    scene.make(Move::Allow { replies: 1, limits }).unwrap();
    assert_eq!(scene.holdup(), Some(Holdup::Replies(1)));
    let tight = Limits { max_total_tokens: 100.try_into().unwrap(), ..limits };
    scene.make(Move::Allow { replies: 9, limits: tight }).unwrap();
    assert!(matches!(scene.holdup(), Some(Holdup::Spend(_))));
    scene.make(Move::Allow { replies: 9, limits }).unwrap();
    scene.end_turn(Reply::Deferred);
    assert_eq!(scene.owed().len(), 3);
    for _ in 0..3 {
        scene.rest();
        scene.reply("more");
    }
    assert_eq!((scene.owed().len(), scene.team.usage.tokens), (0, Some(500)));
}

#[test]
fn agents_that_wake_each_other_stop_until_the_owner_writes() {
    let mut scene = Scene::new();
    scene.say("ana", "@dev go");
    for other in ["@小明", "@dev", "@小明", "@dev"] {
        scene.reply(other);
        scene.rest();
    }
    assert_eq!(scene.holdup(), Some(Holdup::Depth(4)));
    scene.say("ana", "@Ann Lee carry on");
    assert_eq!((scene.owed(), scene.holdup()), (vec!["dev", "Ann Lee"], None));
}

#[test]
fn the_chair_speaks_up_once_a_round_and_whenever_it_is_mentioned() {
    let mut scene = Scene::new();
    scene.say("ana", "How is it going?");
    scene.say("ana", "Anyone?");
    assert_eq!(scene.owed(), ["lead"]);
    scene.reply("Well.");
    scene.say("dev", "I wonder about the format.");
    assert_eq!(scene.owed(), [""; 0]);
    scene.say("dev", "@lead which format?");
    scene.say("ana", "And when?");
    assert_eq!(scene.owed(), ["lead", "lead"]);
}

#[test]
fn the_chair_does_not_speak_up_where_the_twin_has_answered() {
    let mut scene = Scene::new();
    scene.say("dev", "Which format is wanted?");
    scene.say("dev", "@lead and which name?");
    scene.say("twin", "CSV.");
    assert_eq!(scene.team.turns.iter().map(|turn| turn.prompted).collect::<Vec<_>>(), [true]);
}

#[test]
fn a_rejected_deliverable_in_an_answer_gives_its_author_a_turn_with_the_reason() {
    let mut scene = Scene::new();
    scene.say("ana", "@dev the link?");
    scene.reply("[DELIVERABLE] https://example.com/<id>");
    assert_eq!((scene.owed(), scene.team.turns[0].message), (vec!["dev"], scene.team.message_count));
    assert!(scene.last_message().contains("`https://example.com/<id>` holds a placeholder"));
    assert!(scene.team.deliverables.is_empty());
}

#[test]
fn only_active_steps_block_acceptance_and_lost_ones_are_ignored_in_review() {
    let mut scene = Scene::new();
    assert!(scene.make(Move::Accept).is_err());
    scene.execute(&[
        ("dev", StepStatus::Running, 0.0),
        ("dev", StepStatus::Failed, 0.0),
        ("小明", StepStatus::Cancelled, 0.0),
    ]);
    assert!(scene.team.steps.iter().all(|step| !step.ignored));
    scene.make(REVIEW).unwrap();
    assert_eq!(scene.team.steps.iter().map(|step| step.ignored).collect::<Vec<_>>(), [false, true, true]);
    assert!(scene.make(Move::Accept).unwrap_err().to_string().ends_with("active: s0"));
    let step = Step { status: StepStatus::Done, ..scene.team.steps[0].clone() };
    (0..2).for_each(|_| {
        scene.make(Move::Step { step: step.clone(), answer: Some("@小明 yours".into()) }).unwrap()
    });
    assert_eq!(scene.owed(), ["小明"]);
    scene.make(Move::Accept).unwrap();
    assert!(scene.make(Move::Cancel).is_err() && scene.make(Move::Rework { why: "no".into() }).is_err());
}

#[test]
fn rework_is_only_from_review_and_the_chair_does_no_step() {
    let mut scene = Scene::new();
    scene.execute(&[("dev", StepStatus::Done, 1.0)]);
    let step = Step { teammate: "lead".into(), ..scene.team.steps[0].clone() };
    assert!(scene.make(Move::Step { step, answer: None }).is_err());
    assert!(scene.make(Move::Rework { why: "shorter".into() }).is_err());
    scene.make(REVIEW).unwrap();
    scene.make(Move::Rework { why: "shorter".into() }).unwrap();
    assert_eq!((scene.team.state, scene.team.feedback.as_deref()), (State::Planning, Some("shorter")));
}

#[test]
fn a_stale_write_gives_the_current_state_and_a_change_names_its_author() {
    let mut scene = Scene::new();
    scene.say("dev", "Noted.\n[STATE 0] ```json\n{\"a\":\n 1}\n```");
    assert!(scene.outbox.events.contains(&TeamEvent::StateChanged { version: 1, author: "dev".into() }));
    let stale =
        scene.team.write_state("小明", StateWrite { version: 0, value: json!({}) }, &mut scene.outbox);
    let current = SharedState { version: 1, value: json!({"a": 1}), author: Some("dev".into()) };
    assert_eq!(stale, Err(Denial::Stale(current.into())));
    assert!(scene.say("小明", "[state 0] {}").refusals[0].ends_with("version 1: {\"a\":1}"));
    assert!(scene.say("小明", "[state 1] {a}").refusals[0].contains("not JSON"));
    assert_eq!(scene.team.contributions.iter().map(|own| own.state_changes).collect::<Vec<_>>(), [1, 0, 0]);
    scene.team.shared_state = None;
    assert!(scene.say("dev", "[STATE 1] {}").refusals[0].contains("turned shared state off"));
}

#[test]
fn a_bounty_follows_the_scores_of_passed_steps_or_else_the_steps_in_the_result() {
    let shares = |steps: &[(&str, StepStatus, f64)]| {
        let mut scene = Scene::new();
        scene.execute(steps);
        scene.team.share_out(Usd::from_micros(1000), &mut scene.outbox);
        scene.team.contributions.iter().map(|own| own.bounty_usd.unwrap().micros()).collect::<Vec<_>>()
    };
    let (done, unverified, failed) = (StepStatus::Done, StepStatus::Unverified, StepStatus::Failed);
    let mixed = [
        ("dev", done, 0.9),
        ("dev", done, 0.3),
        ("Ann Lee", unverified, 1.0),
        ("小明", done, 0.6),
        ("小明", failed, 0.9),
    ];
    assert_eq!(shares(&mixed), [667, 0, 333]);
    assert_eq!(
        shares(&[("dev", unverified, 0.1), ("Ann Lee", failed, 1.0), ("小明", unverified, 0.9)]),
        [500, 0, 500]
    );
}

#[test]
fn the_event_of_a_turn_says_which_message_was_sent_back() {
    let Scene { mut team, mut outbox } = Scene::new();
    team.send_back("dev", 7, 0, &["it is no link".into()], &mut outbox);
    assert_eq!(team.turns[0].sent_back, Some(7));
    assert!(matches!(outbox.events.last(), Some(TeamEvent::TurnGiven { turn }) if *turn == team.turns[0]));
}
