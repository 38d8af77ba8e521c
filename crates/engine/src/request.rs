//! From what the user asked for to a task with every default filled in.

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroUsize};

use callboard_core::learning::Effort;
use callboard_core::limits::LimitOverrides;
use callboard_core::notes::{Author, Topic};
use callboard_core::part::{Brief, Part, check_briefing};
use callboard_core::rubric::Rubric;
use callboard_core::runner::Purpose;
use callboard_core::task::{Base, Pick, Race, check_text};
use callboard_core::team::Charter;
use callboard_core::text::is_slip;
use callboard_core::{Check, Event, Limits, Problem, RunnerId, Task, TaskId, TaskSpec, Usd};

use crate::job::{Assignment, Engagement};
use crate::lineage::agent_settings;
use crate::lineup::Lineup;
use crate::tenure::Tenure;
use crate::{Engine, Error, Review, TeamRequest, Watch};

/// A team's attempt is a whole plan, whose steps each have attempts of their own.
const TEAM_ATTEMPTS: NonZeroU32 = NonZeroU32::new(2).unwrap();

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Request {
    pub text: String,
    /// `None`: routed.
    pub agent: Option<String>,
    pub runner: Option<RunnerId>,
    pub race: Option<RaceRequest>,
    /// One team in place of an agent, or any number as entrants of the race.
    pub teams: Vec<TeamRequest>,
    /// With any purpose but work, its agent only reads and answers, and there is no check or set-up.
    pub(crate) purpose: Purpose,
    pub position: Option<String>,
    pub labels: Vec<String>,
    /// `None`: the project's.
    pub topic: Option<Topic>,
    /// Who wrote the text. Only a user's is a turn for the usher.
    pub written_by: Author,
    /// `None`: the config's, or else the project's usual test command.
    pub checks: Option<Vec<Check>>,
    /// `None`: `daws`, which only ranks.
    pub rubric: Option<Rubric>,
    /// A rubric's reviewers are asked anyway, unless the rubric is `daws`.
    pub review: Option<Review>,
    /// `None`: the config's, or else the project's usual one. Empty: none.
    pub setup: Option<String>,
    pub allow_edit: Vec<String>,
    /// `None`: the config's.
    pub effort: Option<Effort>,
    /// Globs to protect besides the config's and the built-in ones.
    pub protect: Vec<String>,
    /// Text that the task's programs get as `CALLBOARD_INPUT_<NAME>`.
    pub inputs: BTreeMap<String, String>,
    pub limits: LimitOverrides,
    pub bounty: Option<Usd>,
    /// `None`: the project as it is.
    pub(crate) base: Option<Base>,
    pub(crate) part_of: Option<Part>,
    pub(crate) briefing: Vec<Brief>,
}

impl Request {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RaceRequest {
    /// Empty: the best `size`, on different runners.
    pub entrants: Vec<Nominee>,
    pub size: NonZeroUsize,
    pub pick: Pick,
}

impl RaceRequest {
    pub const USUAL_SIZE: NonZeroUsize = NonZeroUsize::new(3).unwrap();

    pub fn new(entrants: Vec<Nominee>, pick: Pick) -> Self {
        Self { entrants, size: Self::USUAL_SIZE, pick }
    }
}

/// An agent named for a race, with or without its runner.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Nominee {
    pub agent: String,
    pub runner: Option<RunnerId>,
}

/// A task that is ready to start. Nothing has been stored or spent yet.
#[derive(Debug)]
pub struct Prepared {
    pub spec: TaskSpec,
    /// What was chosen on the user's behalf, and what they should beware of.
    pub notes: Vec<Event>,
    pub(crate) lineup: Lineup,
}

impl Engine {
    /// Takes a task to a result or to a reason why there is none. Both are `Ok`.
    pub async fn run(&self, request: Request, watch: &Watch) -> Result<Task, Error> {
        // Ids are not drawn from the seed, or a repeated seed would repeat them.
        let id = TaskId::random(&mut rand::rng());
        let prepared = watch.unless_stopped(Box::pin(self.prepare(request))).await?;
        Box::pin(self.wind_down(self.start(id, prepared, watch).await?, watch)).await
    }

    /// Stores a task and works on it: on its base or, if it has none yet, on the project as it is.
    pub(crate) async fn start(&self, id: TaskId, prepared: Prepared, watch: &Watch) -> Result<Task, Error> {
        let Prepared { mut spec, mut notes, lineup } = prepared;
        let (board, repo) = (self.board().await?, &self.project.repo);
        let tenure = Tenure::acquire(self, id, None).await?;
        let started = async {
            if spec.base.checkout.is_empty() {
                let has_guests = spec.teams.iter().any(Charter::has_guests);
                spec.base = self.base_for(has_guests.then_some("team"), &tenure.task, &mut notes).await?;
            } else {
                repo.keep(&tenure.task, &spec.base).await?;
            }
            board.start(&tenure.task, &spec, &self.runs()).await
        };
        match started.await {
            Ok(lease) => {
                let assignment = Assignment::Attempt(lineup);
                self.work_on_own(Engagement { tenure, lease, spec, assignment, notes, posted: None }, watch)
                    .await
            }
            Err(error) => tenure.fail(error).await,
        }
    }

