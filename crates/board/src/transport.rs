//! Getting a request to one of a board's servers, and deciding when to try again.

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use bytes::Bytes;
use callboard_core::{Code, Error, Problem};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue, RETRY_AFTER};
use reqwest::{Method, StatusCode, Url};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::Instant;

use super::wire::{Failure, Fault, MAX_BODY_BYTES};

/// Starts the address of a board that is served on a Unix socket.
pub const SOCKET_SCHEME: &str = "unix:";

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
pub(super) const REPLY_TIMEOUT: Duration = Duration::from_secs(30);
/// The slowest upload that is waited for.
const BYTES_A_SECOND: usize = 100_000;
/// This is shorter than the server's idle time-out, so that no request is sent down a connection that it is closing.
const IDLE_TIMEOUT: Duration = Duration::from_secs(20);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
/// The longest pause between tries, unless a server asks for more. Only a patient client waits any longer than this.
const LONGEST_PAUSE: Duration = Duration::from_secs(3);

pub(super) struct Call {
    method: Method,
    path: String,
    headers: HeaderMap,
    body: Bytes,
    timeout: Duration,
    repeatable: bool,
}

impl Call {
    /// `path` is under the API's root, and each name in it has been checked.
    pub fn new(method: Method, path: impl Into<String>) -> Self {
        let (headers, body) = Default::default();
        Self { method, path: path.into(), headers, body, timeout: REPLY_TIMEOUT, repeatable: true }
    }

    pub fn query(mut self, query: &impl Serialize) -> Self {
        let query = serde_urlencoded::to_string(query).expect("a query is a flat struct");
        self.path = format!("{}?{query}", self.path);
        self
    }

    pub fn json(self, body: &impl Serialize) -> Self {
        self.body("application/json", serde_json::to_vec(body).expect("a body has only text for keys"))
    }

    pub fn body(self, content_type: &'static str, body: Vec<u8>) -> Self {
        Self { body: body.into(), ..self }.header("content-type", HeaderValue::from_static(content_type))
    }

    pub fn header(mut self, name: &'static str, value: HeaderValue) -> Self {
        self.headers.insert(name, value);
        self
    }

    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// For a call that would do harm or mislead if the server got it twice.
    pub fn at_most_once(self) -> Self {
        Self { repeatable: false, ..self }
    }
}

/// How a call ended.
pub(super) struct Answer {
    pub result: Result<Bytes, Error>,
    /// An earlier try may have taken effect, with its reply lost.
    pub repeated: bool,
}

/// A try that failed in a way that another try might not.
struct FailedTry {
    problem: Problem,
    may_have_acted: bool,
    retry_after: Option<Duration>,
}

struct Server {
    /// With no slash at its end.
    url: String,
    http: reqwest::Client,
}

type Filter = Arc<dyn Fn(&str) -> String + Send + Sync>;

#[derive(Clone)]
pub(super) struct Transport {
    servers: Arc<[Server]>,
    /// The server that is tried first: the last one that did not fail.
    current: Arc<AtomicUsize>,
    pub patience: Duration,
    /// Rewrites the text of each request before it is sent.
    pub filter: Option<Filter>,
}

impl Transport {
    pub fn new(urls: &str, token: &str) -> Result<Self, Problem> {
        let token = token.trim();
        let mut bearer = HeaderValue::try_from(format!("Bearer {token}"))
            .ok()
            .filter(|_| !token.is_empty() && token.is_ascii())
            .ok_or_else(|| {
                Problem::new("the token is empty, or has characters that no token has")
                    .hint("set CALLBOARD_TOKEN to the token that an admin gave you")
            })?;
        bearer.set_sensitive(true);
        let servers = urls.split(',').map(|url| Server::new(url.trim(), &bearer));
        Ok(Self {
            servers: servers.collect::<Result<_, _>>()?,
            current: Arc::default(),
            patience: Duration::ZERO,
            filter: None,
        })
    }

    pub fn url(&self) -> &str {
        &self.servers[self.current.load(Ordering::Relaxed)].url
    }

    pub async fn fetch<T: DeserializeOwned>(&self, call: Call) -> Result<T, Error> {
        // The store reads these types from text too, and a reader of bytes would be compiled all over again.
        serde_json::from_str(&String::from_utf8_lossy(&self.send(call).await.result?)).map_err(|error| {
            let problem = Problem::new(format!("the reply from {} cannot be read: {error}", self.url()));
            Error::Unavailable(problem.hint("check that it is a Callboard server of this version"))
        })
    }

