//! Reading one JSON object a line, as the lines arrive.

use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use callboard_core::Problem;
use callboard_core::problem::Location;
use callboard_engine::file::explain;
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::de::DeserializeOwned;

/// Room for the longest task, however it is escaped.
const MAX_LINE_MIB: u64 = 8;
const ONE_A_LINE: &str = "write one object, as {…}, on each line, and end lines with LF or CRLF";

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

    pub fn values<T: DeserializeOwned>(self) -> impl Iterator<Item = Result<T, Problem>> {
        self.checked(Ok)
    }

    /// For each line that is not blank, what `check` makes of its value, or a problem that names the line.
    /// It ends at the first line that cannot be read to its end.
    pub fn checked<T: DeserializeOwned, U>(
        self,
        mut check: impl FnMut(T) -> Result<U, Problem>,
    ) -> impl Iterator<Item = Result<U, Problem>> {
        let Self { path, source } = self;
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
        let mut reader = Some(BufReader::new(text));
        let lines = std::iter::from_fn(move || {
            let line = next_line(reader.as_mut()?).transpose()?;
            reader.take_if(|_| line.is_err());
            Some(line)
        });
        lines.zip(1..).filter_map(move |(bytes, line)| {
            let value = match bytes {
                Ok(bytes) => parse(&bytes).transpose()?,
                Err(error) => Err((unreadable(&path, &error), 1)),
            };
            let checked = value.and_then(|value| check(value).map_err(|problem| (problem, 1)));
            Some(checked.map_err(|(problem, column)| {
                Problem { message: format!("line {line}: {problem}"), ..problem }.at(Location {
                    path: path.clone(),
                    line,
                    column,
                })
            }))
        })
    }
}

fn next_line(reader: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let (most, mut line) = (MAX_LINE_MIB << 20, Vec::new());
    if reader.take(most + 1).read_until(b'\n', &mut line)? as u64 > most {
        return Err(io::Error::other(format!("the line is longer than {MAX_LINE_MIB} MiB")));
    }
    Ok(Some(line).filter(|line| !line.is_empty()))
}

/// `None` for a blank line. A problem comes with its column.
fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<Option<T>, (Problem, usize)> {
    let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    let text = text.ok_or_else(|| (Problem::new("it is not UTF-8 text").hint("save it as UTF-8"), 1))?;
    // Files that were joined with `cat` keep their byte-order marks.
    let text = text.trim_start_matches('\u{feff}').trim_end();
    if text.is_empty() {
        return Ok(None);
    }
    if !text.trim_start().starts_with('{') {
        return Err((Problem::new("it is not a JSON object").hint(ONE_A_LINE), 1));
    }
    let explained = |error: serde_json::Error, is_one_line: bool| {
        let cause = error.to_string();
        let problem = explain(cause.rsplit_once(" at line ").map_or(&cause, |(cause, _)| cause));
        (
            if is_one_line && !error.is_eof() { problem } else { problem.hint(ONE_A_LINE) },
            error.column().max(1),
        )
    };
    let mut parser = serde_json::Deserializer::from_str(text);
    let value = T::deserialize(&mut parser).map_err(|error| explained(error, true))?;
    // This fails if anything follows the object on its line.
    parser.end().map_err(|error| explained(error, false))?;
    Ok(Some(value))
}

fn unreadable(path: &Path, error: &io::Error) -> Problem {
    Problem::new(format!("cannot read {}: {error}", path.display()))
}
