//! Cancels, pauses, resumes, retries and tunes a backfill. Each of these returns as soon as it is
//! stored, and the workers act on it when they hear of the write.

use infill_core::schedule::{Actor, SchedulerState};
use infill_wire::{
    BackfillDetail, BackfillId, Error, Pause, PauseKind, Result, RetryRequest, Tuning,
};

use super::refuse_secrets::refuse_in_tuning;
use super::{Service, assets_of};
use crate::mirror::no_assets;
use crate::project::LockedMirror;

impl Service {
    pub async fn cancel(&self, id: BackfillId, actor: &Actor) -> Result<BackfillDetail> {
        self.change_backfill(id, |scheduler| scheduler.cancel(id, actor)).await
    }

    pub async fn pause(&self, id: BackfillId, actor: &Actor) -> Result<BackfillDetail> {
        let pause = Pause { kind: PauseKind::Person, message: format!("{} paused it", actor.name) };
        self.change_backfill(id, |scheduler| scheduler.pause(id, pause, actor)).await
    }

    /// Pauses a backfill because its `infill run` was interrupted. Unlike any other pause, this one
    /// is lifted by repeating the same command.
    pub async fn interrupt(&self, id: BackfillId, actor: &Actor) -> Result<BackfillDetail> {
        let pause = Pause {
            kind: PauseKind::Interrupted,
            message: "`infill run` was interrupted".to_owned(),
        };
        self.change_backfill(id, |scheduler| scheduler.pause(id, pause, actor)).await
    }

    pub async fn resume(&self, id: BackfillId, actor: &Actor) -> Result<BackfillDetail> {
        self.change_backfill(id, |scheduler| scheduler.resume(id, actor)).await
    }

    pub async fn retry(
        &self,
        id: BackfillId,
        request: &RetryRequest,
        actor: &Actor,
    ) -> Result<BackfillDetail> {
        let needs = assets_of(self.backfill_summary(id).await?);
        let mut locked = self.project.write(&needs).await?;
        if let Some(since) = request.unless_retried_since
            && locked.tx.was_retried_since(id, since).await?
        {
            return Err(Error::invalid(format!(
                "backfill {id} has been retried since you saw it, so it was not retried again; look at where it stands now"
            )));
        }
        self.change_locked_backfill(locked, id, |scheduler| scheduler.retry(id, request, actor))
            .await
    }

    /// Changes the settings of a backfill that has been launched.
    pub async fn tune(
        &self,
        id: BackfillId,
        tuning: &Tuning,
        actor: &Actor,
    ) -> Result<BackfillDetail> {
        self.change_backfill(id, |scheduler| {
            refuse_in_tuning(tuning, self.secrets())?;
            scheduler.tune(id, tuning, actor)
        })
        .await
    }

    /// Applies `change`, which uses no facts, in one write. Returns the backfill as it then is.
    async fn change_backfill(
        &self,
        id: BackfillId,
        change: impl FnOnce(&mut SchedulerState) -> Result<()>,
    ) -> Result<BackfillDetail> {
        self.change_locked_backfill(self.project.write(&no_assets).await?, id, change).await
    }

    async fn change_locked_backfill(
        &self,
        mut locked: LockedMirror,
        id: BackfillId,
        change: impl FnOnce(&mut SchedulerState) -> Result<()>,
    ) -> Result<BackfillDetail> {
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