    /// Checks a request and decides who would get it. It calls no runner.
    pub async fn prepare(&self, request: Request) -> Result<Prepared, Error> {
        self.prepare_for(request, None).await
    }

    /// As [`Engine::prepare`], with `given` in place of the roster's agents.
    pub(crate) async fn prepare_for(
        &self,
        mut request: Request,
        given: Option<Lineup>,
    ) -> Result<Prepared, Error> {
        if request.purpose != Purpose::Work {
            (request.checks, request.setup) = (Some(Vec::new()), Some(String::new()));
        }
        check_text(&request.text)?;
        check_briefing(&request.briefing)?;
        self.check_project()?;
        let config = &self.project.config;
        let mut notes = Vec::new();
        let effort = request.effort.unwrap_or(config.learning.effort);
        let teams = self.charters(request.teams, &request.text, &mut notes).await?;
        let most = if teams.is_empty() { NonZeroU32::MAX } else { TEAM_ATTEMPTS };
        let attempts = self.usual_attempts(effort, request.race.is_some()).min(most);
        let limits = Limits { attempts, ..Limits::default().with(config.limits) };
        let mut spec = TaskSpec {
            text: request.text,
            agent: request
                .agent
                .map(|agent| self.named_agent(&agent))
                .transpose()?
                .map(|agent| agent.id.clone()),
            runner: request.runner,
            teams,
            purpose: request.purpose,
            position: self.position_for(request.position.as_deref(), &request.labels, &mut notes)?,
            labels: request.labels,
            topic: Some(self.topic(request.topic).await?),
            written_by: request.written_by,
            checks: request.checks.clone().unwrap_or_default(),
            allow_edit: [request.allow_edit, config.protect.allow_edit.clone()].concat(),
            effort,
            attempts_given: request.limits.attempts.is_some(),
            limits: limits.with(request.limits),
            protect: request.protect,
            inputs: request.inputs,
            bounty: request.bounty,
            base: request.base.unwrap_or_else(|| Base { dir: self.project.subfolder(), ..Base::default() }),
            part_of: request.part_of,
            briefing: request.briefing,
            ..TaskSpec::default()
        };
        if spec.part_of.is_some() {
            spec.protect.extend(agent_settings());
        }
        self.set_rubric(&mut spec, request.rubric.unwrap_or_default());
        request.review.map_or(Ok(()), |review| review.add_to(&mut spec))?;
        if spec.rubric.gates {
            let Rubric { name, pass_mark, .. } = &spec.rubric;
            notes.push(Event::Notice { text: format!("work must score {pass_mark} on the rubric `{name}`") });
        }
        if let Some(broken) = self.broken_files(self.roster()?) {
            notes.push(Event::Warning { text: format!("{broken}; see `callboard agents check`") });
        }

        let lineup = match (given, request.race) {
            (Some(lineup), _) => lineup,
            (None, Some(race)) => {
                let lineup = self.race_lineup(&spec, &race, &mut notes).await?;
                spec.race = Some(Race { entrants: lineup.entrants(), pick: race.pick });
                lineup
            }
            (None, None) => self.lineup(&spec, &mut notes).await?,
        };
        self.add_defaults(&mut spec, request.checks.is_none(), request.setup, &lineup, &mut notes)?;
        self.check_judging(&spec)?;
        if let Some(spent) = spec.limits.exhausted(callboard_core::Usage::default()) {
            return Err(Problem::new(format!("nothing can run: {spent}"))
                .hint("a limit of 0 allows nothing; give a larger one")
                .into());
        }
        Ok(Prepared { spec, notes, lineup })
    }

    /// The entrant that `name` stands for, as `AGENT` or `AGENT@RUNNER`.
    pub fn nominee(&self, name: &str) -> Nominee {
        match name.rsplit_once('@') {
            // An agent's own name may hold an `@`.
            Some((agent, runner)) if !self.roster().is_ok_and(|roster| roster.get(name).is_ok()) => {
                Nominee { agent: agent.into(), runner: Some(runner.into()) }
            }
            _ => Nominee { agent: name.into(), runner: None },
        }
    }

    /// The limit on attempts for a task that was given none.
    pub(crate) fn usual_attempts(&self, effort: Effort, is_race: bool) -> NonZeroU32 {
        if is_race {
            NonZeroU32::MIN
        } else {
            self.project.config.limits.attempts.unwrap_or(effort.attempts())
        }
    }

