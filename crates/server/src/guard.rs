//! What a request must get past before its body is read.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Instant;

use axum::body::HttpBody;
use axum::extract::{ConnectInfo, MatchedPath, Request, State};
use axum::http::header::{AUTHORIZATION, CACHE_CONTROL, HOST, ORIGIN, X_CONTENT_TYPE_OPTIONS};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use callboard_core::Problem;
use callboard_engine::board::wire::MAX_BODY_BYTES;
use callboard_engine::{Code, Error};

use crate::rejection::{Cause, Rejection, Reply};
use crate::{App, Settings};

/// Wraps every route, public or not.
pub async fn admit(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    let (started, method) = (Instant::now(), request.method().clone());
    let route = request.extensions().get::<MatchedPath>().cloned();
    let route = route.as_ref().map_or("unmatched", MatchedPath::as_str);
    let mut response = match check(&app.settings, &request) {
        Ok(()) => next.run(request).await,
        Err(rejection) => rejection.into_response(),
    };
    if let Some(Cause(cause)) = response.extensions().get() {
        (app.report)(format!("{method} {route}: {cause}"));
    }
    let headers = response.headers_mut();
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    app.metrics.observe(&method, route, response.status(), started.elapsed());
    response
}

pub fn check(settings: &Settings, request: &Request) -> Reply<()> {
    let forbidden = |problem| Err(Rejection::new(Code::Forbidden, problem));
    // This stops DNS rebinding: a site whose name was pointed at this address still sends that name as the host.
    let host = request.headers().get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    if !answers_to(settings, host) {
        let problem = Problem::new(format!("this server does not answer to the host `{host}`"));
        return forbidden(problem.hint("its operator can allow the name with `callboard serve --host NAME`"));
    }
    let is_own = |origin: &HeaderValue| {
        let parts = origin.to_str().ok().and_then(|origin| origin.split_once("://"));
        matches!(parts, Some(("http" | "https", authority)) if authority.eq_ignore_ascii_case(host))
    };
    if !request.headers().get_all(ORIGIN).iter().all(is_own) {
        return forbidden(Problem::new("this server takes no requests from other sites' pages"));
    }
    if request.body().size_hint().lower() > MAX_BODY_BYTES as u64 {
        return Err(Rejection::too_large());
    }
    if request.uri().path_and_query().is_some_and(|target| target.as_str().contains("%00")) {
        return Err(Rejection::invalid("a URL cannot hold a NUL"));
    }
    Ok(())
}

/// Ports are not compared, since tunnels and containers change them.
fn answers_to(settings: &Settings, host: &str) -> bool {
    let Some(name) = name_in(host) else { return false };
    let listen = settings.listen.ip();
    is_loopback(&name)
        || name.parse::<IpAddr>().is_ok_and(|ip| ip == listen || listen.is_unspecified())
        || settings.hosts.iter().any(|allowed| name_in(allowed).as_ref() == Some(&name))
}

/// Whether a request names this machine by `localhost` or a loopback address.
pub fn is_for_loopback(headers: &HeaderMap) -> bool {
    headers.get(HOST).and_then(|host| name_in(host.to_str().ok()?)).is_some_and(|name| is_loopback(&name))
}

fn is_loopback(name: &str) -> bool {
    name == "localhost" || name.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
}

fn name_in(host: &str) -> Option<String> {
    let authority = host.parse::<Authority>().ok().filter(|_| !host.contains('@'))?;
    Some(authority.host().trim_matches(['[', ']']).to_ascii_lowercase())
}

pub fn bearer(headers: &HeaderMap) -> Reply<&str> {
    let value = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    match value {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => Ok(token.trim()),
        _ => Err(Rejection::new(
            Code::Unauthorized,
            Problem::new("this route needs a token").hint("send the header `Authorization: Bearer TOKEN`"),
        )),
    }
}

/// Wraps every route that is not public, and gives its handler the caller's session.
pub async fn sign_in(
    State(app): State<Arc<App>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    mut request: Request,
    next: Next,
) -> Reply<Response> {
    let token = bearer(request.headers())?;
    let session = within_rates(&app, peer, token, app.service.sign_in(token)).await?;
    request.extensions_mut().insert(session);
    Ok(next.run(request).await)
}

/// Awaits `signing_in`, which checks `secret`. The request is refused if too many wrong secrets have come from its
/// address, or if this secret has made too many requests.
pub async fn within_rates<T>(
    app: &App,
    peer: SocketAddr,
    secret: &str,
    signing_in: impl Future<Output = Result<T, Error>>,
) -> Reply<T> {
    let sender = app.rates.sender(peer.ip(), secret);
    app.rates
        .may_sign_in(sender, Instant::now())
        .map_err(|wait| Rejection::rate_limited("too many wrong tokens have come from this address", wait))?;
    let signed_in = signing_in.await.inspect_err(|error| {
        if matches!(error, Error::Unauthorized(_)) {
            app.rates.failed(sender, Instant::now());
        }
    })?;
    app.rates.signed_in(sender, Instant::now()).map_err(|wait| {
        let most = app.settings.requests_per_minute;
        Rejection::rate_limited(format!("a token can make at most {most} requests a minute"), wait)
    })?;
    Ok(signed_in)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_a_host_only_where_the_server_listens_and_a_name_only_if_listed() {
        for (listen, host, answers) in [
            ("192.0.2.1:7411", "192.0.2.1:7411", true),
            ("192.0.2.1:7411", "192.0.2.2:7411", false),
            ("0.0.0.0:7411", "192.0.2.2", true),
            ("[::]:7411", "[2001:db8::1]:7411", true),
            ("0.0.0.0:7411", "board.example", false),
            ("0.0.0.0:7411", "board.example@127.0.0.1", false),
            ("0.0.0.0:7411", "", false),
        ] {
            let settings = Settings { listen: listen.parse().unwrap(), ..Settings::default() };
            assert_eq!(answers_to(&settings, host), answers, "{host} on {listen}");
        }
    }
}
