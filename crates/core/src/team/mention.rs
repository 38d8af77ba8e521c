//! Finding `@name` in a message.

use crate::text::is_unspaced;

/// The most characters that are quoted of a mention that matches nobody.
const STRANGER_CHARS: usize = 40;

/// The index in `names` of each mention in `text`. Where several names fit, the longest and then the first wins.
pub(super) fn mentioned(text: &str, names: &[&str]) -> Vec<usize> {
    addressed(text, names).into_iter().flatten().collect()
}

/// The words that are written as mentions, and are none of `names`.
pub(super) fn strangers(text: &str, names: &[&str]) -> Vec<String> {
    let word = |rest: &str| {
        let chars =
            rest.chars().take(STRANGER_CHARS).take_while(|&c| c.is_alphanumeric() || "-_/".contains(c));
        Some(chars.collect::<String>()).filter(|word| word.starts_with(char::is_alphabetic))
    };
    addressed(text, names).into_iter().filter_map(|found| word(found.err()?)).collect()
}

/// For each `@` outside an address, the index of its name, or else the text after it.
fn addressed<'t>(text: &'t str, names: &[&str]) -> Vec<Result<usize, &'t str>> {
    let (mut found, mut last_end) = (Vec::new(), 0);
    for (at, sign) in text.match_indices(['@', '＠']) {
        // An `@` right after a mention starts another, so `@a@b` is two mentions and not an e-mail address.
        if at < last_end || (at > last_end && is_in_address(&text[..at])) {
            continue;
        }
        let rest = &text[at + sign.len()..];
        let fits =
            names.iter().enumerate().filter_map(|(index, name)| Some((index, after_name(rest, name)?)));
        let whole = fits.filter(|(_, after)| !goes_on(after.chars(), "-_."));
        if let Some((index, after)) = whole.min_by_key(|(_, after)| after.len()) {
            found.push(Ok(index));
            last_end = text.len() - after.len();
        } else {
            found.push(Err(rest));
        }
    }
    found
}

/// What follows `name`, if `text` starts with it in any letter case and with any spacing between its words.
fn after_name<'t>(mut text: &'t str, name: &str) -> Option<&'t str> {
    for (index, word) in name.split_whitespace().enumerate() {
        if index > 0 {
            let is_gap = |c: char| c.is_whitespace() && c != '\n';
            text = text.strip_prefix(is_gap)?.trim_start_matches(is_gap);
        }
        for wanted in word.chars() {
            text = text.strip_prefix(|c: char| c.to_lowercase().eq(wanted.to_lowercase()))?;
        }
    }
    Some(text)
}

/// Whether an `@` after `before` is part of an e-mail address or a link.
fn is_in_address(before: &str) -> bool {
    let token = before.rsplit(|c: char| !c.is_ascii_graphic() || "()<>@".contains(c)).next();
    goes_on(before.chars().rev(), "-_+%") || token.is_some_and(|token| token.contains("://"))
}

/// Whether a word carries on into `chars`, at once or past some `joiners`. In an unspaced script none does.
fn goes_on(mut chars: impl Iterator<Item = char>, joiners: &str) -> bool {
    let mut first = chars.by_ref().take(2).skip_while(|c| joiners.contains(*c));
    first.next().is_some_and(|c| c.is_alphanumeric() && !is_unspaced(c))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const NAMES: [&str; 8] =
        ["dev", "Ann", "Ann Lee", "小明", "小明明", "Émile", "plugin:reviewer", "bob/dev"];

    fn names(text: &str) -> Vec<&'static str> {
        mentioned(text, &NAMES).into_iter().map(|index| NAMES[index]).collect()
    }

    #[test]
    fn a_whole_name_after_an_at_sign_is_a_mention_in_any_case() {
        for (text, wanted) in [
            ("@dev", &["dev"][..]),
            ("Thanks, @DEV.", &["dev"]),
            ("(**@dev**'s turn)", &["dev"]),
            ("@dev...are you there", &["dev"]),
            ("@ann lee, look", &["Ann Lee"]),
            ("@Ann\u{a0} Lee", &["Ann Lee"]),
            ("@Ann Leeds is far", &["Ann"]),
            ("@Ann\nLee left", &["Ann"]),
            ("请@小明看一下", &["小明"]),
            ("＠小明明，请@dev看", &["小明明", "dev"]),
            ("ขอให้@devช่วยดู", &["dev"]),
            ("@éMILE", &["Émile"]),
            ("@dev/@ann @dev@Émile", &["dev", "Ann", "dev", "Émile"]),
            ("@plugin:reviewer: go. @bob/dev too", &["plugin:reviewer", "bob/dev"]),
        ] {
            assert_eq!(names(text), wanted, "{text}");
        }
    }

    #[test]
    fn bare_names_longer_words_and_addresses_mention_nobody() {
        for text in [
            "dev and Ann Lee and 小明",
            "@ dev",
            "@developer @dev2 @dev-ops @dev_x @de @小",
            "ann@dev",
            "ann+x@dev.example.com",
            "ann_@dev",
            "张三@dev.com",
            "https://example.com/@dev",
        ] {
            assert_eq!(names(text), [""; 0], "{text}");
        }
    }

    #[test]
    fn a_name_that_is_nobodys_is_found_but_no_address_or_figure() {
        assert_eq!(
            strangers("@devv, ask @dev or @dev-ops @ 5, @5pm, at ann@example.com", &NAMES),
            ["devv", "dev-ops"]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_name_is_found_between_any_words_but_never_in_an_address(
            name in "[a-zA-Zé一-龥]{1,6}( [a-z]{1,4})?",
            before in "[^@＠]{0,12}",
            after in "[^@＠]{0,12}",
        ) {
            let upper = name.to_uppercase();
            prop_assert_eq!(mentioned(&format!("{before} @{upper}, {after}"), &[&name]), [0]);
            let address = format!("{before} me@{name} {name} {after}");
            prop_assert!(mentioned(&address, &[&name]).is_empty());
        }
    }
}
