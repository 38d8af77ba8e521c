//! Reading and writing the contents of single files in Callboard's repository.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use super::trees::{Entry, Files};
use super::{Edit, Repo, Tree, git};
use crate::Error;

/// Larger files are not read.
const MAX_FILE_BYTES: usize = 2 << 20;
const MAX_TOTAL_BYTES: usize = 64 << 20;

impl Repo {
    /// Those of the blobs `ids` that are UTF-8 and not too large, by id.
    pub async fn texts(&self, ids: &[&str]) -> Result<HashMap<String, String>, Error> {
        self.texts_up_to(ids, MAX_FILE_BYTES).await
    }

    pub(super) async fn texts_up_to(
        &self,
        ids: &[&str],
        max_bytes: usize,
    ) -> Result<HashMap<String, String>, Error> {
        if ids.is_empty() {
            return Ok(HashMap::new());
        }
        let (git, asked) = (self.own_git(), ids.join("\n") + "\n");
        let listing =
            git.feed(&["cat-file", "--batch-check=%(objectname) %(objectsize)"], asked.as_bytes()).await?;
        let listing = String::from_utf8_lossy(&listing);
        let sizes = listing.lines().filter_map(|line| {
            let (id, size) = line.split_once(' ')?;
            Some((id, size.parse::<usize>().ok().filter(|size| *size <= max_bytes)?))
        });
        let mut total = 0;
        let wanted: Vec<(&str, usize)> = sizes
            .take_while(|(_, size)| {
                total += size;
                total <= MAX_TOTAL_BYTES
            })
            .collect();

        // With an empty header, each blob stands between two line feeds.
        let asked: String = wanted.iter().map(|(id, _)| format!("{id}\n")).collect();
        let output = git.feed(&["cat-file", "--batch="], asked.as_bytes()).await?;
        let (mut texts, mut start) = (HashMap::new(), 1);
        for (id, size) in wanted {
            let text = output.get(start..start + size).and_then(|bytes| str::from_utf8(bytes).ok());
            texts.extend(text.map(|text| (id.to_owned(), text.to_owned())));
            start += size + 2;
        }
        Ok(texts)
    }

    /// An edit to the same file as `edit` that leaves `text` there, or no file at all.
    pub async fn edit_to(&self, edit: &Edit, text: Option<&str>) -> Result<Edit, Error> {
        let Some(text) = text else { return Ok(edit.leaving(None)) };
        let id = self.own_git().feed(&["hash-object", "-w", "--stdin"], text.as_bytes()).await?;
        Ok(edit.leaving(Some(git::text(id))))
    }

    /// How `tree` differs from `files`, which are paths with their blobs, if they had any.
    pub async fn edits_to_files(
        &self,
        files: &BTreeMap<String, Option<String>>,
        tree: &Tree,
    ) -> Result<Vec<Edit>, Error> {
        let now = if files.is_empty() { Files::new() } else { self.files_in(&tree.0).await? };
        let edits = files.iter().map(|(path, blob)| {
            let before = blob.clone().map(|id| Entry { mode: "100644".into(), id });
            Edit::between(path.as_ref(), before.as_ref(), now.get(Path::new(path)))
        });
        Ok(edits.filter(|edit| edit.old != edit.new).collect())
    }

    /// Stores the bytes of `file` as they are, and gives the blob.
    pub(super) async fn store_bytes(&self, file: &Path) -> Result<String, Error> {
        self.own_git().read_from(&["hash-object", "-w", "--stdin"], file).await.map(git::text)
    }

    /// The blob of the bytes of each of `paths` under `top`. With `store`, those blobs are stored too.
    pub(super) async fn hash_files(
        &self,
        top: &Path,
        paths: &[PathBuf],
        store: bool,
    ) -> Result<Vec<String>, Error> {
        const PATHS_IN_ONE_CALL: usize = 200;
        let args =
            [&["hash-object", "--no-filters"][..], if store { &["-w", "--"] } else { &["--"] }].concat();
        let mut blobs = Vec::new();
        for paths in paths.chunks(PATHS_IN_ONE_CALL) {
            let git = paths.iter().fold(self.own_git(), |git, path| git.then(top.join(path)));
            blobs.extend(git.line(&args).await?.lines().map(str::to_owned));
        }
        Ok(blobs)
    }

    /// Writes the bytes of `blob` as they are. A partial clone fetches it if need be.
    pub(super) async fn write_blob(&self, blob: &str, file: &Path) -> Result<(), Error> {
        self.lending_git().write_to(&["cat-file", "blob", blob], &[], file).await
    }
}
