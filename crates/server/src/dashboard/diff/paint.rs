//! Colouring a hunk: its syntax, and the words that differ between a line and the one that replaces it.

use maud::{Markup, html};
use similar::{ChangeTag, TextDiff};
use synoptic::TokOpt;

use super::parse::{Line, Side};

const TAB: &str = "    ";
/// Longer lines are data or minified code, where colour says nothing and costs much.
const PAINTED_BYTES: usize = 300;
/// Lines that share less than this are different lines, and not one that was edited.
const LEAST_ALIKE: f32 = 0.55;

/// How one character looks.
#[derive(Clone, Copy, Default, PartialEq)]
struct Look {
    syntax: Option<&'static str>,
    changed: bool,
}

/// The text of each of these lines, which follow one another in `file`.
pub fn paint(file: &str, lines: &[&Line]) -> Vec<Markup> {
    let texts: Vec<String> = lines.iter().map(|line| visible(&line.text)).collect();
    let mut looks: Vec<Vec<Look>> =
        texts.iter().map(|text| vec![Look::default(); text.chars().count()]).collect();
    let is_short = |at: &usize| texts[*at].len() <= PAINTED_BYTES;
    // A string or a comment that spans lines makes sense only within one version of the file.
    for other in [Side::New, Side::Old] {
        let places: Vec<usize> =
            (0..lines.len()).filter(|at| lines[*at].side != other).filter(is_short).collect();
        let Some(mut syntax) =
            synoptic::from_extension(file.rsplit('.').next().unwrap_or_default(), TAB.len())
        else {
            break;
        };
        syntax.run(&places.iter().map(|at| texts[*at].clone()).collect::<Vec<_>>());
        for (row, at) in places.into_iter().enumerate() {
            let classes = syntax.line(row, &texts[at]).into_iter().flat_map(|token| {
                let class = if let TokOpt::Some(_, kind) = &token { class(kind) } else { None };
                std::iter::repeat_n(class, token.text().chars().count())
            });
            looks[at].iter_mut().zip(classes).for_each(|(look, class)| look.syntax = class);
        }
    }
    for (old, new) in pairs(lines).filter(|(old, new)| is_short(old) && is_short(new)) {
        let (before, after) = (words(&texts[old]), words(&texts[new]));
        let diff = TextDiff::from_slices(&before, &after);
        for (at, own, other) in
            [(old, ChangeTag::Delete, ChangeTag::Insert), (new, ChangeTag::Insert, ChangeTag::Delete)]
        {
            let changes =
                diff.iter_all_changes().filter(|change| change.tag() != other && diff.ratio() >= LEAST_ALIKE);
            let marks = changes
                .flat_map(|change| std::iter::repeat_n(change.tag() == own, change.value().chars().count()));
            looks[at].iter_mut().zip(marks).for_each(|(look, changed)| look.changed = changed);
        }
    }
    texts.iter().zip(looks).map(|(text, looks)| spans(text, &looks)).collect()
}

/// Shows the characters that could hide or reorder code.
fn visible(text: &str) -> String {
    let shown = text.chars().map(|c| match c {
        '\t' => TAB.to_owned(),
        '\r' => "␍".to_owned(),
        c if c.is_control() || is_invisible(c) => format!("<U+{:04X}>", u32::from(c)),
        c => c.to_string(),
    });
    shown.collect()
}

/// Characters of no width, and those that change the direction of text.
fn is_invisible(c: char) -> bool {
    matches!(c, '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{feff}')
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn class(kind: &str) -> Option<&'static str> {
    match kind {
        "keyword" | "kw" | "tag" | "heading" | "header" => Some("kw"),
        "string" | "character" | "block" => Some("str"),
        "comment" | "quote" => Some("com"),
        "digit" | "boolean" => Some("num"),
        "function" | "macro" | "key" | "table" | "link" => Some("fun"),
        "struct" | "namespace" | "attribute" => Some("typ"),
        _ => None,
    }
}

/// The places of each removed line and the added one that takes its place.
fn pairs(lines: &[&Line]) -> impl Iterator<Item = (usize, usize)> {
    let places: Vec<usize> = (0..lines.len()).collect();
    let runs: Vec<&[usize]> = places.chunk_by(|a, b| lines[*a].side == lines[*b].side).collect();
    let replaced = runs
        .windows(2)
        .filter(|two| (lines[two[0][0]].side, lines[two[1][0]].side) == (Side::Old, Side::New));
    replaced
        .flat_map(|two| two[0].iter().copied().zip(two[1].iter().copied()))
        .collect::<Vec<_>>()
        .into_iter()
}

/// Words, and each other character by itself.
fn words(text: &str) -> Vec<&str> {
    let is_break = |c: char| !c.is_ascii_alphanumeric() && c != '_';
    let parts = text.split_inclusive(is_break).flat_map(|part| {
        let (word, mark) = part.split_at(part.trim_end_matches(is_break).len());
        [word, mark]
    });
    parts.filter(|part| !part.is_empty()).collect()
}

fn spans(text: &str, looks: &[Look]) -> Markup {
    let mut chars = text.chars();
    let runs =
        looks.chunk_by(|a, b| a == b).map(|run| (run[0], chars.by_ref().take(run.len()).collect::<String>()));
    html! {
        @for (look, text) in runs {
            @if look.changed { mark class=[look.syntax] { (text) } }
            @else if let Some(class) = look.syntax { span class=(class) { (text) } }
            @else { (text) }
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand::rngs::StdRng;
    use rand::seq::IndexedRandom;

    use super::*;

    fn painted(file: &str, lines: &[(Side, String)]) -> Vec<String> {
        let lines: Vec<_> = lines
            .iter()
            .map(|(side, text)| Line { side: *side, old: 1, new: 1, text: text.clone() })
            .collect();
        paint(file, &lines.iter().collect::<Vec<_>>()).into_iter().map(Markup::into_string).collect()
    }

    #[test]
    fn syntax_and_the_changed_word_are_marked_and_hidden_characters_are_shown() {
        let lines = [(Side::Old, "let total = a < b;".into()), (Side::New, "let sum = a < b;\r".into())];
        assert_eq!(
            painted("x.rs", &lines),
            [
                "<span class=\"kw\">let</span> <mark>total</mark> = a &lt; b;",
                "<span class=\"kw\">let</span> <mark>sum</mark> = a &lt; b;<mark>␍</mark>"
            ]
        );
        assert_eq!(visible("a\u{202e}b\u{1b}"), "a<U+202E>b<U+001B>");
    }

    #[test]
    fn painting_never_changes_the_text() {
        let bits = [
            "\"", "'", "`", "/*", "*/", "#", "//", "\\", "${", "}", "{", "f\"", "é", "漢", "\t", " ", "fn",
            "1", "(",
        ];
        let mut rng = StdRng::seed_from_u64(7);
        for file in ["a.rs", "a.py", "a.js", "a.sh", "a.md", "a.toml", "none"].repeat(12) {
            let lines = [Side::Both, Side::Old, Side::Old, Side::New, Side::Both]
                .map(|side| (side, (0..9).map(|_| *bits.choose(&mut rng).unwrap()).collect::<String>()));
            for (html, (_, text)) in painted(file, &lines).iter().zip(&lines) {
                let shown: String = html.split('<').map(|part| part.rsplit('>').next().unwrap()).collect();
                assert_eq!(shown.replace("&quot;", "\""), visible(text), "{file}");
            }
        }
    }
}
