//! Sending requests to a remote agent. Every request goes to the origin that the user configured.

use callboard_core::Runner;
use callboard_core::text::headline;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use reqwest::header::LOCATION;
use reqwest::redirect::Policy;
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode, Url};

use crate::Env;
use crate::adapters::Failure;
use crate::adapters::http::{client, read_body, retry_after, transport};

pub(super) struct Origin {
    /// The URL from the runner's settings.
    pub url: Url,
    /// The header that carries the key. `None`: it is a bearer token.
    pub key_header: Option<String>,
    key: Option<String>,
    key_variable: Option<String>,
    http: Client,
}

impl Origin {
    pub fn new(env: &Env, runner: &Runner, with_key: bool) -> Result<Self, Failure> {
        let (env, address) = (env.with(&runner.env), runner.remote_url().unwrap_or_default());
        let url = Url::parse(address)
            .map_err(|error| Failure::Unusable(format!("`{address}` is not a URL: {error}")))?;
        let http = client(&env).and_then(|http| http.redirect(Policy::none()).build()).map_err(transport)?;
        let key_variable = runner.api_key_env.clone();
        let key = key_variable.as_ref().filter(|_| with_key).and_then(|name| env.get(name));
        Ok(Self { url, key_header: None, key: key.map(|key| key.trim().into()), key_variable, http })
    }

    pub fn holds(&self, url: &Url) -> bool {
        url.origin() == self.url.origin()
    }

    /// A request for the path and query of `url`, whichever origin that names.
    pub fn request(&self, method: Method, url: &Url) -> RequestBuilder {
        let mut target = self.url.clone();
        target.set_path(url.path());
        target.set_query(url.query());
        let request = self.http.request(method, target);
        match (&self.key, &self.key_header) {
            (Some(key), Some(header)) => request.header(header, key),
            (Some(key), None) => request.bearer_auth(key),
            (None, _) => request,
        }
    }

    /// Passes on a successful response, and turns any other into a failure.
    pub async fn accept(&self, response: Response) -> Result<Response, Failure> {
        let (status, reset) = (response.status(), retry_after(&response));
        if status.is_success() {
            return Ok(response);
        }
        let said =
            format!("{}{} answered {status}", self.url.origin().ascii_serialization(), response.url().path());
        if status.is_redirection() {
            let target = response.headers().get(LOCATION).and_then(|value| value.to_str().ok());
            return Err(Failure::Unusable(format!(
                "{said}, and redirects are not followed; if you trust it, set the runner's `url` to {}",
                headline(target.unwrap_or("its new address"), 200)
            )));
        }
        if matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            return Err(Failure::SignedOut(match &self.key_variable {
                Some(name) => format!("{said}; check {name}"),
                None => format!("{said}; set the runner's `api_key_env`"),
            }));
        }
        let body = headline(&read_body(response, |_| {}).await.unwrap_or_default(), 300);
        let message = if body.is_empty() { said } else { format!("{said}: {body}") };
        let now = Timestamp::now().to_zoned_datetime(TimeZone::UTC);
        Err(Failure::classify(Some(status.as_u16()), &message, &now).resetting_at(reset))
    }
}
