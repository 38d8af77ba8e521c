//! What workers and commands talk to: the local store, or a server over HTTP.
//!
//! [`Session`] holds every rule about who may do what. The server translates requests into its methods, and
//! [`Client`] translates them back, so both kinds of board behave alike.

mod access;
mod claims;
mod client;
mod dispatch;
mod following;
mod notes;
mod overview;
mod plans;
mod service;
mod session;
pub mod teams;
mod transport;
mod visits;
pub mod wire;

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use callboard_core::attempt::{Artifact, Verdict};
use callboard_core::board::{Claim, Member, Offer, OwnerSettings, Posting, Question, Role, Stance, Terms};
use callboard_core::leaderboard::{Scope, Totals};
use callboard_core::learning::TrackRecord;
use callboard_core::limits::LimitOverrides;
use callboard_core::task::Lease;
use callboard_core::{AgentId, Event, MemberId, Span, Task, TaskId, TaskSpec};
pub use callboard_store::{DaySpend, Example, Filter, Goal, Payment, Recorded, Summary};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use self::claims::Claims;
pub use self::client::Client;
pub use self::following::Following;
pub(crate) use self::notes::usher_is_off;
pub use self::notes::{Listening, Notes, SaidBy, TopicQuery};
pub use self::overview::{Forecast, Overview};
pub use self::plans::{PlanBody, Plans, PlansQuery};
pub use self::service::{RouterOptions, Service};
#[doc(hidden)]
pub use self::service::{digest, new_token};
pub use self::session::Session;
pub use self::teams::Teams;
pub(crate) use self::transport::SOCKET_SCHEME;
pub use self::visits::Visit;
use crate::Error;

/// The longest that a board keeps a request waiting. It is under the usual timeout of a proxy.
pub const MAX_WAIT: Duration = Duration::from_secs(25);

/// The largest piece of a patch, log or answer that is written at once.
pub const MAX_PIECE_BYTES: usize = 8 << 20;

/// The process that runs a task of its own, without posting it for others.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Runs {
    pub worker: String,
    pub lease: Span,
}

/// A worker's offer, as it was last put.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
pub struct OfferKey {
    pub worker: String,
    pub outfit: String,
}

/// A worker's request for something to do.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Poll {
    #[serde(flatten)]
    pub offer: OfferKey,
    /// How long to wait for something, up to [`MAX_WAIT`]. `None`: not at all.
    pub wait: Option<Span>,
    /// `None`: no goal tasks. Otherwise, those to leave out.
    pub goals_except: Option<Vec<TaskId>>,
    /// The owner's settings as the worker knows them. It is woken if they differ.
    pub settings: Option<OwnerSettings>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(tag = "next", rename_all = "snake_case")]
pub enum Next {
    Claimed {
        claim: Box<Claim>,
    },
    /// Goal tasks that its agents might volunteer for.
    Goals {
        goals: Vec<Goal>,
    },
    Settings {
        settings: OwnerSettings,
    },
    Idle,
}

/// A member's token, which is shown only this once.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Credential {
    pub name: MemberId,
    pub token: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct OnOffer {
    pub owner: MemberId,
    #[serde(flatten)]
    pub offer: Offer,
}

/// A board, as one caller sees it.
#[async_trait]
pub trait Board: Claims + Notes + Overview + Plans + Teams + Send + Sync {
    async fn me(&self) -> Result<Member, Error>;

    /// Posting twice with one `key` gives the first task again. With an attempt's token it posts a subtask.
    async fn post(&self, posting: &Posting, key: Option<&str>) -> Result<Task, Error>;
    /// Newest first.
    async fn tasks(&self, filter: &Filter) -> Result<Vec<Task>, Error>;
    /// The task whose id is or starts with `id`, or the caller's newest for `last`.
    async fn task(&self, id: &str) -> Result<Task, Error>;
    /// The events after `after`, oldest first. If there are none it waits up to `wait` for one.
    async fn events(
        &self,
        task: Option<&TaskId>,
        after: i64,
        limit: u32,
        wait: Duration,
    ) -> Result<Vec<Recorded>, Error>;
    /// The piece that starts at `offset`, which is 0 or the end of another piece. Empty at the end.
    async fn read_artifact(
        &self,
        task: &TaskId,
        attempt: u32,
        kind: Artifact,
        offset: u64,
    ) -> Result<Vec<u8>, Error>;
    /// Asks for a task and its subtasks to stop. A running one is cancelled once its worker has.
    async fn cancel(&self, task: &TaskId) -> Result<Task, Error>;
    async fn judge(&self, task: &TaskId, attempt: u32, verdict: Verdict) -> Result<Task, Error>;
    /// Opens a finished, posted task for another round.
    async fn reopen(&self, task: &TaskId, limits: &LimitOverrides) -> Result<Task, Error>;

