//! A team's thread as a topic: its messages are turns for the usher, and what it decides is noted.
//!
//! All of this happens after the team's change has been stored, so an error here is only logged.

use callboard_core::log::OrLog;
use callboard_core::notes::{Author, Evidence, NoteFilter, Sign, Turn};
use callboard_core::team::{State, Team, TeamEvent};

use crate::Service;

impl Service {
    pub(super) async fn hear_team(&self, team: &Team, events: &[TeamEvent]) {
        for event in events {
            match event {
                TeamEvent::Said { message } => {
                    if let Some(by) = message.by() {
                        self.hear_turn(team, &message.text, by).await;
                    }
                    for note in team.decisions(message) {
                        let stated = Evidence::new(Sign::Stated(note.by), &team.owner, self.now());
                        self.note_from(&team.task, note, stated).await;
                    }
                }
                TeamEvent::Entered { state: State::Done } => self.confirm_decisions(team).await,
                _ => {}
            }
        }
    }

    pub(super) async fn hear_turn(&self, team: &Team, text: &str, by: Author) {
        self.queue(&Turn { topic: team.topic(), text: text.into(), by }, &team.owner, self.now())
            .await
            .or_log("queue a message for the usher");
    }

    /// A note that an agent wrote starts out faded. An owner who accepts the work thereby confirms the team's decisions.
    async fn confirm_decisions(&self, team: &Team) {
        let filter = NoteFilter { topic: Some(team.topic()), limit: Some(u32::MAX), tier: None };
        for rated in
            self.store.notes(&filter, self.now()).await.or_log("read a team's notes").unwrap_or_default()
        {
            if rated.note.task.as_ref() == Some(&team.task) && !rated.contradicted {
                let confirmed = Evidence::new(Sign::Confirmed(Author::User), &team.owner, self.now());
                self.store.add_evidence(&rated.note, confirmed).await.or_log("confirm a team's decision");
            }
        }
    }
}
