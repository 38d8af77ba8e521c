//! Fetching a model into the standard Hugging Face cache, which other tools read and write too.
//!
//! The `hf-hub` crate is not used. Up to 0.5 it has no time-outs, and fails on mirrors that leave the ETag off a ranged
//! reply. Version 1 reads this process's variables and token file, and needs the whole Xet client. Neither verifies a
//! plain download's checksum, and both use the server's ETag as a path without checking it.

use std::error::Error;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use callboard_core::Problem;
use reqwest::redirect::Policy;
use reqwest::{Client, Method, RequestBuilder, StatusCode};
use sha2::{Digest, Sha256};
use tracing::debug;

use super::model::{NETWORKS, Source, TOKENIZER};
use super::{Model, ModelFiles, is_hex};

/// It is short so that routing soon falls back to words when there is no network.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

/// Tells Callboard's unfinished downloads from those of other tools, which resume theirs.
const PARTIAL_PREFIX: &str = "callboard-";

type Failure = Box<dyn Error + Send + Sync>;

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

/// A file that the hub has.
struct RemoteFile {
    file: &'static str,
    commit: String,
    /// SHA-256 for a large file, git's hash for a small one.
    etag: Option<String>,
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
        // A file's commit and checksum are in the headers of the hub's redirect to its storage, so a look-up does not
        // follow that.
        let within_hub = Policy::custom(|hop| match hop.previous() {
            [first, ..] if first.host() == hop.url().host() && hop.previous().len() < 5 => hop.follow(),
            _ => hop.stop(),
        });
        let client = self.client(within_hub)?;
        let tokenizer = self.look_up(&client, name, revision, &[TOKENIZER]).await?;
        let network = self.look_up(&client, name, &tokenizer.commit, &NETWORKS).await?;

        let client = self.client(Policy::default())?;
        let files = ModelFiles {
            tokenizer: self.store(&client, name, &tokenizer, progress).await?,
            network: self.store(&client, name, &network, progress).await?,
        };
        if revision != tokenizer.commit {
            let refs = self.folder(name).join("refs");
            std::fs::create_dir_all(&refs)?;
            std::fs::write(refs.join(revision), &tokenizer.commit)?;
        }
        Ok(files)
    }

    /// The first of `files` that the repository has.
    async fn look_up(
        &self,
        client: &Client,
        name: &str,
        revision: &str,
        files: &[&'static str],
    ) -> Result<RemoteFile, Failure> {
        for &file in files {
            let response = self.request(client, Method::HEAD, name, revision, file).send().await?;
            match response.status() {
                StatusCode::NOT_FOUND => continue,
                status if status.as_u16() >= 400 => {
                    return Err(format!("the server answered {status}").into());
                }
                _ => {}
            }
            let header = |name: &str| response.headers().get(name)?.to_str().ok();
            // The commit and the ETag become file names, so only hashes are accepted.
            let commit = header("x-repo-commit").unwrap_or(revision);
            if !is_hex(commit, 40) {
                return Err("the server did not name the revision".into());
            }
            let etag = header("x-linked-etag")
                .or(header("etag"))
                .map(|etag| etag.trim_start_matches("W/").trim_matches('"'))
                .filter(|etag| is_hex(etag, 40) || is_hex(etag, 64));
            return Ok(RemoteFile { file, commit: commit.to_owned(), etag: etag.map(str::to_owned) });
        }
        Err(format!("it has no {}", files[files.len() - 1]).into())
    }

    /// Downloads a file, which appears in the cache whole or not at all.
    async fn store(
        &self,
        client: &Client,
        name: &str,
        remote: &RemoteFile,
        progress: &mut impl FnMut(Progress),
    ) -> Result<PathBuf, Failure> {
        let file = remote.file;
        let blobs = self.folder(name).join("blobs");
        let unwritable = |cause: io::Error| format!("cannot write to {}: {cause}", blobs.display());
        std::fs::create_dir_all(&blobs).map_err(unwritable)?;
        remove_abandoned(&blobs);
        let mut partial = tempfile::Builder::new()
            .prefix(PARTIAL_PREFIX)
            .suffix(".incomplete")
            .make_in(&blobs, |path| File::create_new(path))
            .map_err(unwritable)?;
        // The lock keeps `remove_abandoned` away. If the file system has no locks, that removes nothing either.
        partial.as_file().lock().unwrap_or_else(|error| debug!(%error, "cannot lock a download"));

        let request = self.request(client, Method::GET, name, &remote.commit, file);
        let mut response = request.send().await?.error_for_status()?;
        let (total, mut bytes, mut hasher) = (response.content_length(), 0, Sha256::new());
        while let Some(chunk) =
            response.chunk().await.map_err(|_| format!("{file} broke off after {bytes} bytes"))?
        {
            partial.write_all(&chunk).map_err(unwritable)?;
            hasher.update(&chunk);
            bytes += chunk.len() as u64;
            progress(Progress { file, bytes, total });
        }
        let checksum = hex::encode(hasher.finalize());
        let blob = remote.etag.as_ref().unwrap_or(&checksum);
        if is_hex(blob, 64) && *blob != checksum {
            return Err(format!("{file} arrived damaged, for its checksum does not match").into());
        }
        partial.as_file().sync_all().map_err(unwritable)?;
        partial.persist(blobs.join(blob)).map_err(|failure| unwritable(failure.error))?;

        let path = self.folder(name).join("snapshots").join(&remote.commit).join(file);
        let up = "../".repeat(2 + file.matches('/').count());
        link(&Path::new(&up).join("blobs").join(blob), &path).map_err(unwritable)?;
        Ok(path)
    }

    fn client(&self, redirects: Policy) -> reqwest::Result<Client> {
        Client::builder()
            .user_agent(concat!("callboard/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(self.timeout)
            .redirect(redirects)
            .build()
    }

    fn request(
        &self,
        client: &Client,
        method: Method,
        name: &str,
        revision: &str,
        file: &str,
    ) -> RequestBuilder {
        let url = format!("{}/{name}/resolve/{revision}/{file}", self.endpoint.trim_end_matches('/'));
        match &self.token {
            Some(token) => client.request(method, url).bearer_auth(token),
            None => client.request(method, url),
        }
    }

    fn folder(&self, name: &str) -> PathBuf {
        self.cache.join(format!("models--{}", name.replace('/', "--")))
    }
}

/// Removes what was being downloaded by processes that were killed. A live one locks its file before it writes.
fn remove_abandoned(blobs: &Path) {
    for entry in std::fs::read_dir(blobs).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(PARTIAL_PREFIX)
            && entry.metadata().is_ok_and(|file| file.len() > 0)
            && File::open(entry.path()).is_ok_and(|file| file.try_lock().is_ok())
        {
            // A file that cannot be removed only wastes space.
            std::fs::remove_file(entry.path())
                .unwrap_or_else(|error| debug!(%error, "cannot remove an unfinished download"));
        }
    }
}

/// Points `path` at `target` in one step, whatever another process is doing there.
fn link(target: &Path, path: &Path) -> io::Result<()> {
    let folder = path.parent().expect("a snapshot's file is in a folder");
    std::fs::create_dir_all(folder)?;
    let link = tempfile::Builder::new().make_in(folder, |link| std::os::unix::fs::symlink(target, link))?;
    Ok(link.persist(path)?)
}
