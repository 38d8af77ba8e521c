//! Talking to a runner over HTTP, in bounded memory.

use std::time::Duration;

use jiff::Timestamp;
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Client, ClientBuilder, NoProxy, Proxy, Response};

use super::lines::MAX_LINE;
use super::{Failure, reset};
use crate::Env;

/// A client that uses the proxies named in `env`, and ignores those of this process.
pub(super) fn client(env: &Env) -> reqwest::Result<ClientBuilder> {
    let setting = |name: &str| env.get(name).or_else(|| env.get(&name.to_uppercase()));
    let direct =
        NoProxy::from_string(&format!("localhost,127.0.0.0/8,::1,{}", setting("no_proxy").unwrap_or("")));
    let proxies = [
        setting("https_proxy").map(Proxy::https),
        setting("http_proxy").map(Proxy::http),
        setting("all_proxy").map(Proxy::all),
    ];
    let mut builder = Client::builder().no_proxy().connect_timeout(Duration::from_secs(30));
    for proxy in proxies.into_iter().flatten() {
        builder = builder.proxy(proxy?.no_proxy(direct.clone()));
    }
    Ok(builder.user_agent(concat!("callboard/", env!("CARGO_PKG_VERSION"))))
}

pub(super) fn transport(error: reqwest::Error) -> Failure {
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    let cause = causes.last().map(ToString::to_string).unwrap_or_default();
    if error.is_connect() || error.is_builder() {
        let place = error.url().map_or("the endpoint".into(), |url| url.origin().ascii_serialization());
        Failure::Unusable(format!("cannot reach {place}: {cause}"))
    } else {
        Failure::Crashed(format!("the connection failed: {cause}"))
    }
}

pub(super) fn too_long() -> Failure {
    Failure::Crashed(format!("the endpoint sent more than {} MiB in one piece", MAX_LINE >> 20))
}

/// Reads a body of at most [`MAX_LINE`] bytes. `arrived` is called with the size of each chunk.
pub(super) async fn read_body(
    mut response: Response,
    mut arrived: impl FnMut(usize),
) -> Result<String, Failure> {
    let mut body = Vec::new();
    while let Some(bytes) = response.chunk().await.map_err(transport)? {
        arrived(bytes.len());
        body.extend(bytes);
        if body.len() > MAX_LINE {
            return Err(too_long());
        }
    }
    Ok(String::from_utf8_lossy(&body).into_owned())
}

pub(super) fn retry_after(response: &Response) -> Option<Timestamp> {
    reset::in_header(response.headers().get(RETRY_AFTER)?.to_str().ok()?, Timestamp::now())
}

pub(super) fn is_event_stream(response: &Response) -> bool {
    response
        .headers()
        .get(CONTENT_TYPE)
        .is_some_and(|value| value.as_bytes().starts_with(b"text/event-stream"))
}
