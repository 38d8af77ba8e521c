//! Writes of one statement that arrive together share a commit, which costs PostgreSQL more than they do.

use std::sync::Arc;

use tokio::sync::{Mutex, mpsc, oneshot};
use tokio::task::JoinSet;

use super::address::Address;
use super::session::Session;
use crate::Error;
use crate::db::tx::Statement;
use crate::db::{Row, closed};

/// One group can run while the other waits for the disk.
const CONNECTIONS: usize = 2;
const MAX_GROUP: usize = 64;
/// A write that has to wait for a row must not hold up the others.
const SETTINGS: &str = "SET lock_timeout = '100ms'";

type Reply = oneshot::Sender<Result<Vec<Row>, Error>>;
type Queue = Arc<Mutex<mpsc::UnboundedReceiver<(Statement, Reply)>>>;

pub(super) struct Groups {
    queue: mpsc::UnboundedSender<(Statement, Reply)>,
}

impl Groups {
    /// The connections open when first needed, and close when `senders` is dropped or aborted.
    pub fn start(address: &Address, senders: &mut JoinSet<()>) -> Self {
        let (queue, waiting) = mpsc::unbounded_channel();
        let waiting = Arc::new(Mutex::new(waiting));
        for _ in 0..CONNECTIONS {
            senders.spawn(send_groups(address.clone(), waiting.clone()));
        }
        Self { queue }
    }

    /// Fails with [`Error::Contended`], having changed nothing, if any statement of its group was refused.
    pub async fn send(&self, statement: Statement) -> Result<Vec<Row>, Error> {
        let (reply, answer) = oneshot::channel();
        self.queue.send((statement, reply)).map_err(|_| closed())?;
        answer.await.map_err(|_| closed())?
    }
}

async fn send_groups(address: Address, waiting: Queue) {
    let (mut session, mut group) = (None, Vec::new());
    while waiting.lock().await.recv_many(&mut group, MAX_GROUP).await > 0 {
        let (statements, replies): (Vec<_>, Vec<Reply>) = group.drain(..).unzip();
        let answers: Vec<_> = match commit(&address, &mut session, statements).await {
            Ok(answers) => answers.into_iter().map(Ok).collect(),
            Err(Error::Database(cause)) => replies.iter().map(|_| Err(Error::database(&cause))).collect(),
            Err(_) => replies.iter().map(|_| Err(Error::Contended)).collect(),
        };
        for (reply, answer) in replies.into_iter().zip(answers) {
            reply.send(answer).ok();
        }
    }
}

async fn commit(
    address: &Address,
    kept: &mut Option<Session>,
    statements: Vec<Statement>,
) -> Result<Vec<Vec<Row>>, Error> {
    let session = match kept.take().filter(|session| !session.is_closed()) {
        Some(session) => session,
        None => {
            let session = Session::open(address).await?;
            session.script(SETTINGS).await?;
            session
        }
    };
    let answers = session.commit_together(statements).await;
    *kept = Some(session).filter(|_| !matches!(answers, Err(Error::Database(_))));
    answers
}
