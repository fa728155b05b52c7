//! Cancels, pauses, resumes, retries and tunes a backfill. Each of these returns as soon as it is
//! stored, and the workers act on it when they hear of the write.

use infill_core::catalog::AssetSets;
use infill_core::schedule::{Actor, SchedulerState};
use infill_wire::{
    BackfillDetail, BackfillId, Error, Pause, PauseKind, Result, RetryRequest, Tuning,
};

use super::refuse_secrets::refuse_in_tuning;
use super::{Service, assets_of};
use crate::mirror::no_assets;
use crate::project::LockedMirror;

impl LockedMirror {
    /// The mirror holds only open backfills. This loads one that has ended for the present write, so that it can be
    /// retried or undone, or so that the scheduler can say why a change does not apply to it.
    pub(super) async fn load_backfill(&mut self, id: BackfillId) -> Result<()> {
        if !self.mirror.scheduler.backfills.contains_key(&id) {
            let ended = self.tx.load_backfill(self.mirror.scheduler.graph(), id).await?;
            self.mirror.scheduler.backfills.insert(id, ended);
        }
        Ok(())
    }
}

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
        locked.load_backfill(id).await?;
        let (scheduler, mut outdated) = (&locked.mirror.scheduler, AssetSets::default());
        if scheduler.backfills[&id].is_staged() {
            let staged = locked.tx.staged_partitions(&scheduler.backfills[&id], false).await?;
            outdated = scheduler.outdated_in_stage(&scheduler.backfills[&id], &staged).all();
        }
        self.change_locked_backfill(locked, id, |scheduler| {
            scheduler.retry_with_outdated(id, request, &outdated, actor)
        })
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
        locked.load_backfill(id).await?;
        change(&mut locked.mirror.scheduler)?;
        self.project.commit(locked).await?;
        self.backfill_detail(id).await
    }
}
