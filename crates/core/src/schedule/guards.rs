//! Ends a backfill that has nothing left to do, and pauses one that should not go on.

use infill_wire::{BackfillId, BackfillState, Pause, PauseKind, words};

use super::{Backfill, Board, ENGINE, Part, Worker};
use crate::catalog::{Graph, Occasion};

impl Board {
    /// Called after anything that changes a backfill's progress or settings.
    pub(super) fn review(&mut self, id: BackfillId) {
        let Some(backfill) = self.backfills.get_mut(&id).filter(|it| !it.state.has_ended()) else {
            return;
        };
        let counts = backfill.counts();
        if counts.pending + counts.running > 0 {
            // During a rolling deploy some other worker may have the configuration that this one lacks.
            let fits_another = self.workers.iter().any(|worker| worker.can_start(id));
            let graph = &self.statuses.graph;
            let pause = backfill
                .describe_misfit(graph)
                .filter(|_| !fits_another)
                .or_else(|| backfill.reason_to_pause(graph));
            return self.pause_itself(id, pause);
        }
        let (state, occasion) = if counts.succeeded + counts.skipped == counts.total {
            (BackfillState::Succeeded, Occasion::Succeeded)
        } else if counts.cancelled > 0 || backfill.state == BackfillState::Cancelling {
            (BackfillState::Cancelled, Occasion::Cancelled)
        } else {
            (BackfillState::Failed, Occasion::Failed)
        };
        backfill.set_state(state);
        backfill.standing.ended_at = Some(self.clock);
        self.log_event(ENGINE, "end", Some(id), format!("it ended {state}"));
        self.announce(id, occasion);
    }

    /// Does nothing if there is nothing left to hold back.
    pub(super) fn pause_itself(&mut self, id: BackfillId, pause: Option<(PauseKind, String)>) {
        let has_queue = self
            .backfills
            .get(&id)
            .is_some_and(|it| it.state == BackfillState::Running && it.counts().pending > 0);
        if let Some((kind, message)) = pause.filter(|_| has_queue) {
            // The backfill is there, so this cannot fail.
            self.pause(id, Pause { kind, message }, ENGINE).ok();
            self.announce(id, Occasion::Paused);
        }
    }

    /// Only a worker that takes the asset judges this: its own versions are current, whereas another's
    /// may be about to be updated.
    pub(super) fn pause_if_code_is_gone(&mut self, id: BackfillId, judge: &Worker) {
        let is_gone = |part: &&Part| {
            judge.versions.contains_key(&part.name)
                && !self.workers.iter().any(|it| it.takes(id) && it.has_code_for(part))
        };
        let pause = self.backfills[&id].parts.iter().filter(is_gone).find_map(|part| {
            let (name, planned, current) = (&part.name, &part.code.version, &self.graph().asset(part.asset?).spec.version);
            let change = match planned == current {
                true => format!("the inputs of {name}, or their code, changed"),
                false => format!("the code of {name} changed from {planned} to {current}"),
            };
            Some((PauseKind::Code, format!("{change}; resume to go on with the new code, which leaves what the old code built stale")))
        });
        self.pause_itself(id, pause);
    }
}

impl Backfill {
    /// A part with work left whose partitions this process's configuration does not have.
    pub fn misfit(&self) -> Option<&Part> {
        self.parts.iter().find(|part| part.asset.is_none() && part.counts().pending > 0)
    }

    fn describe_misfit(&self, graph: &Graph) -> Option<(PauseKind, String)> {
        let name = &self.misfit()?.name;
        let change = match graph.catalog.id_of(name).map(|asset| graph.asset(asset)) {
            None => "is no longer in the configuration",
            Some(asset) if asset.spec.is_source() => "no longer has a way to be built",
            Some(_) => "no longer has the partitions that were planned",
        };
        Some((
            PauseKind::Config,
            format!("{name} {change}; put it back and resume, or cancel and launch again"),
        ))
    }

    fn reason_to_pause(&self, graph: &Graph) -> Option<(PauseKind, String)> {
        if self.state != BackfillState::Running {
            return None;
        }
        if let Some(budget) =
            self.standing.settings.budget.filter(|budget| reaches(self.standing.spend, *budget))
        {
            let (spend, budget) = (words::amount(self.standing.spend), words::amount(budget));
            let message = format!(
                "it has spent {spend} of its budget of {budget}; raise the budget and resume"
            );
            return Some((PauseKind::Budget, message));
        }
        self.trial_is_over().then(|| (PauseKind::Trial, self.trial_summary(graph)))
    }

    pub(super) fn trial_is_over(&self) -> bool {
        let is_trying = |part: &Part| {
            part.asset.is_some_and(|it| part.trial.intersects(self.unfinished.get(it)))
        };
        self.standing.in_trial && self.misfit().is_none() && !self.parts.iter().any(is_trying)
    }

    fn trial_summary(&self, graph: &Graph) -> String {
        let counts = self.counts();
        let mut text = format!("the trial built {}", words::count(counts.succeeded, "partition"));
        if counts.failed > 0 {
            text += &format!(" and {} failed", words::number(counts.failed));
        }
        if !self.origin.untried.is_empty() {
            text += &format!(", leaving out {}", self.origin.untried.join(", "));
        }
        let (rest, estimate) = (words::number(counts.pending), self.estimate(graph).summary);
        format!("{text}. {estimate}, for the other {rest}; resume to run them")
    }
}

/// Ten costs of 0.1 add up to a hair under 1.
pub(super) fn reaches(spend: f64, budget: f64) -> bool {
    spend >= budget * (1.0 - 1e-9)
}
