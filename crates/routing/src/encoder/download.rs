//! Asking the Hugging Face hub for one file.
//!
//! The hub's own client takes a tenth of Callboard's build, for a protocol that pays only on far larger files.

use std::error::Error;
use std::time::Duration;

use reqwest::header::LOCATION;
use reqwest::redirect::Policy;
use reqwest::{Client, Response, StatusCode, Url};
use sha2::{Digest, Sha256};

use super::{Hub, Progress, is_hex};

/// The longest wait for a connection. It is short so that routing soon falls back to words when there is no network.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);
const MAX_REDIRECTS: usize = 5;

pub(super) type Failure = Box<dyn Error + Send + Sync>;

pub(super) struct Downloaded {
    pub bytes: Vec<u8>,
    /// The commit that the revision stands for.
    pub commit: String,
    /// The hash that the cache names it after.
    pub etag: String,
}

/// Gives `None` if the repository has no such file.
pub(super) async fn download(
    hub: &Hub,
    repository: &str,
    revision: &str,
    file: &str,
    progress: &mut impl FnMut(Progress),
) -> Result<Option<Downloaded>, Failure> {
    let url = format!("{}/{repository}/resolve/{revision}/{file}", hub.endpoint.trim_end_matches('/'));
    let answers = follow(hub, url.parse()?).await?;
    // The hub describes a file in the answer that redirects to its storage. Both values become file names.
    let hash_in = |header: &str| {
        let values = answers.iter().filter_map(|answer| answer.headers().get(header)?.to_str().ok());
        let mut values = values.map(|value| value.trim_start_matches("W/").trim_matches('"'));
        values.find(|value| is_hex(value, 40) || is_hex(value, 64)).map(str::to_owned)
    };
    let (commit, etag) = (hash_in("x-repo-commit"), hash_in("x-linked-etag").or_else(|| hash_in("etag")));
    let mut answer = answers.into_iter().next_back().ok_or("the server did not answer")?;
    match answer.status() {
        StatusCode::OK => {}
        StatusCode::NOT_FOUND => return Ok(None),
        status => return Err(format!("the server answered {status}").into()),
    }
    let commit = commit.ok_or("the server did not name the revision")?;

    let (total, mut bytes) = (answer.content_length(), Vec::new());
    while let Some(chunk) = answer.chunk().await? {
        bytes.extend_from_slice(&chunk);
        progress(Progress { file, bytes: bytes.len() as u64, total });
    }
    // A large file is named after its SHA-256, and a small one after its id in git.
    let checksum = hex::encode(Sha256::digest(&bytes));
    if etag.as_ref().is_some_and(|etag| is_hex(etag, 64) && *etag != checksum) {
        return Err(format!("{file} arrived damaged").into());
    }
    Ok(Some(Downloaded { bytes, commit, etag: etag.unwrap_or(checksum) }))
}

/// The answers to `url` and to each redirect from it. The token goes only to the hub itself.
async fn follow(hub: &Hub, mut url: Url) -> Result<Vec<Response>, Failure> {
    let client = Client::builder()
        .user_agent(concat!("callboard/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        .read_timeout(hub.timeout)
        .redirect(Policy::none())
        .build()?;
    let (origin, mut answers) = (url.origin(), Vec::new());
    while answers.len() <= MAX_REDIRECTS {
        let token = hub.token.iter().filter(|_| url.origin() == origin);
        let answer = token.fold(client.get(url.clone()), |get, token| get.bearer_auth(token)).send().await?;
        let next = answer.headers().get(LOCATION).filter(|_| answer.status().is_redirection()).cloned();
        answers.push(answer);
        match next {
            Some(next) => url = url.join(next.to_str()?)?,
            None => break,
        }
    }
    Ok(answers)
}
