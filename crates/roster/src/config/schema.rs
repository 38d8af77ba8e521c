//! The config's JSON Schema, for editors and for the reference in the docs.

use schemars::Schema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde_json::{Value, json};

use super::Config;

impl Config {
    /// It is of draft 7, the latest that editors of TOML agree on. It cannot know whether a name is defined.
    pub fn schema() -> Value {
        let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
        let generator = settings.with_transform(RecursiveTransform(for_toml)).into_generator();
        let mut schema = generator.into_root_schema_for::<Self>().to_value();
        schema["title"] = super::FILE_NAME.into();

        let runner = &mut schema["properties"]["runners"]["additionalProperties"];
        // schemars knows nothing of serde's aliases.
        runner["properties"]["url"] =
            json!({ "description": "Another name for `base_url`.", "type": "string" });
        let needs = |kinds: &[&str], then: Value| json!({ "if": { "properties": { "kind": { "enum": kinds } } }, "then": then });
        runner["allOf"] = json!([
            needs(&["command", "acp"], json!({ "required": ["command"] })),
            needs(&["openai", "a2a"], json!({ "oneOf": one_of(&["base_url", "url"]) })),
            needs(&["openai"], json!({ "required": ["model"] })),
        ]);
        schema
    }
}

/// The branches of a `oneOf` that wants exactly one of these keys.
pub(super) fn one_of(keys: &[&str]) -> Vec<Value> {
    keys.iter().map(|key| json!({ "required": [key] })).collect()
}

/// TOML has no null, and validators know none of Rust's formats for numbers.
fn for_toml(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    let is_table = schema.contains_key("properties");
    schema.retain(|key, value| key != "format" && !(key == "default" && (value.is_null() || is_table)));
    for key in ["type", "enum", "anyOf"] {
        if let Some(Value::Array(choices)) = schema.get_mut(key) {
            choices.retain(|choice| !choice.is_null() && choice != "null" && choice["type"] != "null");
        }
    }
    if let Some(Value::Array(types)) = schema.get("type")
        && let [only] = &types[..]
    {
        schema.insert("type".into(), only.clone());
    }
}
