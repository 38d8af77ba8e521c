//! YAML, JSON and TOML, each parsed into a [`Node`].

use super::fields::Node;

/// Why a text does not parse, and on which line.
#[derive(Debug)]
pub struct ParseError {
    pub message: String,
    pub line: usize,
}

impl ParseError {
    /// Parsers end their messages with a place, which is wrong when the text is part of a file.
    fn new(language: &str, message: &str, line: usize) -> Self {
        let message = message.lines().next().unwrap_or_default();
        let cause = message.rsplit_once(" at line ").map_or(message, |(cause, _)| cause);
        Self { message: format!("not valid {language}: {cause}"), line: line.max(1) }
    }
}

pub fn yaml(text: &str) -> Result<Node, ParseError> {
    // An agent may be called `no` or `007`.
    let options = serde_saphyr::options! {
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let line = error.location().map_or(1, |place| place.line() as usize);
        ParseError::new("YAML", &error.to_string(), line)
    })
}

/// Allows comments and trailing commas, as OpenCode and VS Code do.
pub fn json(text: &str) -> Result<Node, ParseError> {
    serde_json_lenient::from_str(text)
        .map_err(|error| ParseError::new("JSON", &error.to_string(), error.line()))
}

pub fn toml(text: &str) -> Result<Node, ParseError> {
    toml::from_str(text).map_err(|error| {
        let offset = error.span().map_or(0, |span| span.start);
        let line = text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
        ParseError::new("TOML", error.message(), line)
    })
}
