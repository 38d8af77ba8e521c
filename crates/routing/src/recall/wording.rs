//! Whether one text says again what another said, by its words alone, and so in any language.

use std::hash::BuildHasher;
use std::sync::LazyLock;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::text::words::{Kind, Word, words};

/// Words that start alike for this long are taken as one. That stands in for the stemmer of each language.
const ROOT_CHARS: usize = 5;
/// The share of a note that must be said again.
const RESTATED: f32 = 0.4;
/// The note's words must all fall in a passage of at most this many times the note's length. Otherwise a long reply
/// would restate any note by chance.
const SPREAD: usize = 4;
const LEAST_WINDOW: usize = 24;

const ACKNOWLEDGEMENTS: &str = "ok okay k kk yes yeah yep yup no nope sure fine good great nice cool perfect right \
    alright thanks thank thx ty cheers much lot many got understood noted agreed sounds looks lgtm done go ahead \
    continue proceed please hi hello hey bye it you that s is a so very to me on all will do \
    ja nein danke gut si gracias vale bien oui non merci d accord grazie va bene sim nao obrigado obrigada \
    да нет спасибо хорошо ок понял 好 好的 是 是的 谢谢 謝謝 收到 明白 继续 はい 了解 ありがとう 네 감사합니다";

/// Whether `text` only agrees, thanks or greets.
pub fn is_acknowledgement(text: &str) -> bool {
    static KNOWN: LazyLock<FxHashSet<String>> =
        LazyLock::new(|| words(ACKNOWLEDGEMENTS).into_iter().map(|word| word.text).collect());
    words(text).iter().all(|word| KNOWN.contains(&word.text))
}

/// The words of a text that say what it is about, in order.
#[derive(Clone, Debug, Default)]
pub struct Wording {
    /// Each word's root and weight.
    roots: Vec<(u64, f32)>,
    distinct: FxHashMap<u64, f32>,
}

impl Wording {
    pub fn of(text: &str) -> Self {
        let roots: Vec<_> = words(text).iter().filter(|word| word.kind != Kind::Common).map(root).collect();
        Self { distinct: roots.iter().copied().collect(), roots }
    }

    /// Without the words that `other` has too.
    #[must_use]
    pub fn without(mut self, other: &Self) -> Self {
        self.roots.retain(|(root, _)| !other.distinct.contains_key(root));
        self.distinct.retain(|root, _| !other.distinct.contains_key(root));
        self
    }

    /// Whether some passage of this text has enough of `note`.
    pub fn restates(&self, note: &Self) -> bool {
        let (whole, least) = (note.distinct.values().sum::<f32>(), note.distinct.len().clamp(1, 2));
        let is_enough = |has: &dyn Fn(u64) -> bool| {
            let found = note.distinct.iter().filter(|(root, _)| has(**root));
            let (count, weight) = found.fold((0, 0.0), |(count, sum), (_, weight)| (count + 1, sum + weight));
            count >= least && weight >= RESTATED * whole
        };
        if !is_enough(&|root| self.distinct.contains_key(&root)) {
            return false;
        }
        let window = (SPREAD * note.roots.len()).max(LEAST_WINDOW).min(self.roots.len());
        let mut inside: FxHashMap<u64, usize> = FxHashMap::default();
        self.roots.iter().enumerate().filter(|(_, (root, _))| note.distinct.contains_key(root)).any(
            |(at, (root, _))| {
                inside.insert(*root, at);
                is_enough(&|root| inside.get(&root).is_some_and(|last| at - last < window))
            },
        )
    }
}

/// A word's root and weight. Short words weigh less, because in every language they say least.
fn root(word: &Word) -> (u64, f32) {
    let weight = if word.kind == Kind::Unspaced { 4 } else { word.text.chars().count().clamp(2, 7) - 1 };
    (FxBuildHasher.hash_one(word.stem.chars().take(ROOT_CHARS).collect::<String>()), weight as f32)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn uses(reply: &str, note: &str, turn: &str) -> bool {
        Wording::of(reply).restates(&Wording::of(note).without(&Wording::of(turn)))
    }

    #[test]
    fn a_reply_uses_a_note_by_what_the_turn_did_not_say_in_any_language() {
        for (note, turn, used, unused) in [
            (
                "Invoices are rounded with banker's rounding, never half up",
                "how are invoices rounded?",
                "I used bankers rounding for the invoices, not half up.",
                "Invoices are rounded in invoice.rs.",
            ),
            (
                "Die Rechnungen werden immer kaufmännisch auf Cent gerundet",
                "Wie werden die Rechnungen gerundet?",
                "Ich habe kaufmännisches Runden auf Cent eingebaut.",
                "Die Rechnungen werden auf der Seite gerundet.",
            ),
            (
                "Миграции запускаем только ночью после резервной копии",
                "Когда запускаем миграции?",
                "Запущу их ночью, сделав резервную копию.",
                "Миграции запускаем сейчас.",
            ),
            (
                "数据库迁移只能在夜间备份之后进行",
                "什么时候做数据库迁移？",
                "我会在夜间备份之后迁移。",
                "数据库迁移已经完成。",
            ),
        ] {
            assert_eq!(
                [used, unused, turn].map(|reply| uses(reply, note, turn)),
                [true, false, false],
                "{note}"
            );
        }
    }

    #[test]
    fn words_that_are_scattered_over_a_long_reply_restate_nothing() {
        let filler = (0..40).map(|n| format!("w{n} ")).collect::<String>();
        let reply = |gap: &str| format!("{filler}deploy {gap}staging {gap}friday {gap}morning {filler}");
        assert_eq!(
            ["", &filler].map(|gap| uses(&reply(gap), "deploy staging on Friday morning", "")),
            [true, false]
        );
        assert!(!uses("the same words", "the same words", "the same words"));
    }

    #[test]
    fn an_acknowledgement_has_nothing_else_in_it() {
        for text in
            ["OK, thanks a lot!", "👍", "", "Sounds good to me", "好的，谢谢", "Да, спасибо", "ありがとう"]
        {
            assert!(is_acknowledgement(text), "{text}");
        }
        for text in ["ok, use Postgres", "Redis?", "好的，迁移数据库"] {
            assert!(!is_acknowledgement(text), "{text}");
        }
    }
}
