//! Reading the CLIs' files of settings. One that cannot be read counts as empty, and its CLI reports the error itself.

use std::fs;
use std::path::Path;

use serde_json::Value;

/// JSON, perhaps with comments.
pub fn json(file: &Path) -> Value {
    fs::read_to_string(file).map(|text| parse_json(&text, &file.to_string_lossy())).unwrap_or_default()
}

/// The error is not logged, because it may quote a secret.
pub fn parse_json(text: &str, source: &str) -> Value {
    serde_json_lenient::from_str(text.trim_start_matches('\u{feff}'))
        .inspect_err(|_| tracing::debug!(source, "cannot parse"))
        .unwrap_or_default()
}

pub fn toml(file: &Path) -> Value {
    toml::from_str(&fs::read_to_string(file).unwrap_or_default())
        .inspect_err(|_| tracing::debug!(file = %file.display(), "cannot parse"))
        .unwrap_or_default()
}

/// Lays each layer over the ones before it. Tables are merged, and other values are replaced.
pub fn merged(layers: impl IntoIterator<Item = Value>) -> Value {
    fn lay_over(below: &mut Value, above: Value) {
        match (below, above) {
            (_, Value::Null) => {}
            (Value::Object(below), Value::Object(above)) => {
                for (name, value) in above {
                    lay_over(below.entry(name).or_insert(Value::Null), value);
                }
            }
            (below, above) => *below = above,
        }
    }
    let mut all = Value::Object(Default::default());
    layers.into_iter().filter(Value::is_object).for_each(|layer| lay_over(&mut all, layer));
    all
}

/// A string that is not empty.
pub fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// The names in a table.
pub fn names(table: &Value) -> impl Iterator<Item = &str> {
    table.as_object().into_iter().flat_map(|table| table.keys().map(String::as_str))
}

/// The strings in a list.
pub fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

/// Those of a table's fields that have one of these names.
pub fn only(table: &Value, names: &[&str]) -> Value {
    names.iter().filter_map(|&name| Some((name, table.get(name)?.clone()))).collect()
}
