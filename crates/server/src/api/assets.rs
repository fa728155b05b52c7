//! The routes for assets, their partitions and their keys, and for recording what happened to them
//! outside infill.

use axum::http::Method;
use infill_wire::*;
use schemars::JsonSchema;
use serde::Deserialize;

use super::input::{Nothing, comma_separated};
use super::paging::{Limit, page_by_position};
use super::routes::{Answer, Call, Reply, Routes};

pub fn add(routes: &mut Routes) {
    routes.add(Method::GET, "/assets", "Count each asset's partitions by status", list_assets);
    routes.add(Method::GET, "/assets/{asset}", "Show how an asset is defined", get_asset);
    routes.add(
        Method::GET,
        "/assets/{asset}/partitions",
        "List partitions, oldest first",
        list_partitions,
    );
    routes.add(Method::GET, "/assets/{asset}/why", "Explain one partition", explain_partition);
    routes.add(
        Method::GET,
        "/attention",
        "List the root causes of what is wrong",
        list_root_causes,
    );
    routes.add(Method::GET, "/lineage", "List definitions in dependency order", list_lineage);
    routes.add(Method::GET, "/keys", "List assets' keys", list_keys);
    routes.add(Method::POST, "/keys/refresh", "Run each `keys_from` again", refresh_keys);
    routes.add(Method::POST, "/scans", "Look for the data that is there, and record it", scan);
    routes.add(Method::POST, "/marks", "Record that partitions were built, spoiled or wiped", mark);
    routes.add(
        Method::POST,
        "/acceptances",
        "Accept partitions that are stale by their code or inputs as they are",
        accept,
    );
    routes.add(
        Method::POST,
        "/materializations",
        "Report what an outside job has built",
        report_materialization,
    );
}

#[derive(Deserialize, JsonSchema)]
struct StatusQuery {
    /// Names, globs or `tag:NAME`, with commas between. The default is all.
    assets: Option<String>,
    /// Assets to leave out, written in the same way.
    exclude: Option<String>,
    /// Adds each asset's worst status in 48 equal steps.
    strips: Option<bool>,
    cursor: Option<u32>,
    limit: Option<Limit>,
}

#[derive(Deserialize, JsonSchema)]
struct AssetsQuery {
    /// Names, globs or `tag:NAME`, with commas between. The default is all.
    assets: Option<String>,
    /// Assets to leave out, written in the same way.
    exclude: Option<String>,
    cursor: Option<u32>,
    limit: Option<Limit>,
}

#[derive(Deserialize, JsonSchema)]
struct AttentionQuery {
    /// Names, globs or `tag:NAME`, with commas between. The default is all.
    assets: Option<String>,
    /// Assets to leave out, written in the same way.
    exclude: Option<String>,
    limit: Option<Limit>,
}

#[derive(Deserialize, JsonSchema)]
struct AssetPath {
    asset: String,
}

#[derive(Deserialize, JsonSchema)]
struct PartitionsQuery {
    asset: String,
    /// A selection. The default is all.
    partitions: Option<String>,
    /// Statuses, with commas between.
    only: Option<String>,
    cursor: Option<u64>,
    limit: Option<Limit>,
}

#[derive(Deserialize, JsonSchema)]
struct WhyQuery {
    asset: String,
    /// Left out for an unpartitioned asset.
    key: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Assets {
    /// Names, globs or `tag:NAME`. The default is all.
    #[serde(default)]
    assets: Vec<String>,
    /// Assets to leave out, written in the same way.
    #[serde(default)]
    exclude: Vec<String>,
}

fn patterns(assets: Option<String>, exclude: Option<String>) -> Vec<String> {
    let assets: Vec<String> =
        comma_separated(&assets.unwrap_or_default()).map(str::to_owned).collect();
    infill_wire::asset_patterns(&assets, exclude.as_slice())
}

async fn list_assets(call: Call, query: StatusQuery, _: Nothing) -> Answer<Vec<AssetStatus>> {
    let statuses = call
        .service
        .asset_statuses(&patterns(query.assets, query.exclude), query.strips.unwrap_or(false))
        .await?;
    Ok(page_by_position(statuses, query.cursor, query.limit))
}

async fn get_asset(call: Call, path: AssetPath, _: Nothing) -> Answer<AssetDefinition> {
    Ok(call.service.definition(&path.asset).await?.into())
}

async fn list_partitions(
    call: Call,
    query: PartitionsQuery,
    _: Nothing,
) -> Answer<Vec<PartitionRow>> {
    let only = comma_separated(&query.only.unwrap_or_default())
        .map(str::parse)
        .collect::<Result<Vec<Status>>>();
    let only = only.map_err(|error| error.at("`only`"))?;
    let selection = query.partitions.unwrap_or_default();
    let (cursor, limit) = (query.cursor.unwrap_or(0), query.limit.unwrap_or_default().0 as usize);
    let page = call.service.partitions(&query.asset, &selection, &only, cursor, limit).await?;
    Ok(Reply { next_cursor: page.next, warnings: page.warnings, ..page.rows.into() })
}

async fn explain_partition(
    call: Call,
    query: WhyQuery,
    _: Nothing,
) -> Answer<PartitionExplanation> {
    Ok(call
        .service
        .why(&query.asset, &query.key.unwrap_or_default(), call.caller.role)
        .await?
        .into())
}

async fn list_root_causes(call: Call, query: AttentionQuery, _: Nothing) -> Answer<Attention> {
    let limit = query.limit.unwrap_or_default().0 as usize;
    Ok(call
        .service
        .attention(&patterns(query.assets, query.exclude), limit, call.caller.role)
        .await?
        .into())
}

async fn list_lineage(call: Call, query: AssetsQuery, _: Nothing) -> Answer<Vec<AssetDefinition>> {
    Ok(page_by_position(
        call.service.definitions(&patterns(query.assets, query.exclude)).await?,
        query.cursor,
        query.limit,
    ))
}

async fn list_keys(call: Call, query: AssetsQuery, _: Nothing) -> Answer<Vec<KeyList>> {
    Ok(page_by_position(
        call.service.key_lists(&patterns(query.assets, query.exclude), None).await?,
        query.cursor,
        query.limit,
    ))
}

async fn refresh_keys(call: Call, _: Nothing, body: Assets) -> Answer<Vec<KeyList>> {
    let patterns = infill_wire::asset_patterns(&body.assets, &body.exclude);
    Ok(call.service.key_lists(&patterns, Some(&call.by)).await?.into())
}

async fn scan(call: Call, _: Nothing, request: ScanRequest) -> Answer<ScanResult> {
    Ok(call.service.scan(&request, &call.by).await?.into())
}

async fn mark(call: Call, _: Nothing, request: MarkRequest) -> Answer<MarkResult> {
    Ok(call.service.mark(&request, &call.by).await?.into())
}

async fn accept(call: Call, _: Nothing, request: AcceptRequest) -> Answer<AcceptResult> {
    Ok(call.service.accept(&request, &call.by).await?.into())
}

async fn report_materialization(
    call: Call,
    _: Nothing,
    built: Materialization,
) -> Answer<MarkResult> {
    Ok(call.service.report_materialization(built, &call.by).await?.into())
}
