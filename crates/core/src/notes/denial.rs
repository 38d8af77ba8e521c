//! Whether a turn that has a note's words says the opposite of it.
//!
//! This goes by words of negation alone. It leans towards seeing a denial, since a missed credit costs little and a
//! wrong one brings back a note that someone has just rejected.

use std::collections::HashSet;

/// Words that start alike for this long are taken as one.
const ROOT_CHARS: usize = 5;

/// Words that negate what comes after them or, if nothing of the note does, what comes before.
const NEGATIONS: &str = "not no never nor neither cannot without instead rather avoid stop stopped drop dropped skip \
    ignore forget disregard abandon abandoned dont doesnt didnt isnt arent wasnt werent wont cant shouldnt mustnt \
    havent hasnt wouldnt couldnt nicht kein keine keinen keinem keiner nie niemals ohne statt pas jamais sans nunca \
    sin não sem non mai senza niet geen nooit не нет никогда без вместо 不 没 沒 别 別 勿";
/// Negations that can also be said of a whole statement, as in "that is wrong".
const RETRACTIONS: &str = "wrong false incorrect untrue outdated obsolete deprecated stale mistake retired \
    falsch veraltet faux falso неверно устарело 错";
/// With a negation these retract a statement too, as in "that is not true".
const TRUTHS: &str = "true right correct case longer anymore more";
const POINTERS: &str = "that thats this it its which note";
/// Words that say nothing of what a text is about.
const FILLERS: &str = "the and are was were for with use uses used using has have from that this any all our you \
    should must will";
/// Words that start a new clause.
const TURNS: &str = "but because so aber sondern mais pero но";

fn is_among(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

fn is_negation(word: &str) -> bool {
    is_among(NEGATIONS, word) || is_among(RETRACTIONS, word)
}

/// These are the scripts without spaces for which a negation is known.
fn is_kana_or_han(c: char) -> bool {
    ('\u{3040}'..='\u{9fff}').contains(&c)
}

/// The clauses of a text, as words in lower case. In a script with no spaces, a character stands for a word.
fn clauses(text: &str) -> Vec<Vec<String>> {
    let text = text.to_lowercase().replace(['\'', '’'], "").replace("ない", "不").replace("ません", "不");
    let mut clauses = Vec::new();
    for part in text.split(|c| ",;.:!?()\n—，；。：！？、".contains(c)) {
        let spaced = String::from_iter(part.chars().flat_map(|c| {
            let gap = is_kana_or_han(c).then_some(' ');
            gap.into_iter().chain([c]).chain(gap)
        }));
        let words =
            Vec::from_iter(spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()));
        let each = words.split(|word| is_among(TURNS, word)).filter(|clause| !clause.is_empty());
        clauses.extend(each.map(|clause| clause.iter().map(|word| (*word).to_owned()).collect()));
    }
    clauses
}

/// The root of a word that says what a text is about.
fn root(word: &str) -> Option<String> {
    let is_telling = word.chars().count() > 2 || word.chars().all(|c| is_kana_or_han(c) || c.is_numeric());
    (is_telling && !is_negation(word) && !is_among(FILLERS, word))
        .then(|| word.chars().take(ROOT_CHARS).collect())
}

/// How a text speaks of some roots. It may both affirm and negate one.
#[derive(Default)]
struct Said {
    affirmed: HashSet<String>,
    negated: HashSet<String>,
}

impl Said {
    fn of(clauses: &[Vec<String>], shared: &HashSet<String>) -> Self {
        let roots = |words: &[String]| {
            Vec::from_iter(words.iter().filter_map(|word| root(word)).filter(|root| shared.contains(root)))
        };
        let mut said = Self::default();
        for (at, clause) in clauses.iter().enumerate() {
            let negation = clause.iter().position(|word| is_negation(word));
            let (before, after) = clause.split_at(negation.unwrap_or(clause.len()));
            let (before, after) = (roots(before), roots(after));
            let is_retracted =
                clauses.get(at + 1).is_some_and(|next| roots(next).is_empty() && retracts(next));
            if is_retracted && negation.is_some() {
                // What is called wrong may be the negation, or the very thing that it negates.
                said.negated.extend(before.into_iter().chain(after.clone()));
                said.affirmed.extend(after);
            } else if is_retracted || (negation.is_some() && after.is_empty()) {
                said.negated.extend(before);
            } else {
                said.affirmed.extend(before);
                said.negated.extend(after);
            }
        }
        said
    }
}

