//! What a command works on: the store itself, or a server's API. Both give the same answers, so each
//! command is written once.

use std::time::Duration;

use infill_core::schedule::Actor;
use infill_core::text::escape_for_url;
use infill_engine::FaultLog;
use infill_engine::service::{PartitionPage, Service};
use infill_wire::*;
use serde_json::json;

use super::client::Client;

const POLL_EVERY: Duration = Duration::from_millis(500);

#[derive(Clone, Copy)]
pub enum Target<'a> {
    /// The project's own store, and the user in whose name it is changed.
    Store(&'a Service, &'a Actor),
    Server(&'a Client),
}

use self::Target::{Server, Store};

/// A way to steer a backfill.
pub enum Control {
    Cancel,
    Pause,
    Resume,
    Retry(RetryRequest),
    Set(Tuning),
    Publish(PublishRequest),
    Discard,
    Undo,
}

fn comma_separated(items: &[impl ToString]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(",")
}

fn text_or_empty(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

impl Target<'_> {
    pub async fn status(self, assets: &[String], strips: bool) -> Result<Vec<AssetStatus>> {
        match self {
            Store(service, _) => service.asset_statuses(assets, strips).await,
            Server(client) => {
                client
                    .get(
                        "assets",
                        &[("assets", comma_separated(assets)), ("strips", strips.to_string())],
                    )
                    .await
            }
        }
    }

    pub async fn partitions(
        self,
        asset: &str,
        selection: &str,
        only: &[Status],
        cursor: u64,
    ) -> Result<PartitionPage> {
        match self {
            Store(service, _) => {
                service.partitions(asset, selection, only, cursor, MAX_PAGE_ITEMS as usize).await
            }
            Server(client) => {
                let query = [
                    ("partitions", selection.to_owned()),
                    ("only", comma_separated(only)),
                    ("cursor", cursor.to_string()),
                    ("limit", MAX_PAGE_ITEMS.to_string()),
                ];
                client
                    .listing(&format!("assets/{}/partitions", escape_for_url(asset)), &query)
                    .await
            }
        }
    }

    pub async fn attention(self, assets: &[String], limit: u32) -> Result<Attention> {
        match self {
            Store(service, _) => service.attention(assets, limit as usize, Role::Operator).await,
            Server(client) => {
                let query = [("assets", comma_separated(assets)), ("limit", limit.to_string())];
                client.get("attention", &query).await
            }
        }
    }

    pub async fn why(self, asset: &str, key: &str) -> Result<PartitionExplanation> {
        match self {
            Store(service, _) => service.why(asset, key, Role::Operator).await,
            Server(client) => {
                client
                    .get(
                        &format!("assets/{}/why", escape_for_url(asset)),
                        &[("key", key.to_owned())],
                    )
                    .await
            }
        }
    }

    pub async fn events(self, before: Option<EventId>, limit: u32) -> Result<Vec<Event>> {
        match self {
            Store(service, _) => service.events(before, limit).await,
            Server(client) => {
                client
                    .get(
                        "events",
                        &[("cursor", text_or_empty(before)), ("limit", limit.to_string())],
                    )
                    .await
            }
        }
    }

    pub async fn preview(self, request: &Request) -> Result<Preview> {
        match self {
            Store(service, _) => service.preview(request).await,
            Server(client) => client.post("plans", request).await,
        }
    }

    pub async fn launch(self, request: &Request) -> Result<LaunchResult> {
        match self {
            Store(service, by) => service.launch(request, by).await,
            Server(client) => client.launch(request).await,
        }
    }

    pub async fn backfills(
        self,
        states: &[BackfillState],
        before: Option<BackfillId>,
        limit: u32,
    ) -> Result<Vec<Backfill>> {
        match self {
            Store(service, _) => {
                service
                    .backfills(&BackfillFilter {
                        states: states.to_vec(),
                        asset: None,
                        before,
                        limit: Some(limit),
                    })
                    .await
            }
            Server(client) => {
                client
                    .get(
                        "backfills",
                        &[
                            ("state", comma_separated(states)),
                            ("cursor", text_or_empty(before)),
                            ("limit", limit.to_string()),
                        ],
                    )
                    .await
            }
        }
    }

    pub async fn backfill(self, id: BackfillId) -> Result<BackfillDetail> {
        match self {
            Store(service, _) => service.backfill_detail(id).await,
            Server(client) => client.get(&format!("backfills/{id}"), &[]).await,
        }
    }

    pub async fn runs(self, id: BackfillId, before: Option<RunId>, limit: u32) -> Result<Vec<Run>> {
        match self {
            Store(service, _) => service.runs(id, before, limit).await,
            Server(client) => {
                client
                    .get(
                        &format!("backfills/{id}/runs"),
                        &[("cursor", text_or_empty(before)), ("limit", limit.to_string())],
                    )
                    .await
            }
        }
    }

    pub async fn log(self, run: RunId, from: u64) -> Result<Log> {
        match self {
            Store(service, _) => service.log_piece(run, from).await,
            Server(client) => {
                client.get(&format!("runs/{run}/log"), &[("from", from.to_string())]).await
            }
        }
    }

    pub async fn control(self, id: BackfillId, control: Control) -> Result<BackfillDetail> {
        match self {
            Store(service, by) => match control {
                Control::Cancel => service.cancel(id, by).await,
                Control::Pause => service.pause(id, by).await,
                Control::Resume => service.resume(id, by).await,
                Control::Retry(request) => service.retry(id, &request, by).await,
                Control::Set(tuning) => service.tune(id, &tuning, by).await,
                Control::Publish(request) => service.publish(id, &request, by).await,
                Control::Discard => service.discard(id, by).await,
                Control::Undo => service.undo(id, by).await,
            },
            Server(client) => {
                let (verb, body) = match control {
                    Control::Cancel => ("cancel", json!({})),
                    Control::Pause => ("pause", json!({})),
                    Control::Resume => ("resume", json!({})),
                    Control::Retry(request) => ("retry", json!(request)),
                    Control::Set(tuning) => ("set", json!(tuning)),
                    Control::Publish(request) => ("publish", json!(request)),
                    Control::Discard => ("discard", json!({})),
                    Control::Undo => ("undo", json!({})),
                };
                client.post(&format!("backfills/{id}/{verb}"), &body).await
            }
        }
    }

    pub async fn diff(self, id: BackfillId, request: &DiffRequest) -> Result<Diff> {
        match self {
            Store(service, _) => service.diff(id, request, Role::Operator).await,
            Server(client) => {
                let query = [
                    ("assets", comma_separated(&request.assets)),
                    ("partitions", request.partitions.clone()),
                ];
                client.get(&format!("backfills/{id}/diff"), &query).await
            }
        }
    }

    pub async fn mark(self, request: &MarkRequest) -> Result<MarkResult> {
        match self {
            Store(service, by) => service.mark(request, by).await,
            Server(client) => client.post("marks", request).await,
        }
    }

    pub async fn accept(self, request: &AcceptRequest) -> Result<AcceptResult> {
        match self {
            Store(service, by) => service.accept(request, by).await,
            Server(client) => client.post("acceptances", request).await,
        }
    }

    pub async fn scan(self, request: &ScanRequest) -> Result<ScanResult> {
        match self {
            Store(service, by) => service.scan(request, by).await,
            Server(client) => client.post("scans", request).await,
        }
    }

    pub async fn keys(self, assets: &[String], refresh: bool) -> Result<Vec<KeyList>> {
        match self {
            Store(service, by) => service.key_lists(assets, refresh.then_some(by)).await,
            Server(client) if refresh => {
                client.post("keys/refresh", &json!({ "assets": assets })).await
            }
            Server(client) => client.get("keys", &[("assets", comma_separated(assets))]).await,
        }
    }

    pub async fn outside_runs(self, before: Option<RunId>, limit: u32) -> Result<Vec<OutsideRun>> {
        match self {
            Store(service, _) => service.outside_runs(before, limit).await,
            Server(client) => {
                client
                    .get(
                        "outside-runs",
                        &[("cursor", text_or_empty(before)), ("limit", limit.to_string())],
                    )
                    .await
            }
        }
    }

    /// With `end`, it is given up first.
    pub async fn outside_run(self, id: RunId, end: bool) -> Result<OutsideRun> {
        match self {
            Store(service, by) if end => service.end_outside_run(id, by).await,
            Store(service, _) => service.outside_run(id).await,
            Server(client) if end => {
                client.post(&format!("outside-runs/{id}/end"), &json!({})).await
            }
            Server(client) => client.get(&format!("outside-runs/{id}"), &[]).await,
        }
    }

    pub async fn unmatched_outputs(self) -> Result<Vec<UnmatchedOutput>> {
        match self {
            Store(service, _) => service.unmatched_outputs().await,
            Server(client) => client.get("lineage/unmatched", &[]).await,
        }
    }

    pub async fn import(self, request: ImportRequest) -> Result<ImportResult> {
        match self {
            Store(service, by) => service.import(request, by).await,
            Server(client) => client.post("imports", &request).await,
        }
    }

    pub async fn track(self, request: TrackRequest) -> Result<TrackReply> {
        match self {
            Store(service, by) => service.track(request, by).await,
            Server(client) => client.post("tracks", &request).await,
        }
    }

    pub async fn scan_tracked_inputs(self, writes: &TrackedAssets) -> Result<ScanResult> {
        match self {
            Store(service, by) => service.scan_inputs_of(writes, by).await,
            Server(client) => client.post("tracks/scans", writes).await,
        }
    }

    pub async fn admit_guest(self, guest: &TrackedGuest) -> Result<TrackReply> {
        match self {
            Store(service, _) => service.admit_guest(guest).await,
            Server(client) => client.post("tracks/guests", guest).await,
        }
    }

    /// Returns once the backfill has ended, or has paused and its runs have ended.
    pub async fn wait(self, id: BackfillId, mut watch: impl FnMut(&Backfill)) -> Result<()> {
        if let Store(service, _) = self {
            return service.while_following_changes(service.wait_for_backfill(id, watch)).await;
        }
        let (mut backfill, mut faults) = (self.backfill(id).await?.backfill, FaultLog::default());
        while !backfill.is_at_rest() {
            watch(&backfill);
            self.wait_before_polling().await;
            // A server that cannot be reached may only be restarting, so the wait goes on.
            match self.backfill(id).await {
                Err(error) if error.kind != ErrorKind::System => return Err(error),
                answer => {
                    backfill = faults.record(answer).map_or(backfill, |detail| detail.backfill)
                }
            }
        }
        Ok(())
    }

    /// Pauses between two reads of something that is changing. The store is cheaper to ask than a server.
    pub async fn wait_before_polling(self) {
        tokio::time::sleep(if matches!(self, Store(..)) { POLL_EVERY / 5 } else { POLL_EVERY })
            .await;
    }
}

/// Visits the latest `limit` items of a list that is newest first, a page at a time. `fetch` is given the
/// id that its page must come before, and the page's size.
pub async fn for_each_page<T, Id: Copy>(
    limit: Option<usize>,
    id_of: fn(&T) -> Option<Id>,
    fetch: impl AsyncFn(Option<Id>, u32) -> Result<Vec<T>>,
    mut visit: impl FnMut(Vec<T>),
) -> Result<()> {
    let (mut before, mut left) = (None, limit.unwrap_or(usize::MAX));
    while left > 0 {
        let size = left.min(MAX_PAGE_ITEMS as usize);
        let page = fetch(before, size as u32).await?;
        before = page.last().and_then(id_of);
        left = if page.len() < size { 0 } else { left - size };
        visit(page);
    }
    Ok(())
}
