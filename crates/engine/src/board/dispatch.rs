//! Routing `any` tasks among the agents on offer, and saying why a task waits.
//!
//! This only decides whose name is on a task. Consent is enforced by the claim.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use callboard_core::board::{Consent, Offer, Posting, Stance, StanceKind, Target, Terms, Ticket};
use callboard_core::text::closest;
use callboard_core::{Agent, AgentId, MemberId, Status, Task};
use callboard_routing::{Options, Request, Route, Router};

use super::{Forecast, RouterOptions, Service, Session};
use crate::Error;

/// The most waiting tasks that are routed at a time.
const BATCH: u32 = 5000;
const ROUTERS_KEPT: usize = 16;

/// A router for each set of offers that has been seen lately.
pub(super) struct Routers {
    options: RouterOptions,
    by_outfits: HashMap<Vec<(MemberId, String)>, Router>,
}

impl Routers {
    pub fn new(options: RouterOptions) -> Self {
        Self { options, by_outfits: HashMap::new() }
    }

    fn pick(&mut self, task: &Task, offers: &[&(MemberId, Offer)]) -> Option<AgentId> {
        let request = Request { position: task.spec.position.clone(), ..Request::new(&task.spec.text) };
        (!offers.is_empty()).then(|| self.route(&request, offers))?.recommended
    }

    fn route(&mut self, request: &Request, offers: &[&(MemberId, Offer)]) -> Route {
        if self.by_outfits.len() >= ROUTERS_KEPT {
            self.by_outfits.clear();
        }
        let key = offers.iter().map(|(owner, offer)| (owner.clone(), offer.outfit.clone())).collect();
        let router = self.by_outfits.entry(key).or_insert_with(|| {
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
        let market = self.service.market().await?;
        Ok(self.service.routers.lock().await.route(request, &Vec::from_iter(&market.offers)))
    }
}

/// Whether a worker could take a task.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Standing {
    Ready,
    NeedsApproval,
    Barred(String),
}

/// The offers in force and their owners' terms, read once for many tasks.
struct Market {
    /// One for each owner and outfit, in a fixed order.
    offers: Vec<(MemberId, Offer)>,
    terms: HashMap<MemberId, BTreeMap<MemberId, Terms>>,
}

impl Service {
    /// Gives each open `any` task the best agent that can take it, or only those that have none.
    pub(super) async fn route_waiting(&self, only_unassigned: bool) -> Result<(), Error> {
        let mut routers = self.routers.lock().await;
        let tasks = self.store.open_any(only_unassigned, BATCH).await?;
        if tasks.is_empty() {
            return Ok(());
        }
        let market = self.market().await?;
        for task in &tasks {
            self.route_in(&market, &mut routers, task).await?;
        }
        Ok(())
    }

    pub(super) async fn route(&self, task: &Task) -> Result<(), Error> {
        if task.status != Status::Open || task.ticket.as_ref().is_none_or(|ticket| ticket.to != Target::Any) {
            return Ok(());
        }
        let mut routers = self.routers.lock().await;
        self.route_in(&self.market().await?, &mut routers, task).await
    }

