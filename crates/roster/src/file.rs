//! Reading the files that people write.

use std::path::{Path, PathBuf};

use callboard_core::Problem;
use callboard_core::problem::Location;
use serde::de::DeserializeOwned;
use toml::de::{DeTable, DeValue};

/// Reads text in UTF-8, or in the encoding that its byte-order mark names.
pub fn read_text(path: &Path) -> Result<String, Problem> {
    let name = path.display();
    let bytes = std::fs::read(path).map_err(|error| Problem::new(format!("cannot read {name}: {error}")))?;
    decode(&bytes).ok_or_else(|| Problem::new(format!("{name} is not UTF-8 text")).hint("save it as UTF-8"))
}

/// Like [`read_text`], for bytes from elsewhere.
pub fn decode(bytes: &[u8]) -> Option<String> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    (!malformed).then(|| text.into_owned())
}

/// A TOML file, kept as text so that errors can point into it.
#[derive(Clone, Debug)]
pub struct TomlFile {
    pub path: PathBuf,
    pub text: String,
}

impl TomlFile {
    pub fn read(path: &Path) -> Result<Self, Problem> {
        Ok(Self { path: path.to_owned(), text: read_text(path)? })
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        // The parser would keep Windows line ends in a text of several lines.
        let text = self.text.replace("\r\n", "\n");
        toml::from_str(&text).map_err(|error| {
            let location = error.span().map(|span| Location::of(&self.path, &text, span.start));
            explain(error.message()).at(location)
        })
    }

    /// Where the value at this path of keys is written.
    pub fn locate(&self, keys: &[&str]) -> Option<Location> {
        let (last, parents) = keys.split_last()?;
        let document = DeTable::parse(&self.text).ok()?;
        let mut table = document.get_ref();
        for key in parents {
            let DeValue::Table(inner) = table.get(*key)?.get_ref() else { return None };
            table = inner;
        }
        Some(Location::of(&self.path, &self.text, table.get(*last)?.span().start))
    }
}

/// Rewords serde's "unknown field `a`, expected one of `b`, `c`" as a message and a hint.
pub(crate) fn explain(message: &str) -> Problem {
    let mut names = message.split('`').skip(1).step_by(2);
    let noun = [("unknown field", "setting"), ("unknown variant", "value")]
        .into_iter()
        .find_map(|(start, noun)| message.starts_with(start).then_some(noun));
    match (noun, names.next()) {
        (Some(noun), Some(typed)) => Problem::new(format!("unknown {noun} `{typed}`")).suggest(typed, names),
        _ => Problem::new(message),
    }
}
