//! Repeats the scans that have an `every`.

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::Duration;

use infill_core::catalog::AssetSpec;
use infill_core::schedule::ENGINE;
use infill_wire::{Result, ScanRequest};
use tokio::time::Instant;

use super::Service;
use crate::FaultLog;

/// The longest time between two checks for a scan that is due.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// What is remembered of an asset's scan from one repeat to the next.
struct LastScan {
    ended_at: Instant,
    faults: FaultLog,
}

impl Service {
    /// Repeats each scan that has an `every`, for as long as it is awaited.
    pub async fn keep_scanning(&self) -> Infallible {
        let mut last_scans: HashMap<String, LastScan> = HashMap::new();
        loop {
            let config = self.config();
            let specs = &config.project.specs;
            let is_due = |spec: &AssetSpec| {
                scan_interval(spec).is_some_and(|interval| {
                    last_scans
                        .get(&spec.name)
                        .is_none_or(|last| last.ended_at.elapsed() >= interval)
                })
            };
            let due = specs.iter().filter(|spec| is_due(spec)).map(|spec| spec.name.clone());
            let results = self.scan_together(due.collect()).await;
            // One instant for all keeps the scans with the same `every` falling due together.
            let ended_at = Instant::now();
            for (name, result) in results {
                let first = LastScan { ended_at, faults: FaultLog::default() };
                let last = last_scans.entry(name).or_insert(first);
                last.faults.record(result);
                last.ended_at = ended_at;
            }
            let intervals = specs.iter().filter_map(|spec| scan_interval(spec));
            tokio::time::sleep(intervals.fold(POLL_INTERVAL, Duration::min)).await;
        }
    }

    /// Records the assets as one scan, so that the times of inputs and readers are compared. Unlike a
    /// scan that someone asks for, one that fails holds up none of the others.
    async fn scan_together(&self, assets: Vec<String>) -> Vec<(String, Result<()>)> {
        let (mut results, mut observed, mut observations) = (Vec::new(), Vec::new(), Vec::new());
        for name in assets {
            match self.observe(std::slice::from_ref(&name)).await {
                Ok((observation, _)) => {
                    observations.extend(observation);
                    observed.push(name);
                }
                Err(error) => results.push((name, Err(error))),
            }
        }
        let request = ScanRequest::default();
        let is_recorded = observations.is_empty()
            || self.record_observations(&observations, &request, ENGINE).await.is_ok();
        // The assets are in dependency order, so what is adopted is never older than its inputs.
        for (name, observation) in observed.into_iter().zip(observations.chunks(1)) {
            let result = match is_recorded {
                true => Ok(()),
                false => self.record_observations(observation, &request, ENGINE).await.map(drop),
            };
            results.push((name, result));
        }
        results
    }
}

fn scan_interval(spec: &AssetSpec) -> Option<Duration> {
    spec.scan.as_ref()?.every
}
