//! Charges a backfill for a run that has ended, and keeps what the run took for later estimates.

use infill_wire::{Pause, PauseKind, RunState};

use crate::plan::Usage;
use crate::schedule::{Claim, RunEnding, RunReport, SchedulerState};

impl SchedulerState {
    /// Adds the run's cost to the backfill's spend. A run that reported none is priced by its time,
    /// and that price goes into `report`. Under a budget, a run whose cost cannot be told pauses
    /// the backfill.
    pub(super) fn record_spend(
        &mut self,
        claim: &Claim,
        work_index: usize,
        report: &mut RunReport,
    ) {
        let Some(backfill) = self.backfills.get_mut(&claim.backfill) else { return };
        let work = &mut backfill.asset_work[work_index];
        let cost_per_hour =
            work.asset.and_then(|asset| self.statuses.graph.asset(asset).spec.cost_per_hour);
        if report.ending == RunEnding::Exited {
            report.cost =
                report.cost.or(cost_per_hour.map(|rate| rate * report.millis as f64 / 3_600_000.0));
        }
        let state = report.state();
        let has_budget = backfill.progress.settings.budget.is_some();
        // A run that dies has no chance to report, yet it may have cost as much as any other. So
        // under a budget it is charged the estimate.
        let ended_early = state != RunState::Succeeded && report.ending.may_have_touched_data();
        let charge = match report.cost {
            None if has_budget && ended_early => {
                work.usage_for_estimates().cost_for(claim.partitions, cost_per_hour)
            }
            cost => cost,
        };
        backfill.progress.spend += charge.unwrap_or(0.0);
        if state == RunState::Succeeded {
            work.usage.add(&Usage::of_run(claim.partitions, report.millis, report.cost));
            work.is_unsaved = true;
        }
        if has_budget && charge.is_none() && matches!(state, RunState::Succeeded | RunState::Failed)
        {
            let message = format!(
                "run {} of {} ended with no cost known, so the budget cannot be kept; report a `cost`, \
                 set `cost_per_hour` or remove the budget, and resume",
                claim.id, claim.asset
            );
            self.pause_automatically(
                claim.backfill,
                Pause { kind: PauseKind::UnknownCost, message },
            );
        }
    }
}
