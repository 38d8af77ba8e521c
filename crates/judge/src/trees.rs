//! The trees that checks run on, mixed from the code and the test side of the base and of a patch.

use std::collections::HashMap;
use std::path::Path;

use callboard_core::verdict::{self, Change, DeclaredTest, EditKind, Patch, TestEdit};
use callboard_runners::Error;
use callboard_runners::protect::Protection;
use callboard_runners::workspace::{Edit, Repo, Tree};
use sha2::{Digest, Sha256};

use crate::sides::{self, Content, FileEdit, Side, Sorter};

pub(crate) struct Trees {
    pub patch: Patch,
    base: Tree,
    whole: Tree,
    regression: Tree,
    witness: Tree,
    without_exits: Tree,
}

/// The edits that make each tree, as they are collected.
#[derive(Default)]
struct TreeEdits {
    regression: Vec<Edit>,
    witness: Vec<Edit>,
    without_exits: Vec<Edit>,
    code: Option<Sha256>,
}

impl Trees {
    /// Splits the difference between `base` and `whole`. `is_asked_for` says whether a check itself asks for an edit.
    pub async fn split(
        repo: &Repo,
        base: &Tree,
        whole: &Tree,
        sorter: &Sorter,
        protection: &Protection,
        is_asked_for: &(dyn Fn(&TestEdit) -> bool + Sync),
    ) -> Result<Self, Error> {
        let edits = repo.edits_between(base, whole).await?;
        let files = read_edits(repo, &edits, sorter).await?;
        let (mut patch, mut tree_edits) = (Patch::default(), TreeEdits::default());
        let sorted = sorter.sort_all(&files);
        let for_tests = test_dependencies(&edits, &files);
        for ((edit, file), side) in edits.iter().zip(files).zip(sorted) {
            if let Some(text) = sides::without_early_exits(&file) {
                tree_edits.without_exits.push(repo.edit_to(edit, Some(&text)).await?);
            }
            let (mut test_edit, code, tests) = match side {
                Side::Code => {
                    note_code(&mut patch, &file);
                    tree_edits.add_code(&file, edit);
                    tree_edits.regression.push(edit.clone());
                    continue;
                }
                Side::Test(test_edit) => (test_edit, None, edit.clone()),
                Side::Both { edit: test_edit, code_only, tests_only } => {
                    let code = repo.edit_to(edit, code_only.as_deref()).await?;
                    let file = FileEdit { new: code_only.map_or(Content::Absent, Content::Text), ..file };
                    note_code(&mut patch, &file);
                    tree_edits.add_code(&file, &code);
                    (test_edit, Some(code), repo.edit_to(edit, tests_only.as_deref()).await?)
                }
            };
            test_edit.is_accepted = protection.accepts_edit(edit) || is_asked_for(&test_edit);
            if edit.new.is_none() && test_edit.kind == EditKind::Tests && test_edit.tests.is_empty() {
                test_edit.tests.push(whole_file_removed());
            }
            // No run shows what an edit to CI does, so it is no reason for the trees to differ.
            let is_ci = test_edit.kind == EditKind::Ci;
            tree_edits.regression.extend(if test_edit.is_accepted || is_ci {
                Some(edit.clone())
            } else {
                code
            });
            tree_edits.witness.extend((!is_ci).then_some(tests));
            patch.test_edits.push(test_edit);
        }
        if !tree_edits.witness.is_empty() {
            tree_edits.witness.extend(for_tests);
        }
        patch.overrules_people_in = overruled(repo, whole, sorter, protection).await?;
        patch.code_digest = tree_edits.code.map(|digest| hex::encode(&digest.finalize()[..8]));
        let (regression, witness, without_exits) = tokio::try_join!(
            async {
                if patch.test_edits.is_empty() {
                    Ok(whole.clone())
                } else {
                    repo.with_edits(base, &tree_edits.regression).await
                }
            },
            repo.with_edits(base, &tree_edits.witness),
            repo.with_edits(whole, &tree_edits.without_exits),
        )?;
        Ok(Self { patch, base: base.clone(), whole: whole.clone(), regression, witness, without_exits })
    }

