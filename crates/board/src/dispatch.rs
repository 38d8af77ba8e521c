//! Routing `any` tasks among the agents on offer, and saying why a task waits.
//!
//! This only decides whose name is on a task. Consent is enforced by the claim.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use callboard_core::board::{
    Offer, Permission, Posting, Refusal, Situation, Stance, StanceKind, Target, Terms, Ticket,
};
use callboard_core::runner::Purpose;
use callboard_core::text::closest;
use callboard_core::{Agent, AgentId, Error, MemberId, Status, Task};
use callboard_routing::{Options, Request, Route, Router};

use super::{Forecast, RouterOptions, Service, Session};

/// The most waiting tasks that are routed at a time.
const BATCH: u32 = 5000;
const ROUTERS_KEPT: usize = 16;

/// A router for each set of offers that has been seen lately.
pub(super) struct Routers {
    options: RouterOptions,
    by_configs: HashMap<Vec<(MemberId, String)>, Router>,
}

impl Routers {
    pub fn new(options: RouterOptions) -> Self {
        Self { options, by_configs: HashMap::new() }
    }

    fn pick(&mut self, task: &Task, offers: &[&(MemberId, Offer)]) -> Option<AgentId> {
        let request = Request {
            position: task.spec.position.clone(),
            only_reads: task.spec.purpose != Purpose::Work,
            ..Request::new(&task.spec.text)
        };
        (!offers.is_empty()).then(|| self.route(&request, offers))?.recommended
    }

    fn route(&mut self, request: &Request, offers: &[&(MemberId, Offer)]) -> Route {
        if self.by_configs.len() >= ROUTERS_KEPT {
            self.by_configs.clear();
        }
        let key = offers.iter().map(|(owner, offer)| (owner.clone(), offer.config_digest.clone())).collect();
        let router = self.by_configs.entry(key).or_insert_with(|| {
            let offered = offers.iter().flat_map(|(_, offer)| &offer.agents);
            let agents: BTreeMap<&AgentId, Agent> =
                offered.clone().map(|agent| (&agent.id, agent.to_agent())).collect();
            let fallback = offered.filter(|agent| agent.fallback).map(|agent| agent.to_agent()).next();
            Router::new(&agents.into_values().collect::<Vec<_>>(), Options { fallback, ..(self.options)() })
        });
        router.route(request)
    }
}

impl Session {
    /// The best fit among all the agents on offer, whatever their owners' consent.
    pub async fn recommend(&self, request: &Request) -> Result<Route, Error> {
        self.member()?;
        let on_offer = self.service.offers_and_terms().await?;
        Ok(self.service.routers.lock().await.route(request, &Vec::from_iter(&on_offer.offers)))
    }
}

/// Whether a worker could take a task.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Readiness {
    Ready,
    NeedsApproval,
    Refused(String),
}

/// Each offer that a task is open to, with its owner and its readiness for that task.
type Candidates<'a> = Vec<(&'a (MemberId, Offer), Readiness)>;

fn offers_that_are<'a>(wanted: &Readiness, candidates: &Candidates<'a>) -> Vec<&'a (MemberId, Offer)> {
    candidates.iter().filter(|(_, readiness)| readiness == wanted).map(|(offer, _)| *offer).collect()
}

/// The offers in force and their owners' terms, read once for many tasks.
struct OffersAndTerms {
    /// One for each owner and config digest, in a fixed order.
    offers: Vec<(MemberId, Offer)>,
    terms: HashMap<MemberId, BTreeMap<MemberId, Terms>>,
}

impl Service {
    /// Gives each open `any` task the best agent that can take it. With `only_unassigned`, a task keeps the agent it has.
    pub(super) async fn route_waiting(&self, only_unassigned: bool) -> Result<(), Error> {
        let mut routers = self.routers.lock().await;
        let tasks = self.store.open_any(only_unassigned, BATCH).await?;
        if tasks.is_empty() {
            return Ok(());
        }
        let on_offer = self.offers_and_terms().await?;
        for task in &tasks {
            self.route_in(&on_offer, &mut routers, task).await?;
        }
        Ok(())
    }

    pub(super) async fn route(&self, task: &Task) -> Result<(), Error> {
        if task.status != Status::Open || task.ticket.as_ref().is_none_or(|ticket| ticket.to != Target::Any) {
            return Ok(());
        }
        let mut routers = self.routers.lock().await;
        self.route_in(&self.offers_and_terms().await?, &mut routers, task).await
    }

