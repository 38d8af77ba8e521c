//! Reading JSON out of a model's reply, and mending JSON that has been through Protocol Buffers.

use serde::de::DeserializeOwned;
use serde_json::Value;

/// The last object in a model's reply that reads as a `T`. Objects that are nested in such an object are not considered.
pub(crate) fn last_object<T: DeserializeOwned>(reply: &str) -> Option<T> {
    let (mut last, mut rest) = (None, reply);
    while let Some(start) = rest.find('{') {
        // Parsing a `Value` stops at a fixed depth, which bounds how often any part of the text is read.
        let mut values = serde_json::Deserializer::from_str(&rest[start..]).into_iter::<Value>();
        let found = values.next().and_then(|value| T::deserialize(value.ok()?).ok());
        rest = &rest[start + if found.is_some() { values.byte_offset() } else { 1 }..];
        last = found.or(last);
    }
    last
}

/// Turns `3.0` back into `3`. Protocol Buffers, and so A2A, has only fractions.
pub fn whole_numbers(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(whole_numbers).collect(),
        Value::Object(fields) => fields.into_iter().map(|(name, it)| (name, whole_numbers(it))).collect(),
        Value::Number(number) => match number.as_f64() {
            Some(float) if number.is_f64() && float as i64 as f64 == float => (float as i64).into(),
            _ => number.into(),
        },
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn whole_fractions_become_integers_and_integers_keep_every_digit() {
        let large = 9_007_199_254_740_993_u64;
        assert_eq!(whole_numbers(json!([3.0, 3.5, large, u64::MAX])), json!([3, 3.5, large, u64::MAX]));
    }
}
