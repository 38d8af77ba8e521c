//! Signing a browser in. A browser holds the secret of a visit and never a token, so signing out ends its access.

use std::time::Duration;

use callboard_core::{Error, Problem};

use super::service::{digest, new_token};
use super::{Service, Session};

pub struct Visit {
    pub session: Session,
    token_hash: String,
}

impl Visit {
    pub const LIFETIME: Duration = Duration::from_secs(30 * 24 * 3600);

    pub fn was_opened_with(&self, token: &str) -> bool {
        self.token_hash == digest(token)
    }
}

impl Service {
    /// Gives the secret of a new visit by the member whose token this is.
    ///
    /// `holder` is the user of the server's machine whose browser gets the secret, if there is one. Only they can use it.
    pub async fn open_visit(&self, token: &str, holder: Option<u32>) -> Result<String, Error> {
        self.sign_in(token).await?.member()?;
        let (secret, now) = (new_token(), self.now());
        self.store.add_visit(&visit_key(&secret, holder), &digest(token), now + Visit::LIFETIME, now).await?;
        Ok(secret)
    }

    /// Fails once the visit has ended, or its token has been replaced or revoked.
    pub async fn visit(&self, secret: &str, holder: Option<u32>) -> Result<Visit, Error> {
        let ended = || Error::Unauthorized(Problem::new("you are signed out"));
        let token_hash = self.store.visit(&visit_key(secret, holder), self.now()).await?.ok_or_else(ended)?;
        let caller = self.store.caller(&token_hash).await?.ok_or_else(ended)?;
        Ok(Visit { session: Session { service: self.clone(), caller, owns_all: false }, token_hash })
    }

    pub async fn end_visit(&self, secret: &str, holder: Option<u32>) -> Result<(), Error> {
        Ok(self.store.end_visit(&visit_key(secret, holder)).await?)
    }
}

fn visit_key(secret: &str, holder: Option<u32>) -> String {
    holder.map_or_else(|| digest(secret), |user| format!("{} {user}", digest(secret)))
}