    pub fn get(&self, tree: verdict::Tree) -> &Tree {
        match tree {
            verdict::Tree::Baseline => &self.base,
            verdict::Tree::Whole | verdict::Tree::Alone => &self.whole,
            verdict::Tree::Regression => &self.regression,
            verdict::Tree::Witness => &self.witness,
            verdict::Tree::WithoutExits => &self.without_exits,
        }
    }
}

impl TreeEdits {
    fn add_code(&mut self, file: &FileEdit, edit: &Edit) {
        let essence = sides::essence(&file.path, &file.new);
        let digest = self.code.get_or_insert_default();
        for part in [file.path.as_str(), essence.as_ref().or(edit.new.as_ref()).map_or("", String::as_str)] {
            digest.update(part);
            digest.update([0]);
        }
    }
}

/// The files in which an agent has changed a person's edits to the tests, or to what is protected. The patch does not show
/// these, since the base has none of the person's edits.
async fn overruled(
    repo: &Repo,
    whole: &Tree,
    sorter: &Sorter,
    protection: &Protection,
) -> Result<Vec<String>, Error> {
    let edits = repo.edits_to_files(protection.edited_by_people(), whole).await?;
    let files = read_edits(repo, &edits, sorter).await?;
    let overrules = |(file, side): &(&FileEdit, Side)| match side {
        _ if protection.accepts(&file.path) => false,
        _ if protection.protects(&file.path) => true,
        Side::Code => false,
        Side::Test(edit) | Side::Both { edit, .. } => !edit.only_adds(),
    };
    Ok(files
        .iter()
        .zip(sorter.sort_all(&files))
        .filter(overrules)
        .map(|(file, _)| file.path.clone())
        .collect())
}

/// Each edit with its texts, where they can matter.
pub(crate) async fn read_edits(repo: &Repo, edits: &[Edit], sorter: &Sorter) -> Result<Vec<FileEdit>, Error> {
    let readable = edits.iter().filter(|edit| edit.is_file() && sorter.may_need_text(&name(edit)));
    let blobs: Vec<&str> =
        readable.flat_map(|edit| edit.old.iter().chain(&edit.new)).map(String::as_str).collect();
    let texts = repo.texts(&blobs).await?;
    let read = |edit: &Edit| FileEdit {
        path: name(edit),
        old: content(&edit.old, &texts),
        new: content(&edit.new, &texts),
    };
    Ok(edits.iter().map(read).collect())
}

/// Notes what an edit to the code does to the tests that run it.
fn note_code(patch: &mut Patch, file: &FileEdit) {
    patch.code_skips |= sides::adds_skip(file);
    if sides::replaces_assertions(file) {
        patch.replaces_assertions_in.push(file.path.clone());
    }
}

/// The edits that give the base the packages which the patch adds for its tests.
fn test_dependencies(edits: &[Edit], files: &[FileEdit]) -> Vec<Edit> {
    let (lists, others): (Vec<_>, Vec<_>) =
        edits.iter().zip(files).partition(|(_, file)| sides::adds_test_dependency(file));
    let has_any = !lists.is_empty();
    let locks = others.into_iter().filter(|(_, file)| has_any && sides::is_lock_file(&file.path));
    lists.into_iter().chain(locks).map(|(edit, _)| edit.clone()).collect()
}

/// A placeholder for the tests of a deleted file whose contents could not be read.
fn whole_file_removed() -> DeclaredTest {
    DeclaredTest {
        name: String::new(),
        scope: Vec::new(),
        change: Change::Removed,
        asserts: true,
        is_in_new_code: false,
    }
}

fn name(edit: &Edit) -> String {
    edit.path().to_string_lossy().into_owned()
}

fn content(blob: &Option<String>, texts: &HashMap<String, String>) -> Content {
    blob.as_ref().map_or(Content::Absent, |id| texts.get(id).cloned().map_or(Content::Opaque, Content::Text))
}

/// Whether `command`, which runs in `dir`, names the file at `path`.
pub(crate) fn names_file(command: &str, dir: &str, path: &str) -> bool {
    let Ok(path) = Path::new(path).strip_prefix(dir) else { return false };
    let words = shlex::split(command).unwrap_or_default();
    words.iter().any(|word| Path::new(word.trim_start_matches("./").trim_end_matches(';')) == path)
}
