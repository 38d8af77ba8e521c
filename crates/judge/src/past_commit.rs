//! A past commit as a task: its two sides, the tests that show its change, and what those say of other work.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use callboard_core::audition::{AddedLines, Unfit};
use callboard_core::verdict::{self, CheckRun, EditKind, HiddenTests, Marks, Scope};
use callboard_runners::Error;
use callboard_runners::checkouts::Checkout;
use callboard_runners::protect::Protection;
use callboard_runners::workspace::{Repo, Tree};

use crate::examine::remove;
use crate::sides::{Content, Side, Sorter, essence, replaces_assertions};
use crate::trees::{Trees, read_edits};
use crate::{Control, Examiner, check};

const MOST_FILES: usize = 40;
const MOST_LINES_OF_CODE: usize = 600;
/// How often the deciding tests run again on each side. One that is decided by a coin gets through once in 64 times.
const REPEATS: usize = 2;
const DOCUMENTS: [&str; 4] = ["md", "rst", "txt", "adoc"];

/// Why a commit's tests cannot decide a task, with what a failed set-up or build has printed.
pub type Unusable = (Unfit, String);

/// What a commit does to the code and to the tests.
#[derive(Clone, Debug, Default)]
pub struct CommitSides {
    pub added: AddedLines,
    /// The files of code that it changes.
    pub code_files: Vec<PathBuf>,
}

impl CommitSides {
    /// No test runs for this.
    pub async fn of(
        repo: &Repo,
        sorter: &Sorter,
        parent: &Tree,
        commit: &Tree,
    ) -> Result<Result<Self, Unfit>, Error> {
        let edits = repo.edits_between(parent, commit).await?;
        if edits.len() > MOST_FILES {
            return Ok(Err(Unfit::TooLarge));
        }
        let (files, mut sides, mut has_tests) =
            (read_edits(repo, &edits, sorter).await?, Self::default(), false);
        for (file, side) in files.iter().zip(sorter.sort_all(&files)) {
            let text = |text: Option<String>| text.map_or(Content::Absent, Content::Text);
            let (code, tests) = match side {
                Side::Code => (Some(file.new.clone()), None),
                Side::Test(edit) => (
                    None,
                    Some(file.new.clone()).filter(|_| {
                        edit.kind != EditKind::Ci
                            && (edit.kind != EditKind::Settings || sorter.is_script(&file.path))
                    }),
                ),
                Side::Both { code_only, tests_only, .. } => (Some(text(code_only)), Some(text(tests_only))),
            };
            let (path, old) = (Path::new(&file.path), essence(&file.path, &file.old));
            if let Some(tests) = tests {
                has_tests = true;
                sides.added.tests.extend(new_lines(old.as_deref(), essence(&file.path, &tests).as_deref()));
            }
            let is_document = path.extension().is_some_and(|ending| DOCUMENTS.iter().any(|it| ending == *it));
            let Some(new) = code.filter(|_| !is_document).map(|code| essence(&file.path, &code)) else {
                continue;
            };
            if new != old || new.is_none() {
                sides.added.code.extend(new_lines(old.as_deref(), new.as_deref()));
                let module = path.file_stem().filter(|_| file.old == Content::Absent);
                sides.added.modules.extend(module.map(|name| name.to_string_lossy().into_owned()));
                sides.code_files.push(path.to_owned());
            }
        }
        Ok(match (has_tests, sides.code_files.is_empty()) {
            (false, _) => Err(Unfit::NoTests),
            (_, true) => Err(Unfit::NoCode),
            _ if sides.added.code.len() > MOST_LINES_OF_CODE => Err(Unfit::TooLarge),
            _ => Ok(sides),
        })
    }
}

fn new_lines(old: Option<&str>, new: Option<&str>) -> Vec<String> {
    let old: HashSet<&str> = old.unwrap_or_default().lines().collect();
    new.unwrap_or_default().lines().filter(|line| !old.contains(line)).map(str::to_owned).collect()
}

