//! Who is looking, what they have sent, and how they are told that it is done.

use std::str::FromStr;
use std::sync::Arc;

use axum::Json;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::HeaderMap;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Redirect, Response};
use callboard_core::board::Member;
use callboard_core::{MemberId, Problem, Usd};
use callboard_engine::Error;
use callboard_engine::board::Board;
use maud::{Markup, html};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Project;
use crate::extract::{RawBody, invalid};
use crate::rejection::{Rejection, Reply};

#[derive(Clone)]
pub(super) struct Visitor {
    pub me: Member,
    pub board: Arc<dyn Board>,
    /// Set only for the owner of the dashboard's project.
    pub project: Option<Arc<Project>>,
    pub csrf: String,
    /// The request comes from the dashboard's script, for a page that is already on the screen.
    pub scripted: bool,
    pub theme: Option<&'static str>,
}

pub(super) fn is_scripted(headers: &HeaderMap) -> bool {
    headers.contains_key("x-callboard-script")
}

impl<S: Sync> FromRequestParts<S> for Visitor {
    type Rejection = Rejection;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Reply<Self> {
        Ok(parts.extensions.remove().expect("`auth::admit` wraps every page"))
    }
}

impl Visitor {
    pub fn project(&self) -> Result<&Project, Error> {
        self.project.as_deref().ok_or_else(|| {
            let problem = Problem::new("that needs your project's files, which this server does not have");
            Error::Forbidden(problem.hint("run `callboard ui` in the project"))
        })
    }

    /// On a project's own board everything is its user's, whatever name it was done under.
    pub fn owns(&self, owner: &MemberId) -> bool {
        *owner == self.me.name || self.project.as_ref().is_some_and(|project| !project.is_shared())
    }

    pub fn form(&self, class: &str, action: &str, fields: Markup) -> Markup {
        html! {
            form class=(class) method="post" action=(action) {
                input type="hidden" name="csrf" value=(self.csrf);
                (fields)
            }
        }
    }

    /// A form that is only a button.
    pub fn button(&self, class: &str, action: &str, label: &str) -> Markup {
        self.form("inline", action, html! { button class=(class) { (label) } })
    }

    /// The reply to a form that changes what its own page shows. Without the script, that page is `at`.
    pub fn done(&self, at: &str, notice: impl Into<String>) -> Reply<Response> {
        self.reply(at, json!({ "notice": notice.into() }))
    }

    /// The reply to a form after which its own page is shown in another way, which has the address `at`.
    pub fn stay(&self, at: &str, notice: impl Into<String>) -> Reply<Response> {
        self.reply(at, json!({ "at": at, "notice": notice.into() }))
    }

    /// The reply to a form that leads to another page.
    pub fn go(&self, to: &str, notice: impl Into<String>) -> Reply<Response> {
        self.reply(to, json!({ "go": to, "notice": notice.into() }))
    }

    fn reply(&self, page: &str, for_script: Value) -> Reply<Response> {
        Ok(match self.scripted {
            true => Json(for_script).into_response(),
            false => Redirect::to(page).into_response(),
        })
    }
}

pub(super) struct Form<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for Form<T> {
    type Rejection = Rejection;

    async fn from_request(request: Request, state: &S) -> Reply<Self> {
        let RawBody(bytes) = RawBody::from_request(request, state).await?;
        serde_html_form::from_bytes(&bytes).map(Self).map_err(|error| invalid(&error.to_string()))
    }
}

/// What was typed in a field, if anything, with the line ends that browsers send made plain.
pub(super) fn typed(text: &str) -> Option<String> {
    Some(text.trim().replace("\r\n", "\n")).filter(|text| !text.is_empty())
}

/// The amount of money that was typed in a field, if any.
pub(super) fn dollars(text: &str) -> Result<Option<Usd>, Problem> {
    typed(text).map(|text| text.parse::<Usd>()).transpose().map_err(|error| Problem::new(error.to_string()))
}

/// Takes a number as the page writes it, with commas between its thousands.
pub(super) fn whole_number<T: FromStr>(text: &str, of: &str) -> Result<Option<T>, Problem> {
    let parse = |text: String| {
        let problem =
            || Problem::new(format!("`{text}` is no limit on {of}")).hint("give a whole number, such as 500");
        let is_grouped = text.split(',').skip(1).all(|group| group.len() == 3);
        text.replace([',', '_', ' '], "").parse().ok().filter(|_| is_grouped).ok_or_else(problem)
    };
    typed(text).map(parse).transpose()
}

/// The items of a field in which they are parted by `separator`.
pub(super) fn listed(text: &str, separator: char) -> Vec<String> {
    text.split(separator).filter_map(typed).collect()
}
