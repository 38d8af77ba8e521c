//! Every way that a request can fail, in one shape.

use std::time::Duration;

use axum::http::header::{ACCEPT, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use callboard_core::Problem;
use callboard_core::problem::Location;
use callboard_engine::board::wire::{Failure, Fault, MAX_BODY_BYTES};
use callboard_engine::{Code, Error};

pub type Reply<T> = Result<T, Rejection>;

#[derive(Debug)]
pub struct Rejection {
    fault: Box<Fault>,
    /// The place of the problem in one of the project's files. Only the dashboard shows it.
    location: Option<Box<Location>>,
    retry_after: Option<u64>,
    cause: Option<Cause>,
}

/// The real cause of a failure, which the caller is not told. It is attached to the response, and `guard::admit`
/// reports it to the operator.
#[derive(Clone, Debug)]
pub struct Cause(pub String);

impl Rejection {
    pub fn new(code: Code, Problem { message, hint, location }: Problem) -> Self {
        Self {
            fault: Fault { code, message, hint, task: None, current: None }.into(),
            location: location.map(Box::new),
            retry_after: None,
            cause: None,
        }
    }

    pub fn code(&self) -> Code {
        self.fault.code
    }

    /// What the caller is told.
    pub fn problem(&self) -> Problem {
        let problem = Problem::new(&self.fault.message).at(self.location.as_deref().cloned());
        self.fault.hint.iter().fold(problem, Problem::hint)
    }

    /// Shows the real cause, for a caller who is the operator.
    pub fn in_full(self) -> Self {
        match &self.cause {
            Some(Cause(cause)) => Self::new(self.code(), Problem::new(cause)),
            None => self,
        }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(Code::Invalid, Problem::new(message))
    }

    pub fn too_large() -> Self {
        let message = format!("a request can carry at most {} MiB", MAX_BODY_BYTES >> 20);
        Self::new(Code::TooLarge, Problem::new(message))
    }

    pub fn rate_limited(message: impl Into<String>, wait: Duration) -> Self {
        let seconds = wait.as_secs() + 1;
        let problem = Problem::new(message).hint(format!("try again in {seconds}s"));
        Self { retry_after: Some(seconds), ..Self::new(Code::RateLimited, problem) }
    }
}

impl From<Problem> for Rejection {
    fn from(problem: Problem) -> Self {
        Self::new(Code::Invalid, problem)
    }
}

impl From<Error> for Rejection {
    fn from(error: Error) -> Self {
        let (code, problem) = (error.code(), error.problem());
        if code == Code::Unavailable {
            let told = Problem::new("the server cannot use its database").hint("its log says why");
            return Self { cause: Some(Cause(problem.message)), ..Self::new(code, told) };
        }
        let mut rejection = Self::new(code, problem);
        match error {
            Error::Conflict(current) => rejection.fault.current = Some(current),
            Error::LeaseLost(task) => rejection.fault.task = Some(task),
            _ => {}
        }
        rejection
    }
}

impl IntoResponse for Rejection {
    fn into_response(self) -> Response {
        let status = match self.fault.code {
            Code::Invalid => StatusCode::BAD_REQUEST,
            Code::Unauthorized => StatusCode::UNAUTHORIZED,
            Code::Forbidden => StatusCode::FORBIDDEN,
            Code::NotFound => StatusCode::NOT_FOUND,
            Code::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
            Code::TooSlow => StatusCode::REQUEST_TIMEOUT,
            Code::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Code::RateLimited => StatusCode::TOO_MANY_REQUESTS,
            Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            // It cannot be done as things stand.
            _ => StatusCode::CONFLICT,
        };
        // The dashboard makes a page of the problem.
        let mut response =
            (status, Extension(self.problem()), Json(Failure { error: *self.fault })).into_response();
        if status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        if let Some(seconds) = self.retry_after {
            response.headers_mut().insert(RETRY_AFTER, seconds.into());
        }
        if let Some(cause) = self.cause {
            response.extensions_mut().insert(cause);
        }
        response
    }
}

pub async fn no_such_route(headers: HeaderMap) -> Response {
    if headers.get(ACCEPT).is_some_and(|accepted| accepted.as_bytes().starts_with(b"text/html")) {
        return crate::dashboard::no_such_page(headers).await;
    }
    let problem = Problem::new("there is no such route").hint(format!("{} lists them", crate::openapi::PATH));
    Rejection::new(Code::NotFound, problem).into_response()
}

pub async fn no_such_method(method: Method) -> Rejection {
    let problem = Problem::new(format!("this route does not take {method}"));
    Rejection::new(Code::MethodNotAllowed, problem.hint("the Allow header says what it takes"))
}
