//! Writes a refusal in the form that the client of its path reads: a problem object for the API, the
//! pages' own JSON for their script, and plain text for anything else.

use axum::Json;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::{ALLOW, CONTENT_TYPE};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use infill_wire::{Error, ErrorKind};

use super::Site;
use super::pages::SCRIPT_PREFIX;
use crate::api;

pub fn is_api(path: &str) -> bool {
    path.starts_with("/api/")
}

impl Site {
    pub(crate) fn refuse(&self, path: &str, status: StatusCode, message: &str) -> Response {
        let message = self.service.secrets().mask(message);
        let kind = match status {
            StatusCode::UNAUTHORIZED => ErrorKind::SignedOut,
            StatusCode::FORBIDDEN => ErrorKind::Forbidden,
            _ if status.is_client_error() => ErrorKind::Invalid,
            _ => ErrorKind::System,
        };
        if is_api(path) {
            api::Problem::new(status, &message).into_response()
        } else if path.starts_with(SCRIPT_PREFIX) {
            (status, Json((self.pages.refusal)(Error::new(kind, message)))).into_response()
        } else {
            (status, format!("{message}\n")).into_response()
        }
    }

    /// Refuses with the status that goes with the error's kind.
    pub(crate) fn refuse_with(&self, path: &str, error: &Error) -> Response {
        self.refuse(path, api::status_of(error.kind), &error.message)
    }
}

/// The middleware that replaces the bare refusals of the router and its layers, such as a 404 or a 405,
/// with problem objects, so that a client of the API gets every error in one shape.
pub async fn rewrite_api_refusals(request: Request, next: Next) -> Response {
    let is_for_api = is_api(request.uri().path());
    let response = next.run(request).await;
    let (status, headers) = (response.status(), response.headers());
    let is_problem_already =
        headers.get(CONTENT_TYPE).is_some_and(|media_type| media_type == api::Problem::MEDIA_TYPE);
    if !is_for_api || status.is_success() || is_problem_already {
        return response;
    }
    let detail = match status {
        StatusCode::FORBIDDEN => "a page of another site may not post here",
        StatusCode::NOT_FOUND => "there is no such endpoint; /api/openapi.json lists them",
        StatusCode::METHOD_NOT_ALLOWED => {
            "this endpoint takes another method; /api/openapi.json lists them"
        }
        _ => "the request's address cannot be read; percent-encode it as UTF-8",
    };
    let mut rewritten = api::Problem::new(status, detail).into_response();
    rewritten.headers_mut().extend(headers.get(ALLOW).map(|methods| (ALLOW, methods.clone())));
    rewritten
}
