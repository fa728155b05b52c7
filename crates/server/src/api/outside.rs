//! The routes by which infill hears of outside runs, and lists them.

use std::io::Read;

use axum::body::Bytes;
use axum::http::header::CONTENT_ENCODING;
use axum::http::{HeaderMap, Method, StatusCode};
use infill_wire::*;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Problem;
use super::input::{Nothing, Unparsed};
use super::paging::Limit;
use super::routes::{Answer, Call, Routes};

/// These carry a manifest of dbt, which is often larger than any other request may be.
pub const PATHS_WITH_MANIFESTS: [&str; 2] = ["/api/v1/imports", "/api/v1/tracks"];

const MAX_UNPACKED_BYTES: u64 = 10_000_000;

pub fn add(routes: &mut Routes) {
    routes.add(
        Method::GET,
        "/outside-runs",
        "List the jobs that infill did not start, newest first",
        list_outside_runs,
    );
    routes.add(Method::GET, "/outside-runs/{id}", "Show one outside run", get_outside_run);
    routes.add(
        Method::POST,
        "/outside-runs/{id}/end",
        "Give up an outside run whose end will never come",
        end_outside_run,
    );
    routes.add(Method::POST, "/imports", "Record calls of dbt from their artifacts", import);
    routes.add(
        Method::POST,
        "/tracks",
        "Say how a tracked job stands, and learn whether it may start",
        track,
    );
    routes.add(
        Method::POST,
        "/tracks/scans",
        "Scan the sources that a tracked job is about to read",
        scan_tracked_inputs,
    );
    routes.add(
        Method::POST,
        "/tracks/guests",
        "Let a backfill run inside a tracked job",
        admit_guest,
    );
    routes.add(
        Method::GET,
        "/lineage/unmatched",
        "List the OpenLineage outputs that matched nothing",
        list_unmatched_outputs,
    );
    let operation =
        routes.add(Method::POST, "/lineage", "Take in an OpenLineage event", report_lineage);
    let schema = serde_json::json!({ "type": "object", "description": "An OpenLineage event, which may be compressed with gzip." });
    operation["requestBody"] = serde_json::json!({ "required": true, "content": { "application/json": { "schema": schema } } });
}

#[derive(Deserialize, JsonSchema)]
struct OutsideRunsQuery {
    cursor: Option<RunId>,
    limit: Option<Limit>,
}

#[derive(Deserialize, JsonSchema)]
struct OutsideRunPath {
    id: RunId,
}

async fn list_outside_runs(
    call: Call,
    query: OutsideRunsQuery,
    _: Nothing,
) -> Answer<Vec<OutsideRun>> {
    let limit = query.limit.unwrap_or_default();
    let runs = call.service.outside_runs(query.cursor, limit.with_lookahead()).await?;
    Ok(limit.page_by_id(runs, |run| Some(run.id.0)))
}

async fn get_outside_run(
    call: Call,
    OutsideRunPath { id }: OutsideRunPath,
    _: Nothing,
) -> Answer<OutsideRun> {
    Ok(call.service.outside_run(id).await?.into())
}

async fn end_outside_run(
    call: Call,
    OutsideRunPath { id }: OutsideRunPath,
    _: Nothing,
) -> Answer<OutsideRun> {
    Ok(call.service.end_outside_run(id, &call.by).await?.into())
}

async fn import(call: Call, _: Nothing, request: ImportRequest) -> Answer<ImportResult> {
    Ok(call.service.import(request, &call.by).await?.into())
}

async fn track(call: Call, _: Nothing, request: TrackRequest) -> Answer<TrackReply> {
    Ok(call.service.track(request, &call.by).await?.into())
}

async fn scan_tracked_inputs(call: Call, _: Nothing, writes: TrackedAssets) -> Answer<ScanResult> {
    Ok(call.service.scan_inputs_of(&writes, &call.by).await?.into())
}

async fn admit_guest(call: Call, _: Nothing, guest: TrackedGuest) -> Answer<TrackReply> {
    Ok(call.service.admit_guest(&guest).await?.into())
}

async fn list_unmatched_outputs(
    call: Call,
    _: Nothing,
    _: Nothing,
) -> Answer<Vec<UnmatchedOutput>> {
    Ok(call.service.unmatched_outputs().await?.into())
}

async fn report_lineage(call: Call, _: Nothing, Unparsed(body): Unparsed) -> Answer<LineageResult> {
    Ok(call.service.report_lineage(&unpacked(body, &call.headers)?, &call.by).await?.into())
}

/// Unpacking stops at the limit, since a few kilobytes of gzip can stand for gigabytes.
fn unpacked(body: Bytes, headers: &HeaderMap) -> Result<Bytes, Problem> {
    let encoding = headers
        .get(CONTENT_ENCODING)
        .map(|value| String::from_utf8_lossy(value.as_bytes()).to_lowercase());
    match encoding.as_deref().map(str::trim) {
        None | Some("identity") => return Ok(body),
        Some("gzip" | "x-gzip") => {}
        Some(_) => {
            return Err(Error::invalid("`Content-Encoding` must be gzip, or be left out").into());
        }
    }
    let mut json = Vec::new();
    let read = flate2::read::MultiGzDecoder::new(&*body)
        .take(MAX_UNPACKED_BYTES + 1)
        .read_to_end(&mut json);
    read.map_err(|error| {
        Error::invalid(format!("`Content-Encoding` says gzip, and the body is not ({error})"))
    })?;
    if json.len() as u64 > MAX_UNPACKED_BYTES {
        return Err(Problem::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            "The limit is 10 MB for an event once it is unpacked.",
        ));
    }
    Ok(json.into())
}
