//! From what the user and the config say of a team to who is on it.

use std::collections::HashSet;

use callboard_core::team::{Charter, Part, Seat};
use callboard_core::{Agent, Error, Event, MemberId, Problem};
use callboard_roster::STANDARD;
use callboard_roster::config::TeamEntry;
use callboard_routing::Request;

use super::Chooser;
use crate::agents::Contender;

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TeamRequest {
    /// One of the config's `[teams.NAME]`.
    pub name: Option<String>,
    /// These go over that team's, which go over those of `[team]`.
    pub settings: TeamEntry,
}

impl TeamRequest {
    pub fn new(name: Option<String>, settings: TeamEntry) -> Self {
        Self { name, settings }
    }
}

pub(super) fn team_contender(charter: &Charter) -> Contender {
    let teammates: Vec<&str> = charter.teammates().map(|seat| seat.name.as_str()).collect();
    let why = format!("{} chairs {}", charter.chair().name, teammates.join(", "));
    Contender { entrant: charter.entrant(), fit: 1.0, why, can_edit: true }
}

impl Chooser<'_> {
    pub async fn charters(
        &self,
        requests: Vec<TeamRequest>,
        goal: &str,
        notes: &mut Vec<Event>,
    ) -> Result<Vec<Charter>, Error> {
        let mut charters: Vec<Charter> = Vec::new();
        for request in requests {
            let charter = self.charter(request, goal, notes).await?;
            if charters.iter().any(|other| other.entrant() == charter.entrant()) {
                return Err(Problem::new(format!("{} is entered twice", charter.entrant())).into());
            }
            charters.push(charter);
        }
        Ok(charters)
    }

    async fn charter(
        &self,
        TeamRequest { name, settings }: TeamRequest,
        goal: &str,
        notes: &mut Vec<Event>,
    ) -> Result<Charter, Error> {
        let (config, given) = (&self.project.config, settings.clone());
        let named = name.as_ref().map(|name| {
            config.teams.get(name).ok_or_else(|| {
                let problem = Problem::new(format!("the config has no team `{name}`"))
                    .hint("define it as [teams.NAME] in callboard.toml");
                problem.suggest(name, config.teams.keys().map(String::as_str))
            })
        });
        let settings = settings.or(named.transpose()?.unwrap_or(&config.team)).or(&config.team);
        let at = |key: &'static str, is_given: bool| {
            let of_named = name.as_ref().and_then(|name| config.locate(&["teams", name, key]));
            let place = of_named.or_else(|| config.locate(&["team", key])).filter(|_| !is_given);
            move |problem: Problem| Problem { location: problem.location.or(place), ..problem }
        };

        self.agents.check_runners(None, notes)?;
        let twin = self.agents.roster()?.twin().filter(|twin| twin.enabled);
        let chair = match (&settings.chair, twin) {
            (Some(name), _) => self.runnable(name).map_err(at("chair", given.chair.is_some()))?,
            (None, Some(twin)) => self.runnable(twin.id.as_str())?,
            (None, None) => self.runnable(STANDARD).map_err(|problem| {
                Problem::new(format!("the team has no chair, as you have no twin and {problem}"))
                    .hint("name one with --chair, or set `twin = true` on the agent that stands for you")
            })?,
        };
        let mut seats = vec![Seat::of(chair, Part::Chair, None)];
        for name in &settings.teammates {
            let seat = match self.guest(name).await? {
                Some(guest) => guest,
                None => self.teammate(name, chair).map_err(at("teammates", !given.teammates.is_empty()))?,
            };
            // Naming one twice is harmless.
            seats.extend(seats.iter().all(|other| other.name != seat.name).then_some(seat));
        }
        if settings.teammates.is_empty() {
            let size = settings.size.map_or(TeamEntry::DEFAULT_SIZE, usize::from);
            seats.extend(self.pick(goal, chair, size, notes).await?);
        }
        let beside = twin.filter(|twin| seats.iter().all(|seat| seat.name != twin.id.as_str()));
        seats.extend(beside.map(|twin| Seat::of(twin, Part::Twin, None)));
        let charter = Charter { name, seats, rules: settings.rules() };
        charter.validate()?;
        Ok(charter)
    }

    fn runnable(&self, name: &str) -> Result<&Agent, Problem> {
        let name = self.id_of(name)?;
        self.agents.named(name, None)?;
        self.agents.named_agent(name)
    }

    /// On a team an agent goes by its `name` too, unless that is another's id or name as well.
    fn id_of<'a>(&'a self, name: &'a str) -> Result<&'a str, Problem> {
        let roster = self.agents.roster()?;
        let is_called =
            |agent: &&Agent| agent.name.as_ref().is_some_and(|own| own.to_lowercase() == name.to_lowercase());
        let called: Vec<&Agent> = roster.agents().iter().filter(is_called).collect();
        Ok(match called[..] {
            [agent] if roster.get(name).is_err() => agent.id.as_str(),
            _ => name,
        })
    }

    fn teammate(&self, name: &str, chair: &Agent) -> Result<Seat, Problem> {
        let agent = self.runnable(self.own_name(name))?;
        if agent.id == chair.id {
            let problem = Problem::new(format!("`{}` chairs, and so cannot be a teammate too", agent.id));
            return Err(problem.hint("a chair plans and reviews, and does no steps; name another chair"));
        }
        Ok(Seat::of(agent, Part::Teammate, None))
    }

    /// `AGENT` for `MEMBER/AGENT`, so that a config which the members share can name everyone's agents alike.
    fn own_name<'n>(&self, name: &'n str) -> &'n str {
        let is_known = self.agents.roster().is_ok_and(|roster| roster.get(name).is_ok());
        name.split_once('/')
            .filter(|_| !is_known && self.connection.is_shared())
            .map_or(name, |(_, agent)| agent)
    }

    /// The seat for `MEMBER/AGENT`, if that is another owner's. Their consent is asked by each task that it gets.
    async fn guest(&self, name: &str) -> Result<Option<Seat>, Error> {
        let Some((member, wanted)) = name.split_once('/').filter(|_| self.own_name(name) != name) else {
            return Ok(None);
        };
        let (board, member) = (self.connection.board().await?, MemberId::parse(member)?);
        if board.me().await?.name == member {
            return Ok(None);
        }
        let offers = board.offers().await?.into_iter().filter(|offer| offer.owner == member);
        let offered: Vec<_> = offers.flat_map(|offer| offer.offer.agents).collect();
        let agent = offered
            .iter()
            .find(|agent| agent.id.as_str().to_lowercase() == wanted.to_lowercase())
            .ok_or_else(|| {
                Problem::new(format!("no worker of {member}'s offers the agent `{wanted}`"))
                    .hint(format!(
                        "ask {member} to run `callboard work`; `callboard workers` lists what is on offer"
                    ))
                    .suggest(wanted, offered.iter().map(|agent| agent.id.as_str()))
            })?;
        Ok(Some(Seat::of(&agent.to_agent(), Part::Teammate, Some(member))))
    }

    /// Those that fit the goal, then the best holder of each position that is still missing, then the next best.
    async fn pick(
        &self,
        goal: &str,
        chair: &Agent,
        size: usize,
        notes: &mut Vec<Event>,
    ) -> Result<Vec<Seat>, Error> {
        let is_free = |agent: &&Agent| agent.auto_route && !agent.twin && agent.id != chair.id;
        let roster = self.agents.roster()?.agents().iter().filter(is_free);
        let mut agents: Vec<Agent> =
            roster.filter(|agent| self.runnable(agent.id.as_str()).is_ok()).cloned().collect();
        if agents.is_empty() {
            let problem = Problem::new(format!("there is nobody for `{}` to chair", chair.id));
            return Err(problem.hint("add an agent that has a runner with `callboard agents add`").into());
        }
        if agents.len() > size {
            let request = Request { max_results: Some(agents.len()), ..Request::new(goal) };
            let (route, warning) = self.routing.route_run(&agents, None, &request).await?;
            notes.extend(warning.map(|warning| Event::Warning { text: warning.with_hint() }));
            let rank = |agent: &Agent| route.candidates.iter().position(|ranked| ranked.agent == agent.id);
            agents.sort_by_cached_key(|agent| rank(agent).unwrap_or(usize::MAX));
            let mut held = HashSet::new();
            let mut wanted: Vec<(bool, bool, Agent)> = Vec::new();
            for agent in agents {
                let fits = !route.abstained
                    && rank(&agent).is_some_and(|rank| rank == 0 || route.candidates[rank].fits);
                let is_first = agent.position.clone().is_some_and(|position| held.insert(position));
                wanted.push((!fits, !fits && !is_first, agent));
            }
            wanted.sort_by_key(|(misfit, redundant, _)| (*misfit, *redundant));
            agents = wanted.into_iter().take(size).map(|(.., agent)| agent).collect();
        }
        Ok(agents.iter().map(|agent| Seat::of(agent, Part::Teammate, None)).collect())
    }
}
