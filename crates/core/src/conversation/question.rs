//! Telling from the final message of an agent that has changed nothing whether it waits for an answer.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::{excerpt, regex};

/// What agents are told. [`marked_question`] reads what they then write.
pub const HOW_TO_ASK: &str = "Decide small matters yourself. Only if you cannot go on without the user's answer, or find \
    that the task is at odds with the project, change nothing, and end your message with a line that starts with \
    `Question:`. The user will then reply.";

const MAX_BYTES: usize = 4000;

static MARK: LazyLock<Regex> = LazyLock::new(|| regex(r"(?m)^[#*_ ]*(Question|QUESTION)s?[*_]*:[*_]*\s*\S"));
static ENDS_A_QUESTION: LazyLock<Regex> = LazyLock::new(|| regex(r#"[\w`)"'”][?؟]([*_)"'”]*)(\s|$)|？"#));
/// A line that may follow a question: one of its choices, or a request to answer it.
static FOLLOWS_A_QUESTION: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?i)^\s*([-*•]|\(?(\d+|[a-d])[.)]|let me know|please|once (you|I)|tell me|thanks)")
});
static CANNOT_BE_DONE: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?ix)
        (can\s?not|can['’]t|could\s?not|couldn['’]t)\s+be\s+(done|completed|implemented|carried\s+out|satisfied)
        | (can\s?not|can['’]t|unable\s+to|not\s+possible|impossible)\b[^.\n]*\bas\s+(written|stated|specified|described)
        | (task|request)\s+is\s+(impossible|not\s+possible|contradictory)
        | (requirements?|instructions?)\s+contradict
        | please\s+(clarify|confirm|specify|tell\s+me)",
    )
});

/// The end of `message` from the line that starts with `Question:`, if its last few lines have one.
pub fn marked_question(message: &str) -> Option<String> {
    let mark = MARK.find_iter(message).last()?;
    let (_, question) = message[mark.start()..].split_once(':')?;
    let question = question.trim_start_matches(['*', '_']).trim();
    (question.len() <= MAX_BYTES).then(|| question.to_owned())
}

/// What the user has to answer, if `message` ends with a question or says that the task cannot be done.
pub fn question_in(message: &str) -> Option<String> {
    marked_question(message).or_else(|| {
        let message = message.trim();
        let mut from_end = message.lines().rev().filter(|line| !line.trim().is_empty());
        let last_word =
            from_end.find(|line| ENDS_A_QUESTION.is_match(line) || !FOLLOWS_A_QUESTION.is_match(line));
        let asks =
            last_word.is_some_and(|line| ENDS_A_QUESTION.is_match(line)) || CANNOT_BE_DONE.is_match(message);
        asks.then(|| excerpt(message, MAX_BYTES))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_asks_if_it_ends_with_a_question_or_turns_the_task_down() {
        for message in [
            "Should this cover decimals too, or only whole numbers?",
            "Which is meant?\n\n1. Round down\n2. Round up\n\nLet me know, and I will go on.",
            "**Do you want the old name kept?** I have changed nothing yet.",
            "小数も対象にしますか？",
            "This task cannot be done as written: there is no `parse` function.\n\nI changed nothing.",
        ] {
            assert_eq!(question_in(message).as_deref(), Some(message));
        }
        for message in [
            "",
            "Done.",
            "Why did it fail? The list was empty.\nAll is well now.",
            "It uses `a?.b` and x ? y : z.",
            HOW_TO_ASK,
        ] {
            assert_eq!(question_in(message), None, "{message}");
        }
    }

    #[test]
    fn a_marked_question_is_given_without_what_led_up_to_it() {
        let message = "I read the code.\n\n**Question:** Which port is it on.\n- 80\n- 443";
        assert_eq!(question_in(message).unwrap(), "Which port is it on.\n- 80\n- 443");
    }
}
