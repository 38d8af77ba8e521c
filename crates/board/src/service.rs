//! A store served as a board: telling callers apart, and keeping leases and offers from going stale.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use callboard_core::board::{Caller, Offer, OfferedAgent, Role};
use callboard_core::notes::Topic;
use callboard_core::task::Lease;
use callboard_core::{MemberId, Problem, Status, TaskId};
use callboard_store::{Change, Store};
use jiff::Timestamp;
use sha2::{Digest, Sha256};
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

use super::dispatch::Routers;
use super::{Credential, Listening, OfferKey, Session};
use callboard_core::Error;

/// How late a lease or an offer can be seen to have run out.
const TICK: Duration = Duration::from_secs(1);

/// How often waiting tasks are routed with no other cause, such as for a daily cap that has reset.
const REROUTE: Duration = Duration::from_secs(60);

const HOLDERS_KEPT: usize = 10_000;
const MAX_KEY_BYTES: usize = 255;

pub type Clock = Arc<dyn Fn() -> Timestamp + Send + Sync>;

/// Gives the router's settings when they are first needed, since that may load a model.
pub type RouterOptions = Arc<dyn Fn() -> callboard_routing::Options + Send + Sync>;

/// Offers that workers have polled with, each with the time it lapses, so that a claim needs no other read.
type KnownOffers = HashMap<(MemberId, OfferKey), (Arc<Offer>, Timestamp)>;

#[derive(Clone)]
pub struct Service {
    pub store: Store,
    clock: Clock,
    pub(super) routers: Arc<tokio::sync::Mutex<Routers>>,
    known_offers: Arc<Mutex<KnownOffers>>,
    /// Who was given each lease, by its task and epoch. That never changes, even when the lease ends.
    holders: Arc<Mutex<HashMap<(TaskId, i64), MemberId>>>,
    stop: CancellationToken,
    pub(super) listening: Listening,
    pub(super) queued: Arc<tokio::sync::Notify>,
    project: Topic,
}

impl Service {
    pub fn new(store: Store, clock: Clock, router_options: RouterOptions) -> Self {
        Self {
            store,
            clock,
            routers: Arc::new(Routers::new(router_options).into()),
            known_offers: Arc::default(),
            holders: Arc::default(),
            stop: CancellationToken::new(),
            listening: Listening::default(),
            queued: Arc::default(),
            project: Topic::of_project(None),
        }
    }

    /// Names the topic that `project` stands for, for callers who have no clone to work it out from.
    #[must_use]
    pub fn of_project(self, project: Topic) -> Self {
        Self { project, ..self }
    }

    pub(super) fn topic(&self, named: &Topic) -> Topic {
        if *named == Topic::of_project(None) { self.project.clone() } else { named.clone() }
    }

    /// A copy whose sessions wait for nothing after `stop`. Dropping a call instead could lose a claim.
    #[must_use]
    pub fn until(&self, stop: CancellationToken) -> Self {
        Self { stop, ..self.clone() }
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.stop.is_cancelled()
    }

    pub(super) fn now(&self) -> Timestamp {
        (self.clock)()
    }

    /// The board as the holder of `token` may use it.
    pub async fn sign_in(&self, token: &str) -> Result<Session, Error> {
        let caller = self.store.caller(&digest(token)).await?.ok_or_else(|| {
            Error::Unauthorized(
                Problem::new("the token is unknown, revoked or expired").hint("ask an admin for a new one"),
            )
        })?;
        Ok(Session { service: self.clone(), caller, owns_all: false })
    }

    /// The board as `caller` may use it, for someone who can open its database anyway. Every task is theirs
    /// to judge, whatever name it was posted under.
    pub fn session(&self, caller: Caller) -> Session {
        Session { service: self.clone(), caller, owns_all: true }
    }

    /// Makes `name` the admin of a board that has none, with `token` or a new one. `None` if it has one.
    pub async fn found(&self, name: &MemberId, token: Option<&str>) -> Result<Option<Credential>, Error> {
        let token = token.map_or_else(new_token, str::to_owned);
        let first = self.store.add_first_member(name, Role::Admin, &digest(&token)).await?;
        Ok(first.then(|| Credential { name: name.clone(), token }))
    }

    pub async fn ping(&self) -> Result<(), Error> {
        Ok(self.store.ping().await?)
    }

    pub async fn counts(&self) -> Result<Vec<(Status, u64)>, Error> {
        Ok(self.store.counts().await?)
    }

    /// Where an event stream that wants only new events starts.
    pub async fn last_event(&self) -> Result<i64, Error> {
        Ok(self.store.last_event().await?)
    }

    pub async fn close(&self) {
        self.store.close().await;
    }

