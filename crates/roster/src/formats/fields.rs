//! One view of YAML, JSON and TOML, in which a key's case and separators do not matter.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

/// A parsed value. Unlike the parsers' own types it keeps repeated keys, so none is dropped unseen.
#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    Null,
    /// Any scalar: `name: 42` is a name, and `"true"` is true.
    Text(String),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
    /// A value in damaged front matter whose meaning is unknown.
    Unreadable,
}

impl Node {
    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn as_flag(&self) -> Option<bool> {
        match self.as_text()?.trim().to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Some(true),
            "false" | "no" | "off" | "0" => Some(false),
            _ => None,
        }
    }

    /// A list's items; anything else counts as a list of one.
    pub fn items(&self) -> &[Self] {
        match self {
            Self::Null => &[],
            Self::List(items) => items,
            other => std::slice::from_ref(other),
        }
    }

    /// Empty unless this is a map.
    pub fn fields(&self) -> Fields<'_> {
        match self {
            Self::Map(entries) => Fields(entries),
            _ => Fields(&[]),
        }
    }
}

/// A map, looked up so that `disallowedTools`, `disallowed-tools` and `DISALLOWED_TOOLS` are one key.
#[derive(Clone, Copy)]
pub struct Fields<'a>(pub &'a [(String, Node)]);

impl<'a> Fields<'a> {
    pub fn get(self, key: &str) -> Option<&'a Node> {
        self.0.iter().find(|(name, _)| same_key(name, key)).map(|(_, node)| node)
    }

    pub fn has(self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub fn table(self, key: &str) -> Self {
        self.get(key).map_or(Self(&[]), Node::fields)
    }

    pub fn items(self, key: &str) -> &'a [Node] {
        self.get(key).map_or(&[], Node::items)
    }

    /// Trimmed, and never blank. Of a list, such as a choice of models, it is the first.
    pub fn text(self, key: &str) -> Option<String> {
        let text = self.items(key).first()?.as_text()?.trim();
        (!text.is_empty()).then(|| text.to_owned())
    }

    /// A list exactly as written, repeats included. A lone text is one item.
    pub fn texts(self, key: &str) -> Vec<String> {
        self.items(key).iter().filter_map(Node::as_text).map(str::to_owned).collect()
    }

    /// Like [`Self::texts`], but a lone text is split at its commas.
    pub fn terms(self, key: &str) -> Vec<String> {
        match self.get(key) {
            Some(Node::Text(text)) => {
                text.split(',').map(str::trim).filter(|term| !term.is_empty()).map(str::to_owned).collect()
            }
            _ => self.texts(key),
        }
    }

    /// A key that is given twice with different values.
    pub fn contradiction(self) -> Option<&'a str> {
        let mut seen = std::collections::HashMap::new();
        self.0
            .iter()
            .find(|(key, node)| *seen.entry(letters(key).collect::<Vec<_>>()).or_insert(node) != node)
            .map(|(key, _)| key.as_str())
    }
}

pub fn same_key(a: &str, b: &str) -> bool {
    letters(a).eq(letters(b))
}

fn letters(key: &str) -> impl Iterator<Item = char> {
    key.chars().filter(|&c| !is_filler(c)).map(|c| c.to_ascii_lowercase())
}

/// What parts the words of a key, as it is typed or as a web page or a word processor gives it.
pub fn is_filler(c: char) -> bool {
    matches!(c, '-' | '_' | '\u{ad}' | '\u{200b}'..='\u{2015}' | '\u{2060}' | '\u{feff}') || c.is_whitespace()
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

macro_rules! scalars {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E>(self, value: $type) -> Result<Node, E> {
            Ok(Node::Text(value.to_string()))
        }
    )*};
}

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a text, a list or a map")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::Null)
    }

    fn visit_none<E>(self) -> Result<Node, E> {
        Ok(Node::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Node::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose()).collect::<Result<_, _>>().map(Node::Map)
    }
}
