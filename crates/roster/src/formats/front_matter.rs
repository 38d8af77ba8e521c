//! The YAML at the top of a Markdown file, which about one real file in twenty gets wrong.

use super::fields::{Node, is_filler, same_key};
use super::syntax::{self, ParseError};

/// Keys whose value is prose, and so can be taken as it stands.
const PROSE: &[&str] = &["name", "description", "display_name", "argument_hint", "initial_prompt", "prompt"];

/// Keys that restrict an agent. If one were lost, the agent could do more than its author allowed.
const LIMITS: &[&str] = &[
    "tools",
    "allowed_tools",
    "disallowed_tools",
    "permission",
    "permission_mode",
    "disable",
    "enabled",
    "disable_model_invocation",
    "infer",
    "auto_route",
    "position",
];

/// Keys whose value may have a `tools` or `enabled` of its own.
const TABLES: &[&str] = &["mcp_servers", "hooks", "metadata"];

/// The other keys that end a description. `user:` and `Context:` are not among them.
const OTHERS: &str = "model color skills mcp_servers hooks memory background effort isolation max_turns target \
    user_invocable user_invokable metadata agents handoffs mode temperature steps max_steps hidden kind \
    timeout_mins agent_card_url auth license compatibility version author tags team category capabilities \
    expertise keywords not_for runner";

/// Splits a file into front matter and body. `Ok(None)`: it has no front matter.
pub fn split(text: &str) -> Result<Option<(&str, &str)>, ParseError> {
    let is_rule = |line: &str| line.starts_with("---") && line.trim_end().bytes().all(|byte| byte == b'-');
    let Some((first, rest)) = text.trim_start().split_once('\n') else { return Ok(None) };
    if !is_rule(first) {
        return Ok(None);
    }
    // A doubled opening line would pass for empty front matter, and leave the limits in the body.
    let doubled =
        rest.trim_start().split_once('\n').filter(|(line, body)| is_rule(line) && mentions_a_limit(body));
    let rest = doubled.map_or(rest, |(_, body)| body);
    let mut offset = 0;
    for line in rest.split_inclusive('\n') {
        if is_rule(line) {
            return Ok(Some((&rest[..offset], &rest[offset + line.len()..])));
        }
        offset += line.len();
    }
    Err(ParseError { message: "the front matter has no closing `---`".to_owned(), line: 1 })
}

/// Parses front matter, and gives the fault that it had to be recovered from, if any.
pub fn parse(header: &str) -> (Node, Option<ParseError>) {
    let fault = match syntax::yaml(header) {
        Ok(node) if header.contains("<example") && node.fields().has("user") => {
            ParseError { message: "an example's lines are not indented".to_owned(), line: 1 }
        }
        Ok(node) if hides_a_limit(&node) => {
            ParseError { message: "a key is not followed by `:` and a plain space".to_owned(), line: 1 }
        }
        Ok(Node::Text(_)) => ParseError { message: "not valid YAML: no `key: value`".to_owned(), line: 1 },
        Ok(node) => return (node, None),
        Err(fault) => fault,
    };
    (recover(header), Some(fault))
}

/// Whether a limit was parsed as part of a key. To YAML, `tools:Bash(a: b)` is the key `tools:Bash(a`.
fn hides_a_limit(node: &Node) -> bool {
    node.fields().0.iter().any(|(key, _)| mentions_a_limit(key))
}

pub fn mentions_a_limit(text: &str) -> bool {
    text.lines().any(|line| key_of(line).is_some_and(|(key, _)| among(LIMITS, key)))
}

/// Cuts the text at each known key and reads the pieces one by one, so that damage stays in its piece.
fn recover(header: &str) -> Node {
    let mut pieces: Vec<(&str, String)> = Vec::new();
    for line in header.lines() {
        let current = pieces.last().map(|(key, _)| *key);
        match key_of(line).filter(|(key, _)| starts_piece(line, key, current)) {
            Some((key, value)) => pieces.push((key, value.to_owned())),
            None => {
                if let Some((_, value)) = pieces.last_mut() {
                    value.extend(["\n", line]);
                }
            }
        }
    }
    Node::Map(pieces.into_iter().map(|(key, value)| (key.to_owned(), read_piece(key, &value))).collect())
}

fn starts_piece(line: &str, key: &str, current: Option<&str>) -> bool {
    let indented = line.starts_with(char::is_whitespace);
    let nested = indented && current.is_some_and(|current| among(TABLES, current));
    // A slip of indentation must not hide a limit in another value.
    if among(LIMITS, key) && !nested {
        return true;
    }
    let in_description = current.is_some_and(|current| same_key(current, "description"));
    let known = among(PROSE, key) || OTHERS.split_whitespace().any(|other| same_key(other, key));
    current.is_none() || (!indented && (known || !in_description))
}

fn read_piece(key: &str, value: &str) -> Node {
    let parsed = match syntax::yaml(&format!("key: {value}")) {
        Ok(Node::Map(mut entries)) if entries.len() == 1 => entries.pop().map(|(_, node)| node),
        _ => None,
    };
    match parsed {
        Some(text @ Node::Text(_)) => text,
        _ if among(PROSE, key) => {
            let value = value.trim();
            let unquote = |quote| value.strip_prefix(quote)?.strip_suffix(quote);
            Node::Text(unquote('"').or_else(|| unquote('\'')).unwrap_or(value).replace("\\n", "\n"))
        }
        node => node.unwrap_or(Node::Unreadable),
    }
}

/// The key that a line seems to set, however it is punctuated, and the rest of the line.
fn key_of(line: &str) -> Option<(&str, &str)> {
    let (key, value) = line.split_once([':', '：', '='])?;
    let is_invisible = |c: char| is_filler(c) && !"-_".contains(c);
    let key = key.trim_matches(is_invisible).trim_matches(['"', '\'']);
    let plain = key.chars().all(|c| c.is_ascii_alphanumeric() || (is_filler(c) && !c.is_whitespace()));
    (plain && key.starts_with(|c: char| c.is_ascii_alphabetic())).then_some((key, value))
}

fn among(keys: &[&str], key: &str) -> bool {
    keys.iter().any(|known| same_key(known, key))
}
