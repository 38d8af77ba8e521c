//! Signing in and out, and what a request for a page must get past.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Extension, FromRequest, Request, State};
use axum::http::header::{COOKIE, ORIGIN, SET_COOKIE};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use callboard_core::Problem;
use callboard_engine::board::{Board, Visit, digest};
use callboard_engine::{Code, Error};
use cookie::{Cookie, SameSite};
use maud::html;
use serde::Deserialize;

use super::visitor::{Form, Visitor, is_scripted};
use super::{Dashboard, Keys, frame, parts};
use crate::extract::{Query, RawBody};
use crate::peer::Peer;
use crate::rejection::{Cause, Rejection, Reply};
use crate::{App, guard};

/// How visitors sign in.
pub(super) enum Access {
    /// With a member's token. The operator's token also gives access to the server's project.
    Members { app: Arc<App>, operator: Option<String> },
    /// With a link that `callboard ui` printed.
    Keys(Keys),
}

fn signed_out() -> Error {
    Error::Unauthorized(Problem::new("you are signed out"))
}

/// What a visit's forms carry. Another site can have the cookie sent, but cannot read it to work this out.
fn proof_of(secret: &str) -> String {
    digest(format!("csrf {secret}"))
}

fn check_proof(given: Option<String>, wanted: &str) -> Reply<()> {
    if given.map(digest) == Some(digest(wanted)) {
        return Ok(());
    }
    let problem = Problem::new("this form is not from your present sign-in");
    Err(Rejection::new(Code::Forbidden, problem.hint("reload the page, and send it again")))
}

#[derive(Deserialize)]
pub(super) struct Proof {
    csrf: Option<String>,
}

pub(super) fn cookie(headers: &HeaderMap, name: &str) -> Option<String> {
    let lines =
        headers.get_all(COOKIE).iter().map(|line| String::from_utf8_lossy(line.as_bytes()).into_owned());
    let mut cookies = lines.flat_map(Cookie::split_parse).flatten();
    cookies.find(|cookie| cookie.name() == name).map(|cookie| cookie.value().to_owned())
}

impl Dashboard {
    /// The user of this machine who has sent a request to a loopback name, whose cookies all local servers get.
    async fn local_user(&self, peer: &Peer, headers: &HeaderMap) -> Option<u32> {
        let is_local = matches!(self.access, Access::Keys(_)) || guard::is_for_loopback(headers);
        if is_local { peer.user(self.listen.port()).await } else { None }
    }

    async fn visitor(&self, peer: &Peer, headers: &HeaderMap) -> Reply<Visitor> {
        let secret = cookie(headers, &self.cookie).ok_or_else(signed_out)?;
        let user = self.local_user(peer, headers).await;
        let (board, project): (Arc<dyn Board>, _) = match (&self.access, &self.project) {
            (Access::Members { app, operator }, project) => {
                let visit =
                    guard::within_rates(app, peer.address, &secret, app.service.visit(&secret, user)).await?;
                let is_operator = operator.as_ref().is_some_and(|token| visit.was_opened_with(token));
                (Arc::new(visit.session), project.clone().filter(|_| is_operator))
            }
            (Access::Keys(keys), Some(project)) if keys.is_visit(&secret) => {
                if !keys.was_opened_by(&secret, user) {
                    let problem = Problem::new("another user of this machine has signed in with this cookie");
                    return Err(Rejection::new(Code::Forbidden, problem));
                }
                (project.board().await?, Some(project.clone()))
            }
            // Signing out removes the cookie, so this one has outlived its process. Its page may keep what was typed.
            (Access::Keys(_), _) if is_scripted(headers) => {
                let problem = Problem::new("`callboard ui` has been started again");
                return Err(Rejection::new(
                    Code::Forbidden,
                    problem.hint("open the link that it has printed"),
                ));
            }
            (Access::Keys(_), _) => return Err(signed_out().into()),
        };
        Ok(Visitor {
            me: board.me().await?,
            board,
            project,
            csrf: proof_of(&secret),
            scripted: is_scripted(headers),
            theme: frame::theme(headers),
        })
    }

