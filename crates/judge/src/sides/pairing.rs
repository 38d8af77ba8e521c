//! Finds which elements of two versions of a list are the same element.

use std::collections::HashMap;
use std::hash::Hash;

pub struct Pairs {
    /// For each element on the left, the index of its partner on the right.
    pub of_left: Vec<Option<usize>>,
    /// The same from the right.
    pub of_right: Vec<Option<usize>>,
}

impl Pairs {
    pub fn new(left: usize, right: usize) -> Self {
        Self { of_left: vec![None; left], of_right: vec![None; right] }
    }

    /// Pairs the elements that are still single and have equal keys, in their order. Call it with the strictest
    /// key first.
    pub fn join<K: Eq + Hash>(&mut self, left_key: impl Fn(usize) -> K, right_key: impl Fn(usize) -> K) {
        let mut single: HashMap<K, Vec<usize>> = HashMap::new();
        for right in (0..self.of_right.len()).rev().filter(|&right| self.of_right[right].is_none()) {
            single.entry(right_key(right)).or_default().push(right);
        }
        for (left, partner) in self.of_left.iter_mut().enumerate().filter(|(_, partner)| partner.is_none()) {
            if let Some(right) = single.get_mut(&left_key(left)).and_then(Vec::pop) {
                *partner = Some(right);
                self.of_right[right] = Some(left);
            }
        }
    }
}
