//! Markdown with front matter: Claude Code, Copilot, OpenCode, Gemini CLI and Agent Skills.

use std::path::Path;

use callboard_core::agent::Format;
use callboard_core::text::headline;

use super::fields::{Fields, Node};
use super::syntax::ParseError;
use super::{Reading, examples, front_matter, slug};

pub fn read(reading: &mut Reading, text: &str, format: Option<Format>) -> Result<(), ParseError> {
    let by_name = format_by_name(&reading.path);
    // Some file names make any text an agent, whose text is sent to a model. So a link counts only if its target has
    // such a name too, or a cloned project could link to the user's private files.
    let is_named = by_name.is_some()
        && by_name == reading.path.canonicalize().ok().and_then(|real| format_by_name(&real));
    let Some((header, body)) = front_matter::split(text)? else {
        if front_matter::mentions_a_limit(text)
            && (by_name.is_some() || text.contains("\n---\n"))
            && !is_readme(reading)
        {
            reading.skip("the front matter must come first, between two `---` lines");
        } else if by_name == Some(Format::Copilot) && !text.trim().is_empty() {
            match is_named {
                true => add(reading, Fields(&[]), text, Format::Copilot),
                false => {
                    reading.skip("a link to a file that has neither front matter nor an agent file's name")
                }
            }
        } else {
            reading.pass_over("no front matter");
        }
        return Ok(());
    };
    let (node, fault) = front_matter::parse(header);
    let format = format.or(by_name).or_else(|| format_by_folder(&reading.path));
    // Gemini CLI lists several remote agents in one file.
    let agents: Vec<Fields<'_>> = match &node {
        Node::List(items) => items.iter().map(Node::fields).collect(),
        other => vec![other.fields()],
    };
    let is_agent = |fields: &Fields<'_>| {
        is_named || ["name", "description", "tools", "mode"].iter().any(|key| fields.has(key))
    };
    if !agents.iter().any(is_agent) {
        match fault {
            Some(fault) => return Err(ParseError { line: fault.line + 1, ..fault }),
            None => reading.pass_over("the front matter has no `name` or `description`"),
        }
        return Ok(());
    }
    if let Some(fault) = fault {
        reading.line = fault.line + 1;
        let message = format!("the front matter was read key by key ({})", fault.message);
        reading.warn(message, "quote a value that contains `: `, or write it as an indented block after `|`");
        reading.line = 1;
    }
    for fields in agents.into_iter().filter(is_agent) {
        add(reading, fields, body, format.unwrap_or_else(|| format_by_keys(fields)));
    }
    Ok(())
}

fn add(reading: &mut Reading, fields: Fields<'_>, body: &str, format: Format) {
    let name = fields.text("name");
    let id = match (format, &name) {
        (Format::Copilot | Format::Opencode, _) => reading.stem(),
        (_, Some(name)) if name.contains(char::is_whitespace) => slug(name),
        (_, Some(name)) => name.clone(),
        (Format::Skill, None) => {
            reading.path.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy().into_owned()
        }
        (_, None) => reading.stem(),
    };
    reading.add(&id, fields, format, |agent| {
        agent.name = agent.name.take().or(name);
        agent.url = fields.text("agent_card_url");
        agent.hints.examples.extend(examples::requests(&agent.description));
        agent.hints.examples.extend(examples::requests(body));
        agent.description = examples::strip(&agent.description);
        agent.persona = Some(body.trim()).filter(|body| !body.is_empty()).map(str::to_owned);
        if agent.description.is_empty() && format != Format::Opencode {
            let prose = body.lines().find(|line| !line.trim().is_empty() && !line.starts_with('#'));
            agent.description = headline(prose.unwrap_or_default(), 300);
        }
    });
}

fn is_readme(reading: &Reading) -> bool {
    reading.stem().eq_ignore_ascii_case("readme")
}

fn format_by_name(path: &Path) -> Option<Format> {
    let name = path.file_name()?.to_string_lossy().to_lowercase();
    if name == "skill.md" {
        return Some(Format::Skill);
    }
    (name.ends_with(".agent.md") || name.ends_with(".chatmode.md")).then_some(Format::Copilot)
}

fn format_by_folder(path: &Path) -> Option<Format> {
    match path.parent()?.parent()?.file_name()?.to_string_lossy().to_lowercase().as_str() {
        ".claude" => Some(Format::Claude),
        ".github" | ".copilot" => Some(Format::Copilot),
        ".opencode" | "opencode" => Some(Format::Opencode),
        ".gemini" => Some(Format::Gemini),
        _ => None,
    }
}

fn format_by_keys(fields: Fields<'_>) -> Format {
    let any = |keys: &[&str]| keys.iter().any(|key| fields.has(key));
    let switches_tools = matches!(fields.get("tools"), Some(Node::Map(_)));
    if !fields.has("name") && (switches_tools || any(&["mode", "permission"])) {
        Format::Opencode
    } else if any(&["kind", "agent_card_url", "timeout_mins"]) {
        Format::Gemini
    } else {
        Format::Claude
    }
}
