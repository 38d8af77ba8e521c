//! Fetching models from a stand-in for the hub.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::time::Duration;

use callboard_routing::{Encoder, Hub, Model};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";
const CONTENT: &str = "not really a model";

fn checksum() -> String {
    hex::encode(Sha256::digest(CONTENT))
}

/// Starts a server that answers each request with the status, headers and body from `answer`, and gives its address.
fn serve(answer: impl Fn(&str) -> String + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let request = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
            let answer = answer(&request).replacen("\r\n", "\r\nconnection: close\r\n", 1);
            write!(stream, "HTTP/1.1 {answer}").unwrap();
        }
    });
    address
}

/// Promises [`CONTENT`] for `tokenizer.json` and `onnx/model.onnx` of `acme/tiny`, and sends `network` for the latter.
fn hub(network: &'static str) -> (Hub, TempDir) {
    let endpoint = serve(move |request| {
        let (etag, body) = match request.split(' ').nth(1).unwrap_or_default() {
            path if !path.starts_with("/acme/tiny/resolve/") => return "401 Unauthorized\r\n\r\n".into(),
            path if path.ends_with("/tokenizer.json") => ("a".repeat(40), CONTENT),
            path if path.ends_with("/onnx/model.onnx") => (checksum(), network),
            _ => return "404 Not Found\r\n\r\n".into(),
        };
        // A mirror may describe a file only in its answer to HEAD.
        let rest = match request.starts_with("HEAD") {
            true => format!("etag: \"{etag}\"\r\nx-repo-commit: {COMMIT}\r\n\r\n"),
            false => format!("\r\n{body}"),
        };
        format!("200 OK\r\ncontent-length: {}\r\n{rest}", CONTENT.len())
    });
    let cache = tempfile::tempdir().unwrap();
    (Hub { endpoint, ..Hub::new(cache.path()) }, cache)
}

fn model(name: &str) -> Model {
    Model::parse(name, Path::new(env!("CARGO_MANIFEST_DIR"))).unwrap()
}

async fn failure(hub: &Hub, name: &str) -> String {
    let problem = hub.fetch(&model(name), |_| ()).await.unwrap_err();
    assert_eq!(hub.find(&model(name)), None);
    problem.message
}

#[tokio::test]
async fn a_model_lands_in_the_standard_layout_and_is_not_fetched_again() {
    let (hub, cache) = hub(CONTENT);
    let mut last = None;
    let files =
        hub.fetch(&model("acme/tiny"), |now| last = Some((now.file.to_owned(), now.bytes, now.total))).await;
    assert_eq!(last, Some(("onnx/model.onnx".to_owned(), 18, Some(18))));

    let (files, folder) = (files.unwrap(), cache.path().join("models--acme--tiny"));
    assert_eq!(files.network, folder.join("snapshots").join(COMMIT).join("onnx/model.onnx"));
    assert_eq!(files.network.read_link().unwrap(), Path::new("../../../blobs").join(checksum()));
    assert_eq!(std::fs::read_to_string(&files.tokenizer).unwrap(), CONTENT);
    assert_eq!(std::fs::read_to_string(folder.join("refs/main")).unwrap(), COMMIT);

    let nowhere = Hub { endpoint: "not an address".to_owned(), ..hub };
    assert_eq!(nowhere.fetch(&model("acme/tiny"), |_| ()).await, Ok(files));
}

/// As on the real hub, a large file is described by a redirect to its storage, whose own `etag` means something else.
#[tokio::test]
async fn a_file_is_checked_against_its_redirect_and_the_token_stays_with_the_hub() {
    for (sent, is_whole) in [(CONTENT, true), ("NOT REALLY A MODEL", false)] {
        let storage = serve(move |request| match request.contains("the-token") {
            true => "400 Bad Request\r\n\r\n".to_owned(),
            false => format!("200 OK\r\netag: \"{}\"\r\n\r\n{sent}", "b".repeat(64)),
        });
        let endpoint = serve(move |request| match request.contains("Bearer the-token") {
            true => format!(
                "302 Found\r\nlocation: {storage}/file\r\nx-repo-commit: {COMMIT}\r\nx-linked-etag: \"{}\"\r\n\r\n",
                checksum()
            ),
            false => "401 Unauthorized\r\n\r\n".to_owned(),
        });
        let cache = tempfile::tempdir().unwrap();
        let hub = Hub { endpoint, token: Some("the-token".into()), ..Hub::new(cache.path()) };
        assert_eq!(hub.fetch(&model("acme/tiny"), |_| ()).await.is_ok(), is_whole);
        assert_eq!(cache.path().join("models--acme--tiny/blobs").join(checksum()).exists(), is_whole);
    }
}

#[tokio::test]
async fn a_download_that_breaks_off_or_is_damaged_is_not_kept() {
    for (sent, cause) in [("not really", "end of file before"), ("NOT REALLY A MODEL", "arrived damaged")] {
        let (hub, cache) = hub(sent);
        let message = failure(&hub, "acme/tiny").await;
        assert!(message.contains(cause), "{message}");
        assert!(!cache.path().join("models--acme--tiny/blobs").join(checksum()).exists());
    }
}

#[tokio::test]
async fn a_refusal_a_silent_server_and_being_offline_are_told_apart() {
    let (hub, _cache) = hub(CONTENT);
    assert!(failure(&hub, "acme/secret").await.contains("401 Unauthorized"));
    assert!(
        failure(&Hub { offline: true, ..hub.clone() }, "acme/tiny")
            .await
            .ends_with("downloads are turned off")
    );

    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", silent.local_addr().unwrap());
    let hub = Hub { endpoint, timeout: Duration::from_millis(50), ..hub };
    assert!(failure(&hub, "acme/tiny").await.contains("timed out"));
}

#[tokio::test]
async fn a_file_that_is_damaged_in_the_cache_is_named_and_can_be_fetched_again() {
    let (hub, _cache) = hub(CONTENT);
    let files = hub.fetch(&model("acme/tiny"), |_| ()).await.unwrap();
    assert!(Encoder::load(&files).unwrap_err().message.contains("tokenizer.json: expected"));

    std::fs::write(&files.network, "not").unwrap();
    let message = Encoder::load(&files).unwrap_err().message;
    assert!(message.contains("model.onnx: it is damaged or incomplete"), "{message}");

    std::fs::remove_file(&files.network).unwrap();
    hub.fetch(&model("acme/tiny"), |_| ()).await.unwrap();
    assert_eq!(std::fs::read_to_string(&files.network).unwrap(), CONTENT);
}

#[tokio::test]
async fn a_model_is_a_repository_or_a_folder_with_both_files() {
    assert_eq!(model("Xenova/all-MiniLM-L6-v2"), Model::default());
    for text in ["", "minilm", "./missing", "a/b/c", "a/b@../c"] {
        assert!(
            Model::parse(text, Path::new("."))
                .unwrap_err()
                .message
                .contains("neither a folder nor a repository")
        );
    }
    assert!(failure(&Hub::new("unused"), "src").await.ends_with("src has no model.onnx"));
}
