//! Time and cost, from earlier runs.

use std::collections::HashMap;

use infill_wire::{Estimate, Settings, words};
use serde::{Deserialize, Serialize};

use crate::catalog::{AssetId, Graph};

/// Sums over the successful runs of one asset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub runs: u64,
    pub partitions: u64,
    pub millis: u64,
    /// The partitions of those runs whose cost is known, and that cost.
    pub costed_partitions: u64,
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

    fn seconds_for(&self, partitions: u64) -> Option<f64> {
        (self.partitions > 0)
            .then(|| self.millis as f64 / 1000.0 * partitions as f64 / self.partitions as f64)
    }

    pub fn cost_for(&self, partitions: u64, cost_per_hour: Option<f64>) -> Option<f64> {
        if self.costed_partitions > 0 {
            return Some(self.cost * partitions as f64 / self.costed_partitions as f64);
        }
        Some(self.seconds_for(partitions)? / 3600.0 * cost_per_hour?)
    }
}

/// The work on one asset.
pub struct Load {
    pub asset: AssetId,
    pub partitions: u64,
    pub runs: u64,
    pub usage: Usage,
}

/// The time is that of the tightest limit: the backfill's, a pool's, an asset's or the rate.
pub fn estimate(graph: &Graph, loads: &[Load], settings: &Settings) -> Estimate {
    let mut estimate = Estimate::default();
    let (mut total, mut slowest) = (0.0, 0.0_f64);
    let mut by_pool: HashMap<&str, f64> = HashMap::new();
    let mut unpriced = Vec::new();
    for Load { asset: id, partitions, runs, usage } in
        loads.iter().filter(|load| load.partitions > 0)
    {
        let asset = graph.asset(*id);
        let Some(seconds) = usage.seconds_for(*partitions) else {
            estimate.unknown.push(asset.spec.name.clone());
            continue;
        };
        estimate.runs += usage.runs;
        total += seconds;
        let is_chain =
            graph.catalog.inputs(*id).any(|edge| edge.upstream == *id && edge.offsets.last == -1);
        let widths = [asset.spec.concurrency, is_chain.then(|| asset.space.lanes())];
        let width = widths.into_iter().flatten().map(u64::from).fold(*runs, u64::min);
        slowest = slowest.max(seconds / width as f64);
        if let Some(pool) = &asset.spec.pool {
            let busy = by_pool.entry(pool).or_default();
            *busy += seconds;
            slowest = slowest.max(*busy / f64::from(graph.catalog.project.pools[pool]));
        }
        match usage.cost_for(*partitions, asset.spec.cost_per_hour) {
            Some(cost) => *estimate.cost.get_or_insert(0.0) += cost,
            None => unpriced.push(asset.spec.name.clone()),
        }
    }
    if estimate.runs > 0 {
        let runs: u64 = loads.iter().map(|load| load.runs).sum();
        let paced = settings.rate.map_or(0.0, |rate| runs.saturating_sub(1) as f64 * 60.0 / rate);
        estimate.seconds = Some(slowest.max(paced).max(total / f64::from(settings.concurrency)));
    }
    estimate.summary = summary(&estimate, &unpriced);
    estimate
}

fn summary(estimate: &Estimate, unpriced: &[String]) -> String {
    let list = |names: &[String]| words::shorten(&names.join(", "), 120);
    let Some(seconds) = estimate.seconds else {
        return match estimate.unknown.is_empty() {
            true => "Nothing to run".to_owned(),
            false => "No estimate: there are no earlier runs to go by".to_owned(),
        };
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
