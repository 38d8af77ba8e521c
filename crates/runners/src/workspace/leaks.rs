//! Finding secrets in an agent's work. A value that the project's own files already hold is no secret.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use callboard_core::task::Base;

use super::git::fields;
use super::{Repo, Tree};
use crate::Error;
use crate::secrets::{Mask, Secrets};

impl Repo {
    /// The values in the user's files at `copies`, less those that `base` holds too.
    pub async fn secrets_in(&self, copies: &[PathBuf], base: &Base) -> Result<Secrets, Error> {
        let mut secrets = Secrets::default();
        for path in copies {
            secrets.extend(Secrets::in_file(&self.top.join(path)).iter().map(str::to_owned));
        }
        self.not_in(base, secrets).await
    }

    /// The files that `tree` changes and that hold one of the secrets of `mask`.
    pub async fn leaks(&self, base: &Base, tree: &Tree, mask: &Mask) -> Result<Vec<String>, Error> {
        let secrets = mask.secrets();
        if secrets.is_empty() {
            return Ok(Vec::new());
        }
        let changed = self.edited("--empty", &self.edits(&base.checkout, &tree.0).await?).await?;
        let leaked =
            self.not_in(base, self.occurring(&changed.0, &secrets).await?.into_iter().collect()).await?;
        let listing = self.grep(&["-z", "--files-with-matches"], &changed.0, &leaked).await?;
        // Each name comes after the tree's id and a colon.
        Ok(fields(&listing)
            .filter_map(|name| Some(String::from_utf8_lossy(name).split_once(':')?.1.to_owned()))
            .collect())
    }

    /// `tree` with `[secret]` in place of the secrets in `leaking` files. One that is not text is left as the base has it.
    pub async fn without_secrets(
        &self,
        base: &Base,
        tree: &Tree,
        leaking: &[String],
        mask: &Mask,
    ) -> Result<Tree, Error> {
        let mut edits = Vec::new();
        for edit in self.edits(&base.checkout, &tree.0).await? {
            let is_leaking = leaking.iter().any(|name| edit.path() == Path::new(name));
            let Some(blob) = edit.new.as_deref().filter(|_| is_leaking) else {
                edits.push(edit);
                continue;
            };
            if let Some(text) = self.texts(&[blob]).await?.get(blob) {
                edits.push(self.edit_to(&edit, Some(&mask.hide(text))).await?);
            }
        }
        self.edited(&base.checkout, &edits).await
    }

    async fn not_in(&self, base: &Base, secrets: Secrets) -> Result<Secrets, Error> {
        let public = self.occurring(&base.checkout, &secrets).await?;
        Ok(secrets.iter().filter(|secret| !public.contains(*secret)).map(str::to_owned).collect())
    }

    async fn occurring(&self, tree: &str, secrets: &Secrets) -> Result<BTreeSet<String>, Error> {
        let found = self.grep(&["-h", "--text", "--only-matching"], tree, secrets).await?;
        Ok(String::from_utf8_lossy(&found).lines().map(str::to_owned).collect())
    }

    async fn grep(&self, options: &[&str], tree: &str, secrets: &Secrets) -> Result<Vec<u8>, Error> {
        if secrets.is_empty() {
            return Ok(Vec::new());
        }
        let args = [&["grep", "--fixed-strings", "-f", "-"], options, &[tree]].concat();
        match self.own_git().feed(&args, secrets.as_lines().as_bytes()).await {
            // It fails without a word if nothing matches. A partial clone may lack some of the files.
            Err(Error::Git { stderr, .. }) if stderr.is_empty() || stderr.contains("unable to read") => {
                Ok(Vec::new())
            }
            found => found,
        }
    }
}
