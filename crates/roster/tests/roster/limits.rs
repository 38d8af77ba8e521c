use callboard_core::Permissions;

use crate::{World, markdown};

fn permissions(tool: &str, keys: &str) -> Permissions {
    World::with(&[(&format!("project/.{tool}/agents/a.md"), &markdown("a", keys))]).agent("a").permissions
}

#[test]
fn writing_the_shell_and_the_web_follow_from_the_tools() {
    for (tool, keys, expected) in [
        ("claude", "", "write shell web"),
        ("claude", "tools: '*'", "write shell web"),
        ("claude", "tools:", ""),
        ("claude", "tools: read, mcp__db__write", ""),
        ("claude", "tools: [Edit, WebFetch]", "write web"),
        ("claude", "tools: Bash(git diff:*)", "write shell"),
        ("claude", "tools: {Read: true, Bash: false}", ""),
        ("claude", "tools: Read, Bash\ndisallowedTools: bash", ""),
        ("claude", "disallowedTools: Write, Edit, Bash", "web"),
        ("claude", "disallowedTools: Bash(rm:*)", "write shell web"),
        ("claude", "permissionMode: plan", "shell web"),
        ("github", "tools: []", ""),
        ("github", "tools: [edit/editFiles, web/fetch]", "write web"),
        ("github", "tools: [execute/getTerminalOutput, search]", ""),
        ("github", "tools: [runCommands]", "write shell"),
        ("gemini", "tools: [replace, google_web_search]", "write web"),
        ("opencode", "tools: {bash: false}", "write web"),
        ("opencode", "tools: {'*': false, read: true}", ""),
        ("opencode", "permission: {edit: deny, bash: ask}", "web"),
        ("opencode", "permission: {edit: deny, bash: {'*': ask, 'git diff': allow}}", "web"),
        ("opencode", "permission: deny", ""),
    ] {
        let got = permissions(tool, keys);
        let granted = [("write", got.write), ("shell", got.shell), ("web", got.web)];
        let granted: Vec<_> = granted.iter().filter(|it| it.1).map(|it| it.0).collect();
        assert_eq!(granted.join(" "), expected, "{tool}: {keys}");
    }
}

#[test]
fn tools_get_claude_codes_names_and_keep_their_scope() {
    let tools = permissions("github", "tools: [read, edit, 'shell(git add:*)', github/*]").tools.unwrap();
    assert_eq!(tools, ["Read", "Edit", "Write", "Bash(git add:*)", "github/*"]);
    let denied = permissions("opencode", "permission: {bash: {'git push': deny}}").denied_tools;
    assert_eq!(denied, ["Bash(git push)"]);
}

#[test]
fn a_damaged_limit_never_widens_permissions() {
    for keys in [
        "tools: [Read, Grep",
        "tools:Read",
        "tools = Read",
        "  tools: Read",
        "\ttools: Read",
        "tools：Read",
        "tools: [[Read]]",
        "disallowedTools: \"Bash, Write, Edit",
        "disallowedTools: {Bash: 3}",
        "permissionMode: plna",
        "position: [researcher",
        "model: a: b\nTOOLS: Read",
        "model: a: b\nmcp-servers:\n  db:\n    tools: ['*']\ntools: Read",
    ] {
        let got = permissions("claude", keys);
        assert!(!got.write && !got.shell && !got.web, "{keys}");
    }
}

#[test]
fn a_doubled_opening_line_does_not_hide_the_limits() {
    let world = World::with(&[("project/.github/agents/a.agent.md", "---\n---\ntools: []\n---\nBody")]);
    assert_eq!(world.agent("a").permissions, Permissions::no_tools());
}

#[test]
fn a_file_whose_limits_are_in_doubt_is_skipped() {
    for text in [
        markdown("a", "tools: Read\ntools: Bash"),
        markdown("a", "tools: Read\nTools: Bash"),
        "---\nname: a\ntools: Read\nBody".to_owned(),
        "# Title\n---\ntools: []\n---\nBody".to_owned(),
    ] {
        let roster = World::with(&[("a.agent.md", &text)]).only(&["a.agent.md"]).unwrap();
        assert!(roster.agents().is_empty() && roster.skipped()[0].broken, "{text}");
    }
}

#[test]
fn do_not_route_flags_are_honoured_even_when_garbled() {
    for (keys, auto_route, enabled) in [
        ("disable-model-invocation: false", true, true),
        ("disable-model-invocation: True", false, true),
        ("disable-model-invocation: ture", false, true),
        ("infer: 'no'", false, true),
        ("disable: true", true, false),
    ] {
        let agent = World::with(&[("project/.github/agents/a.md", &markdown("a", keys))]).agent("a");
        assert_eq!((agent.auto_route, agent.enabled), (auto_route, enabled), "{keys}");
    }
}

#[test]
fn a_skills_allowed_tools_take_no_tool_away() {
    let skill = markdown("a", "allowed-tools: Bash(gh *)");
    let world = World::with(&[("project/.claude/skills/a/SKILL.md", &skill)]);
    assert_eq!(world.agent("a").permissions, Permissions::default());
}
