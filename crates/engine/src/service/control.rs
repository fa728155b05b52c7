//! Cancels, pauses, resumes, retries and tunes a backfill. Each of these returns as soon as it is
//! stored, and the workers act on it when they hear of the write.

use infill_core::schedule::{Actor, SchedulerState};
use infill_wire::{BackfillDetail, BackfillId, Pause, PauseKind, Result, RetryRequest, Tuning};

use super::refuse_secrets::refuse_in_tuning;
use super::{Service, assets_of};
use crate::mirror::{NeededAssets, no_assets};

impl Service {
    pub async fn cancel(&self, id: BackfillId, actor: &Actor) -> Result<BackfillDetail> {
        self.change_backfill(id, &no_assets, |scheduler| scheduler.cancel(id, actor)).await
    }

    pub async fn pause(&self, id: BackfillId, actor: &Actor) -> Result<BackfillDetail> {
        let pause = Pause { kind: PauseKind::Person, message: format!("{} paused it", actor.name) };
        self.change_backfill(id, &no_assets, |scheduler| scheduler.pause(id, pause, actor)).await
    }

    /// Pauses a backfill because its `infill run` was interrupted. Unlike any other pause, this one
    /// is lifted by repeating the same command.
    pub async fn interrupt(&self, id: BackfillId, actor: &Actor) -> Result<BackfillDetail> {
        let pause = Pause {
            kind: PauseKind::Interrupted,
            message: "`infill run` was interrupted".to_owned(),
        };
        self.change_backfill(id, &no_assets, |scheduler| scheduler.pause(id, pause, actor)).await
    }

    pub async fn resume(&self, id: BackfillId, actor: &Actor) -> Result<BackfillDetail> {
        self.change_backfill(id, &no_assets, |scheduler| scheduler.resume(id, actor)).await
    }

    pub async fn retry(
        &self,
        id: BackfillId,
        request: &RetryRequest,
        actor: &Actor,
    ) -> Result<BackfillDetail> {
        let needs = assets_of(self.backfill_summary(id).await?);
        self.change_backfill(id, &needs, |scheduler| scheduler.retry(id, request, actor)).await
    }

    /// Changes the settings of a backfill that has been launched.
    pub async fn tune(
        &self,
        id: BackfillId,
        tuning: &Tuning,
        actor: &Actor,
    ) -> Result<BackfillDetail> {
        self.change_backfill(id, &no_assets, |scheduler| {
            refuse_in_tuning(tuning, self.secrets())?;
            scheduler.tune(id, tuning, actor)
        })
        .await
    }

    /// Applies `change` in one write, and returns the backfill as it then is.
    async fn change_backfill(
        &self,
        id: BackfillId,
        needs: NeededAssets<'_>,
        change: impl FnOnce(&mut SchedulerState) -> Result<()>,
    ) -> Result<BackfillDetail> {
        let mut locked = self.project.write(needs).await?;
        // The mirror holds only open backfills. An ended one is loaded too, so that it can be
        // retried, or so that the scheduler can say why the change does not apply to it.
        if !locked.mirror.scheduler.backfills.contains_key(&id) {
            let ended = locked.tx.load_backfill(locked.mirror.scheduler.graph(), id).await?;
            locked.mirror.scheduler.backfills.insert(id, ended);
        }
        change(&mut locked.mirror.scheduler)?;
        self.project.commit(locked).await?;
        self.backfill_detail(id).await
    }
}
