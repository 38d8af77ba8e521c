//! The `rules` and `keywords` scorers, which answer as AutomatosX 13.0.3 does, quirks included.

use std::cmp::Ordering;

use callboard_core::Agent;

use crate::{Candidate, Request, Scorer};

/// An agent below this is no match.
const THRESHOLD: f64 = 0.1;

/// The confidence that AutomatosX reports for its fallback.
pub(crate) const FALLBACK_CONFIDENCE: f64 = 0.5;

/// Every agent of `pool`, best first.
pub(crate) fn rank<'a>(
    pool: impl Iterator<Item = &'a Agent>,
    request: &Request,
    scorer: Scorer,
) -> Vec<Candidate> {
    let text = request.task.to_lowercase();
    let task = Task { words: words(&text).collect(), normalised: normalised(&text), text: &text };
    let mut candidates: Vec<Candidate> = pool
        .map(|agent| {
            let Tally { sum, mut reasons } = tally(agent, &task, request, scorer);
            if scorer == Scorer::Rules {
                reasons.truncate(3);
            }
            let score = sum.clamp(0.0, 1.0);
            let reason = if reasons.is_empty() { "no rule matches".to_owned() } else { reasons.join("; ") };
            Candidate { agent: agent.id.clone(), confidence: score, score, fits: score >= THRESHOLD, reason }
        })
        .collect();
    candidates.sort_by(|a, b| {
        b.score.total_cmp(&a.score).then_with(|| collate(a.agent.as_str(), b.agent.as_str()))
    });
    candidates
}

/// In lower case.
struct Task<'a> {
    text: &'a str,
    words: Vec<&'a str>,
    normalised: String,
}

#[derive(Default)]
struct Tally {
    sum: f64,
    reasons: Vec<String>,
}

impl Tally {
    fn add(&mut self, points: f64, reason: String) {
        self.sum += points;
        self.reasons.push(reason);
    }

    fn add_each(&mut self, points: f64, label: &str, items: &[String], matches: impl Fn(&str) -> bool) {
        for item in items.iter().filter(|item| matches(&item.to_lowercase())) {
            self.add(points, format!("{label}: {item}"));
        }
    }
}

/// The order of these additions must stay: the sum's last bit decides some rankings.
fn tally(agent: &Agent, task: &Task, request: &Request, scorer: Scorer) -> Tally {
    let in_task = |phrase: &str| task.text.contains(phrase);
    let overlaps = |text: &str| text.contains(task.text) || in_task(text);
    let has_task_word = |text: &str| task.words.iter().any(|word| text.contains(word));
    let task_words_in =
        |text: &str| words(&text.to_lowercase()).filter(|word| task.words.contains(word)).count();
    let hints = &agent.hints;
    let mut tally = Tally::default();

    for example in &hints.examples {
        let lower = example.to_lowercase();
        if normalised(&lower) == task.normalised {
            tally.add(0.6, format!("exact example match: \"{example}\""));
            break;
        } else if overlaps(&lower) {
            tally.add(0.4, format!("example match: \"{example}\""));
            break;
        }
    }
    if let Some(not_for) = hints.not_for.iter().find(|not_for| overlaps(&not_for.to_lowercase())) {
        tally.add(-0.5, format!("not-for match: \"{not_for}\""));
    }
    tally.add_each(0.3, "primary intent", &hints.primary_intents, in_task);
    tally.add_each(0.15, "keyword", &hints.keywords, in_task);
    tally.add_each(-0.2, "anti-keyword", &hints.anti_keywords, in_task);
    tally.add_each(-0.3, "negative intent", &hints.negative_intents, in_task);
    tally.add_each(0.1, "capability", &agent.capabilities, has_task_word);

    let required = &request.required_capabilities;
    let has = |need: &&String| {
        agent.capabilities.iter().any(|has| has.to_lowercase().contains(&need.to_lowercase()))
    };
    match (required.iter().filter(has).count(), required.len()) {
        (0, _) => {}
        (met, all) if met == all => tally.add(0.25, "all required capabilities".to_owned()),
        (met, all) => {
            tally.add(0.1 * (met as f64 / all as f64), format!("{met}/{all} required capabilities"))
        }
    }

    tally.add_each(0.15, "expertise", &agent.expertise, has_task_word);
    if let Some(role) = agent.role.as_ref().filter(|role| task_words_in(role) > 0) {
        tally.add(0.1, format!("role: {role}"));
    }
    if let shared @ 3.. = task_words_in(&agent.description) {
        tally.add(0.05 * shared.min(5) as f64, format!("description: {shared} words"));
    }
    // Agents outside the requested team were never ranked.
    if let (Scorer::Keywords, Some(team)) = (scorer, &request.team) {
        tally.add(0.1, format!("team: {team}"));
    }
    for redirect in hints.redirects.iter().filter(|redirect| in_task(&redirect.phrase.to_lowercase())) {
        tally.add(-0.5, format!("redirect to: {}", redirect.suggest));
    }
    tally
}

/// White space as JavaScript has it.
fn is_space(c: char) -> bool {
    c == '\u{feff}' || (c.is_whitespace() && c != '\u{85}')
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| is_space(c) || "-_,./".contains(c)).filter(|word| word.encode_utf16().count() > 2)
}

fn normalised(text: &str) -> String {
    let pieces = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    pieces.filter(|piece| !piece.is_empty()).collect::<Vec<_>>().join(" ")
}

/// ICU's order for ASCII, which is all that AutomatosX allows in an id: signs, digits, then letters, with
/// lower case first only where nothing else differs.
fn collate(a: &str, b: &str) -> Ordering {
    const SIGNS: &str = " _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$";
    let place = |c: char| (SIGNS.find(c).unwrap_or(SIGNS.len()), c.to_ascii_lowercase());
    a.chars().map(place).cmp(b.chars().map(place)).then_with(|| b.cmp(a))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_sort_in_icu_order() {
        let mut ids = ["Bo", "x1", "x-y", "bo", "xy", "x_y", "Ab", "x09"];
        ids.sort_by(|a, b| collate(a, b));
        assert_eq!(ids, ["Ab", "bo", "Bo", "x_y", "x-y", "x09", "x1", "xy"]);
    }

    #[test]
    fn words_are_measured_and_split_as_in_javascript() {
        assert_eq!(words("ab 😀x one\u{feff}two\u{85}x/y").collect::<Vec<_>>(), ["😀x", "one", "two\u{85}x"]);
    }
}
