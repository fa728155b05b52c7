//! Estimates the time and cost of work from earlier runs of the same assets.

use std::collections::HashMap;

use infill_wire::{Estimate, Settings, words};
use serde::{Deserialize, Serialize};

use crate::catalog::{AssetId, Graph};

/// The time and cost that the successful runs of one asset took, added up. It is stored as JSON.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub runs: u64,
    pub partitions: u64,
    pub millis: u64,
    /// The partitions of those runs whose cost is known.
    pub costed_partitions: u64,
    /// What the `costed_partitions` cost in all.
    pub cost: f64,
}

impl Usage {
    pub fn of_run(partitions: u64, millis: u64, cost: Option<f64>) -> Self {
        let costed_partitions = cost.map_or(0, |_| partitions);
        Self { runs: 1, partitions, millis, costed_partitions, cost: cost.unwrap_or(0.0) }
    }

    pub fn add(&mut self, other: &Self) {
        self.runs += other.runs;
        self.partitions += other.partitions;
        self.millis += other.millis;
        self.costed_partitions += other.costed_partitions;
        self.cost += other.cost;
    }

    /// The expected time of this many partitions in one slot, if any has been built.
    pub fn seconds_for(&self, partitions: u64) -> Option<f64> {
        (self.partitions > 0)
            .then(|| self.millis as f64 / 1000.0 * partitions as f64 / self.partitions as f64)
    }

    /// The expected cost of this many partitions: from known costs if there are any, or else from
    /// their time at `cost_per_hour`. Returns `None` if neither is known.
    pub fn cost_for(&self, partitions: u64, cost_per_hour: Option<f64>) -> Option<f64> {
        if self.costed_partitions > 0 {
            return Some(self.cost * partitions as f64 / self.costed_partitions as f64);
        }
        Some(self.seconds_for(partitions)? / 3600.0 * cost_per_hour?)
    }
}

/// The work to be estimated for one asset, and the earlier runs to go by.
pub struct Workload {
    pub asset: AssetId,
    pub partitions: u64,
    pub runs: u64,
    pub usage: Usage,
}

/// Estimates the work, leaving out and naming the assets that have no earlier runs.
///
/// The time is that of the tightest limit: the backfill's concurrency, a pool's size, an asset's
/// concurrency or the rate. It assumes that workers have free slots.
pub fn estimate(graph: &Graph, workloads: &[Workload], settings: &Settings) -> Estimate {
    let mut estimate = Estimate::default();
    let (mut total_seconds, mut bottleneck_seconds) = (0.0, 0.0_f64);
    let mut seconds_by_pool: HashMap<&str, f64> = HashMap::new();
    let mut unpriced = Vec::new();
    for Workload { asset: id, partitions, runs, usage } in
        workloads.iter().filter(|workload| workload.partitions > 0)
    {
        let asset = graph.asset(*id);
        let Some(seconds) = usage.seconds_for(*partitions) else {
            estimate.unknown.push(asset.spec.name.clone());
            continue;
        };
        estimate.runs += usage.runs;
        total_seconds += seconds;
        // If each partition reads the one before, each key can have only one run at a time.
        let reads_previous = graph.catalog.inputs(*id).any(|edge| edge.is_chain());
        let limits = [asset.spec.concurrency, reads_previous.then(|| asset.space.lane_count())];
        let runs_at_once = limits.into_iter().flatten().map(u64::from).fold(*runs, u64::min);
        bottleneck_seconds = bottleneck_seconds.max(seconds / runs_at_once as f64);
        if let Some(pool) = &asset.spec.pool {
            let pool_seconds = seconds_by_pool.entry(pool).or_default();
            *pool_seconds += seconds;
            bottleneck_seconds = bottleneck_seconds
                .max(*pool_seconds / f64::from(graph.catalog.project.pools[pool]));
        }
        match usage.cost_for(*partitions, asset.spec.cost_per_hour) {
            Some(cost) => *estimate.cost.get_or_insert(0.0) += cost,
            None => unpriced.push(asset.spec.name.clone()),
        }
    }
    if estimate.runs > 0 {
        let runs: u64 = workloads.iter().map(|workload| workload.runs).sum();
        let seconds_at_rate =
            settings.rate.map_or(0.0, |rate| runs.saturating_sub(1) as f64 * 60.0 / rate);
        estimate.seconds = Some(
            bottleneck_seconds
                .max(seconds_at_rate)
                .max(total_seconds / f64::from(settings.concurrency)),
        );
    }
    estimate.summary = summary(&estimate, &unpriced);
    estimate
}

/// The estimate as a sentence. `unpriced` names the assets with a known time but no known cost.
fn summary(estimate: &Estimate, unpriced: &[String]) -> String {
    let list = |names: &[String]| words::shorten(&names.join(", "), 120);
    let Some(seconds) = estimate.seconds else {
        let text = if estimate.unknown.is_empty() {
            "Nothing to run"
        } else {
            "No estimate: there are no earlier runs to go by"
        };
        return text.to_owned();
    };
    let cost = estimate.cost.map(|cost| format!(" and a cost of {}", words::amount(cost)));
    let runs = words::count(estimate.runs, "earlier run");
    let mut text =
        format!("About {}{}, from {runs}", words::duration(seconds), cost.unwrap_or_default());
    if !estimate.unknown.is_empty() {
        text += &format!("; no earlier runs of {}, so not counted", list(&estimate.unknown));
    }
    if estimate.cost.is_some() && !unpriced.is_empty() {
        text += &format!("; no cost known for {}", list(unpriced));
    }
    text
}
