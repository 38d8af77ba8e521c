//! The runners that are rate-limited. That is a fact about this machine, so it is in the local store on any board.

use std::time::Duration;

use callboard_core::runner::Hold;
use callboard_core::text::headline;
use callboard_core::{Error, RunnerId};
use jiff::Timestamp;

use super::Connection;

impl Connection {
    /// Gives a rate-limited runner no work until `reset`, or for a while if it named none.
    pub async fn hold(
        &self,
        runner: &RunnerId,
        reset: Option<Timestamp>,
        message: &str,
    ) -> Result<(), Error> {
        const DEFAULT_HOLD: Duration = Duration::from_secs(5 * 60);
        let until = reset.unwrap_or_else(|| self.now() + DEFAULT_HOLD);
        Ok(self
            .store()
            .await?
            .hold(&Hold { runner: runner.clone(), until, reason: headline(message, 300) })
            .await?)
    }

    pub async fn holds(&self) -> Result<Vec<Hold>, Error> {
        let Some(store) = self.existing_store().await? else { return Ok(Vec::new()) };
        Ok(store.holds(self.now()).await?)
    }

    pub async fn is_held(&self, runner: &RunnerId) -> Result<bool, Error> {
        Ok(self.holds().await?.iter().any(|hold| hold.runner == *runner))
    }

    /// Lets rate-limited runners take work again now.
    pub async fn clear_holds(&self) -> Result<(), Error> {
        match self.existing_store().await? {
            Some(store) => Ok(store.clear_holds().await?),
            None => Ok(()),
        }
    }
}
