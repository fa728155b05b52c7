//! Cancel, pause, resume, retry and tune. Each returns as soon as it is stored.

use infill_core::schedule::{Actor, Board};
use infill_wire::{BackfillDetail, BackfillId, Pause, PauseKind, Result, RetryRequest, Tuning};

use super::{Service, assets_of, no_assets};
use crate::Needs;

impl Service {
    pub async fn cancel(&self, id: BackfillId, by: &Actor) -> Result<BackfillDetail> {
        self.control(id, &no_assets, |board| board.cancel(id, by)).await
    }

    pub async fn pause(&self, id: BackfillId, by: &Actor) -> Result<BackfillDetail> {
        let pause = Pause { kind: PauseKind::Person, message: format!("{} paused it", by.name) };
        self.control(id, &no_assets, |board| board.pause(id, pause, by)).await
    }

    /// The pause that repeating the same `infill run` lifts.
    pub async fn interrupt(&self, id: BackfillId, by: &Actor) -> Result<BackfillDetail> {
        let pause = Pause {
            kind: PauseKind::Interrupted,
            message: "`infill run` was interrupted".to_owned(),
        };
        self.control(id, &no_assets, |board| board.pause(id, pause, by)).await
    }

    pub async fn resume(&self, id: BackfillId, by: &Actor) -> Result<BackfillDetail> {
        self.control(id, &no_assets, |board| board.resume(id, by)).await
    }

    pub async fn retry(
        &self,
        id: BackfillId,
        request: &RetryRequest,
        by: &Actor,
    ) -> Result<BackfillDetail> {
        let needs = assets_of(self.summary(id).await?);
        self.control(id, &needs, |board| board.retry(id, request, by)).await
    }

    pub async fn tune(
        &self,
        id: BackfillId,
        tuning: &Tuning,
        by: &Actor,
    ) -> Result<BackfillDetail> {
        self.control(id, &no_assets, |board| {
            super::secrets::refuse_in_tuning(tuning, self.secrets())?;
            board.tune(id, tuning, by)
        })
        .await
    }

    async fn control(
        &self,
        id: BackfillId,
        needs: Needs<'_>,
        change: impl FnOnce(&mut Board) -> Result<()>,
    ) -> Result<BackfillDetail> {
        let mut session = self.project.write(needs).await?;
        if !session.mirror.board.backfills.contains_key(&id) {
            let ended = session.tx.backfill(session.mirror.board.graph(), id).await?;
            session.mirror.board.backfills.insert(id, ended);
        }
        change(&mut session.mirror.board)?;
        self.project.commit(session).await?;
        self.backfill(id).await
    }
}