    /// Stores a task that the caller runs itself. No other worker can ever claim it.
    async fn start(&self, task: &TaskId, spec: &TaskSpec, runs: &Runs) -> Result<Lease, Error>;
    async fn restart(&self, task: &TaskId, spec: &TaskSpec, runs: &Runs) -> Result<Lease, Error>;
    /// Takes a task that the caller started from a process of theirs that has died.
    async fn take_over(&self, task: &TaskId, runs: &Runs) -> Result<Lease, Error>;

    async fn renew(&self, lease: &Lease, span: Span) -> Result<(), Error>;
    /// Whether the task is to be cancelled, waiting up to `wait` for that.
    async fn cancel_requested(&self, lease: &Lease, wait: Duration) -> Result<bool, Error>;
    async fn record(&self, lease: &Lease, event: &Event) -> Result<(), Error>;
    /// Makes `bytes` the artifact's contents from `offset` on.
    async fn write_artifact(
        &self,
        lease: &Lease,
        attempt: u32,
        kind: Artifact,
        offset: u64,
        bytes: &[u8],
    ) -> Result<(), Error>;
    /// Lets a posted task go. With `gave_up`, the caller's workers with that outfit do not get it again.
    async fn release(&self, lease: &Lease, reason: &str, gave_up: Option<&str>) -> Result<(), Error>;
    /// A token with which an agent can post subtasks while the lease holds.
    async fn attempt_token(&self, lease: &Lease) -> Result<String, Error>;

    /// Puts a worker's agents on offer for [`Offer::lifetime`].
    async fn offer(&self, offer: &Offer) -> Result<(), Error>;
    async fn withdraw(&self, worker: &str) -> Result<(), Error>;
    async fn offers(&self) -> Result<Vec<OnOffer>, Error>;
    /// [`Error::NotFound`] means that the offer has lapsed.
    async fn next(&self, poll: &Poll) -> Result<Next, Error>;
    /// Claims a goal task. `None`: another was first, or it is no longer allowed.
    async fn volunteer(&self, offer: &OfferKey, task: &TaskId) -> Result<Option<Claim>, Error>;
    /// Records the caller's stance. Only a pass or giving up needs an `outfit`.
    async fn take_stance(&self, task: &TaskId, outfit: &str, stance: &Stance) -> Result<Task, Error>;
    async fn record_question(&self, task: &TaskId, question: &Question) -> Result<(), Error>;

    async fn inbox(&self) -> Result<Vec<Task>, Error>;
    /// The caller's terms for each other member.
    async fn terms(&self) -> Result<BTreeMap<MemberId, Terms>, Error>;
    async fn set_terms(&self, member: &str, terms: &Terms) -> Result<(), Error>;
    async fn settings(&self) -> Result<OwnerSettings, Error>;
    async fn set_settings(&self, settings: &OwnerSettings) -> Result<(), Error>;

    async fn members(&self) -> Result<Vec<Member>, Error>;
    async fn add_member(&self, name: &str, role: Role) -> Result<Credential, Error>;
    /// Gives a member a new token, and ends the old one.
    async fn replace_token(&self, name: &str) -> Result<Credential, Error>;
    async fn revoke(&self, name: &str) -> Result<(), Error>;

    /// What has been learned about the caller's runners.
    async fn track_record(&self) -> Result<TrackRecord, Error>;
    async fn examples(&self) -> Result<Vec<Example>, Error>;
    async fn add_correction(&self, agent: &AgentId, text: &str) -> Result<(), Error>;
    async fn totals(&self, scope: &Scope) -> Result<Vec<Totals>, Error>;
    async fn ledger(&self, limit: u32) -> Result<Vec<Payment>, Error>;
}
