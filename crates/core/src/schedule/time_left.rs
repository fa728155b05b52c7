//! Estimates what is left of a backfill, given the workers that there really are.

use infill_wire::{Estimate, Settings};

use super::{Backfill, Claim, SchedulerState};

impl SchedulerState {
    /// The time and cost of the partitions that have yet to start.
    pub fn estimate_pending(&self, backfill: &Backfill) -> Estimate {
        let concurrency = self.most_runs_at_once(backfill);
        let settings = Settings { concurrency, ..backfill.progress.settings.clone() };
        backfill.estimate_under(self.graph(), &settings)
    }

    /// The seconds until the backfill ends, with its runs in flight counted. Returns `None` if it has
    /// ended, or if some of what is left has no earlier run to go by.
    pub fn seconds_left(&self, backfill: &Backfill) -> Option<f64> {
        let pending = self.estimate_pending(backfill);
        if backfill.state.has_ended() || !pending.unknown.is_empty() {
            return None;
        }
        let seconds_to_go = |claim: &Claim| {
            let work = &backfill.asset_work[backfill.work_index_of(&claim.asset)?];
            let usual = work.usage_for_estimates().seconds_for(claim.partitions)?;
            Some((usual - (self.clock - claim.started_at) as f64 / 1000.0).max(0.0))
        };
        let in_flight = self.runs.values().filter(|claim| claim.backfill == backfill.id);
        let in_flight: Vec<f64> = in_flight.map(seconds_to_go).collect::<Option<_>>()?;
        let shared = in_flight.iter().sum::<f64>() / f64::from(self.most_runs_at_once(backfill));
        Some(in_flight.into_iter().fold(pending.seconds.unwrap_or(0.0) + shared, f64::max))
    }

    /// The backfill's concurrency, or the slots that other backfills leave it if those are fewer.
    /// With no worker at all it is the concurrency, since nobody knows what worker will come.
    fn most_runs_at_once(&self, backfill: &Backfill) -> u32 {
        let concurrency = backfill.progress.settings.concurrency;
        let workers = self.workers.iter().filter(|worker| worker.takes(backfill.id));
        let slots = workers.map(|worker| {
            let is_others =
                |claim: &&Claim| claim.worker == Some(worker.id) && claim.backfill != backfill.id;
            worker.slots.saturating_sub(self.runs.values().filter(is_others).count() as u32)
        });
        slots.reduce(u32::saturating_add).map_or(concurrency, |slots| slots.clamp(1, concurrency))
    }
}
