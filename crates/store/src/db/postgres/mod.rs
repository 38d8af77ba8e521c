//! PostgreSQL: a pool of connections, which any number of servers may have at once.

mod address;
mod group;
mod listen;
mod merge;
mod session;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use callboard_core::TaskId;
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, broadcast};
use tokio::task::JoinSet;

use self::address::Address;
use self::group::Groups;
pub(super) use self::session::Session;
use super::hub::Hub;
use super::tx::{Link, Statement};
use super::{Dialect, MAKE_MIGRATIONS, Row, Tx, VERSION, args, closed, locked, upgrade};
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
    idle: Mutex<Vec<Arc<Session>>>,
    turns: Semaphore,
    groups: Groups,
    senders: Mutex<JoinSet<()>>,
    events_untold: AtomicBool,
    listener: Mutex<JoinSet<()>>,
}

impl Postgres {
    pub(super) async fn connect(url: &str) -> Result<Arc<Self>, Error> {
        let address = Address::parse(url)?;
        let session = Session::open(&address).await?;
        let begin = format!("BEGIN; SELECT pg_advisory_xact_lock({{schema_lock}}); {MAKE_MIGRATIONS}");
        session.script(&Dialect::Postgres.spell(&begin)).await?;
        let script = upgrade(Dialect::Postgres, &session.send(&[(VERSION.into(), args![])]).await?)?;
        session.script(&format!("{script} COMMIT")).await?;
        let name = "SELECT 'callboard_' || oid AS channel FROM pg_class WHERE oid = 'migrations'::regclass";
        let named = session.send(&[(name.into(), args![])]).await?;
        let mut senders = JoinSet::new();
        Ok(Arc::new(Self {
            groups: Groups::start(&address, &mut senders),
            senders: Mutex::new(senders),
            address,
            channel: named.first().ok_or_else(closed)?.get("channel")?,
            hub: Hub::new(),
            runtime: Handle::current(),
            idle: Mutex::new(vec![Arc::new(session)]),
            turns: Semaphore::new(CONNECTIONS),
            events_untold: AtomicBool::new(false),
            listener: Mutex::default(),
        }))
    }

    /// Lends a connection to `work`, in a task of its own, so that a caller who stops polling holds none.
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
            let _turn = db.turns.acquire().await.map_err(|_| closed())?;
            let idle = std::iter::from_fn(|| locked(&db.idle).pop()).find(|session| !session.is_closed());
            let session = match idle {
                Some(session) => session,
                None => Arc::new(Session::open(&db.address).await?),
            };
            let result = work(db.clone(), session.clone()).await;
            if !matches!(result, Err(Error::Database(_))) {
                locked(&db.idle).push(session);
            }
            result
        });
        task.await.map_err(Error::database)?
    }

    pub(super) async fn send(self: &Arc<Self>, statement: Statement) -> Result<Vec<Row>, Error> {
        self.with_session(|_, session| async move { session.send(&[statement]).await }).await
    }

    /// Like [`Self::send`], for a statement that writes.
    pub(super) async fn commit_one(self: &Arc<Self>, statement: Statement) -> Result<Vec<Row>, Error> {
        match self.groups.send(statement.clone()).await {
            Err(Error::Contended) => self.send(statement).await,
            answer => answer,
        }
    }

    pub(super) async fn write<T, F>(
        self: &Arc<Self>,
        work: impl FnOnce(Tx) -> F + Clone + Send + 'static,
    ) -> Result<T, Error>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, Error>> + Send,
    {
        self.with_session(|db, session| async move {
            let mut retries = 0..DEADLOCK_RETRIES;
            loop {
                let tx = Tx::new(Link::Postgres(session.clone()));
                tx.run("BEGIN", args![]);
                let work = work.clone();
                let result = match work(tx.clone()).await {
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

    /// Fails with [`Error::Contended`], having changed nothing, where only a transaction will do.
    pub(super) async fn amend_unlocked<T, F>(
        self: &Arc<Self>,
        id: TaskId,
        work: impl FnOnce(Tx, Option<Row>) -> F + Send + 'static,
    ) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>> + Send,
    {
        let select = ("SELECT *, xmin::text AS version FROM tasks WHERE id = $1".into(), args![id]);
        let row = self.send(select).await?.pop().ok_or(Error::Contended)?;
        let (version, draft) = (row.value("version")?.clone(), Tx::new(Link::Draft));
        let value = work(draft.clone(), Some(row)).await?;
        let (statements, changes) = draft.finish();
        let merged = merge::merge(statements).filter(|_| changes == [Change::Events]);
        let (sql, mut args) = merged.ok_or(Error::Contended)?;
        args.push(version);
        self.groups.send((sql, args)).await?.pop().ok_or(Error::Contended)?;
        self.committed(changes);
        Ok(value)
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

    /// Transactions that notify commit one at a time, and nearly all have events. So those are told afterwards.
    pub(super) fn committed(self: &Arc<Self>, changes: Vec<Change>) {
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
            // The events are safe either way, and the next notification makes up for this one.
            self.send(notification).await.ok();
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
        let _all = self.turns.acquire_many(CONNECTIONS as u32).await;
        self.turns.close();
        locked(&self.listener).abort_all();
        locked(&self.senders).abort_all();
        locked(&self.idle).clear();
    }
}
