//! What a server function needs of the request that it answers.

use axum::http::request::Parts;
use axum::http::{Method, StatusCode, header};
use leptos::prelude::*;
use leptos_axum::ResponseOptions;

use crate::service::Service;
use crate::web::problem::Problem;
use crate::wire::{Error, ErrorKind};

/// Runs `work` on the service, and gives a failure its HTTP status.
pub async fn answer<T, Work>(work: impl FnOnce(Service) -> Work) -> Result<T, Problem>
where
    Work: Future<Output = Result<T, Error>>,
{
    let service = use_context::<Service>().ok_or(Problem::Unreachable)?;
    work(service).await.map_err(Problem::from).inspect_err(set_status)
}

pub fn set_status(problem: &Problem) {
    // A plain form is sent back to its page instead, with the error in the address.
    if let Some(response) = use_context::<ResponseOptions>().filter(|_| !is_plain_form()) {
        response.set_status(status(problem.kind()));
    }
}

pub fn status(kind: ErrorKind) -> StatusCode {
    match kind {
        ErrorKind::Invalid => StatusCode::BAD_REQUEST,
        ErrorKind::NotFound => StatusCode::NOT_FOUND,
        ErrorKind::System => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

/// Sends a browser that posted without JavaScript on to `path`, which must be percent-encoded.
pub fn redirect_plain_form(path: &str) {
    if is_plain_form() {
        leptos_axum::redirect(path);
    }
}

fn is_plain_form() -> bool {
    use_context::<Parts>().is_some_and(|request| {
        let accepted = request.headers.get(header::ACCEPT).and_then(|value| value.to_str().ok());
        request.method == Method::POST && accepted.is_some_and(|types| types.contains("text/html"))
    })
}
