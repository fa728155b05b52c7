//! Ends a backfill that has nothing left to do, pauses one that should not go on, and resumes one
//! whose pause came from an edit that has been undone.

use infill_wire::{BackfillId, BackfillState, Counts, Pause, PauseKind, words};

use super::{AssetWork, Backfill, ENGINE, SchedulerState, Worker};
use crate::catalog::{Graph, WebhookEvent};

impl SchedulerState {
    /// Ends the backfill if it has no work left, or else pauses it if it should not go on. This is
    /// called after anything that changes its progress or settings.
    pub(super) fn end_or_pause_if_due(&mut self, id: BackfillId) {
        let Some(backfill) = self.backfills.get(&id).filter(|backfill| {
            !backfill.state.has_ended() && backfill.state != BackfillState::Staged
        }) else {
            return;
        };
        let counts = backfill.counts();
        if counts.pending + counts.running == 0 {
            return self.end_backfill(id, &counts);
        }
        // During a rolling deploy some other worker may have the configuration that this process
        // lacks, and then the backfill can go on there.
        let has_matching_worker = self.workers.iter().any(|worker| worker.can_start(id));
        let pause = backfill
            .pause_for_unmatched_work(self.graph())
            .filter(|_| !has_matching_worker)
            .or_else(|| backfill.pause_for_budget_or_trial(self.graph()));
        if let Some(pause) = pause {
            self.pause_automatically(id, pause);
        }
    }

    /// Gives a backfill with no work left its final state.
    fn end_backfill(&mut self, id: BackfillId, counts: &Counts) {
        let (kept_until, is_complete) =
            (self.end_of_keeping(), counts.succeeded + counts.skipped == counts.total);
        let Some(backfill) = self.backfills.get_mut(&id) else { return };
        // One that was cancelled as its last run ended must not go on to publish itself.
        if is_complete && backfill.is_staged() && backfill.state != BackfillState::Cancelling {
            return self.await_review(id);
        }
        backfill.change_stage(|stage| stage.kept_until = Some(kept_until));
        let (state, webhook_event) = if is_complete && !backfill.is_staged() {
            (BackfillState::Succeeded, WebhookEvent::Succeeded)
        } else if counts.cancelled > 0 || backfill.state == BackfillState::Cancelling {
            (BackfillState::Cancelled, WebhookEvent::Cancelled)
        } else {
            (BackfillState::Failed, WebhookEvent::Failed)
        };
        backfill.set_state(state);
        backfill.progress.ended_at = Some(self.clock);
        let verb = if state == BackfillState::Cancelled { "was " } else { "" };
        self.log_event(ENGINE, "end", Some(id), format!("it {verb}{state}"));
        self.notify_webhooks(id, webhook_event);
    }

    /// Pauses a backfill in infill's own name, and notifies webhooks. It does nothing unless the
    /// backfill is running and has queued work to hold back.
    pub(super) fn pause_automatically(&mut self, id: BackfillId, pause: Pause) {
        let has_queue = self.backfills.get(&id).is_some_and(|backfill| {
            backfill.state == BackfillState::Running && backfill.counts().pending > 0
        });
        if has_queue {
            // The backfill is there, so this cannot fail.
            self.pause(id, pause, ENGINE).ok();
            self.notify_webhooks(id, WebhookEvent::Paused);
        }
    }

    /// Pauses a backfill if no worker has the code that was planned for one of its assets.
    ///
    /// Only the assets that `this_worker` takes are judged. Its own versions are current, whereas
    /// those that another worker has published may be about to be updated.
    pub(super) fn pause_if_code_is_gone(&mut self, id: BackfillId, this_worker: &Worker) {
        let is_gone = |work: &&AssetWork| {
            work.asset
                .is_none_or(|asset| self.graph().asset(asset).lineage_version != work.code.lineage)
                && this_worker.lineage_versions.contains_key(&work.name)
                && !self.workers.iter().any(|worker| worker.takes(id) && worker.has_code_for(work))
        };
        let mut without_code = self.backfills[&id].asset_work.iter().filter(is_gone);
        if let Some(pause) = without_code.find_map(|work| pause_for_code(self.graph(), work)) {
            self.pause_automatically(id, pause);
        }
    }

    /// Resumes each backfill that an edit had paused, if the project is again as it was planned.
    pub(super) fn lift_pauses_whose_cause_is_undone(&mut self, this_worker: &Worker) {
        let has_planned_code = |id: BackfillId, work: &AssetWork| {
            let takes_asset = |worker: &&Worker| {
                worker.takes(id) && worker.lineage_versions.contains_key(&work.name)
            };
            let mut workers = self.workers.iter().filter(takes_asset).peekable();
            if takes_asset(&this_worker) {
                // What other workers have published may be about to be updated.
                this_worker.has_code_for(work)
            } else {
                workers.peek().is_none() || workers.any(|worker| worker.has_code_for(work))
            }
        };
        let is_as_planned = |backfill: &&Backfill| {
            backfill.is_paused_by_an_edit()
                && this_worker.can_start(backfill.id)
                && backfill.has_planned_code(self.graph())
                && backfill.asset_work.iter().all(|work| has_planned_code(backfill.id, work))
        };
        let ids: Vec<BackfillId> =
            self.backfills.values().filter(is_as_planned).map(|backfill| backfill.id).collect();
        for id in ids {
            self.backfills.entry(id).and_modify(|paused| paused.set_state(BackfillState::Running));
            let detail = "resumed it, since the edit that paused it was undone".to_owned();
            self.log_event(ENGINE, "resume", Some(id), detail);
        }
    }
}

