//! The connections that a process keeps open, and the one kind of pooler in front of the server that cannot work.

use std::sync::Arc;

use deadpool::managed::{Manager, Metrics, RecycleError, RecycleResult};
use tokio_postgres::{Client, SimpleQueryMessage};

use super::address::Address;
use super::session::Session;
use crate::Error;

pub(super) type Pool = deadpool::managed::Pool<Address>;

impl Manager for Address {
    type Type = Arc<Session>;
    type Error = Error;

    async fn create(&self) -> Result<Arc<Session>, Error> {
        Session::open(self).await.map(Arc::new)
    }

    async fn recycle(&self, session: &mut Arc<Session>, _: &Metrics) -> RecycleResult<Error> {
        if session.is_closed() { Err(RecycleError::message("it has been closed")) } else { Ok(()) }
    }
}

/// Fails if a pooler in transaction mode stands at `address`. It would leave one session's settings to other programs,
/// and lose its prepared statements and notifications.
///
/// Such a pooler either gives the next client the backend that was used last, or moves a client to another backend.
pub(super) async fn refuse_shared_sessions(address: &Address) -> Result<(), Error> {
    let (one, other) = tokio::try_join!(address.client(), address.client())?;
    let (first, again, others) = (backend(&one).await?, backend(&one).await?, backend(&other).await?);
    if first == again && first != others {
        return Ok(());
    }
    Err(Error::BadUrl(
        "it leads to a pooler in transaction mode, such as PgBouncer with `pool_mode = transaction`, and Callboard \
         needs sessions of its own; use the pooler's session mode, or the server's own port"
            .into(),
    ))
}

/// A simple query needs no prepared statement, so it works through any pooler.
async fn backend(client: &Client) -> Result<Option<String>, Error> {
    let answers = client.simple_query("SELECT pg_backend_pid()").await?;
    Ok(answers.iter().find_map(|answer| match answer {
        SimpleQueryMessage::Row(row) => row.get(0).map(str::to_owned),
        _ => None,
    }))
}