    async fn route_in(
        &self,
        on_offer: &OffersAndTerms,
        routers: &mut Routers,
        task: &Task,
    ) -> Result<(), Error> {
        let Some(ticket) = &task.ticket else { return Ok(()) };
        let stances =
            if on_offer.offers.is_empty() { Vec::new() } else { self.store.stances(&task.id).await? };
        let candidates = self.candidates(on_offer, &task.poster, ticket, &stances).await?;
        let mut pick = |wanted| routers.pick(task, &offers_that_are(&wanted, &candidates));
        // An agent that can start now is preferred to a better one whose owner must be asked first.
        let assignee = pick(Readiness::Ready).or_else(|| pick(Readiness::NeedsApproval));
        if assignee == ticket.assignee {
            return Ok(());
        }
        match self.store.assign(&task.id, assignee.as_ref(), self.now()).await {
            // It was claimed or cancelled meanwhile.
            Err(callboard_store::Error::WrongStatus { .. }) => Ok(()),
            assigned => Ok(assigned?),
        }
    }

    pub(super) async fn forecast(&self, poster: &MemberId, posting: &Posting) -> Result<Forecast, Error> {
        let Posting { task, to, member, repository, position, .. } = posting.clone();
        let (on_offer, request) =
            (self.offers_and_terms().await?, Request { position, ..Request::new(task) });
        let ticket = Ticket { member, repository, ..Ticket::default() };
        let candidates = self.candidates(&on_offer, poster, &ticket, &[]).await?;
        let mut obstacles =
            BTreeSet::from_iter(candidates.iter().filter_map(|(_, readiness)| match readiness {
                Readiness::Refused(why) => Some(why.clone()),
                _ => None,
            }));
        for wanted in [Readiness::Ready, Readiness::NeedsApproval] {
            let mut offers = offers_that_are(&wanted, &candidates);
            let (agent, confidence, reason) = match &to {
                _ if offers.is_empty() => continue,
                Target::Goal => (None, None, "their agents are asked whether they volunteer".to_owned()),
                Target::Agent(agent) => (Some(agent.clone()), None, "it is named".to_owned()),
                Target::Any => {
                    let route = self.routers.lock().await.route(&request, &offers);
                    (route.recommended, (!route.abstained).then_some(route.confidence), route.reason)
                }
            };
            offers.retain(|(_, offer)| {
                to == Target::Goal || agent.as_ref().is_some_and(|id| offer.has_agent(id))
            });
            let mut owners: Vec<MemberId> = offers.iter().map(|(owner, _)| owner.clone()).collect();
            owners.dedup();
            if !owners.is_empty() {
                let needs_approval = wanted == Readiness::NeedsApproval;
                return Ok(Forecast { agent, owners, needs_approval, confidence, reason });
            }
            obstacles.insert(agent.map_or(reason, |agent| format!("no worker offers the agent `{agent}`")));
        }
        obstacles.extend(candidates.is_empty().then(|| "no worker is on the board".to_owned()));
        let reason = Vec::from_iter(obstacles).join("; ");
        Ok(Forecast { agent: None, owners: Vec::new(), needs_approval: false, confidence: None, reason })
    }

    /// Fills in why nobody has taken the open ones among `tasks`.
    pub(super) async fn explain(&self, tasks: &mut [Task]) -> Result<(), Error> {
        if tasks.iter().all(|task| task.status != Status::Open) {
            return Ok(());
        }
        let on_offer = self.offers_and_terms().await?;
        for task in tasks.iter_mut().filter(|task| task.status == Status::Open) {
            if let Some(ticket) = &task.ticket {
                task.reason = Some(self.why_waiting(&on_offer, task, ticket).await?);
            }
        }
        Ok(())
    }

    async fn why_waiting(
        &self,
        on_offer: &OffersAndTerms,
        task: &Task,
        ticket: &Ticket,
    ) -> Result<String, Error> {
        let stances = self.store.stances(&task.id).await?;
        let candidates = self.candidates(on_offer, &task.poster, ticket, &stances).await?;
        let has_assignee = |offer: &Offer| ticket.assignee.as_ref().is_none_or(|id| offer.has_agent(id));
        let relevant: Vec<_> = candidates.iter().filter(|((_, offer), _)| has_assignee(offer)).collect();
        if relevant.iter().any(|(_, readiness)| *readiness == Readiness::Ready) {
            return Ok(match (&ticket.assignee, &ticket.to) {
                (Some(agent), _) => format!("it waits for `{agent}` to be free"),
                (None, Target::Goal) => "it waits for a volunteer".into(),
                (None, _) => "no agent on offer fits it, and none is a fallback".into(),
            });
        }
        let mut reasons: BTreeSet<String> = (relevant.iter())
            .map(|((owner, _), readiness)| match readiness {
                Readiness::Refused(why) => why.clone(),
                _ => format!("it waits for {owner} to approve"),
            })
            .collect();
        // A worker's stance still holds after that worker has left the board.
        reasons.extend(stances.iter().filter_map(|(owner, _, stance)| describe(owner, stance)));
        if relevant.is_empty() {
            let whose = ticket.member.as_ref().map(|member| format!(" of {member}'s")).unwrap_or_default();
            let is_for_parents_run = match &ticket.parent {
                Some(parent)
                    if reasons.is_empty() && ticket.to != Target::Goal && ticket.member.is_none() =>
                {
                    let parent = self.store.task(parent).await?;
                    parent.status == Status::Running && !parent.is_posted()
                }
                _ => false,
            };
            reasons.insert(match &ticket.to {
                _ if is_for_parents_run => "it waits its turn with the run that it is a subtask of".into(),
                Target::Agent(agent) => {
                    let offered = candidates.iter().flat_map(|((_, offer), _)| &offer.agents);
                    let near = closest(agent.as_str(), offered.map(|agent| agent.id.as_str()));
                    let near = near.map(|name| format!(", though one offers `{name}`")).unwrap_or_default();
                    format!("no worker{whose} offers the agent `{agent}`{near}")
                }
                _ => format!("no worker{whose} is on the board"),
            });
        }
        Ok(Vec::from_iter(reasons).join("; "))
    }

