//! Splits the edit to a JSON or TOML manifest by its keys.

use serde_json::{Map, Value};
use toml_edit::{DocumentMut, Item, Table};

use super::Manifest;
use super::keys::{self, Key};
use crate::sides::{FileEdit, Side};

/// `None` if all of the edit counts as settings, as it does when a version cannot be parsed.
pub fn sort(manifest: Manifest, edit: &FileEdit, old_text: &str, new_text: &str) -> Option<Side> {
    let empty = || Some(Value::Object(Map::new()));
    let old = if edit.is_new() { empty() } else { parse(manifest, old_text) }?;
    let new = if edit.is_removal() { empty() } else { parse(manifest, new_text) }?;
    let settings = keys::changed_settings(manifest, &old, &new);
    if settings.is_empty() {
        return Some(Side::Code);
    }
    let code_only = with_values(&new, &old, &settings);
    if edit.is_removal() || without_empty_tables(&code_only) == without_empty_tables(&old) {
        return None;
    }
    let [code_only, tests_only] = if is_toml(manifest) {
        [graft_toml(new_text, old_text, &settings)?, graft_toml(old_text, new_text, &settings)?]
    } else {
        [code_only, with_values(&old, &new, &settings)].map(|document| format!("{document:#}\n"))
    };
    Some(Side::Both { edit: edit.as_settings(), code_only: Some(code_only), tests_only: Some(tests_only) })
}

fn is_toml(manifest: Manifest) -> bool {
    matches!(manifest, Manifest::Cargo | Manifest::Pyproject)
}

fn parse(manifest: Manifest, text: &str) -> Option<Value> {
    match manifest {
        Manifest::Deno => serde_json_lenient::from_str(text).ok(),
        _ if is_toml(manifest) => toml::from_str(text).ok(),
        _ => serde_json::from_str(text).ok(),
    }
}

/// The host with the donor's values at these keys.
fn with_values(host: &Value, donor: &Value, keys: &[Key]) -> Value {
    let mut document = host.clone();
    for key in keys {
        let Some((name, parents)) = key.split_last() else { continue };
        let table = parents.iter().try_fold(&mut document, |table, parent| {
            Some(table.as_object_mut()?.entry(parent).or_insert_with(|| Value::Object(Map::new())))
        });
        match (table.and_then(Value::as_object_mut), keys::get(donor, key)) {
            (Some(table), Some(value)) => drop(table.insert(name.clone(), value.clone())),
            (Some(table), None) => table.retain(|other, _| other != name),
            (None, _) => {}
        }
    }
    document
}

fn without_empty_tables(value: &Value) -> Option<Value> {
    let Value::Object(table) = value else { return Some(value.clone()) };
    let kept = table.iter().filter_map(|(name, value)| Some((name.clone(), without_empty_tables(value)?)));
    Some(kept.collect::<Map<_, _>>()).filter(|kept| !kept.is_empty()).map(Value::Object)
}

/// As [`with_values`], but it keeps the host's comments and layout.
fn graft_toml(host: &str, donor: &str, keys: &[Key]) -> Option<String> {
    let mut document: DocumentMut = host.parse().ok()?;
    let donor: DocumentMut = donor.parse().ok()?;
    for key in keys {
        let (name, parents) = key.split_last()?;
        let value = key.iter().try_fold(donor.as_item(), |table, name| table.get(name));
        let mut table = document.as_item_mut();
        for parent in parents {
            let mut implicit = Table::new();
            implicit.set_implicit(true);
            table = table.as_table_like_mut()?.entry(parent).or_insert(Item::Table(implicit));
        }
        let table = table.as_table_like_mut()?;
        match value {
            // As an inline value it is valid in any table, wherever the host has that table.
            Some(value) => table.insert(name, Item::Value(value.clone().into_value().ok()?)),
            None => table.remove(name),
        };
    }
    let text = document.to_string();
    text.parse::<DocumentMut>().is_ok().then_some(text)
}
