//! Lengths of time as people write them.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use jiff::{SignedDuration, SpanRelativeTo};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::openapi::{ObjectBuilder, RefOr, Schema, Type};
use utoipa::{PartialSchema, ToSchema};

/// A length of time above zero, such as `90s`, `1h 30m` or `7d`. A bare number is seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(extend("pattern" = "^[^-]*[1-9]"))]
pub struct Span(SignedDuration);

impl ToSchema for Span {}

/// The API takes the plain spellings, among them all that a span is shown as.
impl PartialSchema for Span {
    fn schema() -> RefOr<Schema> {
        const UNITS: [&str; 7] = ["d", "h", "m", "s", "ms", "µs", "ns"];
        const FRACTION: &str = r"(0|[1-9][0-9]{0,5})\.[0-9]{0,5}[1-9][hms]?";
        let spellings = UNITS.iter().enumerate().map(|(at, unit)| {
            let smaller: String =
                UNITS[at + 1..].iter().map(|unit| format!("( ?[0-9]{{1,3}}{unit})?")).collect();
            format!("|[1-9][0-9]{{0,{}}}{unit}{smaller}", if at == 0 { 5 } else { 7 })
        });
        ObjectBuilder::new()
            .schema_type(Type::String)
            .description(Some(
                "A length of time above zero, such as `90s`, `1h 30m` or `7d`. A bare number is seconds.",
            ))
            .pattern(Some(format!("^([1-9][0-9]{{0,7}}|{FRACTION}{})$", spellings.collect::<String>())))
            .examples(["90s"])
            .into()
    }
}

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a length of time above zero, such as 90s, 30m or 2h")]
pub struct BadSpan(String);

impl Span {
    pub const fn seconds(seconds: u32) -> Self {
        Self(SignedDuration::from_secs(seconds as i64))
    }

    pub const fn minutes(minutes: u32) -> Self {
        Self::seconds(minutes * 60)
    }

    pub fn duration(self) -> Duration {
        self.0.unsigned_abs()
    }
}

impl FromStr for Span {
    type Err = BadSpan;

    fn from_str(text: &str) -> Result<Self, BadSpan> {
        let unit = if text.parse::<f64>().is_ok() { "s" } else { "" };
        format!("{}{unit}", text.trim())
            .parse::<jiff::Span>()
            .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()))
            .ok()
            .filter(SignedDuration::is_positive)
            .map(Self)
            .ok_or_else(|| BadSpan(text.into()))
    }
}

impl TryFrom<String> for Span {
    type Error = BadSpan;

    fn try_from(text: String) -> Result<Self, BadSpan> {
        text.parse()
    }
}

impl From<Span> for String {
    fn from(span: Span) -> String {
        span.to_string()
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn common_spellings_parse_and_survive_a_round_trip() {
        for (text, millis) in
            [("90s", 90_000), ("90", 90_000), ("1h 30m", 5_400_000), ("250ms", 250), ("2d", 172_800_000)]
        {
            let span: Span = text.parse().unwrap();
            assert_eq!(span.duration().as_millis(), millis, "{text}");
            assert_eq!(span.to_string().parse::<Span>().unwrap(), span);
        }
    }

    #[test]
    fn zero_never_means_unlimited() {
        for text in ["0", "0s", "-5m", "soon", "inf", ""] {
            assert!(text.parse::<Span>().is_err(), "{text}");
        }
    }
}
