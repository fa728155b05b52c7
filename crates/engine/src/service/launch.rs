//! Preview and launch, which share one planner.

use std::collections::HashMap;

use infill_config::Secrets;
use infill_connectors::check_programs;
use infill_core::catalog::AssetId;
use infill_core::plan::{Plan, Usage, assets_involved};
use infill_core::schedule::{Actor, Board, Origin, Standing};
use infill_core::text::Fingerprint;
use infill_wire as wire;
use infill_wire::{
    BackfillId, BackfillState, Error, ErrorKind, Launch, Launched, PauseKind, Preview, Request,
    Result,
};

use super::Service;
use crate::Session;

impl Service {
    pub async fn preview(&self, request: &Request) -> Result<Preview> {
        let mut session = self.project.read(&involved_in(request)).await?;
        Ok(plan(&mut session, request, self.secrets()).await?.1)
    }

    pub async fn launch(&self, request: &Request, by: &Actor) -> Result<Launch> {
        self.launch_as(request, request_hash("launch", request), by).await
    }

    /// Like [`Service::launch`], for a backfill that [`Service::continue_attended`] can find again.
    pub async fn launch_attended(&self, request: &Request, by: &Actor) -> Result<Launch> {
        self.launch_as(request, request_hash("run", request), by).await
    }

    /// The open backfill of the same request, resumed if a signal paused it. A pause by a guard or
    /// a person stands, so that cron repeating a command cannot spend its way past one.
    pub async fn continue_attended(
        &self,
        request: &Request,
        by: &Actor,
    ) -> Result<Option<wire::Backfill>> {
        let mut session = self.project.write(&super::no_assets).await?;
        let Some(id) = session.tx.open_backfill_of(&request_hash("run", request), None).await?
        else {
            return Ok(None);
        };
        let pause =
            session.mirror.board.backfills.get(&id).and_then(|it| it.standing.pause.as_ref());
        if pause.is_some_and(|pause| pause.kind == PauseKind::Interrupted) {
            session.mirror.board.resume(id, by)?;
        }
        self.project.commit(session).await?;
        self.summary(id).await.map(Some)
    }

    async fn launch_as(
        &self,
        request: &Request,
        request_hash: String,
        by: &Actor,
    ) -> Result<Launch> {
        let mut session = self.project.write(&involved_in(request)).await?;
        let launched =
            |backfill, warnings| Launch::Launched(Box::new(Launched { backfill, warnings }));
        if let Some(id) = already_launched(&mut session, request, &request_hash).await? {
            return Ok(launched(session.tx.backfill_summary(id).await?, Vec::new()));
        }
        let (mut plan, preview, usage) = plan(&mut session, request, self.secrets()).await?;
        if request.expect.as_ref().is_some_and(|digest| digest.trim() != plan.digest) {
            return Ok(Launch::Changed(Box::new(preview)));
        }
        let board = &mut session.mirror.board;
        if plan.is_empty() {
            let origin = Origin {
                created_by: by.name.to_string(),
                created_at: board.clock,
                ..Origin::default()
            };
            let standing = Standing { settings: plan.settings, ..Standing::default() };
            return Ok(launched(
                standing.summary(None, BackfillState::Succeeded, &origin),
                preview.warnings,
            ));
        }
        plan.work
            .assets()
            .into_iter()
            .try_for_each(|asset| check_programs(&board.graph().asset(asset).spec))?;
        plan.request.idempotency_key = idempotency_key(request);
        let id = board.launch(&plan, &usage, request_hash, by)?;
        let backfill = board.backfills[&id].summary();
        self.project.commit(session).await?;
        Ok(launched(backfill, preview.warnings))
    }
}

fn involved_in(request: &Request) -> impl Fn(&Board) -> Result<Vec<AssetId>> + Sync {
    move |board| assets_involved(&board.graph().catalog, request)
}

async fn plan(
    session: &mut Session,
    request: &Request,
    secrets: &Secrets,
) -> Result<(Plan, Preview, HashMap<AssetId, Usage>)> {
    super::secrets::refuse_in_request(request, secrets)?;
    let Session { tx, mirror, .. } = session;
    let plan = Plan::new(&mirror.board.statuses, request)?;
    let usage = tx.recent_usage(mirror.board.graph(), &plan.scope.planned.assets()).await?;
    let in_flight: Vec<_> =
        mirror.board.backfills.values().map(|it| (it.id, it.unfinished())).collect();
    let preview = plan.preview(&mirror.board.statuses, &usage, &in_flight);
    Ok((plan, preview, usage))
}

/// The second of a double click: the same key, or the same previewed plan while it is still open.
async fn already_launched(
    session: &mut Session,
    request: &Request,
    request_hash: &str,
) -> Result<Option<BackfillId>> {
    if let Some(key) = idempotency_key(request)
        && let Some((id, its_request)) = session.tx.backfill_with_idempotency_key(&key).await?
    {
        if its_request != request_hash {
            let message = format!(
                "this Idempotency-Key launched backfill {id} with another request; use a new key for new work"
            );
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        return Ok(Some(id));
    }
    match &request.expect {
        Some(digest) => {
            session.tx.open_backfill_of(request_hash, Some(digest.trim().to_owned())).await
        }
        None => Ok(None),
    }
}

fn idempotency_key(request: &Request) -> Option<String> {
    let key = request.idempotency_key.as_deref().filter(|key| !key.is_empty())?;
    Some(Fingerprint::default().add(key).hex(16))
}

fn request_hash(scope: &str, request: &Request) -> String {
    let request = Request { expect: None, ..request.clone() };
    Fingerprint::default().add(scope).add(serde_json::json!(request).to_string()).hex(16)
}
