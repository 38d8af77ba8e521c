//! Asking the Hugging Face hub for one file.
//!
//! The hub's own client takes a tenth of Callboard's build, for a protocol that pays only on far larger files.

use std::error::Error;
use std::time::Duration;

use reqwest::redirect::Policy;
use reqwest::{Client, Method, StatusCode};
use sha2::{Digest, Sha256};

use super::{Hub, Progress, is_hex};

/// The longest wait for a first answer. It is short so that routing soon falls back to words when there is no network.
const FIRST_ANSWER: Duration = Duration::from_secs(4);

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
    let endpoint = hub.endpoint.trim_end_matches('/');
    let request = |client: &Client, method, revision: &str| {
        let request = client.request(method, format!("{endpoint}/{repository}/resolve/{revision}/{file}"));
        // The client drops the token at a redirect to another host.
        hub.token.iter().fold(request, |request, token| request.bearer_auth(token))
    };
    // The hub describes a file in its answer to HEAD, which may redirect to the file's storage.
    let within_hub = Policy::custom(|hop| match hop.previous() {
        [first, ..] if first.origin() == hop.url().origin() => Policy::default().redirect(hop),
        _ => hop.stop(),
    });
    let described =
        request(&client(hub, within_hub)?, Method::HEAD, revision).timeout(FIRST_ANSWER).send().await?;
    match described.status() {
        StatusCode::NOT_FOUND => return Ok(None),
        status if status.as_u16() >= 400 => return Err(format!("the server answered {status}").into()),
        _ => {}
    }
    // Both values become file names, so only hashes are taken.
    let hash_in = |header: &str| {
        let value =
            described.headers().get(header)?.to_str().ok()?.trim_start_matches("W/").trim_matches('"');
        (is_hex(value, 40) || is_hex(value, 64)).then(|| value.to_owned())
    };
    let commit = hash_in("x-repo-commit").ok_or("the server did not name the revision")?;
    let etag = hash_in("x-linked-etag").or_else(|| hash_in("etag"));

    let mut answer =
        request(&client(hub, Policy::default())?, Method::GET, &commit).send().await?.error_for_status()?;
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

fn client(hub: &Hub, redirects: Policy) -> reqwest::Result<Client> {
    Client::builder()
        .user_agent(concat!("callboard/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(FIRST_ANSWER)
        .read_timeout(hub.timeout)
        .redirect(redirects)
        .build()
}