    /// Whether the browser has followed a link of this `ui`, whatever its board says to the process's own token.
    fn has_key(&self, headers: &HeaderMap) -> bool {
        let secret = cookie(headers, &self.cookie).unwrap_or_default();
        matches!(&self.access, Access::Keys(keys) if keys.is_visit(&secret))
    }

    async fn open_visit(&self, peer: &Peer, headers: &HeaderMap, token: &str) -> Reply<String> {
        let user = self.local_user(peer, headers).await;
        match &self.access {
            Access::Members { app, .. } => {
                guard::within_rates(app, peer.address, token, app.service.open_visit(token, user)).await
            }
            Access::Keys(keys) => keys.open_visit(token, user).ok_or_else(|| {
                Error::Unauthorized(Problem::new("that link is used up, or from an earlier start")).into()
            }),
        }
    }

    /// The cookie is `SameSite=Lax`, so that a link to a task opens signed in. That is safe because no GET changes
    /// anything.
    fn cookie_of(&self, secret: String, headers: &HeaderMap) -> Cookie<'static> {
        let is_secure = headers.get(ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https:"));
        let cookie = Cookie::build((self.cookie.clone(), secret)).path("/").http_only(true);
        let lifetime = cookie::time::Duration::seconds(Visit::LIFETIME.as_secs() as i64);
        cookie.same_site(SameSite::Lax).secure(is_secure).max_age(lifetime).build()
    }

    async fn finish_sign_in(&self, peer: &Peer, headers: &HeaderMap, token: &str, next: &str) -> Response {
        // Only a path on this site is followed, so that a link cannot redirect the visitor elsewhere.
        let is_own = next.starts_with('/')
            && !next.starts_with("//")
            && next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
        let next = if is_own { next } else { "/" };
        match self.open_visit(peer, headers, token.trim()).await {
            Ok(secret) => ([(SET_COOKIE, self.cookie_of(secret, headers).to_string())], Redirect::to(next))
                .into_response(),
            Err(rejection) => {
                let problem = rejection.problem();
                (rejection.into_response().status(), self.sign_in_page(headers, next, Some(&problem)))
                    .into_response()
            }
        }
    }

    fn sign_in_page(&self, headers: &HeaderMap, next: &str, refusal: Option<&Problem>) -> Response {
        let body = html! {
            h1 { "Sign in" }
            @if let Some(problem) = refusal { (parts::problem(problem)) }
            @match self.access {
                Access::Keys(_) => p { "Open the link that " code { "callboard ui" } " printed in your terminal." },
                Access::Members { .. } => form.stack method="post" action="/sign-in" data-plain {
                    input type="hidden" name="next" value=(next);
                    label.field {
                        span { "Your token" }
                        input type="password" name="token" required autofocus autocomplete="current-password";
                    }
                    button.primary { "Sign in" }
                    p.quiet {
                        "The first token was shown when the server first started. An admin makes others with "
                        code { "callboard member add NAME" } "."
                    }
                },
            }
        };
        frame::bare("Sign in", frame::theme(headers), body)
    }
}

/// The page for a visitor of `ui` whom no link can help.
fn token_refused(headers: &HeaderMap) -> Response {
    let problem = Problem::new("the token that `callboard ui` was started with has been replaced or revoked")
        .hint("stop `callboard ui`, put your new token in `CALLBOARD_TOKEN`, and start it again");
    let body = html! { h1 { "The board has signed you out" } (parts::problem(&problem)) };
    (StatusCode::UNAUTHORIZED, frame::bare("Signed out", frame::theme(headers), body)).into_response()
}

