//! Keeping the cards of remote agents on disk, so that routing never waits for the network.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use callboard_board::digest;
use callboard_core::log::OrLog;
use callboard_core::{Runner, RunnerId};
use callboard_runners::adapters::{self, Card, Failure};
use callboard_runners::workspace::files;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};
use jiff::Timestamp;
use tokio::time::Instant;

use super::Agents;

const LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);
/// A failed fetch is not repeated for this many times as long as it took. An agent that refused the
/// connection is tried again at once, and one that hangs slows one command in several minutes.
const REST: u32 = 100;

impl Agents {
    pub(crate) fn card_files(&self) -> BTreeMap<RunnerId, PathBuf> {
        self.remotes().map(|(id, runner)| (id.clone(), self.card_file(runner))).collect()
    }

    /// Every command does this, even one that only looks at a stranger's project, so no key is sent.
    pub(crate) async fn fetch_missing_cards(&self) {
        let missing = self.due().filter(|runner| !self.card_file(runner).exists());
        join_all(missing.map(|runner| self.fetch_card(runner, false)).collect::<Vec<_>>()).await;
    }

    /// A card that cannot be fetched stays as it was.
    ///
    /// Boxed because the HTTP client's future is deep, and the compiler would give up on the futures that hold it.
    pub(crate) fn refresh_cards(&self) -> BoxFuture<'_, ()> {
        join_all(self.due().map(|runner| self.fetch_card(runner, true)).collect::<Vec<_>>()).map(drop).boxed()
    }

    pub(crate) async fn fetch_card(&self, runner: &Runner, with_key: bool) -> Result<Card, Failure> {
        let (file, started) = (self.card_file(runner), Instant::now());
        let card = adapters::fetch_card(&self.project.env, runner, with_key).await;
        card.as_ref().map_err(Failure::message).or_log("fetch a remote agent's card");
        let unkept = |error: callboard_runners::Error| Failure::Crashed(error.to_string());
        let rest = match &card {
            Ok(card) => {
                files::replace(&file, card.listing().as_bytes()).map(|()| LIFETIME).map_err(unkept)?
            }
            // The next fetch may have the key.
            Err(Failure::SignedOut(_)) if !with_key => Duration::ZERO,
            Err(_) => started.elapsed() * REST,
        };
        let due = ((self.clock)() + rest).to_string();
        files::replace(&file.with_extension("due"), due.as_bytes()).map_err(unkept)?;
        card
    }

    fn remotes(&self) -> impl Iterator<Item = (&RunnerId, &Runner)> {
        self.project.config.runners.iter().filter(|(_, runner)| runner.remote_url().is_some())
    }

    fn due(&self) -> impl Iterator<Item = &Runner> {
        self.remotes().map(|(_, runner)| runner).filter(|runner| {
            let due = std::fs::read_to_string(self.card_file(runner).with_extension("due"));
            due.ok().and_then(|due| due.parse::<Timestamp>().ok()).is_none_or(|due| due <= (self.clock)())
        })
    }

    fn card_file(&self, runner: &Runner) -> PathBuf {
        let name = digest(runner.remote_url().unwrap_or_default());
        self.project.work.join("cards").join(format!("{}.json", &name[..12]))
    }
}
