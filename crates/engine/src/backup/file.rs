//! A backup's file: a line that names the format, a line of JSON, a SQLite database, a git pack, and the SHA-256
//! of all that. SQLite alone would not notice a changed byte in a patch.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};

use callboard_core::{Error, Problem};
use callboard_runners::workspace::Refs;
use callboard_store::Store;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tempfile::{NamedTempFile, TempDir};

const MARK: &str = "callboard backup ";
const FORMAT: u32 = 1;
const SUM_BYTES: u64 = 32;

/// All that a backup holds besides its parts.
#[derive(Serialize, Deserialize)]
pub(super) struct Manifest {
    pub made_at: Timestamp,
    /// Callboard's.
    pub version: String,
    /// The project's topic, under which its notes are.
    pub topic: Option<String>,
    pub refs: Refs,
}

#[derive(Serialize, Deserialize)]
struct Header {
    #[serde(flatten)]
    manifest: Manifest,
    board_bytes: u64,
}

/// A backup's parts, as files that go when this does.
pub(super) struct Parts(TempDir);

impl Parts {
    pub fn new_in(folder: &Path) -> Result<Self, Error> {
        let made = tempfile::Builder::new().prefix("callboard-backup-").tempdir_in(folder);
        let parts = Self(made.map_err(Error::io("write in", folder))?);
        File::create(parts.pack()).map_err(Error::io("write in", folder))?;
        Ok(parts)
    }

    pub fn board(&self) -> PathBuf {
        self.0.path().join("board.db")
    }

    pub fn pack(&self) -> PathBuf {
        self.0.path().join("pack")
    }

    /// Closes the store of [`Self::board`]. On a full disk SQLite leaves changes in its log, and says nothing.
    pub async fn close(&self, store: Store) -> Result<(), Error> {
        store.close().await;
        if self.board().with_extension("db-wal").exists() {
            return Err(Error::io("write", &self.board())(io::Error::other("the disk may be full")));
        }
        Ok(())
    }

    /// Joins the parts as `file`, which only its owner can read and which appears whole or not at all.
    pub fn write(&self, manifest: Manifest, file: &Path, overwrite: bool) -> io::Result<u64> {
        let (mut board, mut draft) = (File::open(self.board())?, NamedTempFile::new_in(&self.0)?);
        let header = serde_json::to_string(&Header { manifest, board_bytes: board.metadata()?.len() })?;
        writeln!(draft, "{MARK}{FORMAT}\n{header}")?;
        io::copy(&mut board, draft.as_file_mut())?;
        io::copy(&mut File::open(self.pack())?, draft.as_file_mut())?;
        draft.rewind()?;
        let sum = sum(&mut draft)?;
        draft.write_all(&sum)?;
        draft.as_file().sync_all()?;
        let written = if overwrite { draft.persist(file) } else { draft.persist_noclobber(file) }?;
        File::open(self.0.path().join(".."))?.sync_all()?;
        Ok(written.metadata()?.len())
    }
}

/// A backup that has been found whole.
pub(super) struct Backup {
    header: Header,
    /// At the start of its parts.
    rest: io::Take<BufReader<File>>,
}

impl Backup {
    pub fn open(file: &Path) -> Result<Self, Problem> {
        let name = file.display();
        let unreadable = |error: io::Error| Problem::new(format!("cannot read {name}: {error}"));
        let mut reader = BufReader::new(File::open(file).map_err(unreadable)?);
        let length = reader.get_ref().metadata().map_err(unreadable)?.len();
        let start = reader.fill_buf().map_err(unreadable)?;
        let first = String::from_utf8_lossy(start.split(|&byte| byte == b'\n').next().unwrap_or_default());
        let Some(format) = first.strip_prefix(MARK) else {
            let hint = if first.starts_with("SQLite format 3") {
                format!(
                    "if it is a board's database, `callboard backup FILE --database sqlite:{name}` makes one of it"
                )
            } else {
                "`callboard backup FILE` makes one".into()
            };
            return Err(Problem::new(format!("{name} is not a Callboard backup")).hint(hint));
        };
        if format.parse().is_ok_and(|format: u32| format > FORMAT) {
            let problem = Problem::new(format!("{name} was written by a newer version of Callboard"));
            return Err(problem.hint("upgrade Callboard"));
        }

        let damaged = || Problem::new(format!("{name} is damaged or cut short")).hint("use another backup");
        let (body, mut stated) = (length.saturating_sub(SUM_BYTES), Vec::new());
        let actual = sum((&mut reader).take(body)).map_err(unreadable)?;
        reader.read_to_end(&mut stated).and_then(|_| reader.rewind()).map_err(unreadable)?;
        if actual != stated {
            return Err(damaged());
        }
        let (mut rest, mut line) = (reader.take(body), Vec::new());
        rest.skip_until(b'\n').and_then(|_| rest.read_until(b'\n', &mut line)).map_err(unreadable)?;
        Ok(Self { header: serde_json::from_slice(&line).map_err(|_| damaged())?, rest })
    }

    pub fn split(mut self, parts: &Parts) -> io::Result<Manifest> {
        let mut board = File::create(parts.board())?;
        io::copy(&mut (&mut self.rest).take(self.header.board_bytes), &mut board)?;
        board.sync_all()?;
        io::copy(&mut self.rest, &mut File::create(parts.pack())?)?;
        Ok(self.header.manifest)
    }
}

fn sum(source: impl Read) -> io::Result<Vec<u8>> {
    let (mut source, mut hasher) = (BufReader::with_capacity(1 << 16, source), Sha256::new());
    loop {
        let piece = source.fill_buf()?;
        if piece.is_empty() {
            return Ok(hasher.finalize().to_vec());
        }
        hasher.update(piece);
        let read = piece.len();
        source.consume(read);
    }
}
