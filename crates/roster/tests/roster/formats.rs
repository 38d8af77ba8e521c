use callboard_core::Agent;
use callboard_core::agent::Format;

use crate::{World, imported};

/// One agent, `pruner`, in each format and its known place.
pub const SAMPLES: &[(Format, &str, &str)] = &[
    (
        Format::Claude,
        ".claude/agents/x.md",
        "---\nname: pruner\ndescription: Prunes trees\ntools: Read, Grep\nmodel: opus\n---\nBe gentle.\nCut low.\n",
    ),
    (
        Format::Copilot,
        ".github/agents/pruner.agent.md",
        "---\nname: Tree Pruner\ndescription: Prunes trees\ntools: ['read', 'search']\nmodel: [opus, gpt]\n---\nBe gentle.\n",
    ),
    (
        Format::Opencode,
        ".opencode/agents/pruner.md",
        "---\ndescription: Prunes trees\ntools:\n  write: false\n  edit: false\n  bash: false\n---\nBe gentle.\n",
    ),
    (
        Format::Opencode,
        "opencode.jsonc",
        "{ // ours\n\"agent\": {\"build\": {\"model\": \"a/b\"}, \"pruner\": {\"description\": \"Prunes trees\", \"prompt\": \"Be gentle.\",},}}",
    ),
    (
        Format::Gemini,
        ".gemini/agents/x.md",
        "---\nname: pruner\ndescription: Prunes trees\ntools:\n  - read_file\n---\nBe gentle.\n",
    ),
    (
        Format::Codex,
        ".codex/agents/deep/x.toml",
        "name = 'pruner'\ndescription = 'Prunes trees'\ndeveloper_instructions = '''\nBe gentle.\nCut low.\n'''\n",
    ),
    (
        Format::Crewai,
        "src/garden/config/agents.yaml",
        "pruner:\n  role: >\n    Gardener\n  goal: >\n    Prunes trees\n  backstory: Be gentle.\n",
    ),
    (
        Format::Skill,
        ".agents/skills/pruner/SKILL.md",
        "---\nname: pruner\ndescription: Prunes trees\nallowed-tools: Bash(git add:*) Read\n---\nBe gentle.\n",
    ),
    (
        Format::A2a,
        ".well-known/agent-card.json",
        r#"{"name": "Pruner", "description": "Prunes trees", "capabilities": {"streaming": true},
            "supportedInterfaces": [{"url": "https://pruner.example/a2a"}],
            "skills": [{"id": "cut", "name": "Cutting", "tags": ["oak"], "examples": ["Trim my oak"]}]}"#,
    ),
    (
        Format::Automatosx,
        ".automatosx/agents/x.yaml",
        "name: pruner\nrole: Prunes trees\nsystemPrompt: |\n  Be gentle.\n  Cut low.\n",
    ),
    (
        Format::Automatosx,
        ".automatosx/agents.json",
        r#"{"version": "1", "agents": [{"agentId": "pruner", "description": "Prunes trees", "systemPrompt": "Be gentle."}]}"#,
    ),
    (
        Format::Jsonl,
        "agents.jsonl",
        "{\"id\": \"pruner\", \"description\": \"Prunes trees\", \"persona\": \"Be gentle.\"}\n",
    ),
];

fn load(path: &str, bytes: impl AsRef<[u8]>) -> Agent {
    let world = World::with(&[]);
    world.write(&format!("project/{path}"), bytes);
    let roster = world.roster();
    assert_eq!((imported(&roster), roster.skipped()), (vec!["pruner"], &[][..]), "{path}");
    let mut agent = world.agent("pruner");
    agent.origin.path = None;
    agent
}

#[test]
fn every_format_is_found_in_its_place_and_recognised_when_named() {
    for (format, path, text) in SAMPLES {
        let agent = load(path, text);
        assert_eq!(agent.origin.format, *format);
        assert!(agent.description.ends_with("Prunes trees"), "{path}");
        let prompt = callboard_roster::system_prompt(&agent).unwrap();
        assert!(prompt.contains(if *format == Format::A2a { "Cutting" } else { "Be gentle." }), "{path}");

        let world = World::with(&[(&format!("project/{path}"), text)]);
        assert_eq!(world.only(&["project"]).unwrap().agents(), [world.agent("pruner")], "{path}");
    }
}

#[test]
fn files_as_people_save_them_load_like_clean_ones() {
    for (_, path, text) in SAMPLES {
        let clean = load(path, text);
        let windows = text.replace('\n', "\r\n");
        let utf16 = || [0xFEFF].into_iter().chain(windows.encode_utf16());
        let keys = ["name", "description", "tools", "role", "agent", "skills"];
        let shouted = keys.iter().fold(text.to_string(), |text, key| text.replace(key, &key.to_uppercase()));
        for bytes in [
            format!("\u{FEFF}{windows}").into_bytes(),
            format!("\n\n{text}").into_bytes(),
            utf16().flat_map(u16::to_le_bytes).collect(),
            utf16().flat_map(u16::to_be_bytes).collect(),
            shouted.into_bytes(),
        ] {
            assert_eq!(load(path, bytes), clean, "{path}");
        }
        for path in [path.to_uppercase().replace("PRUNER", "pruner"), path.to_lowercase()] {
            assert_eq!(load(&path, text), clean, "{path}");
        }
    }
}

