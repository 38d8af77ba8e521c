//! `@name`. An input is a line with a teammate's name, and then a message.

use crate::team::charter;

pub fn check(data: &[u8]) {
    let Some((name, text)) = str::from_utf8(data).ok().and_then(|text| text.split_once('\n')) else { return };
    let charter = charter(&[name, "dev", "Ann", "Ann Lee", "小明", "小明明", "Émile", "bob/dev"]);
    if charter.validate().is_err() {
        return;
    }
    let woken = |text: &str| Vec::from_iter(charter.mentioned(text).into_iter().map(|seat| &seat.name));
    let found = woken(text);
    assert!(found.len() <= text.matches(['@', '＠']).count());
    for name in &found {
        let written = format!("@{}", folded(name));
        assert!(folded(text).contains(&written), "{name:?} was woken without being named");
    }
    let stranger = charter.stranger(text, &"ana".into());
    assert!(stranger.is_none() || text.contains(['@', '＠']));
    assert!(woken(&text.replace(['@', '＠'], "")).is_empty());
    assert_eq!(found, woken(&text.to_ascii_uppercase()));
    assert_eq!(found, woken(&format!("Hello.\r\n{}\r\nBye.", text.replace('\n', "\r\n"))));

    // Whatever comes before, anyone can be reached, and a longer word reaches nobody new.
    let is_woken = |text: String| woken(&text).iter().any(|woken| folded(woken) == folded(name));
    assert!(is_woken(format!("{text}\n@{}", name.trim())), "{name:?} cannot be mentioned");
    if !name.contains(['@', '＠']) {
        assert!(!is_woken(format!("@{}x", name.trim())) && !is_woken(format!("me@{}", name.trim())));
    }
}

/// Without letter case or spacing.
fn folded(text: &str) -> String {
    text.replace('＠', "@").chars().filter(|c| !c.is_whitespace()).flat_map(char::to_lowercase).collect()
}
