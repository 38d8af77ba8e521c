//! Reading when a rate limit ends.

use std::sync::LazyLock;

use jiff::civil::{Date, Time};
use jiff::{SignedDuration, Span, Timestamp, ZonedDateTime};
use regex::{Captures, Regex};

static DELAY: LazyLock<Regex> = LazyLock::new(|| {
    let amount = r"[\d.]+ ?(?:days?|hours?|minutes?|seconds?|ms|[dhms]),? ?";
    Regex::new(&format!(r"(?i)(?:again|retry|retrying|resets?) (?:in|after) ((?:{amount})+)"))
        .expect("the pattern is valid")
});
static CLOCK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?xi) (?:again\ at|resets(?:\ at)?) \s
        (?: (?<month>[a-z]{3}) \s (?<day>\d\d?) (?:st|nd|rd|th)? ,? \s (?:(?<year>\d{4})\s)? (?:at\s)? )?
        (?<hour>\d\d?) (?::(?<minute>\d\d))? \s? (?<half>am|pm) (?:\s \( (?<zone>[\w/+-]+) \))?",
    )
    .expect("the pattern is valid")
});

/// From words such as "try again in 1m30s" or "resets 3pm (Europe/Paris)".
pub(super) fn in_message(message: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    if let Some(delay) = DELAY.captures(message) {
        let delay: Span = delay[1].trim_end_matches([' ', ',']).to_lowercase().parse().ok()?;
        return Some(now.checked_add(delay).ok()?.timestamp());
    }
    on_the_clock(&CLOCK.captures(message)?, now)
}

/// From a `Retry-After` header, which holds seconds or a date.
pub(super) fn in_header(value: &str, now: Timestamp) -> Option<Timestamp> {
    match value.trim().parse() {
        Ok(seconds) => now.checked_add(SignedDuration::try_from_secs_f64(seconds).ok()?).ok(),
        Err(_) => Some(jiff::fmt::rfc2822::parse(value).ok()?.timestamp()),
    }
}

fn on_the_clock(words: &Captures, now: &ZonedDateTime) -> Option<Timestamp> {
    let word = |name| words.name(name).map(|word| word.as_str());
    let now = word("zone").and_then(|zone| now.in_tz(zone).ok()).unwrap_or_else(|| now.clone());
    let time = format!("{}:{} {}", word("hour")?, word("minute").unwrap_or("00"), word("half")?);
    let time = Time::strptime("%I:%M %p", time).ok()?;
    let (date, period) = match word("month").zip(word("day")) {
        Some((month, day)) => {
            let year = word("year").map_or_else(|| now.year().to_string(), str::to_owned);
            let period = Span::new().years(i64::from(word("year").is_none()));
            (Date::strptime("%b %d %Y", format!("{month} {day} {year}")).ok()?, period)
        }
        None => (now.date(), Span::new().days(1)),
    };
    let reset = date.to_datetime(time).to_zoned_datetime(now.time_zone().clone()).ok()?;
    // Seconds are cut off, so a time that has only just passed means now, not tomorrow.
    let passed = now.duration_since(&reset) > SignedDuration::from_mins(2);
    Some(if passed { reset.checked_add(period).ok()? } else { reset }.timestamp())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn resets_are_read_as_vendors_word_them() {
        let now: ZonedDateTime = "2030-12-30T14:00:30+01:00[+01:00]".parse().unwrap();
        for (message, expected) in [
            ("Please try again in 1m30s.", "2030-12-30T13:02:00Z"),
            ("Please retry in 2.5s", "2030-12-30T13:00:32.5Z"),
            ("try again in 2 days 3 hours.", "2031-01-01T16:00:30Z"),
            ("or try again at 3:05 PM.", "2030-12-30T14:05:00Z"),
            ("or try again at 2:00 PM.", "2030-12-30T13:00:00Z"),
            ("or try again at 9:00 AM.", "2030-12-31T08:00:00Z"),
            ("try again at Jan 2nd, 2031 12:10 AM.", "2031-01-01T23:10:00Z"),
            ("limit · resets 3pm (UTC)", "2030-12-30T15:00:00Z"),
            ("limit · resets Jan 3, 7am", "2031-01-03T06:00:00Z"),
        ] {
            assert_eq!(in_message(message, &now), expected.parse().ok(), "{message}");
        }
        assert_eq!(in_message("try again later", &now), None);
    }

    #[test]
    fn retry_after_holds_seconds_or_a_date() {
        let read = |value| in_header(value, Timestamp::UNIX_EPOCH).map(Timestamp::as_second);
        assert_eq!(
            ["90", "Thu, 01 Jan 1970 01:00:00 GMT", "soon", "1e99"].map(read),
            [Some(90), Some(3600), None, None]
        );
    }
}
