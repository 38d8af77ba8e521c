//! An agent's line to the board: a token of its own, and an address that it can reach from the sandbox.
//!
//! A shared board is reached at its server. The project's own is hidden from the sandbox, so for as long as the
//! agent runs this process serves it on a socket, which only that agent's sandbox shows.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use callboard_core::TaskId;
use callboard_runners::adapters::McpServer;
use futures_util::future::BoxFuture;
use tempfile::TempDir;
use tokio::net::UnixListener;
use tokio::task::JoinHandle;

use super::Job;
use crate::board::{SOCKET_SCHEME, Service};
use crate::{Engine, Error, TASK_VARIABLE, TOKEN_VARIABLE, URL_VARIABLE};

const PROGRAM_VARIABLE: &str = "CALLBOARD_PROGRAM";

/// Not the attempt's folder or `TMPDIR`, since a socket's whole path can have only a hundred bytes.
const SOCKETS: &str = "/tmp";

/// What a front lends the engine, so that agents at work can reach the board.
#[derive(Clone)]
pub struct AgentFront {
    /// The `callboard` executable.
    pub program: PathBuf,
    /// Serves the HTTP API, until it is dropped.
    pub serve: fn(Service, UnixListener) -> BoxFuture<'static, ()>,
}

impl Engine {
    /// Without this, agents get no MCP server, and can reach only a shared board.
    #[must_use]
    #[doc(hidden)]
    pub fn with_agent_front(mut self, front: AgentFront) -> Self {
        self.agent_front = Some(front);
        self
    }
}

#[derive(Default)]
pub(super) struct Line {
    pub env: BTreeMap<String, String>,
    /// What the sandbox has to show.
    pub paths: Vec<PathBuf>,
    pub mcp: Option<McpServer>,
    _socket: Option<Socket>,
}

/// Dropping it ends its connections and removes it.
struct Socket {
    folder: TempDir,
    serving: JoinHandle<()>,
}

impl Socket {
    const NAME: &str = "board";

    fn open(task: &TaskId, front: &AgentFront, service: &Service) -> Result<Self, Error> {
        let (mut builder, prefix) = (tempfile::Builder::new(), prefix(task, std::process::id()));
        let folder = builder.prefix(&prefix).permissions(Permissions::from_mode(0o700));
        let folder = folder.tempdir_in(SOCKETS).map_err(Error::io("write in", Path::new(SOCKETS)))?;
        let path = folder.path().join(Self::NAME);
        let listener = UnixListener::bind(&path).map_err(Error::io("listen on", &path))?;
        Ok(Self { folder, serving: tokio::spawn((front.serve)(service.clone(), listener)) })
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.serving.abort();
    }
}

fn prefix(task: &TaskId, process: u32) -> String {
    format!("callboard-line-{task}-{process}-")
}

/// Removes the sockets that `process` had open for a task when it died. One that stays does no harm.
pub(crate) fn remove_sockets(task: &TaskId, process: u32) {
    let prefix = prefix(task, process);
    for entry in fs::read_dir(SOCKETS).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(&prefix) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

impl Job<'_> {
    pub(super) async fn open_line(&self) -> Result<Line, Error> {
        let (engine, front) = (self.engine(), self.engine().agent_front.as_ref());
        let (url, socket) =
            match (&engine.options.server, front.zip(engine.connection().await?.local.as_ref())) {
                (Some(server), _) => (server.url.clone(), None),
                (None, None) => return Ok(Line::default()),
                (None, Some((front, service))) => match Socket::open(&self.desk.lease.task, front, service) {
                    Ok(socket) => {
                        let path = socket.folder.path().join(Socket::NAME);
                        (format!("{SOCKET_SCHEME}{}", path.display()), Some(socket))
                    }
                    // Most tasks need no subtask, so this is no reason to give up.
                    Err(error) => {
                        self.warn_once(format!("agents cannot reach the board: {error}")).await?;
                        return Ok(Line::default());
                    }
                },
            };
        let token = self.desk.board.attempt_token(&self.desk.lease).await?;
        let mut env = BTreeMap::from([
            (URL_VARIABLE.to_owned(), url),
            (TOKEN_VARIABLE.to_owned(), token),
            (TASK_VARIABLE.to_owned(), self.desk.lease.task.to_string()),
        ]);
        let program = front.map(|front| front.program.clone());
        let args = ["mcp", "--attempt"].map(String::from).into();
        let mcp = program.clone().map(|program| McpServer { program, args, env: env.clone() });
        env.extend(program.iter().map(|path| (PROGRAM_VARIABLE.into(), path.to_string_lossy().into_owned())));
        let paths = program.into_iter().chain(socket.as_ref().map(|socket| socket.folder.path().into()));
        Ok(Line { env, paths: paths.collect(), mcp, _socket: socket })
    }
}