    async fn offers_and_terms(&self) -> Result<OffersAndTerms, Error> {
        let mut offers = self.store.offers(self.now()).await?;
        offers.sort_by(|(a, first), (b, second)| (a, &first.config_digest).cmp(&(b, &second.config_digest)));
        offers.dedup_by(|(a, first), (b, second)| a == b && first.config_digest == second.config_digest);
        let mut terms = HashMap::new();
        for (owner, _) in &offers {
            if !terms.contains_key(owner) {
                terms.insert(owner.clone(), self.store.terms(owner).await?);
            }
        }
        Ok(OffersAndTerms { offers, terms })
    }

    /// The readiness of each offer that a task is open to, given the `stances` that owners have taken on it.
    async fn candidates<'m>(
        &self,
        on_offer: &'m OffersAndTerms,
        poster: &MemberId,
        ticket: &Ticket,
        stances: &[(MemberId, String, Stance)],
    ) -> Result<Candidates<'m>, Error> {
        let is_open_to = |owner: &MemberId| ticket.member.as_ref().is_none_or(|member| member == owner);
        let mut candidates = Vec::new();
        for entry @ (owner, offer) in on_offer.offers.iter().filter(|(owner, _)| is_open_to(owner)) {
            let terms =
                on_offer.terms.get(owner).and_then(|terms| terms.get(poster)).copied().unwrap_or_default();
            let applies = |(of, config_digest, stance): &&(MemberId, String, Stance)| {
                of == owner && (!stance.kind.is_a_workers() || *config_digest == offer.config_digest)
            };
            let stances = stances.iter().filter(applies).map(|(.., stance)| stance);
            let stance = stances.max_by_key(|stance| stance.kind.is_a_workers());
            let is_over_daily_cap = match terms.daily_tokens {
                Some(cap) => self.store.tokens_today(owner, poster, self.now()).await? >= cap,
                None => false,
            };
            let situation = Situation {
                is_own_task: owner == poster,
                consent: terms.consent,
                is_over_daily_cap,
                serves_others: offer.serves_others,
                stance: stance.map(|stance| stance.kind),
            };
            let readiness = match situation.permission() {
                _ if ticket.repository.is_some() && ticket.repository != offer.repository => {
                    Readiness::Refused(format!("{owner}'s worker is for another repository"))
                }
                Permission::Granted => Readiness::Ready,
                Permission::NeedsApproval => Readiness::NeedsApproval,
                Permission::Refused(refusal) => Readiness::Refused(match refusal {
                    Refusal::TurnedDown => {
                        stance.and_then(|stance| describe(owner, stance)).unwrap_or_default()
                    }
                    Refusal::ConsentIsOff => format!("{owner} takes no tasks from {poster}"),
                    Refusal::NoSandbox => {
                        format!("{owner}'s worker has no sandbox, so it takes only their own tasks")
                    }
                    Refusal::OverDailyCap => {
                        let cap = terms.daily_tokens.unwrap_or_default();
                        format!("{poster} has used the {cap} tokens a day that {owner} allows")
                    }
                }),
            };
            candidates.push((entry, readiness));
        }
        Ok(candidates)
    }
}

fn describe(owner: &MemberId, stance: &Stance) -> Option<String> {
    let said = match stance.kind {
        StanceKind::Approved => return None,
        StanceKind::Asked => format!("it waits for {owner} to approve"),
        StanceKind::Declined => format!("{owner} declined it"),
        StanceKind::Passed => format!("{owner}'s agents passed"),
        StanceKind::GaveUp => format!("{owner}'s worker gave up"),
    };
    Some(stance.why.as_ref().map_or_else(|| said.clone(), |reason| format!("{said}: {reason}")))
}
