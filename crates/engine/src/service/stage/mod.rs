//! Reviews, publishes, undoes and discards staged backfills.

mod switch;
mod tending;

use infill_core::schedule::{Actor, Backfill, StagedPartition, describe_diff};
use infill_wire::{
    BackfillDetail, BackfillId, Diff, DiffRequest, Error, PublishRequest, Result, Role, Switch,
};

pub(super) use self::switch::give_up_switch;
use super::Service;
use super::backfills::find_backfill;
use crate::Mirror;
use crate::mirror::no_assets;
use crate::project::LockedMirror;

impl Service {
    /// How what a backfill has staged so far differs from the live data. Only an operator gets the samples.
    pub async fn diff(&self, id: BackfillId, request: &DiffRequest, role: Role) -> Result<Diff> {
        self.with_staged(id, role, |mirror, backfill, staged| {
            describe_diff(mirror.scheduler.graph(), backfill, staged, request)
        })
        .await?
    }

    /// Calls `inspect` with the mirror, a staged backfill, and the partitions that it has built.
    pub async fn with_staged<T>(
        &self,
        id: BackfillId,
        role: Role,
        inspect: impl FnOnce(&Mirror, &Backfill, &[StagedPartition]) -> T,
    ) -> Result<T> {
        let LockedMirror { mut tx, mirror, .. } = self.project.read(&no_assets).await?;
        let backfill = find_backfill(&mut tx, &mirror, id).await?;
        backfill.stage_record()?;
        let staged = tx.staged_partitions(&backfill, role == Role::Operator).await?;
        Ok(inspect(&mirror, &backfill, &staged))
    }

    /// Makes the staged data live. An error of the kind `Invalid` is a refusal, after which nothing has changed.
    pub async fn publish(
        &self,
        id: BackfillId,
        request: &PublishRequest,
        actor: &Actor,
    ) -> Result<BackfillDetail> {
        let (service, request, actor) = (self.clone(), request.clone(), actor.clone());
        to_the_end(async move { service.switch(id, Switch::Publishing, &request, &actor).await })
            .await?;
        self.backfill_detail(id).await
    }

    /// Puts back the data that a publish has replaced.
    pub async fn undo(&self, id: BackfillId, actor: &Actor) -> Result<BackfillDetail> {
        let (service, actor) = (self.clone(), actor.clone());
        to_the_end(async move {
            service.switch(id, Switch::Undoing, &PublishRequest::default(), &actor).await?;
            // The undo has succeeded, and `gc` tries this again.
            if let Err(error) = service.drop_stage_if_due(id, &actor).await {
                tracing::warn!("{error}");
            }
            Ok(())
        })
        .await?;
        self.backfill_detail(id).await
    }

    /// Gives up a staged backfill, and drops all that it has built.
    pub async fn discard(&self, id: BackfillId, actor: &Actor) -> Result<BackfillDetail> {
        let mut locked = self.project.write(&no_assets).await?;
        locked.load_backfill(id).await?;
        locked.mirror.scheduler.discard(id, actor)?;
        self.project.commit(locked).await?;
        let (service, actor) = (self.clone(), actor.clone());
        to_the_end(async move { service.drop_stage_if_due(id, &actor).await }).await?;
        self.backfill_detail(id).await
    }
}

/// Runs `work` in a task of its own, so that it goes on even if whoever asked for it has left.
async fn to_the_end<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    tokio::spawn(Box::pin(work))
        .await
        .map_err(|error| Error::system(format!("infill failed: {error}")))?
}
