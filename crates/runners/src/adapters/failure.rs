//! Why a runner gave no result, sorted by what can be done about it.

use std::sync::LazyLock;

use callboard_core::text::excerpt;
use jiff::{Timestamp, ZonedDateTime};
use regex::Regex;

use super::reset;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure {
    SignedOut(String),
    RateLimited {
        reset: Option<Timestamp>,
        message: String,
    },
    /// Trying again would not help: a missing program, an unknown model or flag, no credit, no endpoint.
    Unusable(String),
    /// The CLI's own cap was reached.
    OverBudget(String),
    Crashed(String),
}

fn pattern(source: &str) -> Regex {
    Regex::new(&format!("(?i){source}")).expect("the patterns in this file are valid")
}

static STATUS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?:status(?:code)?|api error)[ :="\\]+([45]\d\d)\b"#));
static NO_CREDIT: LazyLock<Regex> = LazyLock::new(|| {
    pattern("credit balance|insufficient[_ ](quota|credits|balance)|quota exceeded\\. check your plan")
});
static SIGNED_OUT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "not (logged|signed) in|run /login|(log|sign) ?in again|authentication_failed|\
         (invalid|incorrect)[_ ]api[_ ]key|api key (not valid|is missing)|missing environment variable",
    )
});
static RATE_LIMITED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"rate[_ ]limit|usage limit|hit your \w* ?limit|too many requests|resource_exhausted|exhausted your|current quota",
    )
});
static UNUSABLE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "(unknown|unrecognized|unexpected) (option|argument|feature)|model ?_?not ?_?found|\
         connection ?refused|econnrefused|cannot connect to api|cannot be reached|\
         connection failed: error sending|fetch failed sending|show help",
    )
});

impl Failure {
    /// Sorts a model's or a CLI's error by its HTTP status, where there is one, and by its words.
    pub(super) fn classify(status: Option<u16>, message: &str, now: &ZonedDateTime) -> Self {
        let message = excerpt(message.trim(), 1000);
        match status.or_else(|| STATUS.captures(&message)?[1].parse().ok()) {
            _ if NO_CREDIT.is_match(&message) => Self::Unusable(message),
            Some(401) => Self::SignedOut(message),
            Some(429) => Self::RateLimited { reset: reset::in_message(&message, now), message },
            _ if SIGNED_OUT.is_match(&message) => Self::SignedOut(message),
            _ if RATE_LIMITED.is_match(&message) => Self::classify(Some(429), &message, now),
            Some(400 | 402..=405 | 413 | 422) => Self::Unusable(message),
            _ if UNUSABLE.is_match(&message) => Self::Unusable(message),
            _ => Self::Crashed(message),
        }
    }

    /// Sets the time at which a rate limit ends, if that came separately from its message, as in a header.
    pub(super) fn resetting_at(self, announced: Option<Timestamp>) -> Self {
        match self {
            Self::RateLimited { reset, message } => Self::RateLimited { reset: announced.or(reset), message },
            other => other,
        }
    }

    pub fn message(&self) -> &str {
        match self {
            Self::SignedOut(message)
            | Self::RateLimited { message, .. }
            | Self::Unusable(message)
            | Self::OverBudget(message)
            | Self::Crashed(message) => message,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_are_sorted_by_status_and_words() {
        let now = Timestamp::UNIX_EPOCH.in_tz("UTC").unwrap();
        for (status, message, expected) in [
            (Some(401), "no", "SignedOut"),
            (None, "unexpected status 401 Unauthorized", "SignedOut"),
            (Some(400), "API key not valid", "SignedOut"),
            (None, "exceeded retry limit, last status: 429", "RateLimited"),
            (None, "You’ve hit your usage limit", "RateLimited"),
            (Some(429), "insufficient_quota: add credit", "Unusable"),
            (Some(404), "no such model", "Unusable"),
            (None, "error: unknown option '--fast'", "Unusable"),
            (Some(500), "oops", "Crashed"),
            (None, "panic at src/main.rs:401:429", "Crashed"),
        ] {
            let failure = format!("{:?}", Failure::classify(status, message, &now));
            assert!(failure.starts_with(expected), "{failure}");
        }
    }
}
