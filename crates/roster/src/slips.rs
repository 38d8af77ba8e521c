//! Explaining common mistakes in TOML files in plain words.

use std::ops::Range;

use callboard_core::Problem;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

const BACKSLASH_HINT: &str = "write paths with /, or put the text between single quotes";

/// Rewords serde's "unknown field `a`, expected one of `b`, `c`" as a message and a hint, and its names of types.
pub fn explain(message: &str) -> Problem {
    let mut names = message.split('`').skip(1).step_by(2);
    let noun = [("unknown field", "setting"), ("unknown variant", "value")]
        .into_iter()
        .find_map(|(start, noun)| message.starts_with(start).then_some(noun));
    if let (Some(noun), Some(typed)) = (noun, names.next()) {
        return Problem::new(format!("unknown {noun} `{typed}`")).suggest(typed, names);
    }
    let Some((found, expected)) = message.rsplit_once(", expected ") else { return Problem::new(message) };
    let expected = match expected {
        "f32" | "f64" => "a number",
        "u8" | "u16" | "u32" | "u64" | "usize" | "i32" | "i64" => "a whole number",
        "a sequence" => "a list, as […]",
        nonzero if nonzero.starts_with("a nonzero") => "a whole number above 0",
        other => other,
    };
    Problem::new(format!("{found}, expected {expected}"))
}

/// A syntax error, with what on its line is the likely cause.
pub(crate) fn syntax(error: &toml::de::Error, text: &str) -> Problem {
    let at = text.floor_char_boundary(error.span().map_or(0, |span| span.start));
    let line = text[text[..at].rfind('\n').map_or(0, |end| end + 1)..].lines().next().unwrap_or_default();
    let is_invisible = |c: char| (c.is_whitespace() && !c.is_ascii()) || "\u{200b}\u{feff}".contains(c);
    let causes = [
        (line.starts_with("```"), "remove the lines of ``` around the file"),
        (line.contains(is_invisible), "the line has a no-break or invisible space; type it again"),
        (line.contains(['“', '”', '‘', '’']), "the line has curly quotes; use \" or '"),
        (line.contains('\\'), BACKSLASH_HINT),
    ];
    let hint = causes.into_iter().find_map(|(applies, hint)| applies.then(|| hint.to_owned()));
    Problem { hint, ..Problem::new(error.message()) }
}

/// The first text such as `"tools\build.sh"`, whose backslash TOML has taken for a control character.
pub(crate) fn escaped_path(table: &DeTable<'_>, text: &str) -> Option<(Problem, Range<usize>)> {
    table.values().find_map(|value| escaped_in(value, text))
}

fn escaped_in(value: &Spanned<DeValue<'_>>, text: &str) -> Option<(Problem, Range<usize>)> {
    match value.get_ref() {
        DeValue::Table(table) => escaped_path(table, text),
        DeValue::Array(items) => items.iter().find_map(|item| escaped_in(item, text)),
        DeValue::String(string) => {
            // People do mean `\n` and `\t`, and colours start with `\e[`.
            let written = &text[value.span()];
            let escapes = [("\u{8}", r"\b"), ("\u{c}", r"\f"), ("\u{1b}", r"\e")];
            let (_, escape) = escapes.into_iter().find(|(control, escape)| {
                written.contains(escape) && string.split(control).skip(1).any(|rest| !rest.starts_with('['))
            })?;
            let message = format!("between double quotes, `{escape}` is a control character");
            Some((Problem::new(message).hint(BACKSLASH_HINT), value.span()))
        }
        _ => None,
    }
}

/// Which of `top` an unknown setting is. A line that is written below a `[table]` belongs to that table.
pub(crate) fn misplaced<'k>(problem: &mut Problem, top: &[&'k str]) -> Option<&'k str> {
    let key = top.iter().find(|key| problem.message == format!("unknown setting `{key}`"))?;
    problem.message = format!("`{key}` is written below a [table], and so is read as a part of it");
    problem.hint = Some("move it to the top of the file, above the first line that starts with [".into());
    Some(key)
}
