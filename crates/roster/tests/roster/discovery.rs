use std::os::unix::fs::symlink;

use crate::{World, ids, imported, markdown};

#[test]
fn a_project_agent_shadows_the_users_of_the_same_format_only() {
    let world = World::with(&[
        ("project/.claude/agents/a.md", &markdown("review", "model: project")),
        ("project/.gemini/agents/a.md", &markdown("review", "")),
        ("home/.claude/agents/b.md", &markdown("review", "model: user")),
        ("xdg/opencode/agents/mine.md", &markdown("", "")),
    ]);
    let roster = world.roster();
    assert_eq!(imported(&roster), ["review", "gemini:review", "mine"]);
    assert_eq!(world.agent("review").model.unwrap(), "project");
    assert_eq!(roster.shadowed()[0].origin.path, Some(world.path("home/.claude/agents/b.md")));
}

#[test]
fn repeated_names_in_one_source_stay_apart() {
    let agent = markdown("review", "");
    let world = World::with(&[
        ("r/plugins/db/agents/review.md", &agent),
        ("r/plugins/web/agents/review.md", &agent),
        ("s/new.md", &agent),
        ("s/old.md", &agent),
        ("t.jsonl", "{\"id\": \"a\"}\n{\"id\": \"a\"}\n{\"id\": \"a-2\"}"),
    ]);
    let roster = world.only(&["r"]).unwrap();
    assert_eq!(ids(&roster), ["db:review", "web:review"]);
    assert_eq!(roster.get("review").unwrap_err().hint.unwrap(), "did you mean `db:review` or `web:review`?");
    assert_eq!(ids(&world.only(&["s"]).unwrap()), ["new:review", "old:review"]);
    assert_eq!(ids(&world.only(&["t.jsonl"]).unwrap()), ["a", "a-3", "a-2"]);
}

#[test]
fn codex_layers_inherit_and_a_named_file_is_read_once() {
    let world = World::with(&[
        (
            "project/.codex/config.toml",
            "[agents]\nmax_threads = 2\n[agents.scout]\nconfig_file = 'agents/s.toml'",
        ),
        ("project/.codex/agents/s.toml", "developer_instructions = 'Look'\nsandbox_mode = 'read-only'"),
        (
            "home/.codex/agents/x.toml",
            "name = 'scout'\ndescription = 'Scouts'\ndeveloper_instructions = 'Old'",
        ),
    ]);
    assert_eq!(imported(&world.roster()), ["scout"]);
    let agent = world.agent("scout");
    assert_eq!((&*agent.description, agent.persona.as_deref()), ("Scouts", Some("Look")));
    assert!(!agent.permissions.write);
}

