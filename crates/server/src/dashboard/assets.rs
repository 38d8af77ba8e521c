//! The style, the script and the icon, which are part of the binary.

use std::sync::LazyLock;

use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use callboard_core::Problem;
use callboard_engine::Error;
use callboard_engine::board::digest;

use crate::extract::Path;
use crate::rejection::Reply;

macro_rules! assets {
    ($($name:literal),+) => { [$(($name, include_str!(concat!("../../assets/", $name)))),+] };
}

const ASSETS: &[(&str, &str)] = &assets!(
    "base.css",
    "parts.css",
    "pages.css",
    "icon.svg",
    "main.js",
    "server.js",
    "morph.js",
    "live.js",
    "forms.js",
    "pointer.js",
    "visit.js",
    "files.js",
    "comments.js",
    "lazy.js",
    "drafts.js",
    "editor.js"
);

/// It is in each URL, so that browsers can keep the files until the binary changes.
static VERSION: LazyLock<String> =
    LazyLock::new(|| digest(ASSETS.iter().map(|(_, text)| *text).collect::<String>())[..12].to_owned());

pub(super) fn url(name: &str) -> String {
    format!("/assets/{}/{name}", *VERSION)
}

pub(super) async fn asset(Path((version, name)): Path<(String, String)>) -> Reply<Response> {
    let found = ASSETS.iter().find(|(own, _)| *own == name);
    let (_, text) = found.ok_or_else(|| Error::NotFound(Problem::new("there is no such file")))?;
    let kind = match name.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        _ => "image/svg+xml",
    };
    // While servers are being upgraded, one may be asked for another's files.
    let keep = if version == *VERSION { "public, max-age=31536000, immutable" } else { "no-store" };
    Ok(([(CONTENT_TYPE, kind), (CACHE_CONTROL, keep)], *text).into_response())
}
