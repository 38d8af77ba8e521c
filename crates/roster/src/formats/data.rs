//! Agents kept as plain data: AutomatosX profiles, CrewAI crews, A2A cards and JSON Lines.

use callboard_core::agent::{Format, Redirect};
use indexmap::IndexSet;

use super::fields::{Fields, Node};
use super::{NOT_UTF8, Reading, slug, syntax, tool_configs};

/// Reads a JSON or YAML document, whose shape tells its format.
pub fn read(reading: &mut Reading, document: &Node, format: Option<Format>) {
    let fields = document.fields();
    let is_crew_member = |node: &Node| node.fields().has("role") || node.fields().has("backstory");
    let list = [Some(document), fields.get("agents")].into_iter().flatten().find_map(|node| match node {
        Node::List(items) => Some(items),
        _ => None,
    });
    if format == Some(Format::Opencode) || !fields.table("agent").0.is_empty() {
        tool_configs::read_opencode(reading, fields);
    } else if let Some(items) = list.filter(|items| items.iter().any(|item| shape(item.fields()).is_some())) {
        for (index, item) in items.iter().enumerate() {
            if !add(reading, item.fields(), None) {
                reading.skip(format!("entry {} has no `agentId` or `id`", index + 1));
            }
        }
    } else if add(reading, fields, format) {
    } else if fields.0.iter().any(|(_, member)| is_crew_member(member)) {
        for (id, member) in fields.0 {
            match is_crew_member(member) {
                true => add_crew_member(reading, id, member.fields()),
                false => reading.skip(format!("agent `{id}` has no `role`")),
            }
        }
    } else {
        reading.pass_over("no agent in a known format");
    }
}

pub fn read_lines(reading: &mut Reading, text: &str, intact: bool) {
    if intact
        && text.trim_start().starts_with('[')
        && let Ok(array) = syntax::json(text)
    {
        return read(reading, &array, None);
    }
    let mut any_damage = false;
    for (index, line) in text.lines().enumerate() {
        // Files that were joined with `cat` keep their byte-order marks.
        let line = line.trim_start_matches('\u{FEFF}').trim();
        if line.is_empty() || line.starts_with('#') || line.starts_with("//") {
            continue;
        }
        if reading.is_full() {
            break;
        }
        reading.line = index + 1;
        let parsed = match !intact && line.contains('\u{FFFD}') {
            true => Err(NOT_UTF8.to_owned()),
            false => syntax::json(line).map_err(|fault| fault.message),
        };
        match parsed {
            Ok(node) if add(reading, node.fields(), Some(Format::Jsonl)) => {}
            Ok(_) => reading.skip("the line has no `id`"),
            Err(cause) => {
                any_damage = true;
                reading.skip(cause);
            }
        }
    }
    // A file of other records, such as the cases beside a roster, is reported once and not for each line.
    if reading.agents.is_empty() && !any_damage && !text.contains("\"id\"") {
        reading.skipped.clear();
        reading.line = 1;
        reading.pass_over("no line has an `id`");
    }
}

/// The format of a single agent's fields, and its id.
fn shape(fields: Fields<'_>) -> Option<(Format, String)> {
    let any = |keys: &[&str]| keys.iter().any(|key| fields.has(key));
    if let Some(id) = fields.text("agentId") {
        return Some((Format::Automatosx, id));
    }
    let name = fields.text("name");
    if name.is_some() && fields.has("skills") && any(&["url", "supportedInterfaces", "defaultInputModes"]) {
        return name.map(|name| (Format::A2a, slug(&name)));
    }
    if let Some(id) = fields.text("id").filter(|_| any(&["description", "examples"])) {
        return Some((Format::Jsonl, id));
    }
    name.filter(|_| any(&["role", "systemPrompt", "selectionMetadata"]))
        .map(|name| (Format::Automatosx, name))
}

/// Adds the agent that `fields` describe, if they describe one. Where the file's place tells
/// the format, a name is enough.
fn add(reading: &mut Reading, fields: Fields<'_>, expected: Option<Format>) -> bool {
    let by_place = || match expected? {
        Format::Jsonl => Some((Format::Jsonl, fields.text("id")?)),
        Format::Automatosx => Some((Format::Automatosx, fields.text("name")?)),
        Format::A2a => Some((Format::A2a, slug(&fields.text("name")?))),
        _ => None,
    };
    let Some((format, id)) = by_place().filter(|_| !fields.has("agentId")).or_else(|| shape(fields)) else {
        return false;
    };
    match format {
        Format::Automatosx => add_profile(reading, &id, fields),
        Format::A2a => add_card(reading, &id, fields),
        _ => reading.add(&id, fields, format, |agent| {
            agent.name = fields.text("name");
            agent.character = fields.text("character");
            agent.goal = fields.text("goal");
            agent.bio = fields.text("bio");
            agent.persona = fields.text("persona");
        }),
    }
    true
}

fn add_profile(reading: &mut Reading, id: &str, fields: Fields<'_>) {
    let selection = fields.table("selectionMetadata");
    let redirect = |node: &Node| {
        let phrase = node.fields().texts("phrase").pop()?;
        Some(Redirect { phrase, suggest: node.fields().text("suggest")?.into() })
    };
    reading.add(id, fields, Format::Automatosx, |agent| {
        agent.description = fields.text("description").or_else(|| fields.text("role")).unwrap_or_default();
        agent.persona = fields.text("systemPrompt");
        agent.category = selection.text("agentCategory");
        agent.hints.examples = selection.texts("exampleTasks");
        agent.hints.not_for = selection.texts("notForTasks");
        agent.hints.primary_intents = selection.terms("primaryIntents");
        agent.hints.secondary_signals = selection.terms("secondarySignals");
        agent.hints.negative_intents = selection.terms("negativeIntents");
        agent.hints.keywords = selection.terms("keywords");
        agent.hints.anti_keywords = selection.terms("antiKeywords");
        agent.hints.redirects = selection.items("redirectWhen").iter().filter_map(redirect).collect();
    });
}

fn add_card(reading: &mut Reading, id: &str, fields: Fields<'_>) {
    let interface = fields.items("supportedInterfaces").iter().find_map(|node| node.fields().text("url"));
    reading.add(id, fields, Format::A2a, |agent| {
        agent.name = fields.text("name");
        agent.url = interface.or_else(|| fields.text("url"));
        let mut tags: IndexSet<String> = agent.capabilities.drain(..).collect();
        for skill in fields.items("skills").iter().map(Node::fields) {
            agent.skills.extend(skill.text("name").or_else(|| skill.text("id")));
            agent.expertise.extend(skill.text("description"));
            agent.hints.examples.extend(skill.texts("examples"));
            tags.extend(skill.terms("tags"));
        }
        agent.capabilities = Vec::from_iter(tags);
    });
}

fn add_crew_member(reading: &mut Reading, id: &str, fields: Fields<'_>) {
    reading.add(id, fields, Format::Crewai, |agent| {
        agent.goal = fields.text("goal");
        agent.bio = fields.text("backstory");
        agent.model = fields.text("llm");
        if agent.description.is_empty() {
            let parts: Vec<&str> =
                [&agent.role, &agent.goal].into_iter().flatten().map(String::as_str).collect();
            agent.description = parts.join(": ");
        }
    });
}