    /// The config's check of that name, or else a check that runs `text` as a command.
    pub fn resolve_check(&self, text: &str) -> Result<Check, Problem> {
        let config = &self.project.config;
        if let Some(entry) = config.checks.get(text) {
            let check = entry.to_check(text, &self.project.root);
            return check.map_err(|problem| problem.at(config.locate(&["checks", text])));
        }
        // Run as a command, a mistyped name would fail every attempt, and count against each agent.
        let is_word = !text.contains(char::is_whitespace);
        match config.checks.keys().find(|name| is_word && is_slip(text, name)) {
            Some(name) => Err(Problem::new(format!("the config has no check `{text}`"))
                .hint(format!("did you mean `{name}`? For a program of that name, write `env {text}`"))),
            None => Ok(Check::run(text)),
        }
    }

    /// The config's set-up command, or else the project's usual one. An empty one turns set-up off.
    pub(crate) fn default_setup(&self) -> Option<String> {
        let setup = self
            .project
            .config
            .workspace
            .setup
            .clone()
            .or_else(|| self.project.usual(&self.options.env).setup);
        setup.filter(|command| !command.trim().is_empty())
    }

    /// The config's default checks or, if it has no checks at all, the project's usual test command.
    pub(crate) fn default_checks(&self) -> Result<Vec<Check>, Problem> {
        let entries = &self.project.config.checks;
        if entries.is_empty() {
            return Ok(self.project.usual(&self.options.env).check.map(Check::run).into_iter().collect());
        }
        entries
            .iter()
            .filter(|(_, entry)| entry.is_default())
            .map(|(name, _)| self.resolve_check(name))
            .collect()
    }

    fn add_defaults(
        &self,
        spec: &mut TaskSpec,
        default_checks: bool,
        setup: Option<String>,
        lineup: &Lineup,
        notes: &mut Vec<Event>,
    ) -> Result<(), Problem> {
        let config = &self.project.config;
        if default_checks {
            spec.checks = self.default_checks()?;
            // The usual tests say nothing about work that cannot change the project. A configured check
            // may well read the answer.
            spec.checks.retain(|_| lineup.can_edit() || !config.checks.is_empty());
            if let (true, Some(check)) = (config.checks.is_empty(), spec.checks.first()) {
                notes.push(Event::Notice {
                    text: format!("checking with `{}`, this project's usual test command", check.name),
                });
            }
        }
        if spec.checks.is_empty() && spec.part_of.is_none() {
            notes.push(Event::Warning {
                text: "there is no check, so the result will be unverified; add one with --check".into(),
            });
        }
        let setup = setup.or_else(|| {
            let default = self.default_setup();
            if config.workspace.setup.is_some() {
                return default;
            }
            let usual = default.filter(|_| lineup.can_edit() || !spec.checks.is_empty())?;
            notes.push(Event::Notice {
                text: format!("setting up with `{usual}`, as is usual for this project"),
            });
            Some(usual)
        });
        spec.setup = setup.filter(|command| !command.trim().is_empty());
        Ok(())
    }

    /// The position that is named, or else the one that the config gives one of the task's labels.
    fn position_for(
        &self,
        named: Option<&str>,
        labels: &[String],
        notes: &mut Vec<Event>,
    ) -> Result<Option<String>, Problem> {
        let (roster, positions) = (self.roster()?, self.roster()?.positions());
        let named = named.map(|name| positions.canonical(name));
        let is_held = roster.agents().iter().any(|agent| agent.position == named);
        if let Some(name) = named.as_ref().filter(|name| !is_held && positions.resolve(name).is_none()) {
            let known = positions.all().iter().map(|position| position.name.as_str());
            let problem = Problem::new(format!("there is no position `{name}`")).suggest(name, known);
            notes.push(Event::Warning { text: problem.with_hint() });
        }
        Ok(named.or_else(|| {
            let (label, position) = positions.for_labels(labels.iter().map(String::as_str))?;
            notes.push(Event::Notice {
                text: format!("the label `{label}` asks for the position `{position}`"),
            });
            Some(position)
        }))
    }

    pub(crate) fn check_project(&self) -> Result<(), Problem> {
        let top = self.project.repo.top();
        let is_home = self
            .options
            .env
            .home()
            .and_then(|home| home.canonicalize().ok())
            .is_some_and(|home| home.starts_with(top));
        if is_home && self.project.branches_kept_at().is_some() && !self.project.config_file().exists() {
            return Err(Problem::new(format!(
                "{} is not a project, and every file in it would be copied",
                top.display()
            ))
            .hint("run Callboard in the project's folder, or give that with -C"));
        }
        Ok(())
    }
}
