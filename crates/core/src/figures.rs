//! Figures as people read them, the same in the terminal and in the dashboard.

use crate::{Usage, Usd};

/// What stands for a figure that is not known.
pub const UNKNOWN: &str = "-";

/// With commas between the thousands.
pub fn number(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", self::number(number / 1000), number % 1000),
    }
}

pub fn tokens(tokens: Option<u64>) -> String {
    tokens.map_or_else(|| UNKNOWN.into(), number)
}

pub fn percent(share: Option<f64>) -> String {
    share.map_or_else(|| UNKNOWN.into(), |share| format!("{:.1}%", share * 100.0))
}

pub fn cost(cost: Option<Usd>) -> String {
    cost.map_or_else(|| UNKNOWN.into(), |cost| cost.to_string())
}

/// The billed dollars, and what a subscription covered, such as `$0.00 ($1.20 at list prices)`.
pub fn receipt(usage: Usage) -> String {
    match usage.list_cost_usd {
        Some(list) => format!("{} ({list} at list prices)", cost(usage.cost_usd)),
        None => cost(usage.cost_usd),
    }
}

/// As much as is known, such as `1,200 tokens, $0.02`.
pub fn usage(usage: Usage) -> String {
    let tokens = usage.tokens.map(|count| format!("{} tokens", number(count)));
    tokens.into_iter().chain(usage.cost_usd.map(|_| receipt(usage))).collect::<Vec<_>>().join(", ")
}

pub fn seconds(seconds: f64) -> String {
    match seconds as u64 {
        ..60 => format!("{seconds:.1}s"),
        whole @ ..3600 => format!("{}m {:02}s", whole / 60, whole % 60),
        whole => format!("{}h {:02}m", whole / 3600, whole % 3600 / 60),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thousands_keep_their_zeros() {
        assert_eq!([0, 999, 1000, 12_000_034].map(number), ["0", "999", "1,000", "12,000,034"]);
    }
}
