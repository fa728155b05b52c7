//! Estimates what is left of a backfill, given the workers that there really are.

use infill_wire::{Estimate, Settings};

use super::{Backfill, Claim, Hours, SchedulerState};
use crate::catalog::Graph;
use crate::time::UnixSeconds;

/// A run is not counted as late before it has taken this long, however quick earlier ones were.
const SHORTEST_RUN_SECONDS: f64 = 0.1;

impl SchedulerState {
    /// The time and cost of the partitions that have yet to start.
    pub fn estimate_pending(&self, backfill: &Backfill) -> Estimate {
        let concurrency = self.most_runs_at_once(backfill);
        let settings = Settings { concurrency, ..backfill.progress.settings.clone() };
        backfill.estimate_under(self.graph(), &settings)
    }

    /// The seconds until the backfill ends, with its runs in flight counted. Returns `None` if it has
    /// ended, or if some of what is left has no earlier run to go by. `pending` is its
    /// [`Self::estimate_pending`].
    pub fn seconds_left(&self, backfill: &Backfill, pending: &Estimate) -> Option<f64> {
        if backfill.state.has_ended() || !pending.unknown.is_empty() {
            return None;
        }
        let usual_and_taken = |claim: &Claim| {
            let work = &backfill.asset_work[backfill.work_index_of(&claim.asset)?];
            let usual = work.usage_for_estimates().seconds_for(claim.partitions)?;
            Some((usual.max(SHORTEST_RUN_SECONDS), (self.clock - claim.started_at) as f64 / 1000.0))
        };
        let in_flight = self.runs.values().filter(|claim| claim.backfill == backfill.id);
        let in_flight: Vec<(f64, f64)> = in_flight.map(usual_and_taken).collect::<Option<_>>()?;
        // If every run in flight is late, those to come will be as slow. A late run is taken to need
        // as long again as it is late, so that the time left grows while one hangs.
        let slowdown = in_flight
            .iter()
            .map(|(usual, taken)| taken / usual)
            .reduce(f64::min)
            .unwrap_or(1.0)
            .max(1.0);
        let to_go = in_flight.iter().map(|(usual, taken)| (usual - taken).abs());
        let shared = to_go.clone().sum::<f64>() / f64::from(self.most_runs_at_once(backfill));
        let mut seconds = pending.seconds.unwrap_or(0.0) * slowdown + shared;
        // The hours hold back only runs that have yet to start.
        if let Some(hours) = backfill.hours().filter(|_| pending.seconds.is_some()) {
            seconds = hours.seconds_for(
                seconds,
                &self.graph().catalog.project.timezone,
                self.graph().now,
            );
        }
        Some(to_go.fold(seconds, f64::max))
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

impl Backfill {
    fn hours(&self) -> Option<Hours> {
        Hours::of(&self.progress.settings).ok().flatten()
    }

    /// When its hours next let it start a run, or `None` if they do now.
    pub fn next_opening(&self, graph: &Graph) -> Option<UnixSeconds> {
        self.hours()?.next_opening(&graph.catalog.project.timezone, graph.now)
    }
}
