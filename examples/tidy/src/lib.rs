//! A word counter that works, and that clippy has things to say about.

use std::collections::BTreeMap;

pub fn count_words(text: &str) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for word in text.split(|c: char| !c.is_alphanumeric()) {
        if word.len() > 0 {
            *counts.entry(word.to_lowercase()).or_insert(0) += 1;
        }
    }
    return counts;
}

pub fn most_common(text: &str) -> Option<String> {
    let counts = count_words(&text);
    counts.into_iter().max_by_key(|(_, count)| count.clone()).map(|(word, _)| word)
}

#[test]
fn the_most_common_word_ignores_case() {
    assert_eq!(most_common("The cat saw the dog.").unwrap(), "the");
}
