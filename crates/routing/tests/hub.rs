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

/// Promises [`CONTENT`] for `tokenizer.json` and `onnx/model.onnx` of `acme/tiny`, and sends `network` for the latter.
fn hub(network: &'static str) -> (Hub, TempDir) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let request = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
            let (status, etag, body) = match request.split(' ').nth(1).unwrap_or_default() {
                path if !path.starts_with("/acme/tiny/resolve/") => ("401 Unauthorized", String::new(), ""),
                path if path.ends_with("/tokenizer.json") => ("200 OK", "a".repeat(40), CONTENT),
                path if path.ends_with("/onnx/model.onnx") => ("200 OK", checksum(), network),
                _ => ("404 Not Found", String::new(), ""),
            };
            let (length, body) = (CONTENT.len(), if request.starts_with("GET") { body } else { "" });
            let head = format!("etag: \"{etag}\"\r\nx-repo-commit: {COMMIT}\r\ncontent-length: {length}");
            write!(stream, "HTTP/1.1 {status}\r\n{head}\r\nconnection: close\r\n\r\n{body}").unwrap();
        }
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
    assert!(failure(&hub, "acme/secret").await.contains("Authentication required"));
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
