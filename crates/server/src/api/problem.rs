//! Errors as RFC 9457 problem objects.

use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use infill_config::Secrets;
use infill_wire::{Error, ErrorKind, Preview};
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Serialize, JsonSchema)]
pub struct Problem {
    #[serde(rename = "type")]
    kind: &'static str,
    title: &'static str,
    status: u16,
    /// The place, the cause and the fix.
    detail: String,
    /// The plan as it is now, when a launch is refused because it differs from `expect`.
    #[serde(skip_serializing_if = "Option::is_none")]
    plan: Option<Box<Preview>>,
}

/// The HTTP status that answers an error of this kind.
pub fn status_of(kind: ErrorKind) -> StatusCode {
    match kind {
        ErrorKind::Invalid => StatusCode::BAD_REQUEST,
        ErrorKind::NotFound => StatusCode::NOT_FOUND,
        ErrorKind::Conflict => StatusCode::CONFLICT,
        ErrorKind::SignedOut => StatusCode::UNAUTHORIZED,
        ErrorKind::Forbidden => StatusCode::FORBIDDEN,
        ErrorKind::System => StatusCode::SERVICE_UNAVAILABLE,
    }
}

impl Problem {
    pub const MEDIA_TYPE: &str = "application/problem+json";

    pub fn new(status: StatusCode, detail: &str) -> Self {
        let title = status.canonical_reason().unwrap_or_default();
        let detail = detail.to_owned();
        Self { kind: "about:blank", title, status: status.as_u16(), detail, plan: None }
    }

    /// An error may quote a request or the configuration, so this is applied before one is sent.
    pub(super) fn without_secrets(mut self, secrets: &Secrets) -> Self {
        secrets.mask_in_place(&mut self.detail);
        self
    }

    pub(super) fn plan_changed(plan: Box<Preview>) -> Self {
        let detail = "the plan has changed since it was previewed, so nothing was launched; `plan` is the new one";
        Self { plan: Some(plan), ..Self::new(StatusCode::CONFLICT, detail) }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self::new(status_of(error.kind), &error.message)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        (status, [(CONTENT_TYPE, Self::MEDIA_TYPE)], axum::Json(self)).into_response()
    }
}
