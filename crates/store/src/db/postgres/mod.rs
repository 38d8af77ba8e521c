//! PostgreSQL: a pool of connections, which any number of servers may have at once.

mod address;
mod listen;
mod pool;
mod session;
mod tls;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use callboard_core::log::OrLog;
use deadpool::managed::{Object, PoolError};
use tokio::runtime::Handle;
use tokio::sync::{RwLock, broadcast};
use tokio::task::JoinSet;

use self::address::Address;
use self::pool::Pool;
pub(super) use self::session::Session;
use super::hub::Hub;
use super::tx::{Link, Statement};
use super::{Dialect, MAKE_MIGRATIONS, Output, Row, Tx, VERSION, Work, args, closed, locked, upgrade};
use crate::{Change, Error};

const CONNECTIONS: usize = 10;
const DEADLOCK_RETRIES: usize = 4;
/// Other processes are told of new events at most this often.
const EVENTS_PAUSE: Duration = Duration::from_millis(20);

pub(crate) struct Postgres {
    address: Address,
    /// One for each schema, since a database's schemas share their notifications.
    channel: String,
    hub: Hub,
    runtime: Handle,
    pool: Pool,
    /// Each use of a connection holds this for reading, so that closing can wait for them all.
    in_use: RwLock<()>,
    events_untold: AtomicBool,
    listener: Mutex<JoinSet<()>>,
}

impl Postgres {
    pub(super) async fn connect(url: &str) -> Result<Arc<Self>, Error> {
        let address = Address::parse(url)?;
        pool::refuse_shared_sessions(&address).await?;
        let pool = Pool::builder(address.clone()).max_size(CONNECTIONS).build().map_err(Error::database)?;
        let session = borrow(&pool).await?;
        let begin = format!("BEGIN; SELECT pg_advisory_xact_lock({{schema_lock}}); {MAKE_MIGRATIONS}");
        session.script(&Dialect::Postgres.spell(&begin)).await?;
        let script = upgrade(Dialect::Postgres, &session.send(&[(VERSION.into(), args![])]).await?)?;
        session.script(&format!("{script} COMMIT")).await?;
        let name = "SELECT 'callboard_' || oid AS channel FROM pg_class WHERE oid = 'migrations'::regclass";
        let named = session.send(&[(name.into(), args![])]).await?;
        Ok(Arc::new(Self {
            address,
            channel: named.first().ok_or_else(closed)?.get("channel")?,
            hub: Hub::new(),
            runtime: Handle::current(),
            pool,
            in_use: RwLock::default(),
            events_untold: AtomicBool::new(false),
            listener: Mutex::default(),
        }))
    }

    /// Lends a connection to `work`. It runs in its own Tokio task, so a caller who stops polling holds no connection.
    async fn with_session<T, F>(
        self: &Arc<Self>,
        work: impl FnOnce(Arc<Self>, Arc<Session>) -> F + Send + 'static,
    ) -> Result<T, Error>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, Error>> + Send,
    {
        let db = self.clone();
        let task = self.runtime.spawn(async move {
            let _in_use = db.in_use.read().await;
            let session = borrow(&db.pool).await?;
            let result = work(db.clone(), Arc::clone(&session)).await;
            if matches!(result, Err(Error::Database(_))) {
                drop(Object::take(session));
            }
            result
        });
        task.await.map_err(Error::database)?
    }

    pub(super) async fn send(self: &Arc<Self>, statement: Statement) -> Result<Vec<Row>, Error> {
        self.with_session(|_, session| async move { session.send(&[statement]).await }).await
    }

    pub(super) async fn write(self: &Arc<Self>, work: Work) -> Result<Output, Error> {
        self.with_session(|db, session| async move {
            let mut retries = 0..DEADLOCK_RETRIES;
            loop {
                let tx = Tx::new(Link::Postgres(session.clone()));
                tx.run("BEGIN", args![]);
                let working = work(tx.clone());
                let result = match working.await {
                    Ok(value) => db.commit(&session, &tx).await.map(|()| value),
                    Err(error) => Err(error),
                };
                if result.is_ok() || matches!(result, Err(Error::Database(_))) {
                    // A connection that failed is dropped, which undoes its transaction.
                    return result;
                }
                session.script("ROLLBACK").await?;
                if !matches!(result, Err(Error::Contended)) || retries.next().is_none() {
                    return result;
                }
            }
        })
        .await
    }

    async fn commit(self: &Arc<Self>, session: &Session, tx: &Tx) -> Result<(), Error> {
        let (mut statements, changes) = tx.finish();
        for change in changes.iter().filter(|&change| *change != Change::Events) {
            statements.push(self.notification(change)?);
        }
        statements.push(("COMMIT".into(), args![]));
        session.send(&statements).await?;
        self.committed(changes);
        Ok(())
    }

    fn notification(&self, change: &Change) -> Result<Statement, Error> {
        Ok(("SELECT 1 FROM pg_notify($1, $2)".into(), args![self.channel, self.hub.message(change)?]))
    }

    /// Tells subscribers of a commit. PostgreSQL commits transactions that notify one at a time, and nearly all store
    /// events, so other processes are told of new events by a separate statement a moment later.
    fn committed(self: &Arc<Self>, changes: Vec<Change>) {
        if changes.contains(&Change::Events) && !self.events_untold.swap(true, Ordering::SeqCst) {
            let db = self.clone();
            self.runtime.spawn(async move {
                tokio::time::sleep(EVENTS_PAUSE).await;
                db.tell_of_events().await;
            });
        }
        self.hub.send(changes);
    }

    async fn tell_of_events(self: &Arc<Self>) {
        if self.events_untold.swap(false, Ordering::SeqCst)
            && let Ok(notification) = self.notification(&Change::Events)
        {
            // If this fails, other processes learn of these events with the next ones.
            self.send(notification).await.or_log("tell other processes of new events");
        }
    }

    pub(super) async fn snapshot(&self) -> Result<Tx, Error> {
        let session = Session::open(&self.address).await?;
        session
            .script("SET idle_in_transaction_session_timeout = 0; BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            .await?;
        Ok(Tx::new(Link::Postgres(Arc::new(session))))
    }

    pub(super) fn subscribe(&self) -> broadcast::Receiver<Change> {
        let changes = self.hub.subscribe();
        let mut listener = locked(&self.listener);
        if listener.is_empty() {
            let listen = listen::listen(self.address.clone(), self.channel.clone(), self.hub.clone());
            listener.spawn_on(listen, &self.runtime);
        }
        changes
    }

    pub(super) async fn close(self: &Arc<Self>) {
        self.tell_of_events().await;
        let _unused = self.in_use.write().await;
        self.pool.close();
        locked(&self.listener).abort_all();
    }
}

async fn borrow(pool: &Pool) -> Result<Object<Address>, Error> {
    pool.get().await.map_err(|error| match error {
        PoolError::Backend(error) => error,
        _ => closed(),
    })
}
