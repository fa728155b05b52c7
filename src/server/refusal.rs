//! Refusals, each in the form that its path's client reads.

use axum::Json;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::{ALLOW, CONTENT_TYPE};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::Site;
use super::pages::SCRIPT_PREFIX;
use crate::api;
use crate::wire::{Error, ErrorKind};

pub fn is_api(path: &str) -> bool {
    path.starts_with("/api/")
}

impl Site {
    pub(super) fn refuse(&self, path: &str, status: StatusCode, message: &str) -> Response {
        let message = crate::secrets::hide(message);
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

    pub(super) fn refuse_with(&self, path: &str, error: &Error) -> Response {
        self.refuse(path, api::status_of(error.kind), &error.message)
    }
}

/// Makes problem objects of the refusals that the router and its layers word for themselves.
pub async fn word_for_the_api(request: Request, next: Next) -> Response {
    let is_for_api = is_api(request.uri().path());
    let response = next.run(request).await;
    let (status, headers) = (response.status(), response.headers());
    let is_worded = headers.get(CONTENT_TYPE).is_some_and(|it| it == api::Problem::MEDIA_TYPE);
    if !is_for_api || status.is_success() || is_worded {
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
    let mut worded = api::Problem::new(status, detail).into_response();
    worded.headers_mut().extend(headers.get(ALLOW).map(|methods| (ALLOW, methods.clone())));
    worded
}
