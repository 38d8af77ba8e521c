//! JSON that has been through other people's formats.

use serde_json::Value;

/// Turns `3.0` back into `3`. Protocol Buffers, and so A2A, has only fractions.
pub fn whole_numbers(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(whole_numbers).collect(),
        Value::Object(fields) => fields.into_iter().map(|(name, it)| (name, whole_numbers(it))).collect(),
        Value::Number(number) => match number.as_f64() {
            Some(float) if float as i64 as f64 == float => (float as i64).into(),
            _ => number.into(),
        },
        other => other,
    }
}
