//! Changes in a checkout that are no agent's work, though they differ from the base.

use std::collections::HashSet;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use callboard_core::task::Base;

use super::replay::Unions;
use super::settings::Settings;
use super::trees::Change;
use super::{Edit, Repo, Tree, files, git};
use crate::Error;
use crate::process::Cell;

/// The file in a cell that lists the blob and the path of each ignored file that was copied in, each ended by a zero.
const COPIES: &str = "copies";

impl Repo {
    /// Notes the ignored files of the user's that a checkout has been given.
    pub(super) async fn note_copies(&self, cell: &Cell, copies: &[PathBuf]) -> Result<(), Error> {
        let given = copies.iter().filter(|path| files::is_plain_file(&cell.checkout(), path));
        let given: Vec<PathBuf> = given.cloned().collect();
        let blobs = self.hash_files(&cell.checkout(), &given, false).await?;
        let is_empty = |path: &Path| cell.checkout().join(path).metadata().is_ok_and(|file| file.len() == 0);
        // Empty files are not listed, or any new empty file would be taken for a copy.
        let listed = given
            .iter()
            .zip(&blobs)
            .flat_map(|(path, blob)| [if is_empty(path) { path.as_path() } else { blob.as_ref() }, path]);
        if given.is_empty() {
            Ok(())
        } else {
            files::replace(&cell.root.join(COPIES), &git::fields_of(listed))
        }
    }

    /// `tree` with the user's uncommitted work, if the agent has reset its clone to before that.
    ///
    /// Otherwise the patch would undo that work, and `apply` would erase it from the user's files.
    pub(super) async fn with_dropped_snapshot(
        &self,
        cell: &Cell,
        base: &Base,
        tree: Tree,
        settings: &Settings,
    ) -> Result<Tree, Error> {
        let Some(head) = clones_head(cell) else { return Ok(tree) };
        let Some(Some(committed)) = self.parent_if_snapshot(&base.commit).await? else { return Ok(tree) };
        // Only the clone's objects are read, and none of its settings.
        let git = self.cell_git(cell).env("GIT_OBJECT_DIRECTORY", cell.checkout().join(".git/objects"));
        if git.exit_code(&["merge-base", "--is-ancestor", &base.commit, &head]).await? != 1 {
            return Ok(tree);
        }
        let changes = self.changes(&committed, &tree.0).await?;
        let filters = self.filters_of(settings, base, &Change::paths(&changes)).await?;
        let onto = self.files_in(&base.checkout).await?;
        let replayed = self.replay(changes, &onto, &filters, Unions::Allowed).await?;
        self.edited(&base.checkout, &Change::edits(&[replayed.changes, replayed.conflicts].concat())).await
    }
}

pub(super) fn has_copies(cell: &Cell) -> bool {
    cell.root.join(COPIES).exists()
}

/// Drops each new file that is one of the user's ignored ones, or the same under another name.
///
/// Git stops ignoring such a file when an agent edits `.gitignore`, moves its folder or makes a backup of it.
pub(super) fn drop_copies(cell: &Cell, edits: &mut Vec<Edit>) {
    let listed = fs::read(cell.root.join(COPIES)).unwrap_or_default();
    let listed: HashSet<&Path> = git::fields(&listed).map(git::path).collect();
    let is_copy = |edit: &Edit| {
        listed.contains(edit.path()) || edit.new.iter().any(|blob| listed.contains(Path::new(blob)))
    };
    edits.retain(|edit| edit.old.is_some() || !is_copy(edit));
}

/// The commit that the agent has moved its clone to, if it has moved it. Each line of a reflog starts with the old
/// commit and the new.
fn clones_head(cell: &Cell) -> Option<String> {
    const MAX_BYTES: u64 = 1 << 20;
    let log = Path::new(".git/logs/HEAD");
    files::is_plain_file(&cell.checkout(), log).then_some(())?;
    let mut bytes = Vec::new();
    fs::File::open(cell.checkout().join(log)).ok()?.take(MAX_BYTES).read_to_end(&mut bytes).ok()?;
    let lines = String::from_utf8_lossy(&bytes);
    lines.lines().last()?.split(' ').nth(1).filter(|word| git::is_id(word)).map(str::to_owned)
}
