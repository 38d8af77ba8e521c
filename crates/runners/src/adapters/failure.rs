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
    /// The connection to the model dropped, and did not come back while it was waited for.
    Disconnected(String),
    /// The CLI's own cap was reached.
    OverBudget(String),
    Crashed(String),
}

fn pattern(source: &str) -> Regex {
    Regex::new(&format!("(?i){source}")).expect("the patterns in this file are valid")
}

static STATUS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?:status(?:code)?|api error)[ :="\\]+([45]\d\d)\b"#));

pub(super) const GOOGLE_ACCOUNT_ADVICE: &str =
    "set GEMINI_API_KEY and choose it with /auth in `gemini`, or sign in with a Code Assist licence";

/// The ways in which a vendor turns an account away, each with what the user can do about it.
static REFUSALS: LazyLock<[(Regex, &str); 5]> = LazyLock::new(|| {
    [
        (
            "credit balance|insufficient[_ ](quota|credits|balance)|quota exceeded\\. check your plan|billing[_ ]error|\
             out of (usage credits|credits|extra usage)",
            "add credit to the account, or use another runner",
        ),
        (
            r"spend(ing)? (cap|limit)|reached your specified[\w\s-]*usage limits",
            "raise the account's spending limit, or use another runner",
        ),
        (
            "IneligibleTierError|(no longer supported|not eligible) for gemini code assist|lack a gemini code assist",
            GOOGLE_ACCOUNT_ADVICE,
        ),
        (
            "to use codex with your chatgpt plan|seat type doesn.t include|account is on hold",
            "sign in with an account whose plan includes it, or use another runner",
        ),
        (
            "model is at capacity|no capacity available|model_capacity_ex|repeated 529",
            "try again later, or choose another model",
        ),
    ]
    .map(|(words, advice)| (pattern(words), advice))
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
    pattern("(unknown|unrecognized|unexpected) (option|argument|feature)|model ?_?not ?_?found|show help")
});
/// No connection was made. That is a wrong address, unless earlier calls got through.
static UNREACHABLE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "connection ?refused|econnrefused|enotfound|eai_again|e(net|host)unreach|(cannot|unable to) connect to api|\
         cannot be reached|error sending request|fetch failed|waiting for network|api error: connection error",
    )
});
static DROPPED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "econnreset|etimedout|socket hang up|socket connection was closed|connection (reset|lost|dropped)|\
         stream disconnected before completion: (stream closed|transport error|idle timeout|websocket closed)",
    )
});

impl Failure {
    /// Sorts a model's or a CLI's error by its HTTP status, where there is one, and by its words.
    pub(super) fn classify(status: Option<u16>, message: &str, now: &ZonedDateTime) -> Self {
        let message = excerpt(message.trim(), 1000);
        if let Some((_, advice)) = REFUSALS.iter().find(|(words, _)| words.is_match(&message)) {
            return Self::Unusable(format!("{}; {advice}", message.trim_end_matches('.')));
        }
        match status.or_else(|| STATUS.captures(&message)?[1].parse().ok()) {
            Some(401) => Self::SignedOut(message),
            Some(429) => Self::RateLimited { reset: reset::in_message(&message, now), message },
            _ if SIGNED_OUT.is_match(&message) => Self::SignedOut(message),
            _ if RATE_LIMITED.is_match(&message) => Self::classify(Some(429), &message, now),
            Some(400 | 402..=405 | 413 | 422) => Self::Unusable(message),
            _ if UNUSABLE.is_match(&message) => Self::Unusable(message),
            _ if UNREACHABLE.is_match(&message) => Self::Unusable(message),
            None if DROPPED.is_match(&message) => Self::Disconnected(message),
            _ => Self::Crashed(message),
        }
    }

    /// Whether the vendor has turned the account away, so that no retry can help.
    pub(super) fn is_refusal(&self) -> bool {
        matches!(self, Self::Unusable(message) if REFUSALS.iter().any(|(words, _)| words.is_match(message)))
    }

    pub(super) fn is_unreachable(&self) -> bool {
        matches!(self, Self::Unusable(message) if UNREACHABLE.is_match(message)) && !self.is_refusal()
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
            | Self::Disconnected(message)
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

    /// Codex's and Claude's words are among the strings of their programs. Google's server sends Gemini's, which are
    /// quoted from a user's report of that version.
    #[test]
    fn an_account_that_is_turned_away_is_unusable_whatever_the_status_and_is_told_what_to_do() {
        let now = Timestamp::UNIX_EPOCH.in_tz("UTC").unwrap();
        for (version, message, advice) in [
            ("Codex 0.177.3", "Your workspace is out of credits. Add credits to continue.", "; add credit"),
            ("Codex 0.177.3", "Quota exceeded. Check your plan and billing details.", "; add credit"),
            ("Codex 0.177.3", "You hit your spend cap set in your workspace.", "; raise"),
            ("Codex 0.177.3", "To use Codex with your ChatGPT plan, upgrade to Plus", "; sign in"),
            ("Codex 0.177.3", "Selected model is at capacity. Please try a different model.", "; try again"),
            (
                "Claude 2.1.358",
                "You're out of usage credits. Run /usage-credits to keep using",
                "; add credit",
            ),
            ("Claude 2.1.358", "You're out of extra usage", "; add credit"),
            ("Claude 2.1.358", "You've hit your monthly spend limit", "; raise"),
            ("Claude 2.1.358", "Your seat type doesn't include usage credits", "; sign in"),
            ("Claude 2.1.358", "Your account is on hold and can't use Claude Code.", "; sign in"),
            ("Claude 2.1.358", "Repeated 529 Overloaded errors", "; try again"),
            (
                "Gemini 0.58.0",
                "This client is no longer supported for Gemini Code Assist for individuals.",
                "; set",
            ),
        ] {
            for status in [None, Some(403), Some(429)] {
                let failure = Failure::classify(status, message, &now);
                assert!(failure.is_refusal() && failure.message().contains(advice), "{version}: {failure:?}");
            }
        }
    }
}
