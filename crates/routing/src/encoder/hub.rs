//! Fetching a model into the standard Hugging Face cache, which other tools read and write too.

use std::error::Error;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use callboard_core::Problem;

use super::download::{Downloaded, Failure, download};
use super::model::{NETWORKS, Source, TOKENIZER};
use super::{Model, ModelFiles};

/// Where models come from and where they are kept.
#[derive(Clone)]
pub struct Hub {
    /// The folder that holds `models--owner--name`, usually `~/.cache/huggingface/hub`.
    pub cache: PathBuf,
    pub endpoint: String,
    /// Use only what is in the cache.
    pub offline: bool,
    /// For private repositories.
    pub token: Option<String>,
    /// How long a server may stay silent once connected.
    pub timeout: Duration,
}

/// How far the download of one file has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress<'a> {
    pub file: &'a str,
    pub bytes: u64,
    pub total: Option<u64>,
}

impl Hub {
    pub fn new(cache: impl Into<PathBuf>) -> Self {
        Self {
            cache: cache.into(),
            endpoint: "https://huggingface.co".to_owned(),
            offline: false,
            token: None,
            timeout: Duration::from_secs(10),
        }
    }

    /// The model's files, if they are all on this machine. It never uses the network.
    pub fn find(&self, model: &Model) -> Option<ModelFiles> {
        let folder = match &model.0 {
            Source::Folder(folder) => folder.clone(),
            Source::Repository { name, revision } => {
                let commit = std::fs::read_to_string(self.folder(name).join("refs").join(revision));
                self.folder(name).join("snapshots").join(commit.as_deref().unwrap_or(revision).trim())
            }
        };
        ModelFiles::in_folder(&folder).ok()
    }

    /// The model's files, downloaded first if [`Hub::find`] does not find them.
    pub async fn fetch(
        &self,
        model: &Model,
        mut progress: impl FnMut(Progress),
    ) -> Result<ModelFiles, Problem> {
        let (name, revision) = match &model.0 {
            Source::Folder(folder) => return ModelFiles::in_folder(folder),
            Source::Repository { name, revision } => (name, revision),
        };
        if let Some(files) = self.find(model) {
            return Ok(files);
        }
        if self.offline {
            let cache = self.cache.display();
            return Err(Problem::new(format!(
                "the model {model} is not in {cache}, and downloads are turned off"
            )));
        }
        self.download(name, revision, &mut progress).await.map_err(|failure| {
            let causes = std::iter::successors(Some(&*failure as &dyn Error), |&cause| cause.source());
            let root = causes.last().map(ToString::to_string).unwrap_or_default();
            Problem::new(format!("cannot download the model {model} from {}: {root}", self.endpoint))
        })
    }

    async fn download(
        &self,
        name: &str,
        revision: &str,
        progress: &mut impl FnMut(Progress),
    ) -> Result<ModelFiles, Failure> {
        let (tokenizer, commit) = self.download_first(name, revision, &[TOKENIZER], progress).await?;
        let (network, _) = self.download_first(name, &commit, &NETWORKS, progress).await?;
        if revision != commit {
            write_whole(&self.folder(name).join("refs").join(revision), commit.as_bytes())?;
        }
        Ok(ModelFiles { network, tokenizer })
    }

    /// Downloads the first of `files` that the repository has. Gives its path, and the commit that it is from.
    async fn download_first(
        &self,
        name: &str,
        revision: &str,
        files: &[&str],
        progress: &mut impl FnMut(Progress),
    ) -> Result<(PathBuf, String), Failure> {
        for file in files {
            if let Some(downloaded) = download(self, name, revision, file, progress).await? {
                let folder = self.folder(name);
                let stored = store(&folder, file, &downloaded);
                let path =
                    stored.map_err(|cause| format!("cannot write in {}: {cause}", folder.display()))?;
                return Ok((path, downloaded.commit));
            }
        }
        Err(format!("it has no {}", files[files.len() - 1]).into())
    }

    fn folder(&self, name: &str) -> PathBuf {
        self.cache.join(format!("models--{}", name.replace('/', "--")))
    }
}

/// Puts a file among a repository's blobs, with a link to it in its commit's snapshot. Gives the link.
fn store(repository: &Path, file: &str, downloaded: &Downloaded) -> io::Result<PathBuf> {
    let blob = Path::new("blobs").join(&downloaded.etag);
    write_whole(&repository.join(&blob), &downloaded.bytes)?;
    let path = repository.join("snapshots").join(&downloaded.commit).join(file);
    let target = Path::new(&"../".repeat(2 + file.matches('/').count())).join(blob);
    replace(&path, |draft| std::os::unix::fs::symlink(&target, draft))?;
    Ok(path)
}

fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    replace(path, |draft| {
        let mut file = std::fs::File::create_new(draft)?;
        file.write_all(bytes).and_then(|()| file.sync_all())
    })
}

/// Puts what `make` makes at `path` in one step, whatever another process is doing there.
fn replace(path: &Path, make: impl FnMut(&Path) -> io::Result<()>) -> io::Result<()> {
    let folder = path.with_file_name("");
    std::fs::create_dir_all(&folder)?;
    Ok(tempfile::Builder::new().make_in(folder, make)?.persist(path)?)
}