/// Whether a clause takes back the one before it.
fn retracts(clause: &[String]) -> bool {
    let has = |list| clause.iter().any(|word| is_among(list, word));
    let is_short = clause.len() <= 2;
    match has(NEGATIONS) {
        true => (has(TRUTHS) && (has(POINTERS) || is_short || has("anymore more"))) || clause == ["no"],
        false => has(RETRACTIONS) && (has(POINTERS) || is_short),
    }
}

/// Whether `turn` negates what `note` affirms, or affirms what it negates.
pub fn denies(turn: &str, note: &str) -> bool {
    let (turn, note) = (clauses(turn), clauses(note));
    let roots =
        |clauses: &[Vec<String>]| HashSet::from_iter(clauses.iter().flatten().filter_map(|word| root(word)));
    let (of_turn, of_note): (HashSet<String>, HashSet<String>) = (roots(&turn), roots(&note));
    let shared = &of_turn & &of_note;
    let (turn, note) = (Said::of(&turn, &shared), Said::of(&note, &shared));
    let newly_negated = &turn.negated - &note.negated;
    newly_negated.len() > 1
        || !newly_negated.is_subset(&turn.affirmed)
        || (&note.negated - &note.affirmed).iter().any(|root| turn.affirmed.contains(root))
}

#[cfg(test)]
mod tests {
    use super::denies;

    const DEPLOY: &str = "Deploy the billing service with the blue script";
    const ROUNDING: &str = "Invoices are rounded with banker's rounding, never half up";

    #[test]
    fn a_turn_that_says_the_opposite_denies_a_note() {
        for (turn, note) in [
            ("Do not deploy the billing service with the blue script", DEPLOY),
            ("Don’t use the blue script for billing any more", DEPLOY),
            ("Deploy billing with the green script, not the blue one", DEPLOY),
            ("Use Terraform instead of the blue script", DEPLOY),
            ("The blue script is obsolete", DEPLOY),
            ("The blue script doesn't work", DEPLOY),
            ("The note says to deploy with the blue script, but that is no longer true.", DEPLOY),
            ("Deploy with the blue script? That's wrong.", DEPLOY),
            ("Stop deploying billing with the blue script, it is obsolete", DEPLOY),
            ("Never half up? That's wrong.", ROUNDING),
            ("Never use banker's rounding. Round half up.", ROUNDING),
            ("Invoices are rounded half up now", ROUNDING),
            ("Rechnungen werden nicht kaufmännisch gerundet", "Rechnungen werden kaufmännisch gerundet"),
            ("Миграции не запускаем ночью", "Миграции запускаем ночью"),
            ("不要在夜间备份之后迁移", "数据库迁移只能在夜间备份之后进行"),
        ] {
            assert!(denies(turn, note), "{turn}");
        }
    }

    #[test]
    fn a_negation_that_the_note_has_too_or_that_is_about_something_else_denies_nothing() {
        for (turn, note) in [
            ("I deployed it with the blue script", DEPLOY),
            ("No, deploy it with the blue script!", DEPLOY),
            ("I used the blue script, and did not touch the tests. Nothing else is wrong.", DEPLOY),
            ("Use the blue script, not Terraform", DEPLOY),
            ("I kept banker's rounding, and never half up.", ROUNDING),
            ("I used bankers rounding for the invoices instead of half up.", ROUNDING),
            ("As noted, Redis is not allowed here", "Redis is not allowed for sessions"),
        ] {
            assert!(!denies(turn, note), "{turn}");
        }
    }
}