    async fn route_in(&self, market: &Market, routers: &mut Routers, task: &Task) -> Result<(), Error> {
        let Some(ticket) = &task.ticket else { return Ok(()) };
        let standings = self.standings(market, task, ticket).await?;
        let mut pick = |wanted: Standing| {
            let offers =
                standings.iter().filter(|(_, standing)| *standing == wanted).map(|(offer, _)| *offer);
            routers.pick(task, &offers.collect::<Vec<_>>())
        };
        // An owner who must be asked first never holds up one who can start now.
        let assignee = pick(Standing::Ready).or_else(|| pick(Standing::NeedsApproval));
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
        let (market, request) = (self.market().await?, Request { position, ..Request::new(task) });
        let ticket = Ticket { member, repository, ..Ticket::default() };
        let standings = self.standings_after(&market, poster, &ticket, &[]).await?;
        let mut obstacles =
            BTreeSet::from_iter(standings.iter().filter_map(|(_, standing)| match standing {
                Standing::Barred(why) => Some(why.clone()),
                _ => None,
            }));
        for wanted in [Standing::Ready, Standing::NeedsApproval] {
            let mut offers: Vec<_> = standings
                .iter()
                .filter(|(_, standing)| *standing == wanted)
                .map(|(offer, _)| *offer)
                .collect();
            let (agent, confidence, reason) = match &to {
                _ if offers.is_empty() => continue,
                Target::Goal => (None, None, "their agents are asked whether they volunteer".to_owned()),
                Target::Agent(agent) => (Some(agent.clone()), None, "it is named".to_owned()),
                Target::Any => {
                    let route = self.routers.lock().await.route(&request, &offers);
                    (route.recommended, (!route.abstained).then_some(route.confidence), route.reason)
                }
            };
            let has_agent = |offer: &Offer| offer.agents.iter().any(|own| Some(&own.id) == agent.as_ref());
            offers.retain(|(_, offer)| to == Target::Goal || has_agent(offer));
            let mut owners: Vec<MemberId> = offers.iter().map(|(owner, _)| owner.clone()).collect();
            owners.dedup();
            if !owners.is_empty() {
                let needs_approval = wanted == Standing::NeedsApproval;
                return Ok(Forecast { agent, owners, needs_approval, confidence, reason });
            }
            obstacles.insert(agent.map_or(reason, |agent| format!("no worker offers the agent `{agent}`")));
        }
        obstacles.extend(standings.is_empty().then(|| "no worker is on the board".to_owned()));
        let reason = Vec::from_iter(obstacles).join("; ");
        Ok(Forecast { agent: None, owners: Vec::new(), needs_approval: false, confidence: None, reason })
    }

    /// Fills in why nobody has taken the open ones among `tasks`.
    pub(super) async fn explain(&self, tasks: &mut [Task]) -> Result<(), Error> {
        if tasks.iter().all(|task| task.status != Status::Open) {
            return Ok(());
        }
        let market = self.market().await?;
        for task in tasks.iter_mut().filter(|task| task.status == Status::Open) {
            if let Some(ticket) = &task.ticket {
                task.reason = Some(self.why_waiting(&market, task, ticket).await?);
            }
        }
        Ok(())
    }

    async fn why_waiting(&self, market: &Market, task: &Task, ticket: &Ticket) -> Result<String, Error> {
        let standings = self.standings(market, task, ticket).await?;
        let has_assignee = |offer: &Offer| {
            ticket.assignee.as_ref().is_none_or(|id| offer.agents.iter().any(|agent| agent.id == *id))
        };
        let relevant: Vec<_> = standings.iter().filter(|((_, offer), _)| has_assignee(offer)).collect();
        if relevant.iter().any(|(_, standing)| *standing == Standing::Ready) {
            return Ok(match (&ticket.assignee, &ticket.to) {
                (Some(agent), _) => format!("it waits for `{agent}` to be free"),
                (None, Target::Goal) => "it waits for a volunteer".into(),
                (None, _) => "no agent on offer fits it, and none is a fallback".into(),
            });
        }
        let mut reasons: BTreeSet<String> = (relevant.iter())
            .map(|((owner, _), standing)| match standing {
                Standing::Barred(why) => why.clone(),
                _ => format!("it waits for {owner} to approve"),
            })
            .collect();
        // What was said about it still stands after the worker that said it has gone.
        reasons.extend(
            self.store
                .stances(&task.id)
                .await?
                .iter()
                .filter_map(|(owner, _, stance)| describe(owner, stance)),
        );
        if relevant.is_empty() {
            let whose = ticket.member.as_ref().map(|member| format!(" of {member}'s")).unwrap_or_default();
            let is_helped = match &ticket.parent {
                Some(parent)
                    if reasons.is_empty() && ticket.to != Target::Goal && ticket.member.is_none() =>
                {
                    let parent = self.store.task(parent).await?;
                    parent.status == Status::Running && parent.ticket.is_none()
                }
                _ => false,
            };
            reasons.insert(match &ticket.to {
                _ if is_helped => "it waits its turn with the run that it is a subtask of".into(),
                Target::Agent(agent) => {
                    let offered = standings.iter().flat_map(|((_, offer), _)| &offer.agents);
                    let near = closest(agent.as_str(), offered.map(|agent| agent.id.as_str()));
                    let near = near.map(|name| format!(", though one offers `{name}`")).unwrap_or_default();
                    format!("no worker{whose} offers the agent `{agent}`{near}")
                }
                _ => format!("no worker{whose} is on the board"),
            });
        }
        Ok(Vec::from_iter(reasons).join("; "))
    }

