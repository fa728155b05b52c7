//! What people do to a backfill once it is launched: cancel, pause, resume and change its settings.

use infill_wire::{BackfillId, BackfillState, Error, Pause, PauseKind, Result, Settings, Tuning};

use super::{Actor, Backfill, CodeVersions, Phase, SchedulerState};
use crate::plan;

impl SchedulerState {
    /// Drops the queued work. The backfill is then cancelling until its workers have stopped the
    /// runs in flight. It does nothing to one that is cancelling or has ended.
    pub fn cancel(&mut self, id: BackfillId, by: &Actor) -> Result<()> {
        let backfill = self.backfill_mut(id)?;
        if backfill.state == BackfillState::Staged {
            return Err(Error::invalid(format!(
                "backfill {id} is staged, and has nothing left to stop; `infill discard {id}` gives it up"
            )));
        }
        if !matches!(backfill.state, BackfillState::Running | BackfillState::Paused) {
            return Ok(());
        }
        backfill.cancel_queued_work();
        backfill.set_state(BackfillState::Cancelling);
        self.log_event(by, "cancel", Some(id), "cancelled it".to_owned());
        self.end_or_pause_if_due(id);
        Ok(())
    }

    /// Starts no more runs, but lets those in flight finish. It does nothing unless the backfill is
    /// running, or would resume by itself although a person now wants it paused.
    pub fn pause(&mut self, id: BackfillId, pause: Pause, by: &Actor) -> Result<()> {
        let backfill = self.backfill_mut(id)?;
        let overrides_pause = pause.kind == PauseKind::Person && backfill.is_paused_by_an_edit();
        if backfill.state == BackfillState::Running || overrides_pause {
            backfill.set_state(BackfillState::Paused);
            backfill.progress.pause = Some(pause.clone());
            self.log_event(by, "pause", Some(id), pause.message);
        }
        Ok(())
    }

    /// Lifts a pause, and goes on with the code as it is now. It fails for a backfill that is
    /// cancelling, cancelled or failed.
    pub fn resume(&mut self, id: BackfillId, by: &Actor) -> Result<()> {
        let backfill = self.backfill_mut(id)?;
        match backfill.state {
            BackfillState::Running | BackfillState::Succeeded | BackfillState::Staged => {
                return Ok(());
            }
            BackfillState::Paused => {}
            state => {
                return Err(Error::invalid(format!(
                    "backfill {id} is {state}, not paused; `infill retry {id}` takes up what is unfinished"
                )));
            }
        }
        // A resume ends the trial only if the trial has finished. After some other pause in the middle of
        // it, the backfill must still stop for a person to see its result.
        if backfill.trial_is_over() {
            backfill.progress.in_trial = false;
        }
        self.log_event(by, "resume", Some(id), "resumed it".to_owned());
        self.reopen(id)
    }

    /// Changes the settings that `tuning` names, as `infill set` does.
    pub fn tune(&mut self, id: BackfillId, tuning: &Tuning, by: &Actor) -> Result<()> {
        let backfill = self.backfills.get_mut(&id).ok_or_else(|| unknown_backfill(id))?;
        let settings = backfill.progress.settings.tuned(tuning)?;
        super::Hours::of(&settings)?;
        if settings == backfill.progress.settings {
            return Ok(());
        }
        if settings.newest_first && !backfill.progress.settings.newest_first {
            plan::check_newest_first(&self.statuses.graph, backfill.unfinished())?;
        }
        let changed = describe_changes(&backfill.progress.settings, &settings);
        backfill.progress.settings = settings;
        if backfill.progress.pause.as_ref().is_some_and(|pause| pause.kind == PauseKind::Budget) {
            backfill.progress.pause = Some(backfill.pause_for_budget());
        }
        backfill.is_unsaved = true;
        self.log_event(by, "set", Some(id), format!("set {changed}"));
        self.end_or_pause_if_due(id);
        Ok(())
    }

    /// Sets the backfill running again, with the code as it is now and a fresh count of failures.
    pub(super) fn reopen(&mut self, id: BackfillId) -> Result<()> {
        let backfill = self.backfills.get_mut(&id).ok_or_else(|| unknown_backfill(id))?;
        for work in &mut backfill.asset_work {
            let current =
                work.asset.map(|asset| CodeVersions::of(self.statuses.graph.asset(asset)));
            if let Some(code) = current.filter(|code| *code != work.code) {
                work.code = code;
                work.is_unsaved = true;
            }
        }
        backfill.set_state(BackfillState::Running);
        backfill.progress.failures_in_a_row = 0;
        backfill.progress.ended_at = None;
        backfill.change_stage(|stage| {
            (stage.kept_until, stage.staged_at, stage.refusal) = (None, None, None)
        });
        self.end_or_pause_if_due(id);
        Ok(())
    }

    pub(super) fn backfill_mut(&mut self, id: BackfillId) -> Result<&mut Backfill> {
        self.backfills.get_mut(&id).ok_or_else(|| unknown_backfill(id))
    }
}

/// Lists the settings that differ, each as "name to value", for the audit trail.
fn describe_changes(before: &Settings, after: &Settings) -> String {
    let (before, after) = (serde_json::json!(before), serde_json::json!(after));
    let fields = after.as_object().into_iter().flatten();
    let changed = fields.filter(|(name, value)| before[name] != **value);
    changed.map(|(name, value)| format!("{name} to {value}")).collect::<Vec<_>>().join(", ")
}

/// The error for an id that no backfill has.
pub fn unknown_backfill(id: BackfillId) -> Error {
    Error::not_found(format!("there is no backfill {id}; `infill backfills` lists them"))
}

impl Backfill {
    pub(super) fn cancel_queued_work(&mut self) {
        for index in 0..self.asset_work.len() {
            self.assign(index, &self.asset_work[index].queued(), Phase::Cancelled);
        }
    }

    /// Changes the state, and clears the reason for any earlier pause.
    pub(super) fn set_state(&mut self, state: BackfillState) {
        self.state = state;
        self.progress.pause = None;
        self.is_unsaved = true;
    }
}