    pub async fn send(&self, mut call: Call) -> Answer {
        if let Some((filter, text)) = self.filter.as_ref().zip(str::from_utf8(&call.body).ok()) {
            call.body = filter(text).into();
        }
        let (count, mut repeated) = (self.servers.len(), false);
        if call.body.len() > MAX_BODY_BYTES {
            let problem = Problem::new(format!("a request can carry at most {} MiB", MAX_BODY_BYTES >> 20));
            return Answer { result: Err(problem.into()), repeated };
        }
        let (started, mut backoff) = (Instant::now(), FIRST_PAUSE);
        let (mut index, mut tries) = (self.current.load(Ordering::Relaxed), 0);
        loop {
            let FailedTry { mut problem, may_have_acted, retry_after } =
                match self.servers[index].try_once(&call).await {
                    Ok(result) => return Answer { result, repeated },
                    Err(failed) => failed,
                };
            tracing::warn!(method = %call.method, path = call.path, "{problem}");
            let next = (index + 1) % count;
            // If this fails, another call has already moved on.
            let _ = self.current.compare_exchange(index, next, Ordering::Relaxed, Ordering::Relaxed);
            (index, tries) = (next, tries + 1);

            let mut pause = retry_after.unwrap_or_default();
            if tries % count == 0 {
                // Jitter keeps the workers of a server that restarts from all coming back at once.
                pause = pause.max(backoff.mul_f64(rand::random_range(0.5..1.0)));
                backoff = LONGEST_PAUSE.min(2 * backoff);
            }
            let is_early = tries < count.max(2) && pause <= LONGEST_PAUSE;
            let is_in_time = started.elapsed().saturating_add(pause) < self.patience;
            if may_have_acted && !call.repeatable {
                problem = problem.hint("the request may have taken effect, so look before you repeat it");
            } else if is_early || is_in_time {
                repeated |= may_have_acted;
                tokio::time::sleep(pause).await;
                continue;
            }
            return Answer { result: Err(Error::Unavailable(problem)), repeated };
        }
    }
}

impl Server {
    fn new(text: &str, bearer: &HeaderValue) -> Result<Self, Problem> {
        // The text is not quoted, since it may hold a password or be a misplaced token.
        let is_plain = |url: &Url| {
            matches!(url.scheme(), "http" | "https")
                && url.username().is_empty()
                && [url.password(), url.query(), url.fragment()] == [None; 3]
        };
        let socket = text.strip_prefix(SOCKET_SCHEME);
        let url = Url::parse(socket.map_or(text, |_| "http://localhost")).ok().filter(is_plain).ok_or_else(
            || {
                Problem::new("a board's address is an http or https URL with no user name, password or query")
                    .hint("set CALLBOARD_URL to something like http://127.0.0.1:7411")
            },
        )?;
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("callboard/", env!("CARGO_PKG_VERSION")))
            .default_headers(HeaderMap::from_iter([(AUTHORIZATION, bearer.clone())]))
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_idle_timeout(IDLE_TIMEOUT);
        if let Some(socket) = socket {
            builder = builder.unix_socket(socket);
        }
        if url.scheme() == "http" {
            // Reading the system's certificates takes longer than most commands do.
            builder = builder.tls_certs_only([]);
        }
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        if host == "localhost"
            || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback() || ip.is_unspecified())
        {
            builder = builder.no_proxy();
        }
        let url = url.as_str().trim_end_matches('/').to_owned();
        let http = builder
            .build()
            .map_err(|error| Problem::new(format!("cannot connect to {url}: {}", root_cause(&error))))?;
        Ok(Self { url, http })
    }

    /// The outer error is worth another try. The inner one is the server's final answer.
    async fn try_once(&self, call: &Call) -> Result<Result<Bytes, Error>, FailedTry> {
        let unreachable = |error: reqwest::Error| FailedTry {
            problem: Problem::new(format!("cannot reach the board at {}: {}", self.url, root_cause(&error)))
                .hint("check CALLBOARD_URL, and that `callboard serve` is running there"),
            may_have_acted: !error.is_connect(),
            retry_after: None,
        };
        let response = (self.http.request(call.method.clone(), format!("{}/api/v1/{}", self.url, call.path)))
            .headers(call.headers.clone())
            .body(call.body.clone())
            .timeout(call.timeout + Duration::from_secs((call.body.len() / BYTES_A_SECOND) as u64))
            .send()
            .await
            .map_err(unreachable)?;
        let status = response.status();
        let retry_after = response.headers().get(RETRY_AFTER);
        let retry_after =
            retry_after.and_then(|value| value.to_str().ok()?.parse().ok()).map(Duration::from_secs);
        let body = response.bytes().await.map_err(unreachable)?;
        if status.is_success() {
            return Ok(Ok(body));
        }
        let error = match serde_json::from_slice::<Failure>(&body) {
            Ok(failure) => self.error(failure.error),
            Err(_) => Error::Unavailable(Problem::new(format!("{} answered {status}", self.url)).hint(
                if status.is_redirection() {
                    "redirects are not followed, so set CALLBOARD_URL to the final address"
                } else {
                    "check CALLBOARD_URL, and any proxy in front of the server"
                },
            )),
        };
        if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS {
            return Err(FailedTry {
                problem: error.problem(),
                may_have_acted: status.is_server_error(),
                retry_after,
            });
        }
        Ok(Err(error))
    }

    fn error(&self, Fault { code, message, hint, task, current }: Fault) -> Error {
        let problem = Problem { message, location: None, hint };
        match code {
            Code::Invalid | Code::MethodNotAllowed | Code::TooLarge => Error::Invalid(problem),
            Code::Unauthorized => Error::Unauthorized(problem),
            Code::Forbidden => Error::Forbidden(problem),
            Code::NotFound => Error::NotFound(problem),
            Code::Disabled => Error::Disabled(problem),
            Code::Conflict => Error::Conflict(current.unwrap_or_default()),
            Code::LeaseLost => Error::LeaseLost(task.unwrap_or_default()),
            Code::TooSlow | Code::RateLimited | Code::Unavailable => Error::Unavailable(Problem {
                message: format!("{}: {}", self.url, problem.message),
                ..problem
            }),
            _ => Error::Refused(problem),
        }
    }
}

fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
