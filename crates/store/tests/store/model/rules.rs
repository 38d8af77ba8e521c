//! The rules of a task's life and of its bounty, written down apart from the store's code.

use callboard_core::{Outcome, Status};

pub const LIMIT: usize = 2;
pub const LEASE_SECONDS: i64 = 30;

#[derive(Clone, Debug, PartialEq)]
pub struct Try {
    pub round: u32,
    pub outcome: Option<Outcome>,
}

/// All of a task that the store shows. Attempts are numbered from 1.
#[derive(Clone, Debug, PartialEq)]
pub struct Seen {
    pub status: Status,
    pub round: u32,
    pub attempts: Vec<Try>,
    pub result: Option<u32>,
}

#[derive(Clone, Debug)]
pub struct Model {
    pub seen: Seen,
    /// How often it has been claimed.
    pub epoch: i64,
    /// The attempt that was credited with the bounty.
    pub paid: Option<u32>,
    /// The status and the result from before the present round, or its question.
    earlier: Option<(Status, u32)>,
    expires_at: i64,
    is_to_be_cancelled: bool,
    lost_leases: usize,
}

/// Each change says whether it is allowed. One that is not changes nothing.
impl Model {
    pub fn posted() -> Self {
        let seen = Seen { status: Status::Open, round: 1, attempts: Vec::new(), result: None };
        Self {
            seen,
            epoch: 0,
            paid: None,
            earlier: None,
            expires_at: 0,
            is_to_be_cancelled: false,
            lost_leases: 0,
        }
    }

    pub fn claim(&mut self, now: i64) -> bool {
        let is_open = self.seen.status == Status::Open;
        if is_open {
            (self.seen.status, self.epoch, self.expires_at) =
                (Status::Running, self.epoch + 1, now + LEASE_SECONDS);
        }
        is_open
    }

    pub fn is_held_under(&self, epoch: i64) -> bool {
        self.seen.status == Status::Running && self.epoch == epoch
    }

    pub fn renew(&mut self, now: i64) {
        self.expires_at = now + LEASE_SECONDS;
    }

    /// The attempt that is going on, or else the number of the next.
    pub fn current_attempt(&self) -> u32 {
        let attempts = &self.seen.attempts;
        attempts.iter().position(|attempt| attempt.outcome.is_none()).unwrap_or(attempts.len()) as u32 + 1
    }

    pub fn report(&mut self, outcome: Option<Outcome>) {
        let before = self.current_attempt() as usize - 1;
        self.seen.attempts.truncate(before);
        self.seen.attempts.push(Try { round: self.seen.round, outcome });
    }

    pub fn outcome_in_round(&self, number: u32) -> Option<Outcome> {
        self.seen
            .attempts
            .get(number as usize - 1)
            .filter(|attempt| attempt.round == self.seen.round)?
            .outcome
    }

    pub fn deliver(&mut self, number: u32) -> bool {
        let status = match self.outcome_in_round(number) {
            Some(Outcome::Passed) => Status::Done,
            Some(Outcome::Unverified) => Status::Unverified,
            Some(Outcome::NeedsReview) => Status::NeedsReview,
            _ => return false,
        };
        self.stop(status);
        self.seen.result = Some(number);
        self.paid = self.paid.or((status == Status::Done).then_some(number));
        true
    }

    pub fn stop(&mut self, status: Status) {
        for attempt in &mut self.seen.attempts {
            attempt.outcome.get_or_insert(Outcome::LeaseLost);
        }
        self.seen.status = status;
    }

    pub fn ask(&mut self) {
        self.stop(Status::NeedsAnswer);
        self.seen.result = self.earlier.map(|(_, number)| number);
    }

    pub fn release(&mut self) {
        self.stop(Status::Open);
        let outcomes =
            Vec::from_iter((1..=self.seen.attempts.len() as u32).map(|number| self.outcome_in_round(number)));
        let first = |wanted| outcomes.iter().position(|outcome| *outcome == Some(wanted));
        let used = outcomes
            .iter()
            .flatten()
            .filter(|outcome| !matches!(outcome, Outcome::Cancelled | Outcome::RateLimited));
        if self.is_to_be_cancelled {
            self.stop(Status::Cancelled);
        } else if let Some(best) =
            [Outcome::Passed, Outcome::Unverified, Outcome::NeedsReview].into_iter().find_map(first)
        {
            self.deliver(best as u32 + 1);
        } else if used.count() >= LIMIT || self.lost_leases >= LIMIT {
            self.stop(Status::Failed);
        }
    }

    pub fn expire(&mut self, now: i64) -> bool {
        let is_due = self.seen.status == Status::Running && self.expires_at <= now;
        if is_due {
            self.lost_leases += 1;
            self.release();
        }
        is_due
    }

    pub fn cancel(&mut self) -> bool {
        match self.seen.status {
            Status::Open => self.stop(Status::Cancelled),
            Status::NeedsAnswer => self.stop(self.earlier.map_or(Status::Cancelled, |(status, _)| status)),
            Status::Running => self.is_to_be_cancelled = true,
            _ => return false,
        }
        true
    }

    pub fn reopen(&mut self) -> bool {
        let has_ended = !matches!(self.seen.status, Status::Open | Status::Running);
        if has_ended {
            if self.seen.status != Status::NeedsAnswer {
                self.earlier = self.seen.result.map(|number| (self.seen.status, number));
            }
            (self.seen.status, self.seen.round, self.seen.result) = (Status::Open, self.seen.round + 1, None);
            (self.is_to_be_cancelled, self.lost_leases) = (false, 0);
        }
        has_ended
    }

    pub fn reject(&mut self) -> bool {
        self.seen.result.take().inspect(|_| self.seen.status = Status::Rejected).is_some()
    }

    /// Applying a result vouches for it, so it earns what no check could give it.
    pub fn apply(&mut self) {
        self.paid = self.paid.or(self.seen.result);
    }
}