/// Wraps every page. It gives the handler its [`Visitor`], and checks every form, so that none can forget to.
pub(super) async fn admit(
    State(dashboard): State<Arc<Dashboard>>,
    Extension(peer): Extension<Peer>,
    request: Request,
    next: Next,
) -> Reply<Response> {
    let (mut head, mut body) = request.into_parts();
    let is_read = matches!(head.method, Method::GET | Method::HEAD);
    let visitor = match dashboard.visitor(&peer, &head.headers).await {
        Err(rejection)
            if rejection.code() == Code::Unauthorized && is_read && !is_scripted(&head.headers) =>
        {
            if dashboard.has_key(&head.headers) {
                return Ok(token_refused(&head.headers));
            }
            let status = if head.uri.path() == "/" { StatusCode::OK } else { StatusCode::UNAUTHORIZED };
            let wanted = head.uri.path_and_query().map_or("/", |wanted| wanted.as_str());
            return Ok((status, dashboard.sign_in_page(&head.headers, wanted, None)).into_response());
        }
        Err(rejection) if matches!(dashboard.access, Access::Keys(_)) => return Err(rejection.in_full()),
        visitor => visitor?,
    };
    if !is_read {
        let RawBody(form) = RawBody::from_request(Request::new(body), &()).await?;
        // The script sends the proof in a header, since the body of an upload is the file.
        let given = match head.headers.get("x-callboard-csrf") {
            Some(proof) => proof.to_str().ok().map(str::to_owned),
            None => serde_html_form::from_bytes(&form).ok().and_then(|proof: Proof| proof.csrf),
        };
        check_proof(given, &visitor.csrf)?;
        body = Body::from(form);
    }
    let has_project = visitor.project.is_some();
    head.extensions.insert(visitor);
    let response = next.run(Request::from_parts(head, body)).await;
    match response.extensions().get::<Cause>().filter(|_| has_project) {
        // The visitor owns the machine that has failed, and so may see the real cause.
        Some(Cause(cause)) => Err(Rejection::new(Code::Unavailable, Problem::new(cause))),
        None => Ok(response),
    }
}

#[derive(Deserialize)]
pub(super) struct SignIn {
    token: String,
    #[serde(default)]
    next: String,
}

pub(super) async fn sign_in(
    State(dashboard): State<Arc<Dashboard>>,
    Extension(peer): Extension<Peer>,
    headers: HeaderMap,
    Form(form): Form<SignIn>,
) -> Response {
    dashboard.finish_sign_in(&peer, &headers, &form.token, &form.next).await
}

#[derive(Deserialize)]
pub(super) struct Link {
    key: Option<String>,
}

/// A member's token is never taken from a URL, which logs and histories keep.
pub(super) async fn follow_link(
    State(dashboard): State<Arc<Dashboard>>,
    Extension(peer): Extension<Peer>,
    headers: HeaderMap,
    Query(link): Query<Link>,
) -> Response {
    match (&dashboard.access, link.key) {
        (Access::Keys(_), Some(key)) => dashboard.finish_sign_in(&peer, &headers, &key, "/").await,
        _ => Redirect::to("/").into_response(),
    }
}

/// It asks the board nothing about the visitor, so that it works after their token has been revoked too.
pub(super) async fn sign_out(
    State(dashboard): State<Arc<Dashboard>>,
    Extension(peer): Extension<Peer>,
    headers: HeaderMap,
    Form(proof): Form<Proof>,
) -> Reply<Response> {
    let Some(secret) = cookie(&headers, &dashboard.cookie) else {
        return Ok(Redirect::to("/").into_response());
    };
    check_proof(proof.csrf, &proof_of(&secret))?;
    match &dashboard.access {
        Access::Members { app, .. } => {
            app.service.end_visit(&secret, dashboard.local_user(&peer, &headers).await).await?
        }
        Access::Keys(keys) => keys.end_visit(&secret),
    }
    let mut cookie = dashboard.cookie_of(String::new(), &headers);
    cookie.make_removal();
    Ok(([(SET_COOKIE, cookie.to_string())], Redirect::to("/")).into_response())
}
