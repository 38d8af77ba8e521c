//! Money, as whole micro-dollars so that sums are exact.

use std::fmt;
use std::iter::Sum;
use std::ops::Add;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const MICROS: f64 = 1e6;

/// An amount in US dollars. Files and JSON spell it as a number of dollars.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    ToSchema,
    JsonSchema,
)]
#[serde(try_from = "f64", into = "f64")]
#[schema(value_type = f64, minimum = 0)]
#[schemars(extend("minimum" = 0))]
pub struct Usd(u64);

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not an amount in dollars, such as 2.50")]
pub struct BadAmount(String);

impl Usd {
    pub const ZERO: Self = Self(0);

    pub const fn from_micros(micros: u64) -> Self {
        Self(micros)
    }

    pub const fn micros(self) -> u64 {
        self.0
    }

    pub fn dollars(self) -> f64 {
        self.0 as f64 / MICROS
    }

    pub fn saturating_sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl TryFrom<f64> for Usd {
    type Error = BadAmount;

    fn try_from(dollars: f64) -> Result<Self, BadAmount> {
        if dollars.is_finite() && dollars >= 0.0 {
            Ok(Self((dollars * MICROS).round() as u64))
        } else {
            Err(BadAmount(dollars.to_string()))
        }
    }
}

impl From<Usd> for f64 {
    fn from(amount: Usd) -> f64 {
        amount.dollars()
    }
}

impl FromStr for Usd {
    type Err = BadAmount;

    fn from_str(text: &str) -> Result<Self, BadAmount> {
        let dollars: f64 = text.trim().trim_start_matches('$').parse().map_err(|_| BadAmount(text.into()))?;
        dollars.try_into()
    }
}

impl Add for Usd {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sum for Usd {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Add::add)
    }
}

/// Cents, with more digits where a real cost would otherwise read as `$0.00`.
impl fmt::Display for Usd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = match self.0 {
            1..100 => 6,
            100..10_000 => 4,
            _ => 2,
        };
        f.pad(&format!("${:.digits$}", self.dollars()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_are_exact() {
        let dime: Usd = "$0.10".parse().unwrap();
        assert_eq!([dime; 3].into_iter().sum::<Usd>(), "0.3".parse().unwrap());
    }

    #[test]
    fn a_small_cost_never_reads_as_free() {
        let shown = [0, 7, 1525, 110_000].map(|micros| Usd::from_micros(micros).to_string());
        assert_eq!(shown, ["$0.00", "$0.000007", "$0.0015", "$0.11"]);
    }

    #[test]
    fn only_finite_amounts_from_zero_up_parse() {
        for text in ["-1", "inf", "NaN", "1,50", ""] {
            assert!(text.parse::<Usd>().is_err(), "{text}");
        }
    }
}