    async fn market(&self) -> Result<Market, Error> {
        let mut offers = self.store.offers(self.now()).await?;
        offers.sort_by(|(a, first), (b, second)| (a, &first.outfit).cmp(&(b, &second.outfit)));
        offers.dedup_by(|(a, first), (b, second)| a == b && first.outfit == second.outfit);
        let mut terms = HashMap::new();
        for (owner, _) in &offers {
            if !terms.contains_key(owner) {
                terms.insert(owner.clone(), self.store.terms(owner).await?);
            }
        }
        Ok(Market { offers, terms })
    }

    /// The standing of each offer of the members that the task is open to.
    async fn standings<'m>(
        &self,
        market: &'m Market,
        task: &Task,
        ticket: &Ticket,
    ) -> Result<Vec<(&'m (MemberId, Offer), Standing)>, Error> {
        let stances =
            if market.offers.is_empty() { Vec::new() } else { self.store.stances(&task.id).await? };
        self.standings_after(market, &task.poster, ticket, &stances).await
    }

    /// The same, given what owners have said about the task.
    async fn standings_after<'m>(
        &self,
        market: &'m Market,
        poster: &MemberId,
        ticket: &Ticket,
        stances: &[(MemberId, String, Stance)],
    ) -> Result<Vec<(&'m (MemberId, Offer), Standing)>, Error> {
        let offers = market
            .offers
            .iter()
            .filter(|(owner, _)| ticket.member.as_ref().is_none_or(|member| member == owner));
        let mut standings = Vec::new();
        for entry @ (owner, offer) in offers {
            let terms =
                market.terms.get(owner).and_then(|terms| terms.get(poster)).copied().unwrap_or_default();
            let own = stances.iter().filter(|(of, ..)| of == owner);
            let refusal = own.clone().find(|(_, outfit, stance)| match stance.kind {
                StanceKind::Declined => true,
                StanceKind::Passed | StanceKind::GaveUp => *outfit == offer.outfit,
                StanceKind::Asked | StanceKind::Approved => false,
            });
            let approved = own.clone().any(|(.., stance)| stance.kind == StanceKind::Approved);
            let standing = if ticket.repository.is_some() && ticket.repository != offer.repository {
                Standing::Barred(format!("{owner}'s worker is for another repository"))
            } else if let Some(why) = refusal.and_then(|(.., stance)| describe(owner, stance)) {
                Standing::Barred(why)
            } else if owner == poster {
                Standing::Ready
            } else if terms.consent == Consent::Off {
                Standing::Barred(format!("{owner} takes no tasks from {poster}"))
            } else if !offer.serves_others {
                Standing::Barred(format!("{owner}'s worker has no sandbox, so it takes only their own tasks"))
            } else if let Some(cap) = terms.daily_tokens
                && self.store.tokens_today(owner, poster, self.now()).await? >= cap
            {
                Standing::Barred(format!("{poster} has used the {cap} tokens a day that {owner} allows"))
            } else if terms.consent == Consent::Ask && !approved {
                Standing::NeedsApproval
            } else {
                Standing::Ready
            };
            standings.push((entry, standing));
        }
        Ok(standings)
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
