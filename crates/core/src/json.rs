//! JSON that has been through other people's formats.

use serde::de::DeserializeOwned;
use serde_json::Value;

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

/// The last object in `text` that is a `T`. Models put prose and fences around their JSON.
pub(crate) fn last_object<T: DeserializeOwned>(text: &str) -> Option<T> {
    text.rmatch_indices('{')
        .find_map(|(at, _)| T::deserialize(&mut serde_json::Deserializer::from_str(&text[at..])).ok())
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
