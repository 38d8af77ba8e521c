//! Cutting text into words.

use std::sync::LazyLock;

use callboard_core::text::is_unspaced;
use rust_stemmers::{Algorithm, Stemmer};
use rustc_hash::FxHashSet;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

static COMMON: LazyLock<FxHashSet<&str>> = LazyLock::new(|| {
    "a about after again all also am an and any are as at be because been before being both but by can could \
     d did do does doing don each for from had has have having he her here hers him his how i if in into is it \
     its just ll m may me might more most must my need needs no nor not of on once only or other our ours own \
     please re s same shall she should so some such t than that the their them then there these they this \
     those through to too until us use used using ve very want was we were what when where which while who \
     whom why will with would you your yours"
        .split(' ')
        .collect()
});

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Word {
    /// In lower case, without accents.
    pub text: String,
    pub stem: String,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Says what a text is about.
    Content,
    /// Occurs in texts on any subject, like "the".
    Common,
    /// Two neighbouring characters of a script that has no spaces between words.
    Unspaced,
}

pub(crate) fn words(text: &str) -> Vec<Word> {
    let stemmer = Stemmer::create(Algorithm::English);
    let folded = fold(text);
    let mut words = Vec::new();
    let mut rest = folded.as_str();
    while let Some(start) = rest.find(char::is_alphanumeric) {
        rest = &rest[start..];
        let unspaced = rest.starts_with(is_unspaced);
        let inside = |c: char| is_combining_mark(c) || (c.is_alphanumeric() && is_unspaced(c) == unspaced);
        let end = rest.find(|c| !inside(c)).unwrap_or(rest.len());
        let (run, after) = rest.split_at(end);
        if unspaced {
            let chars: Vec<char> = run.chars().collect();
            words.extend(chars.windows(chars.len().min(2)).map(|pair| {
                let text: String = pair.iter().collect();
                Word { stem: text.clone(), text, kind: Kind::Unspaced }
            }));
        } else {
            // C++ and C# are not C.
            let sign = ["++", "#"].into_iter().find(|sign| run.len() == 1 && after.starts_with(sign));
            let text = [run, sign.unwrap_or_default()].concat();
            let kind = if COMMON.contains(text.as_str()) { Kind::Common } else { Kind::Content };
            words.push(Word { stem: stemmer.stem(&text).into_owned(), text, kind });
        }
        rest = after;
    }
    words
}

/// `codeReviewer` and `code-reviewer` as a person would say them.
pub(crate) fn spoken(id: &str) -> String {
    let chars: Vec<char> = id.chars().collect();
    let mut spaced = String::new();
    for (at, &c) in chars.iter().enumerate() {
        let starts_word = at > 0
            && c.is_uppercase()
            && (chars[at - 1].is_lowercase()
                || (chars[at - 1].is_uppercase()
                    && chars.get(at + 1).is_some_and(|next| next.is_lowercase())));
        if starts_word {
            spaced.push(' ');
        }
        spaced.push(if matches!(c, '-' | '_' | ':' | '/' | '.') { ' ' } else { c });
    }
    spaced.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Lower case, with accents and the differences between full-width and plain forms removed.
fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    text.nfkd().flat_map(char::to_lowercase).filter(|c| !matches!(c, '\u{300}'..='\u{36f}')).nfc().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stems(text: &str) -> Vec<String> {
        words(text).into_iter().map(|word| word.stem).collect()
    }

    #[test]
    fn case_accents_width_and_endings_do_not_matter() {
        assert_eq!(stems("Formatting the CAFÉ's ＡＰＩ"), stems("formats the cafe\u{301}’s api"));
    }

    #[test]
    fn languages_named_with_signs_stay_apart() {
        assert_eq!(stems("C, C++ or C#, issue#4"), ["c", "c++", "or", "c#", "issu", "4"]);
    }

    #[test]
    fn unspaced_scripts_become_pairs_of_characters() {
        assert_eq!(stems("翻译文档API，猫"), ["翻译", "译文", "文档", "api", "猫"]);
    }

    #[test]
    fn ids_are_split_at_signs_and_capitals() {
        assert_eq!(spoken("plugin:PDFReader_forKids-2"), "plugin PDF Reader for Kids 2");
    }
}
