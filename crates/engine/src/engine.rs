//! The handle on one project, and what it opens when first needed.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use callboard_core::{Event, Problem, Runner, RunnerId, TaskId};
use callboard_roster::config::SandboxMode;
use callboard_roster::{Roster, Sources};
use callboard_runners::process::Spawner;
use callboard_runners::sandbox::Sandbox;
use callboard_runners::{Env, adapters};
use callboard_store::Store;
use jiff::Timestamp;
use rand::SeedableRng;
use rand::rngs::StdRng;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use crate::connection::Connection;
use crate::encoder::Encoders;
use crate::job::Guest;
use crate::usher::Usher;
use crate::{AgentFront, Budget, Error, Project, Server};

pub type Clock = Arc<dyn Fn() -> Timestamp + Send + Sync>;

/// All that the engine knows of the world outside the project.
#[derive(Clone)]
#[non_exhaustive]
pub struct Options {
    /// Any folder in the project.
    pub dir: PathBuf,
    pub env: Env,
    /// `None`: the project's own board.
    pub server: Option<Server>,
    /// An executable that calls [`supervise_if_asked`](crate::supervise_if_asked).
    pub supervisor: PathBuf,
    pub clock: Clock,
    /// The same seed, roster and history give the same choices. `None`: a random one.
    pub seed: Option<u64>,
}

impl Options {
    /// This process's environment and executable, the system's clock and a random seed.
    pub fn from_process(dir: impl Into<PathBuf>) -> Result<Self, Error> {
        let supervisor = std::env::current_exe().map_err(Error::io("find", "this executable".as_ref()))?;
        let env = Env::current();
        Ok(Self {
            dir: dir.into(),
            server: Server::from_env(&env),
            env,
            supervisor,
            clock: Arc::new(Timestamp::now),
            seed: None,
        })
    }
}

pub(crate) type Listener = dyn Fn(&TaskId, &Event) + Send + Sync;

/// A caller's hold on work in progress: it hears events, and can cancel.
#[derive(Clone)]
pub struct Watch {
    pub(crate) listener: Arc<Listener>,
    pub stop: CancellationToken,
    /// Set if the caller makes the attempts itself.
    pub(crate) guest: Option<Guest>,
    /// The budget of the task's subtasks in this process, which is the task's own.
    pub(crate) delegated: Option<Budget>,
    /// Every task under it counts towards these.
    pub(crate) budgets: Vec<Budget>,
}

impl Watch {
    pub fn new(listener: impl Fn(&TaskId, &Event) + Send + Sync + 'static) -> Self {
        Self {
            listener: Arc::new(listener),
            stop: CancellationToken::new(),
            budgets: Vec::new(),
            guest: None,
            delegated: None,
        }
    }

    /// A hold on a part of the work, which can be stopped by itself and also stops when this one does.
    #[must_use]
    pub fn child(&self) -> Self {
        Self { stop: self.stop.child_token(), ..self.clone() }
    }

    /// A copy that reports each event as `retell` puts it, or not at all.
    pub(crate) fn retelling(&self, retell: impl Fn(&Event) -> Option<Event> + Send + Sync + 'static) -> Self {
        let listener = self.listener.clone();
        let retold =
            move |task: &TaskId, event: &Event| retell(event).iter().for_each(|event| listener(task, event));
        Self { listener: Arc::new(retold), ..self.clone() }
    }

    pub(crate) fn tell(&self, task: &TaskId, event: &Event) {
        (self.listener)(task, event);
    }
}

impl Default for Watch {
    fn default() -> Self {
        Self::new(|_, _| {})
    }
}

/// How programs are started here, and why there is no sandbox if that was not the user's choice.
pub(crate) struct Confinement {
    pub spawner: Spawner,
    pub lack: Option<String>,
}

pub struct Engine {
    pub(crate) project: Project,
    pub(crate) options: Options,
    pub(crate) encoders: Encoders,
    pub(crate) usher: Usher,
    rng: Mutex<StdRng>,
    pub(crate) store: OnceCell<Store>,
    pub(crate) connection: OnceCell<Connection>,
    pub(crate) board_lock: OnceLock<std::fs::File>,
    pub(crate) board_routing: Arc<OnceLock<callboard_routing::Options>>,
    pub(crate) agent_front: Option<AgentFront>,
    confinement: OnceCell<Confinement>,
    roster: OnceLock<Result<Roster, Problem>>,
    runners: OnceLock<Vec<(RunnerId, Runner)>>,
}