    /// Reopens tasks whose lease has run out, and routes those that wait, for as long as it is polled.
    /// Any number of processes may do this on one database. Errors go to `report`, and it carries on.
    pub async fn tend(&self, report: impl Fn(Error)) -> std::convert::Infallible {
        let mut changes = self.store.subscribe();
        let mut routed = Instant::now();
        loop {
            let woken =
                wait_for(&mut changes, Instant::now() + TICK, |change| matches!(change, Change::Work(None)))
                    .await;
            let due = routed.elapsed() > REROUTE;
            if due {
                routed = Instant::now();
            }
            if let Err(error) = self.sweep(woken || due).await {
                report(error);
                tokio::time::sleep(TICK).await;
            }
        }
    }

    pub(super) async fn sweep(&self, route: bool) -> Result<(), Error> {
        let now = self.now();
        let overdue = self.store.next_expiry().await?.is_some_and(|expiry| expiry <= now);
        let reopened = overdue && self.store.expire(now).await? > 0;
        self.known_offers.lock().unwrap_or_else(PoisonError::into_inner).retain(|_, (_, until)| *until > now);
        if self.store.drop_stale_offers(now).await? > 0 {
            self.route_waiting(false).await
        } else if route || reopened {
            self.route_waiting(true).await
        } else {
            Ok(())
        }
    }

    /// The offer that `key` names, with no more of its agents than a claim needs.
    pub(super) async fn known_offer(&self, owner: &MemberId, key: &OfferKey) -> Result<Arc<Offer>, Error> {
        let known = || self.known_offers.lock().unwrap_or_else(PoisonError::into_inner);
        let place = (owner.clone(), key.clone());
        if let Some((offer, _)) = known().get(&place) {
            return Ok(offer.clone());
        }
        let stored = self
            .store
            .offer(owner, &key.worker)
            .await?
            .filter(|offer| offer.config_digest == key.config_digest);
        let mut offer = stored.ok_or_else(|| {
            Error::NotFound(Problem::new(format!("worker `{}` has no such offer", key.worker)))
        })?;
        offer.agents = offer
            .agents
            .into_iter()
            .map(|agent| OfferedAgent { id: agent.id, ..OfferedAgent::default() })
            .collect();
        let (until, offer) = (self.now() + offer.lifetime(), Arc::new(offer));
        known().insert(place, (offer.clone(), until));
        Ok(offer)
    }

    /// Whose `lease` is or was. Whether it still holds is for the write that it fences to find.
    pub(super) async fn holder(&self, lease: &Lease) -> Result<MemberId, Error> {
        let key = (lease.task.clone(), lease.epoch);
        if let Some(owner) = self.holders.lock().unwrap_or_else(PoisonError::into_inner).get(&key) {
            return Ok(owner.clone());
        }
        let owner = self.store.holder(lease).await?;
        self.remember_holder(lease, &owner);
        Ok(owner)
    }

    pub(super) fn remember_holder(&self, lease: &Lease, owner: &MemberId) {
        let mut holders = self.holders.lock().unwrap_or_else(PoisonError::into_inner);
        if holders.len() >= HOLDERS_KEPT {
            holders.clear();
        }
        holders.insert((lease.task.clone(), lease.epoch), owner.clone());
    }

    /// [`wait_for`], unless the service is stopped.
    pub(super) async fn wait_for(
        &self,
        changes: &mut Receiver<Change>,
        deadline: Instant,
        matters: impl Fn(&Change) -> bool,
    ) -> bool {
        self.stop.run_until_cancelled(wait_for(changes, deadline, matters)).await.unwrap_or(false)
    }

    pub(super) fn forget_offer(&self, owner: &MemberId, worker: &str) {
        self.known_offers
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .retain(|(of, key), _| of != owner || key.worker != worker);
    }
}

/// Waits for a change that `matters`, and says whether one came before `deadline`. Missed changes may have.
async fn wait_for(
    changes: &mut Receiver<Change>,
    deadline: Instant,
    matters: impl Fn(&Change) -> bool,
) -> bool {
    loop {
        match timeout_at(deadline, changes.recv()).await {
            Ok(Ok(change)) if !matters(&change) => {}
            Ok(Ok(_) | Err(RecvError::Lagged(_))) => {
                // The look that follows covers every change so far.
                *changes = changes.resubscribe();
                return true;
            }
            Ok(Err(RecvError::Closed)) | Err(_) => return false,
        }
    }
}

/// An idempotency key must be able to travel in a header.
pub(super) fn check_key(key: &str) -> Result<(), Problem> {
    if (1..=MAX_KEY_BYTES).contains(&key.len()) && key.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Ok(());
    }
    Err(Problem::new(format!("an idempotency key is 1 to {MAX_KEY_BYTES} visible ASCII characters")))
}

/// 256 random bits, so a fast hash is enough to store it by.
pub fn new_token() -> String {
    format!("cb_{}", hex::encode(rand::random::<[u8; 32]>()))
}

pub fn digest(text: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(text))
}
