//! Checks a body against its schema in the OpenAPI document. Serde alone accepts more, such as an array for an object.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use callboard_core::json::whole_numbers;
use jsonschema::Validator;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use serde_path_to_error::deserialize;
use utoipa::ToSchema;

/// A validator for each type of body, compiled when the first such request comes.
static VALIDATORS: Mutex<BTreeMap<TypeId, Arc<Validator>>> = Mutex::new(BTreeMap::new());

pub(super) fn read<T: DeserializeOwned + ToSchema + 'static>(json: &[u8]) -> Result<T, String> {
    let body: Value = serde_json::from_slice(json).map_err(|error| error.to_string())?;
    // Serde goes first, since its complaints are the clearer. Only in the text can it see a repeated key.
    let read = |json: &[u8]| deserialize(&mut serde_json::Deserializer::from_slice(json));
    let value = read(json).or_else(|error| {
        // To a schema, `3.0` is an integer.
        let whole = Some(whole_numbers(body.clone())).filter(|whole| *whole != body);
        whole.ok_or(error).and_then(|whole| read(whole.to_string().as_bytes()))
    });
    let value = value.map_err(|error| error.to_string())?;
    let validator = {
        let mut validators = VALIDATORS.lock().unwrap_or_else(PoisonError::into_inner);
        validators.entry(TypeId::of::<T>()).or_insert_with(|| compile::<T>().into()).clone()
    };
    validator.validate(&body).map_err(|error| format!("{}: {}", error.instance_path(), error.masked()))?;
    Ok(value)
}

fn compile<T: ToSchema>() -> Validator {
    let mut schemas = Vec::new();
    T::schemas(&mut schemas);
    let schema = json!({"allOf": [T::schema()], "components": {"schemas": BTreeMap::from_iter(schemas)}});
    jsonschema::validator_for(&schema).expect("the document's schemas are sound")
}
