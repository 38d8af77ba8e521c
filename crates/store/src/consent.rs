//! Selecting the tasks that an owner's consent allows.
//!
//! The rule is [`Situation::permission`], and a claim has to apply it in one statement. So the SQL only spells out each
//! task's situation as a few words, and compares them with the list of all the situations that the rule accepts.

use callboard_core::board::{Consent, Permission, Situation, StanceKind};

/// SQL for what is left of the daily cap in a row of `terms`, which is null if there is no cap. `$1` is the owner.
pub(crate) fn daily_tokens_left(day: &str) -> String {
    format!(
        "daily_tokens - COALESCE((SELECT s.tokens FROM spending s
         WHERE s.owner = $1 AND s.poster = terms.member AND s.day = {day}), 0)"
    )
}

/// Makes the conditions of consent for a worker of the owner `$1`. `config_digest` and `day` are SQL expressions.
#[derive(Clone, Copy)]
pub(crate) struct ConsentSql {
    pub config_digest: &'static str,
    pub day: &'static str,
    pub serves_others: bool,
}

impl ConsentSql {
    /// SQL that says whether the task `t` may be claimed.
    pub fn may_claim(self) -> String {
        self.is_in(|situation| situation.permission() == Permission::Granted)
    }

    /// SQL that says whether the task `t` lacks only an approval, and is not yet in the owner's inbox.
    pub fn should_ask(self) -> String {
        self.is_in(|situation| {
            situation.permission() == Permission::NeedsApproval && situation.stance.is_none()
        })
    }

    /// SQL that says whether the task `t` lacks only an approval.
    pub fn needs_approval(self) -> String {
        self.is_in(|situation| situation.permission() == Permission::NeedsApproval)
    }

    fn is_in(self, is_wanted: impl Fn(&Situation) -> bool) -> String {
        let Self { config_digest, day, serves_others } = self;
        let wanted: Vec<String> =
            situations(serves_others).into_iter().filter(is_wanted).map(words).collect();
        format!(
            "(CASE WHEN t.poster = $1 THEN 'own ' ELSE 'other ' END
              || COALESCE((SELECT consent || CASE WHEN {} <= 0 THEN ' over ' ELSE ' under ' END
                           FROM terms WHERE terms.owner = $1 AND terms.member = t.poster), '{} under ')
              || COALESCE((SELECT kind FROM stances s WHERE s.task_id = t.id AND s.owner = $1
                           AND (s.about = 'consent' OR s.outfit = {config_digest}) ORDER BY s.about DESC LIMIT 1), 'none')
             ) IN ('{}')",
            daily_tokens_left(day),
            Consent::default().as_str(),
            wanted.join("', '"),
        )
    }
}

/// Spells a situation in the same words as the SQL in [`ConsentSql::is_in`] does.
fn words(situation: Situation) -> String {
    let whose = if situation.is_own_task { "own" } else { "other" };
    let cap = if situation.is_over_daily_cap { "over" } else { "under" };
    [whose, situation.consent.as_str(), cap, situation.stance.map_or("none", StanceKind::as_str)].join(" ")
}

fn situations(serves_others: bool) -> Vec<Situation> {
    let mut all = Vec::new();
    for consent in Consent::ALL {
        for stance in StanceKind::ALL.map(Some).into_iter().chain([None]) {
            for (is_own_task, is_over_daily_cap) in
                [(true, false), (true, true), (false, false), (false, true)]
            {
                all.push(Situation { is_own_task, consent, is_over_daily_cap, serves_others, stance });
            }
        }
    }
    all
}
