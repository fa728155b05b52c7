//! Repeats the scans that have an `every`.

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::Duration;

use infill_core::catalog::AssetSpec;
use infill_core::schedule::ENGINE;
use infill_wire::{Error, Result, ScanRequest};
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

    /// Scans the assets as one, and returns the result of each. One that fails holds up no other.
    async fn scan_together(&self, assets: Vec<String>) -> Vec<(String, Result<()>)> {
        if assets.is_empty() {
            return Vec::new();
        }
        let names: Vec<&str> = assets.iter().map(String::as_str).collect();
        let request = ScanRequest { keep_going: true, ..ScanRequest::default() };
        let scanned = self.scan_named(&names, &request, ENGINE).await;
        let result_of = |name: &String| {
            let failures = &scanned.as_ref().map_err(Error::clone)?.failures;
            let failure = failures.iter().find(|failure| failure.asset == *name);
            failure.map_or(Ok(()), |failure| Err(Error::system(failure.error.clone())))
        };
        assets.iter().map(|name| (name.clone(), result_of(name))).collect()
    }
}

fn scan_interval(spec: &AssetSpec) -> Option<Duration> {
    spec.scan.as_ref()?.every
}
