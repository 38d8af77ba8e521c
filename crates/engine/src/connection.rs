//! Which board the engine talks to, and the store that is local whichever that is.

use std::fs::{File, TryLockError};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use callboard_core::board::{Caller, Member, Role};
use callboard_core::{MemberId, Problem};
use callboard_runners::Env;
use callboard_runners::workspace::lock;
use callboard_store::Store;

use crate::board::{Board, Client, Runs, Service};
use crate::{Engine, Error};

pub const URL_VARIABLE: &str = "CALLBOARD_URL";
pub const TOKEN_VARIABLE: &str = "CALLBOARD_TOKEN";
/// Set for every program that Callboard starts.
pub const TASK_VARIABLE: &str = "CALLBOARD_TASK";

/// How long a worker keeps trying a server that does not answer, before it gives a write up.
const PATIENCE: Duration = Duration::from_secs(60);

/// A shared board's address, and a member's token for it.
#[derive(Clone)]
#[non_exhaustive]
pub struct Server {
    pub url: String,
    pub token: Option<String>,
}

impl Server {
    pub fn new(url: impl Into<String>, token: impl Into<String>) -> Self {
        Self { url: url.into(), token: Some(token.into()) }
    }

    pub fn from_env(env: &Env) -> Option<Self> {
        Some(Self {
            url: env.get(URL_VARIABLE)?.to_owned(),
            token: env.get(TOKEN_VARIABLE).map(str::to_owned),
        })
    }
}

pub(crate) struct Connection {
    /// For a person who is waiting.
    prompt: Arc<dyn Board>,
    /// For work that would be lost by giving up.
    patient: Box<dyn Board>,
    /// Set if the board is the local store, which then has no server to tend it.
    pub local: Option<Service>,
}

impl Engine {
    /// The server's board if there is one, and otherwise the project's own.
    pub async fn board(&self) -> Result<&dyn Board, Error> {
        Ok(&*self.connection().await?.prompt)
    }

    /// The same, to keep beyond a borrow of the engine.
    #[doc(hidden)]
    pub async fn board_handle(&self) -> Result<Arc<dyn Board>, Error> {
        Ok(self.connection().await?.prompt.clone())
    }

    pub(crate) async fn patient_board(&self) -> Result<&dyn Board, Error> {
        Ok(&*self.connection().await?.patient)
    }

    /// The board, unless it is local and has no history yet, so that looking leaves no files behind.
    pub(crate) async fn history(&self) -> Result<Option<&dyn Board>, Error> {
        if self.is_shared() || self.database().exists() { self.board().await.map(Some) } else { Ok(None) }
    }

    /// Whether the board is on a server.
    pub fn is_shared(&self) -> bool {
        self.options.server.is_some()
    }

    /// A board to serve: the database at `url`, or else the project's own.
    #[doc(hidden)]
    pub async fn service(&self, url: Option<&str>) -> Result<Service, Error> {
        let store = match url {
            Some(url) => Store::connect(url).await?,
            None => self.store().await?.clone(),
        };
        let routing = self.board_routing.clone();
        Ok(Service::new(
            store,
            self.options.clock.clone(),
            Arc::new(move || routing.get().cloned().unwrap_or_default()),
        )
        .listening(self.listening()))
    }

    /// Has this engine's boards route as the config says, and gives any warning. Until then they go by words alone,
    /// so that a command which only reads never loads the encoder.
    #[doc(hidden)]
    pub async fn load_board_routing(&self) -> Result<Option<Problem>, Error> {
        let (options, warning) = self.router_options(&self.scoring()?).await?;
        self.board_routing.get_or_init(|| options);
        Ok(warning)
    }

    /// Everything that uses the project's store shares this lock, and restoring a backup needs it alone.
    pub(crate) fn lock_board(
        &self,
        take: fn(&File) -> Result<(), TryLockError>,
    ) -> Result<Option<File>, Error> {
        Ok(lock::try_take(&self.project.state().join("board.lock"), take)?)
    }

    /// Who the user is on the project's own board.
    #[doc(hidden)]
    pub fn local_member(&self) -> MemberId {
        self.options
            .env
            .get("USER")
            .and_then(|name| MemberId::parse(name).ok())
            .unwrap_or_else(|| "admin".into())
    }

    /// This process, as the holder of a lease.
    pub(crate) fn runs(&self) -> Runs {
        let host = callboard_runners::host_name();
        Runs { worker: format!("{host}:{}", std::process::id()), lease: self.project.config.board.lease }
    }

    pub(crate) async fn connection(&self) -> Result<&Connection, Error> {
        self.connection.get_or_try_init(|| self.connect()).await
    }

    async fn connect(&self) -> Result<Connection, Error> {
        let Some(Server { url, token }) = &self.options.server else {
            let service = self.service(None).await?;
            self.pin_topic().await?;
            let user = Member { name: self.local_member(), role: Role::Admin, revoked: false };
            let session = service.session(Caller::Member(user));
            return Ok(Connection {
                prompt: Arc::new(session.clone()),
                patient: Box::new(session),
                local: Some(service),
            });
        };
        let token = token.as_deref().ok_or_else(|| {
            Problem::new(format!("{URL_VARIABLE} is set and {TOKEN_VARIABLE} is not"))
                .hint("an admin makes a token with `callboard member add NAME`")
        })?;
        let client = Client::new(url, token)?;
        Ok(Connection { patient: Box::new(client.patient(PATIENCE)), prompt: Arc::new(client), local: None })
    }

    pub(crate) fn database(&self) -> PathBuf {
        self.project.state().join(crate::state::DATABASE)
    }

    /// The project's own store. With a server it holds only what is this machine's, such as rate limits.
    pub(crate) async fn store(&self) -> Result<&Store, Error> {
        self.store
            .get_or_try_init(|| async {
                self.project.create_state()?;
                let lock = self.lock_board(File::try_lock_shared)?;
                let lock = lock.ok_or_else(|| Error::Refused(Problem::new("a backup is being restored")))?;
                self.board_lock.get_or_init(|| lock);
                Ok(Store::open(&self.database()).await?)
            })
            .await
    }

    pub(crate) async fn existing_store(&self) -> Result<Option<&Store>, Error> {
        if self.database().exists() { self.store().await.map(Some) } else { Ok(None) }
    }
}
