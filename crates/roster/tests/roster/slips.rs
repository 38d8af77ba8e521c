//! Files as people and Windows save them are read rightly, or refused with the cause.

use crate::{World, markdown};

#[test]
fn a_slip_in_the_config_is_named_at_its_line() {
    for (text, line, told) in [
        ("```toml\n[limits]\n```", 1, "remove the lines of ```"),
        ("[limits]\nattempts =\u{a0}2", 2, "no-break"),
        ("[limits]\ntimeout = “5m”", 2, "curly quotes"),
        ("[limits]\nmax_cost = \"2.00\"", 2, "expected a number"),
        ("[limits]\nattempts = 2.5", 2, "expected a whole number above 0"),
        ("[protect]\npaths = 'docs'", 2, "expected a list"),
        ("[roster]\npaths = [\"C:\\Users\\ana\"]", 2, "write paths with /"),
        ("[protect]\npaths = [\n\"tests\\fixtures\"]", 3, "`\\f` is a control character"),
        ("[checks.a]\npattern = \"\\bdone\\b\"", 2, "single quotes"),
        ("[checks.a]\nrun = \"tools\\e2e.sh\"", 2, "`\\e` is a control character"),
    ] {
        let problem = World::configured(text).config().unwrap_err();
        assert!(problem.with_hint().contains(told), "{text}: {problem:?}");
        assert_eq!(problem.location.unwrap().line, line, "{text}");
    }
}

#[test]
fn backslashes_that_are_meant_are_kept() {
    let world = World::configured("[checks.a]\npattern = '\\bdone\\b'\nrun = \"printf '\\e[1m\\t\\\\b\\n'\"");
    let check = &world.config().unwrap().checks["a"];
    assert_eq!(check.pattern.as_deref(), Some(r"\bdone\b"));
    assert_eq!(check.run.as_deref(), Some("printf '\x1b[1m\t\\b\n'"));
}

#[test]
fn a_config_reads_the_same_with_any_line_ends_and_any_marked_encoding() {
    let text = "# Ours\n[checks.a]\nrun = '''\ncafé\ntwo'''\n";
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let world = World::configured("");
    for bytes in [
        text.replace('\n', "\r").into_bytes(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        marked.into_bytes(),
    ] {
        world.write("project/callboard.toml", bytes);
        assert_eq!(world.config().unwrap().checks["a"].run.as_deref(), Some("café\ntwo"));
    }
    for unmarked in [&b"# caf\xe9"[..], b"#\0 \0a\0"] {
        world.write("project/callboard.toml", unmarked);
        assert_eq!(world.config().unwrap_err().hint.unwrap(), "save it as UTF-8");
    }
}

#[test]
fn a_config_that_cannot_be_found_under_its_name_is_not_passed_over() {
    let world = World::with(&[("project/callboard.toml.txt", "[limits]")]);
    assert!(world.config().unwrap_err().with_hint().contains("remove the `.txt`"));
    std::os::unix::fs::symlink("gone", world.path("project/callboard.toml")).unwrap();
    assert!(world.config().unwrap_err().message.starts_with("cannot read"));
}

#[test]
fn pasted_spaces_dashes_and_full_stops_do_not_lift_a_limit() {
    for keys in [
        "tools\u{a0}: Read",
        "\u{a0}tools: Read",
        "\u{200b}tools: Read",
        "tools:\u{a0}Read",
        "tools:\u{a0}Read(a: b)",
        "allowed\u{2011}tools: Read",
        "model: a: b\ndisallowed–tools: Bash, Write, Edit",
        "disallowedTools: Write, Edit, Bash.",
    ] {
        let agent = World::with(&[("project/.claude/agents/a.md", &markdown("a", keys))]).agent("a");
        assert!(!agent.permissions.write && !agent.permissions.shell, "{keys:?}");
    }
}
