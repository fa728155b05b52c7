//! Previews and launches backfills. Both make the plan in the same way, so what is launched is what
//! the preview showed.

use std::collections::HashMap;

use infill_config::Secrets;
use infill_connectors::check_programs;
use infill_core::catalog::AssetId;
use infill_core::plan::{Plan, Usage, assets_involved};
use infill_core::schedule::{Actor, BackfillProgress, LaunchRecord, SchedulerState};
use infill_core::text::StableHasher;
use infill_wire as wire;
use infill_wire::{
    BackfillId, BackfillState, Error, ErrorKind, LaunchResult, LaunchedBackfill, PauseKind,
    Preview, Request, Result,
};

use super::Service;
use super::refuse_secrets::refuse_in_request;
use crate::mirror::no_assets;
use crate::project::LockedMirror;

/// A request's hash includes how it was launched, so that `infill run` never continues a backfill
/// that was launched for other workers to execute. The hashes are stored, so neither this word nor
/// the next may change.
const BACKGROUND_SCOPE: &str = "launch";
const FOREGROUND_SCOPE: &str = "run";

/// A plan, with what was worked out along with it.
struct PreviewedPlan {
    plan: Plan,
    preview: Preview,
    /// The time and cost of each planned asset's recent runs, from which estimates are made.
    usage: HashMap<AssetId, Usage>,
}

impl Service {
    /// What launching `request` would do. It changes nothing.
    pub async fn preview(&self, request: &Request) -> Result<Preview> {
        Box::pin(self.inspect_stage(request)).await?;
        let mut locked = self.project.read(&assets_involved_in(request)).await?;
        Ok(make_plan(&mut locked, request, self.secrets()).await?.preview)
    }

    /// Plans `request` and stores it as a backfill, for any worker to execute. If the request names
    /// the digest of a preview and the plan no longer has it, nothing is launched and the new
    /// preview is returned.
    pub async fn launch(&self, request: &Request, actor: &Actor) -> Result<LaunchResult> {
        self.launch_with_hash(request, request_hash(BACKGROUND_SCOPE, request), actor).await
    }

    /// Like [`Service::launch`], for `infill run`, whose backfill [`Service::continue_foreground`]
    /// can find again.
    pub async fn launch_foreground(
        &self,
        request: &Request,
        actor: &Actor,
    ) -> Result<LaunchResult> {
        self.launch_with_hash(request, request_hash(FOREGROUND_SCOPE, request), actor).await
    }

    /// The open backfill that `infill run` launched with the same request, if there is one.
    ///
    /// It is resumed if it was paused by an interrupt. A pause by a guard or a person stays, so
    /// that a cron job which repeats the command cannot spend its way past one.
    pub async fn continue_foreground(
        &self,
        request: &Request,
        actor: &Actor,
    ) -> Result<Option<wire::Backfill>> {
        let mut locked = self.project.write(&no_assets).await?;
        let Some(id) = locked
            .tx
            .open_backfill_with_request(&request_hash(FOREGROUND_SCOPE, request), None)
            .await?
        else {
            return Ok(None);
        };
        let pause = locked
            .mirror
            .scheduler
            .backfills
            .get(&id)
            .and_then(|backfill| backfill.progress.pause.as_ref());
        if pause.is_some_and(|pause| pause.kind == PauseKind::Interrupted) {
            locked.mirror.scheduler.resume(id, actor)?;
        }
        self.project.commit(locked).await?;
        self.backfill_summary(id).await.map(Some)
    }

    /// Refuses a staged plan that its databases, files or dbt project show to be unsafe. That can take seconds, so no lock
    /// is held meanwhile, and each run checks again for itself.
    async fn inspect_stage(&self, request: &Request) -> Result<()> {
        if !request.stage {
            return Ok(());
        }
        refuse_in_request(request, self.secrets())?;
        let mirror = self.project.read(&assets_involved_in(request)).await?.mirror;
        let (graph, plan) =
            (mirror.scheduler.graph().clone(), Plan::new(&mirror.scheduler.statuses, request)?);
        drop(mirror);
        crate::stage::stage_for_plan(&graph, &plan, &self.config().dir)
            .inspect(&graph.catalog, graph.now, self.secrets())
            .await
    }

