//! Who is on the board, and whose token is whose. Only hashes of tokens are stored.

use callboard_core::MemberId;
use callboard_core::board::{Caller, Holder, Member, Role};
use callboard_core::task::Lease;
use jiff::Timestamp;

use crate::db::{Row, Tx, args};
use crate::entry::Entry;
use crate::{Error, Store, release};

fn member(row: &Row) -> Result<Member, Error> {
    Ok(Member {
        name: row.get("name")?,
        role: if row.get("admin")? { Role::Admin } else { Role::Member },
        revoked: row.get::<Option<String>>("token_hash")?.is_none(),
    })
}

/// Reads all the members, under a lock that keeps any other caller of this function waiting until the commit.
async fn lock_members(tx: &Tx) -> Result<Vec<Member>, Error> {
    // The lock is on a row of `migrations`, because a new board has no member to lock.
    tx.run("SELECT version FROM migrations WHERE version = 1 {lock}", args![]);
    tx.rows("SELECT * FROM members", args![]).await?.iter().map(member).collect()
}

impl Store {
    /// Adds a member, or brings back one who was revoked.
    pub async fn add_member(&self, name: &MemberId, role: Role, token_hash: &str) -> Result<(), Error> {
        let upsert = "INSERT INTO members (name, admin, token_hash) VALUES ($1, $2, $3)
                      ON CONFLICT (name) DO UPDATE SET admin = excluded.admin, token_hash = excluded.token_hash
                      WHERE members.token_hash IS NULL RETURNING name";
        let added = self.db.run(upsert, args![name, role == Role::Admin, token_hash]).await?;
        if added.is_empty() { Err(Error::Exists(name.clone())) } else { Ok(()) }
    }

    /// Adds a member only if there is no admin yet, and says whether it did.
    pub async fn add_first_member(
        &self,
        name: &MemberId,
        role: Role,
        token_hash: &str,
    ) -> Result<bool, Error> {
        let args = args![name, role == Role::Admin, token_hash];
        let add = move |tx| async move {
            let is_first = lock_members(&tx).await?.iter().all(|member| member.role != Role::Admin);
            if is_first {
                let insert = "INSERT INTO members (name, admin, token_hash) VALUES ($1, $2, $3)
                              ON CONFLICT (name) DO UPDATE SET admin = excluded.admin, token_hash = excluded.token_hash";
                tx.run(insert, args);
            }
            Ok(is_first)
        };
        self.db.write(add).await
    }

    /// Gives a member who is not revoked a new token in place of the old.
    pub async fn replace_token(&self, name: &MemberId, token_hash: &str) -> Result<(), Error> {
        let update =
            "UPDATE members SET token_hash = $2 WHERE name = $1 AND token_hash IS NOT NULL RETURNING name";
        let replaced = self.db.run(update, args![name, token_hash]).await?;
        if !replaced.is_empty() {
            return Ok(());
        }
        let known = self.db.row("SELECT name FROM members WHERE name = $1", args![name]).await?.is_some();
        Err(if known { Error::Revoked(name.clone()) } else { Error::NoSuchMember(name.clone()) })
    }

    /// Ends a member's token and offers, and takes back the tasks that their workers hold.
    pub async fn revoke(&self, name: &MemberId, now: Timestamp) -> Result<(), Error> {
        let name = name.clone();
        let revoke = move |tx| async move {
            let members = lock_members(&tx).await?;
            if !members.iter().any(|member| member.name == name) {
                return Err(Error::NoSuchMember(name));
            }
            let admins = members.iter().filter(|member| member.role == Role::Admin && !member.revoked);
            if admins.map(|admin| &admin.name).eq([&name]) {
                return Err(Error::LastAdmin(name));
            }
            tx.run("UPDATE members SET token_hash = NULL WHERE name = $1", args![name]);
            tx.run("DELETE FROM offers WHERE owner = $1", args![name]);
            for row in
                tx.rows("SELECT id, epoch, holder FROM tasks WHERE status = 'running'", args![]).await?
            {
                if row.json::<Holder>("holder")?.owner != name {
                    continue;
                }
                match Entry::fence(&tx, &Lease { task: row.get("id")?, epoch: row.get("epoch")? }).await {
                    Err(Error::LeaseLost(_)) => {}
                    entry => release::take_back(&tx, entry?, format!("{name} left the board"), now).await?,
                }
            }
            Ok(())
        };
        self.db.write(revoke).await
    }

    /// All the members in order of name, including those who were revoked.
    pub async fn members(&self) -> Result<Vec<Member>, Error> {
        self.db.read_all("SELECT * FROM members ORDER BY name", args![], member).await
    }

    pub async fn caller(&self, token_hash: &str) -> Result<Option<Caller>, Error> {
        if let Some(row) =
            self.db.row("SELECT * FROM members WHERE token_hash = $1", args![token_hash]).await?
        {
            return Ok(Some(Caller::Member(member(&row)?)));
        }
        let select = "SELECT task_id, epoch FROM attempt_tokens a WHERE token_hash = $1
                      AND epoch = (SELECT t.epoch FROM tasks t WHERE t.id = a.task_id AND t.expires_at IS NOT NULL)";
        let row = self.db.row(select, args![token_hash]).await?;
        row.map(|row| Ok(Caller::Attempt(Lease { task: row.get("task_id")?, epoch: row.get("epoch")? })))
            .transpose()
    }

    /// Adds a token that works for as long as the lease is current.
    pub async fn add_attempt_token(&self, lease: &Lease, token_hash: &str) -> Result<(), Error> {
        let (args, lease) = (args![token_hash, lease.task, lease.epoch], lease.clone());
        let add = move |tx| async move {
            Entry::fence(&tx, &lease).await?;
            // Tokens of ended leases are deleted here, which keeps about one for each running task.
            tx.run(
                "DELETE FROM attempt_tokens WHERE token_hash IN (
                     SELECT token_hash FROM attempt_tokens a WHERE (
                         SELECT t.expires_at FROM tasks t WHERE t.id = a.task_id AND t.epoch = a.epoch) IS NULL
                     {lock_or_skip})",
                args![],
            );
            tx.run("INSERT INTO attempt_tokens (token_hash, task_id, epoch) VALUES ($1, $2, $3)", args);
            Ok(())
        };
        self.db.write(add).await
    }
}