#[test]
fn the_agents_of_enabled_plugins_carry_their_plugins_name() {
    let world = World::with(&[
        ("on/agents/a.md", &markdown("review", "")),
        ("off/agents/a.md", &markdown("review", "")),
        ("home/.claude/settings.json", r#"{"enabledPlugins": {"off@shop": false}}"#),
    ]);
    let installed = serde_json::json!({"plugins": {
        "on@shop": [{"installPath": world.path("on")}],
        "off@shop": [{"installPath": world.path("off")}],
        "elsewhere@shop": [{"installPath": world.path("off"), "projectPath": world.path("other")}],
    }});
    world.write("home/.claude/plugins/installed_plugins.json", installed.to_string());
    assert_eq!(imported(&world.roster()), ["on:review"]);
}

#[test]
fn only_known_places_are_read() {
    let agent = markdown("a", "");
    let world = World::with(&[
        ("project/docs/a.md", &agent),
        ("project/sub/.claude/agents/a.md", &agent),
        ("project/.gemini/agents/_a.md", &agent),
        ("project/.gemini/agents/deep/a.md", &agent),
        ("project/.agents/skills/s/SKILL.md", &markdown("s", "")),
        ("project/.agents/skills/s/references/a.md", &agent),
    ]);
    assert_eq!(imported(&world.roster()), ["s"]);
    assert_eq!(ids(&world.only(&["project/.agents"]).unwrap()), ["s"]);
}

#[test]
fn the_config_adds_places_and_switches_others_off() {
    let world = World::with(&[
        (
            "project/callboard.toml",
            "[roster]\npaths = ['team', '~/more', 'gone']\nuser = false\nignore = ['gemini']",
        ),
        ("project/team/a.md", &markdown("a", "")),
        ("home/more/b.md", &markdown("b", "")),
        ("home/.claude/agents/c.md", &markdown("c", "")),
        ("project/.gemini/agents/d.md", &markdown("d", "")),
    ]);
    let roster = world.roster();
    assert_eq!(imported(&roster), ["a", "b"]);
    assert!(roster.warnings()[0].message.ends_with("gone, which does not exist"));
}

#[test]
fn a_named_roster_replaces_every_agent_but_keeps_the_fallback() {
    let world = World::with(&[
        ("project/callboard.toml", "[agents.own]\ndescription = 'x'\n[agents.a]\nteam = 'red'"),
        ("project/.claude/agents/b.md", &markdown("b", "")),
        ("r/a.md", &markdown("a", "")),
    ]);
    let roster = world.only(&["r", "r/a.md"]).unwrap();
    assert_eq!(ids(&roster), ["a"]);
    assert_eq!(roster.agents()[0].team.as_deref(), Some("red"));
    assert_eq!(roster.fallback(&world.config().unwrap()).unwrap().unwrap().id.as_str(), "standard");
    assert!(world.only(&["typo"]).unwrap_err().message.ends_with("typo does not exist"));
}

#[test]
fn bad_files_and_loops_hide_no_agent() {
    let world = World::with(&[
        ("r/README.md", "# Agents"),
        ("r/broken.yaml", "a: 1\nb: [\n"),
        ("r/cases.jsonl", "{\"task\": \"a\"}\n{\"task\": \"b\"}"),
        ("r/huge.md", &markdown("huge", &"#".repeat(3 << 20))),
        ("r/z.md", &markdown("z", "")),
    ]);
    world.write("r/latin.md", b"---\nname: caf\xE9\n---\n");
    symlink(world.path("r"), world.path("r/loop")).unwrap();
    symlink("self.md", world.path("r/self.md")).unwrap();
    let roster = world.only(&["r"]).unwrap();
    assert_eq!(ids(&roster), ["z"]);
    let causes: Vec<_> =
        roster.skipped().iter().map(|it| (it.cause.message.split(':').next().unwrap(), it.broken)).collect();
    let expected = [
        ("no front matter", false),
        ("not valid YAML", true),
        ("no line has an `id`", false),
        ("larger than 2 MiB", true),
        ("not UTF-8 text; save it as UTF-8", true),
        ("cannot be read", true),
    ];
    assert_eq!(causes, expected);
}

#[test]
fn a_link_reaches_an_agent_file_and_cannot_make_an_agent_of_a_private_one() {
    let world = World::with(&[
        ("home/.netrc", "password hunter2"),
        ("home/diary.md", "---\ndate: today\n---\nhunter2"),
        ("shared/plain.agent.md", "Reviews code"),
        ("shared/full.md", &markdown("full", "")),
    ]);
    for (link, target, expected) in [
        (".github/agents/a.agent.md", "home/.netrc", None),
        (".github/chatmodes/a.chatmode.md", "home/.netrc", None),
        (".github/agents/a.agent.md", "home/diary.md", None),
        (".agents/skills/a/SKILL.md", "home/diary.md", None),
        (".github/agents/a.agent.md", "shared/plain.agent.md", Some("a")),
        (".github/agents/a.agent.md", "shared/full.md", Some("a")),
        (".agents/skills/a/SKILL.md", "shared/full.md", Some("full")),
    ] {
        let link = world.path("project").join(link);
        std::fs::create_dir_all(link.parent().unwrap()).unwrap();
        symlink(world.path(target), &link).unwrap();
        let roster = world.roster();
        assert_eq!(imported(&roster), expected.as_slice(), "{link:?} to {target}");
        assert_eq!(roster.skipped().is_empty(), expected.is_some(), "{link:?} to {target}");
        std::fs::remove_file(link).unwrap();
    }
}
