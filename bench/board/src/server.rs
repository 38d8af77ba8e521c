//! The PostgreSQL that all contenders use.

use tokio_postgres::{Client, NoTls};

use crate::Result;

/// Linux reports times in hundredths of a second.
const TICK: f64 = 0.01;

pub struct Server {
    url: String,
    pub client: Client,
}

impl Server {
    pub async fn connect(url: &str) -> Result<Self> {
        let (client, connection) = tokio_postgres::connect(url, NoTls).await?;
        tokio::spawn(connection);
        Ok(Self { url: url.to_owned(), client })
    }

    /// Makes a schema, and gives its URL.
    pub async fn schema(&self, name: &str) -> Result<String> {
        self.client.batch_execute(&format!("CREATE SCHEMA {name}")).await?;
        let joint = if self.url.contains('?') { '&' } else { '?' };
        Ok(format!("{}{joint}options=-csearch_path%3D{name}", self.url))
    }

    /// The CPU seconds so far of this process and of the server, with their children. They say more than a rate
    /// does on a busy machine.
    pub async fn cpu_seconds(&self) -> Result<(f64, f64)> {
        let backend: i32 = self.client.query_one("SELECT pg_backend_pid()", &[]).await?.get(0);
        let (postmaster, _) = parent_and_ticks(backend.into()).ok_or("the server is not on this machine")?;
        let mut total = 0;
        for entry in std::fs::read_dir("/proc")? {
            let Ok(process) = entry?.file_name().to_string_lossy().parse() else { continue };
            let Some((parent, ticks)) = parent_and_ticks(process) else { continue };
            if process == postmaster || parent == postmaster {
                total += ticks;
            }
        }
        let (_, own) = parent_and_ticks(std::process::id().into()).ok_or("there is no /proc")?;
        Ok((own as f64 * TICK, total as f64 * TICK))
    }
}

/// The ticks include those of children that have ended.
fn parent_and_ticks(process: i64) -> Option<(i64, i64)> {
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    let fields: Vec<i64> =
        stat.rsplit_once(") ")?.1.split(' ').map(|field| field.parse().unwrap_or(0)).collect();
    Some((*fields.get(1)?, fields.get(11..15)?.iter().sum()))
}
