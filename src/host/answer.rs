//! What a server function needs of the request that it answers.

use axum::http::request::Parts;
use axum::http::{Method, header};
use leptos::prelude::*;
use leptos_axum::ResponseOptions;

use crate::schedule::Actor;
use crate::server::{Visitor, not_an_operator, status_of};
use crate::service::Service;
use crate::web::problem::Problem;
use crate::wire::{Caller, Error, Role, Via};

/// Runs `work` on the service, and gives a failure its HTTP status.
pub async fn answer<T, Work>(work: impl FnOnce(Service) -> Work) -> Result<T, Problem>
where
    Work: Future<Output = Result<T, Error>>,
{
    let service = use_context::<Service>().ok_or(Problem::Unreachable)?;
    let hide_secrets = |mut error: Error| {
        crate::secrets::hide_in(&mut error.message);
        Problem::from(error)
    };
    work(service).await.map_err(hide_secrets).inspect_err(set_status)
}

/// Like [`answer`], for a change. It checks the role again, whatever path the function is under.
pub async fn act<T, Work>(work: impl FnOnce(Service, Actor) -> Work) -> Result<T, Problem>
where
    Work: Future<Output = Result<T, Error>>,
{
    let visitor = visitor().ok_or(Problem::Unreachable)?;
    answer(|service| async move {
        match visitor.caller.role {
            Role::Operator => work(service, visitor.actor(Via::Dashboard)).await,
            Role::Viewer => Err(not_an_operator(&visitor.caller)),
        }
    })
    .await
}

pub fn caller() -> Option<Caller> {
    visitor().map(|visitor| visitor.caller)
}

fn visitor() -> Option<Visitor> {
    with_context(|request: &Parts| request.extensions.get().cloned()).flatten()
}

pub fn set_status(problem: &Problem) {
    // A plain form is sent back to its page instead, with the error in the address.
    if let Some(response) = use_context::<ResponseOptions>().filter(|_| !is_plain_form()) {
        response.set_status(status_of(problem.kind()));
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
