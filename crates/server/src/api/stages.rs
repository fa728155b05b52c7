//! The routes that review, publish, discard and undo a staged backfill.

use axum::http::Method;
use infill_wire::{BackfillDetail, BackfillId, Diff, DiffRequest, PublishRequest, asset_patterns};
use schemars::JsonSchema;
use serde::Deserialize;

use super::backfills::BackfillPath;
use super::input::Nothing;
use super::routes::{Answer, Call, Routes};

pub fn add(routes: &mut Routes) {
    routes.add(
        Method::GET,
        "/backfills/{id}/diff",
        "Show how what it has staged differs from the live data",
        get_diff,
    );
    routes.add(Method::POST, "/backfills/{id}/publish", "Make what it has staged live", publish);
    routes.add(Method::POST, "/backfills/{id}/discard", "Drop what it has staged", discard);
    routes.add(
        Method::POST,
        "/backfills/{id}/undo",
        "Put back the data that its publishing replaced",
        undo,
    );
}

#[derive(Deserialize, JsonSchema)]
struct DiffQuery {
    id: BackfillId,
    /// Names or globs, with commas between.
    assets: Option<String>,
    /// Assets to leave out, written in the same way.
    exclude: Option<String>,
    /// A selection.
    partitions: Option<String>,
}

async fn get_diff(call: Call, query: DiffQuery, _: Nothing) -> Answer<Diff> {
    let request = DiffRequest {
        assets: asset_patterns(query.assets.as_slice(), query.exclude.as_slice()),
        partitions: query.partitions.unwrap_or_default(),
    };
    Ok(call.service.diff(query.id, &request, call.caller.role).await?.into())
}

async fn publish(
    call: Call,
    BackfillPath { id }: BackfillPath,
    request: PublishRequest,
) -> Answer<BackfillDetail> {
    Ok(call.service.publish(id, &request, &call.by).await?.into())
}

async fn discard(
    call: Call,
    BackfillPath { id }: BackfillPath,
    _: Nothing,
) -> Answer<BackfillDetail> {
    Ok(call.service.discard(id, &call.by).await?.into())
}

async fn undo(call: Call, BackfillPath { id }: BackfillPath, _: Nothing) -> Answer<BackfillDetail> {
    Ok(call.service.undo(id, &call.by).await?.into())
}
