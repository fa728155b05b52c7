//! The server functions that change something. Each is the target of a real form, so that it works
//! before the bundle has loaded.

use leptos::prelude::*;

#[cfg(feature = "ssr")]
use crate::host::{act, redirect_plain_form};
use crate::web::problem::Problem;
use crate::wire::views::{Outcome, Query};
#[cfg(feature = "ssr")]
use crate::{service::views::actions, wire::views::paths};

#[server(prefix = "/ui", endpoint = "launch")]
pub async fn launch(#[server(flatten)] form: Query) -> Result<Outcome, Problem> {
    let form = &form;
    let outcome =
        act(|service, by| async move { actions::launch(&service, form, &by).await }).await?;
    redirect_after_launch(form, &outcome);
    Ok(outcome)
}

#[server(prefix = "/ui", endpoint = "run-again")]
pub async fn run_again(#[server(flatten)] form: Query) -> Result<Outcome, Problem> {
    let form = &form;
    let outcome =
        act(|service, by| async move { actions::run_again(&service, form, &by).await }).await?;
    redirect_after_launch(&form.with(&[("launch_key", "")]), &outcome);
    Ok(outcome)
}

/// Sends a plain form on to its backfill, or back to its page if nothing was launched.
#[cfg(feature = "ssr")]
fn redirect_after_launch(form: &Query, outcome: &Outcome) {
    let next = form.with(&[("digest", ""), ("asset", "")]).with(&outcome.changes);
    redirect_plain_form(&match (next.get("launched"), form.get("asset")) {
        ("", "") => next.href("/"),
        ("", asset) => next.href(&paths::asset(asset)),
        (id, _) => paths::backfill(id),
    });
}

#[server(prefix = "/ui", endpoint = "cancel")]
pub async fn cancel(#[server(flatten)] form: Query) -> Result<Outcome, Problem> {
    act(|service, by| async move { actions::cancel(&service, &form, &by).await }).await
}

#[server(prefix = "/ui", endpoint = "retry")]
pub async fn retry(#[server(flatten)] form: Query) -> Result<Outcome, Problem> {
    act(|service, by| async move { actions::retry(&service, &form, &by).await }).await
}

#[server(prefix = "/ui", endpoint = "pause")]
pub async fn pause(#[server(flatten)] form: Query) -> Result<Outcome, Problem> {
    act(|service, by| async move { actions::pause(&service, &form, &by).await }).await
}

#[server(prefix = "/ui", endpoint = "resume")]
pub async fn resume(#[server(flatten)] form: Query) -> Result<Outcome, Problem> {
    act(|service, by| async move { actions::resume(&service, &form, &by).await }).await
}

#[server(prefix = "/ui", endpoint = "adjust")]
pub async fn adjust(#[server(flatten)] form: Query) -> Result<Outcome, Problem> {
    act(|service, by| async move { actions::adjust(&service, &form, &by).await }).await
}

#[server(prefix = "/ui", endpoint = "mark")]
pub async fn mark(#[server(flatten)] form: Query) -> Result<Outcome, Problem> {
    act(|service, by| async move { actions::mark(&service, &form, &by).await }).await
}

#[server(prefix = "/ui", endpoint = "refresh-keys")]
pub async fn refresh_keys(#[server(flatten)] form: Query) -> Result<Outcome, Problem> {
    act(|service, by| async move { actions::refresh_keys(&service, &form, &by).await }).await
}

#[server(prefix = "/ui", endpoint = "scan")]
pub async fn scan(#[server(flatten)] form: Query) -> Result<Outcome, Problem> {
    let form = &form;
    let outcome =
        act(|service, by| async move { actions::scan(&service, form, &by).await }).await?;
    let page = match form.get("asset") {
        "*" => "/".to_owned(),
        asset => paths::asset(asset),
    };
    redirect_plain_form(&Query::default().with(&outcome.changes).href(&page));
    Ok(outcome)
}