impl Engine {
    /// Finds the project and reads its config. It finishes or undoes an `apply` that was killed, and moves a history that
    /// an earlier version kept in the project. Nothing else is written until there is something to record.
    pub async fn open(options: Options) -> Result<Self, Error> {
        let mut engine = Self {
            project: Project::find(&options.dir, &options.env).await?,
            rng: Mutex::new(StdRng::seed_from_u64(options.seed.unwrap_or_else(rand::random))),
            options,
            encoders: Encoders::default(),
            usher: Usher::default(),
            store: OnceCell::new(),
            connection: OnceCell::new(),
            board_lock: OnceLock::new(),
            board_routing: Arc::default(),
            agent_front: None,
            confinement: OnceCell::new(),
            roster: OnceLock::new(),
            runners: OnceLock::new(),
        };
        let resumed = engine.resume_apply();
        let resumed = resumed.unwrap_or_else(|error| {
            Some(format!("an `apply` was cut short, and cannot be undone yet: {error}"))
        });
        engine.project.notes.extend(resumed);
        engine.fetch_missing_cards().await;
        Ok(engine)
    }

    /// An engine for the config and the agent files as they are now. It shares this one's models and database,
    /// so only this one is to be closed.
    pub async fn reload(&self) -> Result<Self, Error> {
        Ok(Self {
            encoders: self.encoders.clone(),
            store: self.store.clone(),
            board_routing: self.board_routing.clone(),
            agent_front: self.agent_front.clone(),
            ..Self::open(self.options.clone()).await?
        })
    }

    pub async fn close(&self) {
        if let Some(store) = self.store.get() {
            store.close().await;
        }
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    pub fn project(&self) -> &Project {
        &self.project
    }

    #[doc(hidden)]
    pub fn roster(&self) -> Result<&Roster, Problem> {
        self.roster.get_or_init(|| self.load_roster(Vec::new())).as_ref().map_err(Problem::clone)
    }

    /// The agents in these files and folders in place of all others, or the project's if there are none.
    #[doc(hidden)]
    pub fn load_roster(&self, only: Vec<PathBuf>) -> Result<Roster, Problem> {
        Roster::load(&self.project.config, &self.sources(only))
    }

    pub(crate) fn sources(&self, only: Vec<PathBuf>) -> Sources {
        let env = &self.options.env;
        Sources {
            project: self.project.root.clone(),
            home: env.home(),
            config_home: env.folder("XDG_CONFIG_HOME", ".config"),
            only,
            cards: self.card_files(),
        }
    }

    /// The configured runners in the order written or, if there are none, the vendors' CLIs on PATH.
    #[doc(hidden)]
    pub fn runners(&self) -> &[(RunnerId, Runner)] {
        self.runners.get_or_init(|| match &self.project.config.runners {
            configured if configured.is_empty() => adapters::detect(&self.options.env),
            configured => configured.clone().into_iter().collect(),
        })
    }

    pub(crate) fn runner(&self, id: &RunnerId) -> Result<&Runner, Problem> {
        let found = self.runners().iter().find(|(name, _)| name == id);
        found.map(|(_, runner)| runner).ok_or_else(|| {
            Problem::new(format!("there is no runner `{id}`"))
                .suggest(id.as_str(), self.runners().iter().map(|(name, _)| name.as_str()))
        })
    }

    pub fn now(&self) -> Timestamp {
        (self.options.clock)()
    }

    /// The seed that it was opened with, if one was given.
    pub fn seed(&self) -> Option<u64> {
        self.options.seed
    }

    pub(crate) fn with_rng<T>(&self, draw: impl FnOnce(&mut StdRng) -> T) -> T {
        draw(&mut self.rng.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub(crate) async fn confinement(&self) -> Result<&Confinement, Error> {
        self.confinement.get_or_try_init(|| self.confine()).await
    }

    async fn confine(&self) -> Result<Confinement, Error> {
        let (settings, env) = (&self.project.config.sandbox, &self.options.env);
        let found = match settings.mode {
            SandboxMode::Off => None,
            SandboxMode::Auto | SandboxMode::Required => Some(Sandbox::probe(env, &self.project.work).await),
        };
        let lack = found.as_ref().and_then(|found| found.as_ref().err()).cloned();
        if let (SandboxMode::Required, Some(lack)) = (settings.mode, &lack) {
            let problem = Problem::new(format!("the sandbox is required, and {lack}"));
            return Err(problem
                .at(self.project.config.locate(&["sandbox", "mode"]))
                .hint("install the package `bubblewrap`")
                .into());
        }
        let expand = |paths: &[PathBuf]| paths.iter().map(|path| self.project.expand(env, path)).collect();
        let sandbox = found.and_then(Result::ok).map(|mut sandbox| {
            sandbox.network = settings.network;
            (sandbox.read, sandbox.write) = (expand(&settings.read), expand(&settings.write));
            // The history, and the workspaces of other attempts.
            sandbox.hide =
                vec![self.project.state.hidden.clone(), self.project.state(), self.project.work.clone()];
            sandbox
        });
        let spawner = Spawner {
            supervisor: self.options.supervisor.clone(),
            env: env.clone(),
            pass_env: settings.pass_env.clone(),
            sandbox,
        };
        Ok(Confinement { spawner, lack })
    }
}
