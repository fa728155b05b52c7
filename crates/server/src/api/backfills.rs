//! The routes for plans, backfills and runs, for the workers and for the audit trail.

use axum::http::Method;
use infill_wire::*;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::Problem;
use super::input::{Nothing, comma_separated};
use super::paging::Limit;
use super::routes::{Answer, Call, Reply, Routes};

const IDEMPOTENCY_KEY: &str = "Idempotency-Key";

pub fn add(routes: &mut Routes) {
    routes.add(Method::POST, "/plans", "Preview a backfill", preview);
    let operation = routes.add(Method::POST, "/backfills", "Launch a backfill", launch);
    operation["parameters"] = json!([{
        "name": IDEMPOTENCY_KEY,
        "in": "header",
        "description": "Requests that repeat it get the first one's backfill.",
        "schema": { "type": "string" },
    }]);
    operation["responses"]["201"] = operation["responses"]["200"].clone();
    operation["responses"]["200"]["description"] =
        json!("There was nothing to do, so `id` is null.");
    routes.add(Method::GET, "/backfills", "List backfills, newest first", list_backfills);
    routes.add(Method::GET, "/backfills/{id}", "Show a backfill in detail", get_backfill);
    routes.add(Method::GET, "/backfills/{id}/runs", "List its runs, newest first", list_runs);
    routes.add(Method::POST, "/backfills/{id}/cancel", "Stop it and its runs", cancel);
    routes.add(Method::POST, "/backfills/{id}/pause", "Start no more of its runs", pause);
    routes.add(Method::POST, "/backfills/{id}/resume", "Let it go on", resume);
    routes.add(Method::POST, "/backfills/{id}/retry", "Take up what is unfinished", retry);
    routes.add(Method::POST, "/backfills/{id}/set", "Change its settings", set);
    routes.add(Method::GET, "/runs/{id}", "Show a run", get_run);
    routes.add(Method::GET, "/runs/{id}/log", "Read a piece of its log", get_log);
    routes.add(Method::GET, "/workers", "List the workers", list_workers);
    routes.add(Method::GET, "/events", "List the audit trail, newest first", list_events);
    routes.add(Method::GET, "/me", "Show who is asking", get_caller);
}

#[derive(Deserialize, JsonSchema)]
pub struct BackfillPath {
    pub id: BackfillId,
}

#[derive(Deserialize, JsonSchema)]
struct RunPath {
    id: RunId,
}

#[derive(Deserialize, JsonSchema)]
struct BackfillsQuery {
    /// States, with commas between.
    state: Option<String>,
    /// Only those that build this asset.
    asset: Option<String>,
    cursor: Option<BackfillId>,
    limit: Option<Limit>,
}

#[derive(Deserialize, JsonSchema)]
struct RunsQuery {
    id: BackfillId,
    cursor: Option<RunId>,
    limit: Option<Limit>,
}

#[derive(Deserialize, JsonSchema)]
struct LogQuery {
    id: RunId,
    /// The `next` of the piece before.
    from: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
struct EventsQuery {
    cursor: Option<EventId>,
    limit: Option<Limit>,
}

async fn preview(call: Call, _: Nothing, request: Request) -> Answer<Preview> {
    Ok(call.service.preview(&request).await?.into())
}

async fn launch(call: Call, _: Nothing, mut request: Request) -> Answer<LaunchedBackfill> {
    let key = call.headers.get(IDEMPOTENCY_KEY).map(|key| key.as_bytes());
    request.idempotency_key = key.map(infill_core::text::hex);
    match call.service.launch(&request, &call.by).await? {
        LaunchResult::Launched(launched) => Ok(Reply {
            created: launched.backfill.id.map(|id| format!("/backfills/{id}")),
            ..(*launched).into()
        }),
        LaunchResult::Changed(plan) => Err(Problem::plan_changed(plan)),
    }
}

async fn list_backfills(call: Call, query: BackfillsQuery, _: Nothing) -> Answer<Vec<Backfill>> {
    let states =
        comma_separated(&query.state.unwrap_or_default()).map(str::parse).collect::<Result<_>>();
    let states = states.map_err(|error| error.at("`state`"))?;
    let limit = query.limit.unwrap_or_default();
    let filter = BackfillFilter {
        states,
        asset: query.asset,
        before: query.cursor,
        limit: Some(limit.with_lookahead()),
    };
    Ok(limit
        .page_by_id(call.service.backfills(&filter).await?, |backfill| backfill.id.map(|id| id.0)))
}

async fn get_backfill(
    call: Call,
    BackfillPath { id }: BackfillPath,
    _: Nothing,
) -> Answer<BackfillDetail> {
    Ok(call.service.backfill_detail(id).await?.into())
}

async fn list_runs(call: Call, query: RunsQuery, _: Nothing) -> Answer<Vec<Run>> {
    let limit = query.limit.unwrap_or_default();
    let runs = call.service.runs(query.id, query.cursor, limit.with_lookahead()).await?;
    Ok(limit.page_by_id(runs, |run| Some(run.id.0)))
}

async fn cancel(
    call: Call,
    BackfillPath { id }: BackfillPath,
    _: Nothing,
) -> Answer<BackfillDetail> {
    Ok(call.service.cancel(id, &call.by).await?.into())
}

async fn pause(
    call: Call,
    BackfillPath { id }: BackfillPath,
    _: Nothing,
) -> Answer<BackfillDetail> {
    Ok(call.service.pause(id, &call.by).await?.into())
}

async fn resume(
    call: Call,
    BackfillPath { id }: BackfillPath,
    _: Nothing,
) -> Answer<BackfillDetail> {
    Ok(call.service.resume(id, &call.by).await?.into())
}

async fn retry(
    call: Call,
    BackfillPath { id }: BackfillPath,
    request: RetryRequest,
) -> Answer<BackfillDetail> {
    Ok(call.service.retry(id, &request, &call.by).await?.into())
}

async fn set(
    call: Call,
    BackfillPath { id }: BackfillPath,
    tuning: Tuning,
) -> Answer<BackfillDetail> {
    Ok(call.service.tune(id, &tuning, &call.by).await?.into())
}

async fn get_run(call: Call, RunPath { id }: RunPath, _: Nothing) -> Answer<Run> {
    Ok(call.service.run(id).await?.into())
}

async fn get_log(call: Call, query: LogQuery, _: Nothing) -> Answer<Log> {
    Ok(call.service.log_piece(query.id, query.from.unwrap_or(0)).await?.into())
}

async fn list_workers(call: Call, _: Nothing, _: Nothing) -> Answer<Vec<WorkerStatus>> {
    Ok(call.service.workers().await?.into())
}

async fn list_events(call: Call, query: EventsQuery, _: Nothing) -> Answer<Vec<Event>> {
    let limit = query.limit.unwrap_or_default();
    let events = call.service.events(query.cursor, limit.with_lookahead()).await?;
    Ok(limit.page_by_id(events, |event| Some(event.id.0)))
}

async fn get_caller(call: Call, _: Nothing, _: Nothing) -> Answer<Caller> {
    Ok(call.caller.into())
}
