//! Other tools' agent files. An input is a line that chooses the file's place, and then the file.

use std::collections::HashSet;
use std::fs;

use callboard_core::Agent;
use callboard_core::agent::Format;
use callboard_roster::{Config, Roster, Sources};
use tempfile::TempDir;

const PLACES: [&str; 11] = [
    ".claude/agents/x.md",
    ".github/agents/x.agent.md",
    ".opencode/agents/x.md",
    ".gemini/agents/x.md",
    ".agents/skills/x/SKILL.md",
    "opencode.jsonc",
    ".codex/agents/x.toml",
    ".codex/config.toml",
    "config/agents.yaml",
    ".automatosx/agents.json",
    "agents.jsonl",
];

thread_local! {
    static PROJECT: TempDir = TempDir::new().unwrap();
}

pub fn check(data: &[u8]) {
    let Some(end) = data.iter().position(|&byte| byte == b'\n') else { return };
    let (first, bytes) = (&data[..end], &data[end + 1..]);
    let place = PLACES.into_iter().find(|place| place.as_bytes() == first);
    let place = place.unwrap_or(PLACES[first.len() % PLACES.len()]);

    let agents = read(place, bytes);
    assert_eq!(agents.iter().map(|agent| &agent.id).collect::<HashSet<_>>().len(), agents.len());
    for Agent { id, permissions, .. } in &agents {
        assert!(!id.as_str().trim().is_empty() && !id.as_str().contains(char::is_control), "{id:?}");
        if permissions.tools.as_ref().is_some_and(Vec::is_empty) {
            assert!(!permissions.write && !permissions.shell && !permissions.web);
        }
    }

    let Some(text) = str::from_utf8(bytes).ok().filter(|text| !text.contains(['\r', '\u{feff}'])) else {
        return;
    };
    let as_windows_saves_it = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16: Vec<u8> = as_windows_saves_it.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(agents, read(place, &utf16));

    // No damage around a limit lifts it. A line of dashes would end the front matter, as it does for any tool.
    if place.ends_with(".md") {
        let text = text.replace("--", "");
        let (before, after) = text.split_once("\n\n").unwrap_or((&text, ""));
        let limited = format!("---\n{before}\ntools: Read\ncolor: {after}\n---\nBody\n");
        for agent in read(place, limited.as_bytes()) {
            assert!(!agent.permissions.write && !agent.permissions.web, "{limited:?} gives {agent:?}");
        }
    }
}

fn read(place: &str, bytes: &[u8]) -> Vec<Agent> {
    let project = PROJECT.with(|project| project.path().to_owned());
    let path = project.join(place);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, bytes).unwrap();
    let sources = Sources { project, only: vec![path], ..Sources::default() };
    let roster = Roster::load(&Config::default(), &sources).unwrap();
    assert!(roster.skipped().iter().all(|skipped| !skipped.cause.message.is_empty()));
    roster.agents().iter().filter(|agent| agent.origin.format != Format::BuiltIn).cloned().collect()
}
