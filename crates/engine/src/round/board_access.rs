//! An agent's access to the board: a token of its own, and an address that it can reach from the sandbox.
//!
//! A shared board is reached at its server. The project's own is hidden from the sandbox, so for as long as the
//! agent runs this process serves it on a socket, which only that agent's sandbox shows.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use callboard_board::{SOCKET_SCHEME, Service};
use callboard_core::log::OrLog;
use callboard_core::{Error, TaskId};
use callboard_runners::adapters::McpServer;
use callboard_runners::process::Cell;
use callboard_runners::secrets::{LIST_VARIABLE, Secrets};
use tempfile::TempDir;
use tokio::net::UnixListener;
use tokio::task::JoinHandle;

use super::Round;
use crate::connection::{TASK_VARIABLE, TOKEN_VARIABLE, URL_VARIABLE};
use crate::launcher::AgentFront;

const PROGRAM_VARIABLE: &str = "CALLBOARD_PROGRAM";

/// Not the attempt's folder or `TMPDIR`, since a socket's whole path can have only a hundred bytes.
const SOCKETS: &str = "/tmp";

#[derive(Default)]
pub(super) struct BoardAccess {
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
            fs::remove_dir_all(entry.path()).or_log("remove a dead process's socket");
        }
    }
}

impl BoardAccess {
    /// The agent's calls will have the `secrets` masked.
    pub async fn open(round: &Round<'_>, cell: &Cell, secrets: &Secrets) -> Result<BoardAccess, Error> {
        let connection = round.services.connection;
        let front = round.services.launcher.agent_front.as_ref();
        let (url, socket) = match (&connection.server, front.zip(connection.boards().await?.local.as_ref())) {
            (Some(server), _) => (server.url.clone(), None),
            (None, None) => return Ok(BoardAccess::default()),
            (None, Some((front, service))) => match Socket::open(&round.task.id, front, service) {
                Ok(socket) => {
                    let path = socket.folder.path().join(Socket::NAME);
                    (format!("{SOCKET_SCHEME}{}", path.display()), Some(socket))
                }
                // Most tasks need no subtask, so this is no reason to give up.
                Err(error) => {
                    round.warn_once(format!("agents cannot reach the board: {error}")).await?;
                    return Ok(BoardAccess::default());
                }
            },
        };
        let token = round.writer.board.attempt_token(&round.writer.lease).await?;
        let mut env = BTreeMap::from([
            (URL_VARIABLE.to_owned(), url),
            (TOKEN_VARIABLE.to_owned(), token),
            (TASK_VARIABLE.to_owned(), round.task.id.to_string()),
        ]);
        if !secrets.is_empty() {
            let list = cell.scratch().join("secrets");
            secrets.write_list(&list)?;
            env.insert(LIST_VARIABLE.into(), list.to_string_lossy().into_owned());
        }
        let program = front.map(|front| front.program.clone());
        let args = ["mcp", "--attempt"].map(String::from).into();
        let mcp = program.clone().map(|program| McpServer { program, args, env: env.clone() });
        env.extend(program.iter().map(|path| (PROGRAM_VARIABLE.into(), path.to_string_lossy().into_owned())));
        let paths = program.into_iter().chain(socket.as_ref().map(|socket| socket.folder.path().into()));
        Ok(BoardAccess { env, paths: paths.collect(), mcp, _socket: socket })
    }
}