#[test]
fn invalid_yaml_with_examples_is_recovered_with_its_tools() {
    let text = "---\nname: pruner\ndescription: Use for trees. Triggers on: dead wood. Examples:\\n\\n<example>\\n\
        Context: From a user: an oak\nuser: \"My oak is too tall\"\nassistant: \"On it\"\\n</example>\\n<example>\\n\
        user: 'Shape the hedge'\\nassistant: \"Yes\"\\n</example>\ntools: Read, Grep\n---\nYou prune.";
    let world = World::with(&[("project/.claude/agents/x.md", text)]);
    let agent = world.agent("pruner");
    assert_eq!(agent.description, "Use for trees. Triggers on: dead wood.");
    assert_eq!(agent.hints.examples, ["My oak is too tall", "Shape the hedge"]);
    assert_eq!(agent.permissions.tools.unwrap(), ["Read", "Grep"]);
    assert_eq!(world.roster().warnings()[0].location.as_ref().unwrap().line, 3);
}

#[test]
fn an_example_that_happens_to_be_valid_yaml_is_not_lost() {
    let text =
        "---\nname: pruner\ndescription: Trees <example>\nuser: Trim it\nassistant: Yes </example>\n---\n";
    assert_eq!(load(".claude/agents/x.md", text).hints.examples, ["Trim it"]);
}

#[test]
fn a_card_keeps_its_address_and_its_skills_examples() {
    let (_, path, text) = SAMPLES.iter().find(|sample| sample.0 == Format::A2a).unwrap();
    let agent = load(path, text);
    assert_eq!(agent.url.unwrap(), "https://pruner.example/a2a");
    assert_eq!((agent.hints.examples, agent.capabilities), (vec!["Trim my oak".into()], vec!["oak".into()]));
}

#[test]
fn gemini_may_list_remote_agents() {
    let text = "---\n- {kind: remote, name: a, agent_card_url: 'https://a.example'}\n- {kind: remote, name: b}\n---\n";
    let world = World::with(&[("project/.gemini/agents/x.md", text)]);
    assert_eq!(imported(&world.roster()), ["a", "b"]);
    assert_eq!(world.agent("a").url.unwrap(), "https://a.example");
}

#[test]
fn a_profiles_lists_are_kept_exactly() {
    let text = r#"{"agentId": "pruner", "capabilities": ["Saw, axe", " x"], "enabled": false, "selectionMetadata": {
        "keywords": ["oak", "Oak", "oak"], "agentCategory": "specialist",
        "redirectWhen": [{"phrase": "lawn ", "suggest": "mower"}]}}"#;
    let agent = load(".automatosx/agents/x.json", text);
    assert_eq!(agent.capabilities, ["Saw, axe", " x"]);
    assert_eq!(agent.hints.keywords, ["oak", "Oak", "oak"]);
    assert_eq!(agent.hints.redirects[0].phrase, "lawn ");
    assert_eq!((agent.enabled, agent.category.as_deref()), (false, Some("specialist")));
}

#[test]
fn a_bad_line_is_numbered_and_hides_no_other() {
    let world = World::with(&[]);
    world.write(
        "a.jsonl",
        b"{\"id\":\"a\"}\n{oops\n\n{\"description\":\"x\"}\n{\"id\":\"caf\xE9\"}\n{\"id\":7}",
    );
    let roster = world.only(&["a.jsonl"]).unwrap();
    assert_eq!(imported(&roster), ["a", "7"]);
    let lines: Vec<_> = roster.skipped().iter().map(|it| it.cause.location.as_ref().unwrap().line).collect();
    assert_eq!(lines, [2, 4, 5]);
}

#[test]
fn a_name_that_looks_like_another_type_stays_a_name() {
    let world =
        World::with(&[("r/a.md", &crate::markdown("no", "")), ("r/b.md", &crate::markdown("007", ""))]);
    assert_eq!(imported(&world.only(&["r"]).unwrap()), ["no", "007"]);
}

#[test]
fn a_prompt_file_is_read_only_from_inside_the_configs_folder() {
    let config =
        r#"{"agent": {"in": {"prompt": "{file:./p.txt}"}, "out": {"prompt": "{file:../home/key}"}}}"#;
    let world =
        World::with(&[("project/opencode.json", config), ("project/p.txt", "Hi"), ("home/key", "secret")]);
    assert_eq!(imported(&world.roster()), ["in"]);
    assert_eq!(world.agent("in").persona.unwrap(), "Hi");
    assert!(world.roster().skipped()[0].cause.message.ends_with("outside the config's folder"));
}

#[test]
fn json_lines_may_have_comments_or_be_saved_as_an_array() {
    let line = r#"{"id": "pruner", "description": "Prunes trees", "persona": "Be gentle.\u0000"}"#;
    for text in [format!("# Ours\n// too\n{line}"), format!("[\n  {line}\n]")] {
        assert_eq!(callboard_roster::system_prompt(&load("agents.jsonl", text)).unwrap(), "Be gentle.");
    }
}
