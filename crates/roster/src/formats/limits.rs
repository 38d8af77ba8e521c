//! Each format's way of limiting tools, as [`Permissions`].

use callboard_core::Permissions;
use callboard_core::agent::Format;

use super::fields::{Fields, Node, same_key};
use crate::permissions::{narrow, split_tools, tool_names};

/// Everything that an agent's fields forbid. `Err` names a key whose value cannot be understood.
pub fn read(fields: Fields<'_>, format: Format) -> Result<Permissions, &'static str> {
    type Reader = fn(&Node, Format) -> Option<Permissions>;
    const READERS: [(&str, Reader); 8] = [
        ("tools", allowed),
        ("allowed-tools", allowed_unless_skill),
        ("disallowedTools", denied),
        ("permission", rules),
        ("permissionMode", permission_mode),
        ("sandbox_mode", sandbox_mode),
        ("web_search", web_search),
        ("position", position),
    ];
    READERS.into_iter().try_fold(Permissions::default(), |so_far, (key, reader)| match fields.get(key) {
        Some(node) => Ok(narrow(&so_far, &reader(node, format).ok_or(key)?)),
        None => Ok(so_far),
    })
}

fn allowed(node: &Node, format: Format) -> Option<Permissions> {
    let tools = match node {
        // In OpenCode and Codex, a map switches single tools on or off, and leaves the rest on.
        Node::Map(_) if matches!(format, Format::Opencode | Format::Codex) => return rules(node, format),
        Node::Map(switches) => {
            let mut on = Vec::new();
            for (name, switch) in switches {
                if switch.as_flag()? {
                    on.extend(tool_names(name, format));
                }
            }
            return Some(Permissions { tools: only(on), ..rules(node, format)? });
        }
        list => names(list, format)?,
    };
    Some(Permissions { tools: only(tools), ..Permissions::default() })
}

/// In a skill, the list names the tools that need no approval, and takes none away.
fn allowed_unless_skill(node: &Node, format: Format) -> Option<Permissions> {
    if format == Format::Skill { Some(Permissions::default()) } else { allowed(node, format) }
}

fn only(tools: Vec<String>) -> Option<Vec<String>> {
    (!tools.iter().any(|tool| tool == "*")).then_some(tools)
}

fn denied(node: &Node, format: Format) -> Option<Permissions> {
    Some(Permissions { denied_tools: names(node, format)?, ..Permissions::default() })
}

fn names(node: &Node, format: Format) -> Option<Vec<String>> {
    let texts: Vec<&str> = node.items().iter().map(Node::as_text).collect::<Option<_>>()?;
    Some(texts.into_iter().flat_map(split_tools).flat_map(|name| tool_names(name, format)).collect())
}

/// OpenCode's rules: one verdict, or one for each tool, or one for each pattern of a tool's input.
fn rules(node: &Node, format: Format) -> Option<Permissions> {
    let Node::Map(entries) = node else {
        return Some(if allows(node)? { Permissions::default() } else { Permissions::no_tools() });
    };
    let (mut on, mut off, mut others_on) = (Vec::new(), Vec::new(), true);
    for (name, rule) in entries {
        let tools = tool_names(name, format);
        let mut is_on = true;
        match rule {
            Node::Map(patterns) => {
                for (pattern, verdict) in patterns {
                    match (pattern.as_str(), allows(verdict)?) {
                        (_, true) => {}
                        ("*", false) => is_on = false,
                        (_, false) => off.extend(tools.iter().map(|tool| format!("{tool}({pattern})"))),
                    }
                }
            }
            verdict => is_on = allows(verdict)?,
        }
        match (name.as_str(), is_on) {
            ("*", _) => others_on &= is_on,
            (_, true) => on.extend(tools),
            (_, false) => off.extend(tools),
        }
    }
    Some(Permissions { tools: (!others_on).then_some(on), denied_tools: off, ..Permissions::default() })
}

/// Nobody is there to ask during an attempt, so `ask` is a no.
fn allows(verdict: &Node) -> Option<bool> {
    choice(verdict, &["allow"], &["ask", "deny"]).or_else(|| verdict.as_flag())
}

fn permission_mode(node: &Node, _: Format) -> Option<Permissions> {
    let writing = ["default", "acceptEdits", "auto", "dontAsk", "bypassPermissions", "delegate", "manual"];
    Some(Permissions { write: choice(node, &writing, &["plan"])?, ..Permissions::default() })
}

fn sandbox_mode(node: &Node, _: Format) -> Option<Permissions> {
    let write = choice(node, &["workspace-write", "danger-full-access"], &["read-only"])?;
    Some(Permissions { write, ..Permissions::default() })
}

fn web_search(node: &Node, _: Format) -> Option<Permissions> {
    let web = choice(node, &["live", "cached"], &["disabled"]).or_else(|| node.as_flag())?;
    Some(Permissions { web, ..Permissions::default() })
}

/// A position's limits are applied later, so here it only has to be readable.
fn position(node: &Node, _: Format) -> Option<Permissions> {
    matches!(node, Node::Text(_) | Node::Null).then(Permissions::default)
}

fn choice(node: &Node, yes: &[&str], no: &[&str]) -> Option<bool> {
    let word = node.as_text()?;
    let among = |words: &[&str]| words.iter().any(|known| same_key(known, word));
    (among(yes) || among(no)).then(|| among(yes))
}