/// Says how an asset's code differs from what was planned. Returns `None` for work that the
/// configuration no longer matches, which has a pause of its own.
fn pause_for_code(graph: &Graph, work: &AssetWork) -> Option<Pause> {
    let (name, planned) = (&work.name, &work.code.version);
    let current = &graph.asset(work.asset?).spec.version;
    let change = if planned == current {
        format!("the inputs of {name}, or their code, changed")
    } else {
        format!("the code of {name} changed from {planned} to {current}")
    };
    let message = format!(
        "{change}; resume to go on with the new code, which leaves what the old code built stale"
    );
    Some(Pause { kind: PauseKind::Code, message })
}

impl Backfill {
    /// Whether it paused itself because the code or the configuration no longer matched its plan.
    pub fn is_paused_by_an_edit(&self) -> bool {
        let pause = self.progress.pause.as_ref();
        pause.is_some_and(|pause| matches!(pause.kind, PauseKind::Code | PauseKind::Config))
    }

    /// Whether this process has the partitions and the code that the backfill was planned with.
    pub fn has_planned_code(&self, graph: &Graph) -> bool {
        let is_current = |work: &AssetWork| {
            work.asset.is_none_or(|asset| graph.asset(asset).lineage_version == work.code.lineage)
        };
        self.unmatched_work().is_none() && self.asset_work.iter().all(is_current)
    }
    /// The first asset with queued work that this process's configuration no longer matches.
    pub fn unmatched_work(&self) -> Option<&AssetWork> {
        if self.work_index_by_asset.len() == self.asset_work.len() {
            return None;
        }
        self.asset_work.iter().find(|work| work.asset.is_none() && work.counts().pending > 0)
    }

    fn pause_for_unmatched_work(&self, graph: &Graph) -> Option<Pause> {
        let name = &self.unmatched_work()?.name;
        let change = match graph.catalog.id_of(name).map(|asset| graph.asset(asset)) {
            None => "is no longer in the configuration",
            Some(asset) if asset.spec.is_source() => "no longer has a way to be built",
            Some(_) => "no longer has the partitions that were planned",
        };
        let message = format!("{name} {change}; put it back, or cancel and launch again");
        Some(Pause { kind: PauseKind::Config, message })
    }

    fn pause_for_budget_or_trial(&self, graph: &Graph) -> Option<Pause> {
        if self.state != BackfillState::Running {
            return None;
        }
        if self.progress.settings.is_spent_by(self.progress.spend) {
            return Some(self.pause_for_budget());
        }
        self.trial_is_over()
            .then(|| Pause { kind: PauseKind::Trial, message: self.trial_summary(graph) })
    }

    /// The pause of a backfill that has reached its budget, worded for the budget as it is now.
    pub(super) fn pause_for_budget(&self) -> Pause {
        let (settings, spend) = (&self.progress.settings, self.progress.spend);
        let message = match settings.budget.filter(|_| settings.is_spent_by(spend)) {
            Some(budget) => format!(
                "it has spent {} of its budget of {}; raise the budget and resume",
                words::amount(spend),
                words::amount(budget)
            ),
            None => "it reached a budget that has since been raised; resume to go on".to_owned(),
        };
        Pause { kind: PauseKind::Budget, message }
    }

    /// Whether it is in a trial with nothing left to do. With unmatched work this process cannot
    /// tell, and so says no.
    pub(super) fn trial_is_over(&self) -> bool {
        let has_trial_work_left = |work: &AssetWork| {
            work.asset.is_some_and(|asset| work.trial.intersects(self.unfinished.get(asset)))
        };
        self.progress.in_trial
            && self.unmatched_work().is_none()
            && !self.asset_work.iter().any(has_trial_work_left)
    }

    fn trial_summary(&self, graph: &Graph) -> String {
        let counts = self.counts();
        let mut text = format!("the trial built {}", words::count(counts.succeeded, "partition"));
        if counts.failed > 0 {
            text += &format!(" and {} failed", words::number(counts.failed));
        }
        if !self.launch_record.left_out_of_trial.is_empty() {
            text += &format!(", leaving out {}", self.launch_record.left_out_of_trial.join(", "));
        }
        let rest = words::number(counts.pending);
        let estimate = self.estimate_under(graph, &self.progress.settings).summary;
        format!("{text}. {estimate}, for the other {rest}; resume to run them")
    }
}