    /// Plans and launches in one write, so that no status can change between the two.
    async fn launch_with_hash(
        &self,
        request: &Request,
        request_hash: String,
        actor: &Actor,
    ) -> Result<LaunchResult> {
        Box::pin(self.inspect_stage(request)).await?;
        let mut locked = self.project.write(&assets_involved_in(request)).await?;
        let launched = |backfill, warnings, refused| {
            LaunchResult::Launched(Box::new(LaunchedBackfill { backfill, warnings, refused }))
        };
        if let Some(id) = already_launched(&mut locked, request, &request_hash).await? {
            return Ok(launched(locked.tx.backfill_summary(id).await?, Vec::new(), Vec::new()));
        }
        let PreviewedPlan { mut plan, preview, usage } =
            make_plan(&mut locked, request, self.secrets()).await?;
        if request.expect.as_ref().is_some_and(|digest| digest.trim() != plan.digest) {
            return Ok(LaunchResult::Changed(Box::new(preview)));
        }
        let scheduler = &mut locked.mirror.scheduler;
        if plan.is_empty() {
            return Ok(launched(
                nothing_to_do(scheduler, plan, actor),
                preview.warnings,
                preview.refused,
            ));
        }
        for asset in plan.work.assets() {
            check_programs(&scheduler.graph().asset(asset).spec)?;
        }
        plan.request.idempotency_key = idempotency_key(request);
        let id = scheduler.launch(&plan, &usage, request_hash, actor)?;
        let backfill = scheduler.backfills[&id].summary();
        self.project.commit(locked).await?;
        Ok(launched(backfill, preview.warnings, preview.refused))
    }
}

/// The answer to a launch whose plan is empty: a backfill that has succeeded already. It is never
/// stored, and so has no id.
fn nothing_to_do(scheduler: &SchedulerState, plan: Plan, actor: &Actor) -> wire::Backfill {
    let launch_record = LaunchRecord {
        created_by: actor.name.to_string(),
        created_at: scheduler.clock,
        ..LaunchRecord::default()
    };
    let progress = BackfillProgress { settings: plan.settings, ..BackfillProgress::default() };
    progress.summary(None, BackfillState::Succeeded, &launch_record)
}

fn assets_involved_in(
    request: &Request,
) -> impl Fn(&SchedulerState) -> Result<Vec<AssetId>> + Sync {
    move |scheduler| assets_involved(&scheduler.graph().catalog, request)
}

async fn make_plan(
    locked: &mut LockedMirror,
    request: &Request,
    secrets: &Secrets,
) -> Result<PreviewedPlan> {
    refuse_in_request(request, secrets)?;
    let LockedMirror { tx, mirror, .. } = locked;
    let plan = Plan::new(&mirror.scheduler.statuses, request)?;
    let usage = tx.recent_usage(mirror.scheduler.graph(), &plan.scope.planned.assets()).await?;
    let in_flight: Vec<_> = mirror
        .scheduler
        .backfills
        .values()
        .map(|backfill| (backfill.id, backfill.unfinished()))
        .collect();
    let preview = plan.preview(&mirror.scheduler.statuses, &usage, &in_flight);
    Ok(PreviewedPlan { plan, preview, usage })
}

/// The backfill that this same request has launched before, as with a double click or a retried
/// call. That is one with the same idempotency key, or one that is still open and has the same
/// previewed plan.
async fn already_launched(
    locked: &mut LockedMirror,
    request: &Request,
    request_hash: &str,
) -> Result<Option<BackfillId>> {
    if let Some(key) = idempotency_key(request)
        && let Some((id, earlier_request_hash)) =
            locked.tx.backfill_with_idempotency_key(&key).await?
    {
        if earlier_request_hash != request_hash {
            let message = format!(
                "this Idempotency-Key launched backfill {id} with another request; use a new key for new work"
            );
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        return Ok(Some(id));
    }
    match &request.expect {
        Some(digest) => {
            locked.tx.open_backfill_with_request(request_hash, Some(digest.trim().to_owned())).await
        }
        None => Ok(None),
    }
}

/// The request's idempotency key as it is stored, which is as a hash.
fn idempotency_key(request: &Request) -> Option<String> {
    let key = request.idempotency_key.as_deref().filter(|key| !key.is_empty())?;
    Some(StableHasher::default().add(key).finish_hex(16))
}

/// Identifies what a request asks for, whichever preview it was confirmed against.
fn request_hash(scope: &str, request: &Request) -> String {
    let request = Request { expect: None, ..request.clone() };
    StableHasher::default().add(scope).add(serde_json::json!(request).to_string()).finish_hex(16)
}
