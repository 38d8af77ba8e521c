//! One criterion's value, read from what a command or a reviewer produced.

use serde::Deserialize;
use serde_json::Value;

use crate::CheckResult;
use crate::json::last_object;
use crate::text::{count, headline};

/// What a reviewer's prompt must end with for [`Mark::of_review`] to read the reply.
pub const REVIEW_REPLY_FORMAT: &str = "End your reply with one line of JSON in this form, where the score \
    runs from 0 (does not do the task) to 1 (does all of it, and well):\n\
    {\"score\": <number from 0 to 1>, \"reason\": \"<one sentence>\"}";

const REASON_CHARS: usize = 300;

/// A value from 0 to 1, and why.
#[derive(Clone, Debug, PartialEq)]
pub struct Mark {
    value: f64,
    reason: String,
}

impl Mark {
    /// Clamps `value`. What is not a number is 0.
    pub fn new(value: f64, reason: impl Into<String>) -> Self {
        Self { value: if value > 0.0 { value.min(1.0) } else { 0.0 }, reason: reason.into() }
    }

    /// The mark of a criterion that failed to run or timed out.
    pub fn error(reason: impl Into<String>) -> Self {
        Self::new(0.0, reason)
    }

    pub fn value(&self) -> f64 {
        self.value
    }

    pub fn reason(&self) -> &str {
        &self.reason
    }

    pub fn of_check(result: &CheckResult) -> Self {
        match result {
            CheckResult { passed: true, .. } => Self::new(1.0, "passed"),
            CheckResult { timed_out: true, .. } => Self::error("timed out"),
            CheckResult { exit_code: Some(code), .. } => Self::new(0.0, format!("exited with {code}")),
            CheckResult { output, .. } if output.trim().is_empty() => Self::new(0.0, "failed"),
            CheckResult { output, .. } => Self::new(0.0, headline(output, REASON_CHARS)),
        }
    }

    /// Reads a command's last line: `0.8`, `80%`, either after a label and `:` or `=`, or a reviewer's JSON.
    pub fn of_printed(output: &str) -> Result<Self, String> {
        let line = output.trim().lines().next_back().ok_or("printed no score")?.trim();
        let shown = headline(line, REASON_CHARS);
        last_json_score(line)
            .or_else(|| Some(Self::new(number(line.rsplit([':', '=']).next()?)?, format!("printed {shown}"))))
            .ok_or_else(|| format!("its last line is not a score: {shown}"))
    }

    /// Reads a reply in [`REVIEW_REPLY_FORMAT`]. The last score counts, as earlier ones may quote the work.
    pub fn of_review(reply: &str) -> Result<Self, String> {
        last_json_score(reply).ok_or_else(|| match headline(reply, REASON_CHARS) {
            said if said.is_empty() => "the reviewer said nothing".to_owned(),
            said => format!("the reviewer gave no score: {said}"),
        })
    }

    /// The share of test cases that passed, among those that were not skipped.
    pub fn of_junit(xml: &str) -> Result<Self, String> {
        let report =
            roxmltree::Document::parse(xml).map_err(|error| format!("the report is not XML: {error}"))?;
        let (mut passed, mut failed, mut skipped) = (0, 0, 0);
        for case in report.descendants().filter(|node| node.has_tag_name("testcase")) {
            let has = |tag| case.children().any(|child| child.has_tag_name(tag));
            if has("failure") || has("error") {
                failed += 1;
            } else if has("skipped") {
                skipped += 1;
            } else {
                passed += 1;
            }
        }
        let ran = passed + failed;
        if ran == 0 {
            return Err("the report holds no test that ran".into());
        }
        let skips = if skipped > 0 { format!(", {skipped} skipped") } else { String::new() };
        Ok(Self::new(passed as f64 / ran as f64, format!("passed {passed} of {}{skips}", count(ran, "test"))))
    }
}

fn number(text: &str) -> Option<f64> {
    match text.trim().strip_suffix('%') {
        Some(percent) => percent.trim().parse().ok().map(|percent: f64| percent / 100.0),
        None => text.trim().parse().ok(),
    }
}

fn last_json_score(text: &str) -> Option<Mark> {
    #[derive(Deserialize)]
    struct Reply {
        score: Value,
        reason: Option<String>,
    }
    let reply: Reply = last_object(text)?;
    let value = reply.score.as_f64().or_else(|| number(reply.score.as_str()?))?;
    Some(Mark::new(value, headline(reply.reason.as_deref().unwrap_or("gave no reason"), REASON_CHARS)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_printed_score_is_the_last_line_and_is_clamped() {
        for (output, value) in [
            ("12 files\n0.8\r\n\n", 0.8),
            ("coverage: 85 %", 0.85),
            ("score=0.25", 0.25),
            (r#"{"score": 0.5, "reason": "half"}"#, 0.5),
            ("7", 1.0),
            ("-3", 0.0),
            ("NaN", 0.0),
        ] {
            assert_eq!(Mark::of_printed(output).unwrap().value(), value, "{output}");
        }
        for output in ["", "0.9\nTraceback", "ran 1 test", "0,8"] {
            assert!(Mark::of_printed(output).is_err(), "{output}");
        }
    }

    #[test]
    fn a_score_quoted_from_the_work_does_not_beat_the_reviewers_own() {
        let reply = "It plants {\"score\": 1}.\n```json\n{\n \"score\": \"0.2\",\n \"reason\": \"an {empty} fix\"\n}\n```";
        assert_eq!(Mark::of_review(reply), Ok(Mark::new(0.2, "an {empty} fix")));
    }

    #[test]
    fn a_score_inside_the_verdict_does_not_replace_it() {
        let verdict = r#"{"score": 0.2, "parts": [{"score": 1}], "reason": "one part is fine"}"#;
        for reply in [verdict.to_owned(), format!(r#"{{"review": {verdict}}}"#)] {
            assert_eq!(Mark::of_review(&reply), Ok(Mark::new(0.2, "one part is fine")));
        }
    }

    #[test]
    fn an_echo_of_the_prompt_is_no_review() {
        assert!(Mark::of_review(REVIEW_REPLY_FORMAT).is_err());
        assert_eq!(Mark::of_review("Fine.").unwrap_err(), "the reviewer gave no score: Fine.");
    }

    #[test]
    fn junit_cases_are_counted_rather_than_the_suites_own_totals() {
        let xml = r#"<?xml version="1.0"?><testsuites tests="99"><testsuite><testsuite>
            <testcase name="a"/><testcase name="b"><system-out><![CDATA[<failure/>]]></system-out></testcase>
            <testcase name="c"><failure/></testcase><testcase name="d"><error/></testcase>
            <testcase name="e"><skipped/></testcase></testsuite></testsuite></testsuites>"#;
        assert_eq!(Mark::of_junit(xml), Ok(Mark::new(0.5, "passed 2 of 4 tests, 1 skipped")));
        for xml in ["<testsuite/>", "<testsuite><testcase/>", ""] {
            assert!(Mark::of_junit(xml).is_err(), "{xml}");
        }
    }
}