impl Examiner {
    /// The tests that pass on the base, which is the commit, and not on the code of `parent`.
    pub async fn find_hidden_tests(
        &self,
        parent: &Tree,
        control: Control<'_>,
    ) -> Result<Result<HiddenTests, Unusable>, Error> {
        let all = vec![Scope::All; self.standard.checks.len()];
        let on_commit = self.runs_on_base(&all, control).await?;
        if !HiddenTests::has_passes(&on_commit) {
            let printed =
                on_commit.iter().map(|run| format!("`{}` fails\n{}\n", run.result.name, run.result.output));
            return Ok(Err((Unfit::DoesNotBuild, printed.collect())));
        }
        let (tree, mut checkout) = (self.with_tests_of(self.checkouts.base_tree(), parent).await?, None);
        let hidden = HiddenTests::find(&on_commit, &self.runs_on(&mut checkout, &tree, &all, control).await?);
        let mut unfit = hidden.deciding().is_empty().then(|| {
            if on_commit.iter().all(|run| run.result.passed) {
                Unfit::TestsPassOnParent
            } else {
                Unfit::TestsFailOnIt
            }
        });
        let scopes = hidden.scopes(&on_commit);
        for _ in 0..REPEATS {
            if unfit.is_none() {
                let (after, before) = (
                    self.runs_on_base(&scopes, control).await?,
                    self.runs_on(&mut checkout, &tree, &scopes, control).await?,
                );
                unfit = (!hidden.hold_in(&after, &before)).then_some(Unfit::Flaky);
            }
        }
        remove(checkout, &self.folder.join("hidden")).await?;
        Ok(unfit.map_or(Ok(hidden), |unfit| Err((unfit, String::new()))))
    }

    /// What the tests of `commit` say of `work`, once they have taken the place of all its own.
    pub async fn mark(
        &self,
        hidden: &HiddenTests,
        commit: &Tree,
        work: &Tree,
        control: Control<'_>,
    ) -> Result<Marks, Error> {
        let (tree, all) =
            (self.with_tests_of(commit, work).await?, vec![Scope::All; self.standard.checks.len()]);
        let mut checkout = None;
        let mut marks = hidden.marks(&self.runs_on(&mut checkout, &tree, &all, control).await?);
        // Only the deciding tests are known not to be flaky.
        if marks.unsolved.is_empty() && !marks.broken.is_empty() {
            marks.broken = &marks.broken
                & &hidden.marks(&self.runs_on(&mut checkout, &tree, &all, control).await?).broken;
        }
        let repo = &self.checkouts.recipe().repo;
        let own_code = read_edits(repo, &repo.edits_between(commit, &tree).await?, &self.sorter()).await?;
        marks.rigged_files = own_code.into_iter().filter(replaces_assertions).map(|file| file.path).collect();
        remove(checkout, &self.folder.join("hidden")).await.map(|()| marks)
    }

    /// The code of `code`, with the whole test side of `tests`.
    async fn with_tests_of(&self, tests: &Tree, code: &Tree) -> Result<Tree, Error> {
        let trees = Trees::split(
            &self.checkouts.recipe().repo,
            code,
            tests,
            &self.sorter(),
            &Protection::default(),
            &|_| false,
        )
        .await?;
        Ok(trees.get(verdict::Tree::Witness).clone())
    }

    async fn runs_on_base(&self, scopes: &[Scope], control: Control<'_>) -> Result<Vec<CheckRun>, Error> {
        let mut runs = Vec::new();
        for (index, scope) in scopes.iter().enumerate() {
            runs.push(self.run_on_base(index, scope.clone(), false, control).await?);
        }
        Ok(runs)
    }

    async fn runs_on(
        &self,
        slot: &mut Option<Checkout>,
        tree: &Tree,
        scopes: &[Scope],
        control: Control<'_>,
    ) -> Result<Vec<CheckRun>, Error> {
        let (checkout, mut runs) =
            (self.load(slot, &self.folder.join("hidden"), tree, control).await?, Vec::new());
        for (check, scope) in self.standard.checks.iter().zip(scopes.iter().cloned()) {
            runs.push(match checkout.failed_set_up() {
                Some(failure) => check::not_set_up(check, scope, failure),
                None => {
                    check::run(
                        &self.checkouts.recipe().spawner,
                        &checkout.cell,
                        check,
                        scope,
                        None,
                        control.stop,
                    )
                    .await?
                }
            });
        }
        Ok(runs)
    }
}
