//! Reading the parts of a request, with failures in the API's own shape.

mod described;

use std::time::Duration;

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use callboard_core::Problem;
use callboard_core::text::headline;
use callboard_engine::Code;
use callboard_engine::board::wire::MAX_BODY_BYTES;
use futures_util::StreamExt;
use serde::de::DeserializeOwned;
use utoipa::ToSchema;

use crate::rejection::{Rejection, Reply};

const BODY_TIMEOUT: Duration = Duration::from_secs(120);
/// A parser's complaint quotes the input, which can be megabytes.
const COMPLAINT_CHARS: usize = 400;

pub fn invalid(complaint: &str) -> Rejection {
    Rejection::invalid(headline(complaint, COMPLAINT_CHARS))
}

pub struct Path<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = Rejection;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Reply<Self> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0)).map_err(|rejection| invalid(&rejection.body_text()))
    }
}

pub struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Rejection;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Reply<Self> {
        let query = axum::extract::Query::try_from_uri(&parts.uri);
        query.map(|query| Self(query.0)).map_err(|rejection| invalid(&rejection.body_text()))
    }
}

pub struct RawBody(pub Vec<u8>);

impl<S: Sync> FromRequest<S> for RawBody {
    type Rejection = Rejection;

    async fn from_request(request: Request, _: &S) -> Reply<Self> {
        let read = async {
            let (mut chunks, mut bytes) = (request.into_body().into_data_stream(), Vec::new());
            while let Some(chunk) = chunks.next().await {
                let chunk = chunk.map_err(|_| Rejection::invalid("the body was cut short"))?;
                if bytes.len() + chunk.len() > MAX_BODY_BYTES {
                    return Err(Rejection::too_large());
                }
                bytes.extend_from_slice(&chunk);
            }
            Ok(Self(bytes))
        };
        tokio::time::timeout(BODY_TIMEOUT, read).await.unwrap_or_else(|_| {
            let message = format!("the body did not arrive within {}s", BODY_TIMEOUT.as_secs());
            Err(Rejection::new(Code::TooSlow, Problem::new(message)))
        })
    }
}

/// A JSON object, whatever its content type says, so that a plain `curl -d` works. No body is `{}`, and so is `null`.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned + ToSchema + 'static, S: Sync> FromRequest<S> for Body<T> {
    type Rejection = Rejection;

    async fn from_request(request: Request, state: &S) -> Reply<Self> {
        let RawBody(bytes) = RawBody::from_request(request, state).await?;
        let json = match bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii() {
            [] | b"null" => b"{}",
            json @ [b'{', ..] => json,
            _ => return Err(Rejection::invalid("the body must be a JSON object")),
        };
        described::read(json)
            .map(Self)
            .map_err(|why| invalid(&format!("the body is not as this route takes it: {why}")))
    }
}

pub fn page_size(limit: Option<u32>, default: u32, most: u32) -> Reply<u32> {
    let limit = Some(limit.unwrap_or(default)).filter(|limit| (1..=most).contains(limit));
    limit.ok_or_else(|| Rejection::invalid(format!("`limit` takes a number from 1 to {most}")))
}
