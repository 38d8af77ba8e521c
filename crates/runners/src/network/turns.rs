//! Taking turns on the machine's ports, for programs that cannot have a network of their own.
//!
//! Most projects' tests open no fixed port, and making them all wait would end every race. So the ports are watched. A
//! check does not start while a program of another cell listens on a fixed port, and runs again if one does so
//! meanwhile. Once a project's checks have been seen on such a port, its agents and checks hold a lock while they run.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::PathBuf;
use std::time::Duration;

use listeners::{Protocol, SocketState};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::log::OrLog;
use crate::process::{CELL_VARIABLE, Cell, Role, Spawner};
use crate::workspace::{files, lock};
use crate::{Error, platform};

/// The kernel gives out no port below this by itself.
const FIRST_RANDOM_PORT: u16 = 32768;
const PAUSE: Duration = Duration::from_millis(200);
/// How many of the random ports that a project's checks have used are remembered.
const REMEMBERED: usize = 50;

/// The files by which processes agree on turns.
#[derive(Clone, Debug)]
pub struct Turns {
    /// One for all of the user's projects. Work that an agent waits for has none, since that agent may hold it.
    pub lock: Option<PathBuf>,
    /// It lists the ports on which this project's checks have listened. The fixed ones have a `!` after them.
    pub ports_seen: PathBuf,
}

/// One agent's or check's turn, which ends when this is dropped.
pub struct Turn<'a> {
    /// `None` if the program has a network of its own.
    turns: Option<&'a Turns>,
    cell: String,
    /// Callboard may itself run in a cell, whose other programs are no rivals.
    outer_cell: Option<String>,
    held: Option<File>,
    stop: &'a CancellationToken,
}

#[derive(Default)]
struct Listening {
    /// The ports of this cell's programs, and whether each is fixed.
    own: BTreeSet<(u16, bool)>,
    rivals_port: Option<u16>,
}

impl<'a> Turn<'a> {
    /// Waits for the turn, if the project's checks are known to use a fixed port.
    pub async fn take(
        spawner: &'a Spawner,
        cell: &Cell,
        role: Role,
        stop: &'a CancellationToken,
    ) -> Result<Self, Error> {
        let shares_ports =
            spawner.sandbox.as_ref().is_none_or(|sandbox| sandbox.shares_ports(&spawner.env, role));
        let mut turn = Self {
            turns: spawner.turns.as_ref().filter(|_| shares_ports),
            cell: cell.root.to_string_lossy().into_owned(),
            outer_cell: spawner.env.get(CELL_VARIABLE).map(str::to_owned),
            held: None,
            stop,
        };
        if turn.seen().iter().any(|line| line.ends_with('!')) {
            turn.wait_for_lock().await?;
        }
        Ok(turn)
    }

    /// Does `run` when no rival listens. `None` if one did so meanwhile: the result may be that rival's, so run it again.
    pub async fn undisturbed<T>(
        &mut self,
        run: impl Future<Output = Result<T, Error>>,
    ) -> Result<Option<T>, Error> {
        if self.turns.is_none() {
            return run.await.map(Some);
        }
        while let Some(port) = self.listening().await.rivals_port.filter(|_| !self.stop.is_cancelled()) {
            tracing::info!(port, "waiting for another workspace to free a port");
            self.stop.run_until_cancelled(sleep(5 * PAUSE)).await;
        }
        let (mut run, mut noted, mut is_disturbed) = (std::pin::pin!(run), BTreeSet::new(), false);
        let result = loop {
            let watching = async {
                sleep(PAUSE).await;
                self.listening().await
            };
            let Listening { own, rivals_port } = tokio::select! {
                result = &mut run => break result?,
                listening = watching => listening,
            };
            is_disturbed |= rivals_port.is_some();
            for (port, is_fixed) in own.into_iter().filter(|(port, _)| noted.insert(*port)) {
                self.note(port, is_fixed)?;
            }
        };
        // A check that fails on a port which is taken can be over before the first look.
        is_disturbed = is_disturbed || self.listening().await.rivals_port.is_some();
        if !is_disturbed || self.stop.is_cancelled() {
            return Ok(Some(result));
        }
        self.wait_for_lock().await.map(|()| None)
    }

    fn try_lock(&mut self) -> Result<bool, Error> {
        let Some(file) = self.turns.and_then(|turns| turns.lock.as_ref()) else { return Ok(true) };
        if self.held.is_none() {
            self.held = lock::try_take(file, File::try_lock)?;
        }
        Ok(self.held.is_some())
    }

    async fn wait_for_lock(&mut self) -> Result<(), Error> {
        while !self.try_lock()? && self.stop.run_until_cancelled(sleep(PAUSE)).await.is_some() {}
        Ok(())
    }

    fn seen(&self) -> Vec<String> {
        let text = self.turns.and_then(|turns| fs::read_to_string(&turns.ports_seen).ok());
        text.unwrap_or_default().lines().map(str::to_owned).collect()
    }

    fn note(&mut self, port: u16, is_fixed: bool) -> Result<(), Error> {
        let (mut fixed, mut random): (Vec<_>, Vec<_>) =
            self.seen().into_iter().partition(|line| line.ends_with('!'));
        if is_fixed {
            fixed.retain(|line| *line != format!("{port}!"));
            fixed.push(format!("{port}!"));
            self.try_lock()?;
        } else {
            random.insert(0, port.to_string());
            random.truncate(REMEMBERED);
        }
        let lines = [fixed, random].concat().join("\n");
        self.turns.map_or(Ok(()), |turns| files::replace(&turns.ports_seen, lines.as_bytes()))
    }

    /// A port is fixed if the kernel would not have chosen it, its program's arguments name it, or it was seen before.
    async fn listening(&self) -> Listening {
        let (cell, outer_cell, seen) = (self.cell.clone(), self.outer_cell.clone(), self.seen());
        let look = move || {
            let sockets =
                listeners::get_all().or_log("list the ports in use").unwrap_or_default().into_iter();
            let sockets =
                sockets.filter(|it| it.protocol == Protocol::TCP && it.state == SocketState::Listen);
            let mut listening = Listening::default();
            for socket in sockets {
                let Some((owner, argv)) = platform::variable_and_arguments(socket.process.pid, CELL_VARIABLE)
                else {
                    continue;
                };
                let port = socket.socket.port();
                let is_fixed = port < FIRST_RANDOM_PORT
                    || seen.iter().any(|line| line.trim_end_matches('!') == port.to_string())
                    || argv.contains(&port.to_string());
                if owner == cell {
                    listening.own.insert((port, is_fixed));
                } else if is_fixed && Some(owner) != outer_cell {
                    listening.rivals_port = Some(port);
                }
            }
            listening
        };
        tokio::task::spawn_blocking(look).await.unwrap_or_default()
    }
}
