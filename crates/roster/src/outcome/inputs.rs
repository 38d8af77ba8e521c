//! An outcome's inputs. They are text: filled into the prompt, and never into a command.

use std::collections::BTreeMap;
use std::ops::Range;

use callboard_core::check::input_variable;
use callboard_core::rubric::Rubric;
use callboard_core::{Check, Problem};
use indexmap::IndexMap;
use serde::Deserialize;

use super::Entry;
use crate::file::TomlFile;

/// Linux refuses to start a program that has a variable of over 128 KiB.
const MAX_BYTES: usize = 100 << 10;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as { description = \"…\", default = \"…\" }")]
pub(super) struct Input {
    description: Option<String>,
    default: Option<String>,
}

/// Checks the names of the inputs, and where they are used.
pub(super) fn check(
    entry: &Entry,
    checks: &[Check],
    rubric: Option<&Rubric>,
    file: &TomlFile,
) -> Result<(), Problem> {
    // One letter case, or two inputs could share a variable.
    if let Some(name) = entry.inputs.keys().find(|name| !is_name(name) || **name != name.to_lowercase()) {
        return Err(Problem::new(format!("`{name}` is not a usable name for an input"))
            .at(file.locate(&["inputs", name]))
            .hint("use a-z, digits and `_`"));
    }
    if entry.prompt.trim().is_empty() {
        return Err(Problem::new("the prompt is empty").at(file.locate(&["prompt"])));
    }
    if let Some((_, name)) = slots(&entry.prompt).find(|(_, name)| !entry.inputs.contains_key(*name)) {
        return Err(Problem::new(format!("the prompt uses the input `{name}`, which is not declared"))
            .at(file.locate(&["prompt"]))
            .hint(format!("add `{name} = {{}}` under [inputs]"))
            .suggest(name, entry.inputs.keys().map(String::as_str)));
    }
    let of_checks = checks.iter().map(|check| (vec!["checks", &check.name], check.command()));
    let criteria = rubric.into_iter().flat_map(|rubric| &rubric.criteria);
    let of_criteria = criteria.map(|it| (vec!["rubric", "criteria", &it.name], it.source.command()));
    for (keys, command) in of_checks.chain(of_criteria) {
        let mut names = command.into_iter().flat_map(slots).map(|(_, name)| name);
        if let Some(name) = names.find(|name| entry.inputs.contains_key(*name)) {
            return Err(Problem::new(format!("the input `{name}` cannot be filled into a command"))
                .at(file.locate(&keys))
                .hint(format!("write \"${}\", in its quotes", input_variable(name))));
        }
    }
    Ok(())
}

/// The value of every declared input.
pub(super) fn resolve(
    declared: &IndexMap<String, Input>,
    given: &[(String, String)],
    file: &TomlFile,
) -> Result<BTreeMap<String, String>, Problem> {
    let mut values = BTreeMap::new();
    for (name, value) in given {
        if !declared.contains_key(name) {
            return Err(Problem::new(format!("the outcome has no input `{name}`"))
                .hint("it takes none")
                .suggest(name, declared.keys().map(String::as_str)));
        }
        if values.insert(name.clone(), value.clone()).is_some() {
            return Err(Problem::new(format!("the input `{name}` is given twice")));
        }
    }
    for (name, input) in declared {
        let value = values.get(name).or(input.default.as_ref()).cloned().ok_or_else(|| {
            let what = input.description.as_ref().map(|text| format!(": {text}")).unwrap_or_default();
            Problem::new(format!("the input `{name}` is missing{what}"))
                .at(file.locate(&["inputs", name]))
                .hint(format!("give it with --input {name}=…"))
        })?;
        if value.len() > MAX_BYTES || value.contains('\0') {
            let most = MAX_BYTES >> 10;
            return Err(Problem::new(format!("the input `{name}` is over {most} KiB, or holds a NUL"))
                .hint("put the material in a file of the project, and give that file's name"));
        }
        values.insert(name.clone(), value);
    }
    Ok(values)
}

/// Fills in one pass, so that a value which looks like a slot stays as it is.
pub(super) fn fill(prompt: &str, values: &BTreeMap<String, String>) -> String {
    let (mut text, mut done) = (String::new(), 0);
    for (slot, value) in slots(prompt).filter_map(|(slot, name)| Some((slot, values.get(name)?))) {
        text.extend([&prompt[done..slot.start], value]);
        done = slot.end;
    }
    text + &prompt[done..]
}

/// Each `{{name}}`, with its place. Other braces are plain text.
fn slots(text: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    text.match_indices('{').filter_map(|(start, _)| {
        let rest = text[start..].strip_prefix("{{")?;
        let (inside, after) = rest.split_at(rest.find(['{', '}'])?);
        (after.starts_with("}}") && is_name(inside.trim()))
            .then(|| (start..start + inside.len() + 4, inside.trim()))
    })
}

fn is_name(word: &str) -> bool {
    !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_slots_are_filled_and_only_once() {
        let values = BTreeMap::from([("a".to_owned(), "{{b}}".to_owned()), ("b".to_owned(), "é".to_owned())]);
        assert_eq!(
            fill(r#"{{a}} {{ b }}{{{b}}} {b} {{"k": {"b": 1}}} {{b"#, &values),
            r#"{{b}} é{é} {b} {{"k": {"b": 1}}} {{b"#
        );
    }
}
