//! Reading one JSON object a line, as the lines arrive.

use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use callboard_core::Problem;
use callboard_core::problem::Location;
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::de::DeserializeOwned;

/// A file, or stdin for `-`.
pub struct JsonLines {
    path: PathBuf,
    source: Box<dyn Read>,
}

impl JsonLines {
    pub fn open(path: &Path) -> Result<Self, Problem> {
        if path == Path::new("-") {
            return Ok(Self { path: "stdin".into(), source: Box::new(io::stdin()) });
        }
        let file = std::fs::File::open(path).map_err(|error| unreadable(path, &error))?;
        Ok(Self { path: path.to_owned(), source: Box::new(file) })
    }

    /// A value or a problem for each line that is not blank. It ends at the first failure to read.
    pub fn values<T: DeserializeOwned>(self) -> impl Iterator<Item = Result<T, Problem>> {
        let Self { path, source } = self;
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
        let mut broken = false;
        let lines = BufReader::new(text).split(b'\n');
        let lines = lines.take_while(move |line| !std::mem::replace(&mut broken, line.is_err()));
        lines.zip(1..).filter_map(move |(line, number)| match line {
            Ok(line) if line.trim_ascii().is_empty() => None,
            Ok(line) => Some(parse(&line, &path, number)),
            Err(error) => Some(Err(unreadable(&path, &error))),
        })
    }
}

fn parse<T: DeserializeOwned>(bytes: &[u8], path: &Path, line: usize) -> Result<T, Problem> {
    let problem = |cause: &str, column: usize| {
        Problem::new(format!("line {line}: {cause}")).at(Location { path: path.to_owned(), line, column })
    };
    let text =
        str::from_utf8(bytes).map_err(|_| problem("it is not UTF-8 text", 1).hint("save it as UTF-8"))?;
    if !text.trim_start().starts_with('{') {
        return Err(problem("it is not a JSON object", 1).hint("write one object, as {…}, on each line"));
    }
    serde_json::from_str(text).map_err(|error| {
        let cause = error.to_string();
        problem(cause.rsplit_once(" at line ").map_or(&cause, |(cause, _)| cause), error.column().max(1))
    })
}

fn unreadable(path: &Path, error: &io::Error) -> Problem {
    Problem::new(format!("cannot read {}: {error}", path.display()))
}
