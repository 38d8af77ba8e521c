//! How far a note is believed. That is worked out from its evidence whenever it is read.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Author, Kind, Note, named};
use crate::MemberId;

const AUTHORITATIVE: f64 = 0.7;
const TENTATIVE: f64 = 0.3;

/// Weights are in hundredths, so that sums land exactly on the tiers.
const WHOLE: i32 = 100;
const MOST_WITHOUT_A_USER: i32 = 69;

const DAY: SignedDuration = SignedDuration::from_hours(24);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Tier {
    Faded,
    Tentative,
    Authoritative,
}

named!(Tier, "tier": Faded => "faded", Tentative => "tentative", Authoritative => "authoritative");

/// What happened to a note.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", content = "by", rename_all = "snake_case")]
pub enum Sign {
    Stated(Author),
    /// Callboard saw it for itself.
    Observed,
    Referred(Author),
    /// A signal of it was acted on. That is a reference which always restarts the grace period.
    Acted(Author),
    /// An agent's confirmation is only a reference.
    Confirmed(Author),
    Contradicted(Author),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Evidence {
    #[serde(flatten)]
    pub sign: Sign,
    /// The member who did it, or whose agent did.
    pub member: MemberId,
    pub at: Timestamp,
    /// What it came from, if that might be reported twice.
    pub source: Option<String>,
}

impl Evidence {
    pub fn new(sign: Sign, member: &MemberId, at: Timestamp) -> Self {
        Self { sign, member: member.clone(), at, source: None }
    }
}

impl Kind {
    /// How long a note holds after it was last reinforced, and its half-life after that.
    fn grace_and_half_life(self) -> (SignedDuration, SignedDuration) {
        let (grace, half_life) = match self {
            Self::Fact | Self::Decision => (30, 180),
            Self::Method => (1, 7),
            Self::Goal => (2, 14),
            Self::Audience => (3, 30),
        };
        (DAY * grace, DAY * half_life)
    }
}

/// What all of a note's evidence adds up to.
#[derive(Clone, Default, PartialEq)]
struct EvidenceSum {
    total: i32,
    agent_statements: i32,
    user_references: i32,
    agent_references: i32,
    confirmed: Option<Timestamp>,
    reinforced: Option<Timestamp>,
    has_user: bool,
    contradicted: bool,
}

impl EvidenceSum {
    fn with(mut self, &Evidence { sign, at, .. }: &Evidence) -> Self {
        use Author::{Agent, User};
        use Sign::*;
        let up_to = |given: &mut i32, step: i32, most: i32| {
            let weight = step.min(most - *given);
            *given += weight;
            weight
        };
        let weight = match sign {
            Stated(User) | Observed => 40,
            Stated(Agent) => up_to(&mut self.agent_statements, 10, 10),
            Referred(User) | Acted(User) => up_to(&mut self.user_references, 10, 30),
            Referred(Agent) | Acted(Agent) | Confirmed(Agent) => up_to(&mut self.agent_references, 1, 5),
            Confirmed(User) if self.confirmed.is_some_and(|last| at.duration_since(last) < DAY) => 0,
            Confirmed(User) => {
                self.confirmed = Some(at);
                30
            }
            Contradicted(_) => -60,
        };
        self.total += weight;
        let is_users = matches!(sign, Stated(User) | Referred(User) | Acted(User) | Confirmed(User));
        // An agent's evidence stops reinforcing a note once it adds no weight. Otherwise agents that repeat their
        // briefing would keep a note alive for ever.
        if weight > 0 || is_users || matches!(sign, Acted(_)) {
            self.reinforced = self.reinforced.max(Some(at));
        }
        self.has_user |= is_users;
        match sign {
            Contradicted(_) => self.contradicted = true,
            Stated(User) | Confirmed(User) => self.contradicted = false,
            _ => {}
        }
        self
    }

    /// The confidence before any decay.
    fn peak(&self) -> f64 {
        let most = if self.has_user { WHOLE } else { MOST_WITHOUT_A_USER };
        f64::from(self.total.clamp(0, most)) / f64::from(WHOLE)
    }
}

impl Note {
    fn sum(&self) -> EvidenceSum {
        self.evidence.iter().fold(EvidenceSum::default(), EvidenceSum::with)
    }

    /// Appends `evidence`, unless it would change nothing or is there already. Says whether it did.
    pub fn add(&mut self, evidence: Evidence) -> bool {
        let is_repeat =
            evidence.source.is_some() && self.evidence.iter().any(|old| old.source == evidence.source);
        let sum = self.sum();
        let is_news = !is_repeat && sum.clone().with(&evidence) != sum;
        self.evidence.extend(is_news.then_some(evidence));
        is_news
    }

    /// From 0 to 1.
    pub fn confidence(&self, now: Timestamp) -> f64 {
        let (sum, (grace, half_life)) = (self.sum(), self.kind.grace_and_half_life());
        let overdue = now.duration_since(sum.reinforced.unwrap_or(self.created_at)) - grace;
        sum.peak() * 0.5_f64.powf((overdue.as_secs_f64() / half_life.as_secs_f64()).max(0.0))
    }

    /// A contradicted note is faded, however much was said for it before.
    pub fn tier(&self, now: Timestamp) -> Tier {
        match self.confidence(now) {
            _ if self.is_contradicted() => Tier::Faded,
            AUTHORITATIVE.. => Tier::Authoritative,
            TENTATIVE.. => Tier::Tentative,
            _ => Tier::Faded,
        }
    }

    pub fn is_contradicted(&self) -> bool {
        self.sum().contradicted
    }

    /// The last moment at which it is not faded, given no more evidence. `None`: it is faded at any time.
    pub fn live_until(&self) -> Option<Timestamp> {
        let (sum, (grace, half_life)) = (self.sum(), self.kind.grace_and_half_life());
        let reinforced = sum.reinforced.filter(|_| !sum.contradicted && sum.peak() >= TENTATIVE)?;
        let life = grace + half_life.mul_f64((sum.peak() / TENTATIVE).log2());
        Some(reinforced.checked_add(life).unwrap_or(Timestamp::MAX))
    }

    pub fn author(&self) -> Option<&MemberId> {
        self.evidence.first().map(|first| &first.member)
    }

    /// The members who wrote these words or have confirmed them.
    pub fn vouchers(&self) -> impl Iterator<Item = &MemberId> {
        let vouches = |sign| matches!(sign, Sign::Stated(_) | Sign::Observed | Sign::Confirmed(Author::User));
        self.evidence.iter().filter(move |evidence| vouches(evidence.sign)).map(|evidence| &evidence.member)
    }
}
