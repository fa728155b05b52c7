//! Reads the ledger: the file in which `job.sh` notes each start and end. It tells a test what
//! really ran, whatever the store says.

use super::{Project, until};

impl Project {
    /// Lines such as `start a 2024-01-03` and `end a 2024-01-03`, in the order of the events.
    pub fn ledger(&self) -> Vec<String> {
        self.read("ledger").lines().map(str::to_owned).collect()
    }

    /// The first key of each run of `asset`, in the order that they started.
    pub fn started(&self, asset: &str) -> Vec<String> {
        let prefix = format!("start {asset} ");
        self.ledger()
            .iter()
            .filter_map(|line| line.strip_prefix(&prefix))
            .map(str::to_owned)
            .collect()
    }

    /// Like [`Self::started`], for runs that go at once and so may start in any order.
    pub fn started_sorted(&self, asset: &str) -> Vec<String> {
        let mut keys = self.started(asset);
        keys.sort();
        keys
    }

    /// Waits until at least `runs` runs of `asset` have started, counting those that have ended.
    #[track_caller]
    pub fn until_started(&self, asset: &str, runs: usize) {
        until(&format!("{runs} runs of {asset} have started"), || {
            self.started(asset).len() >= runs
        });
    }

    pub fn most_runs_at_once(&self) -> i32 {
        let ledger = self.ledger();
        let running = ledger.iter().scan(0, |running, line| {
            *running += if line.starts_with("start") { 1 } else { -1 };
            Some(*running)
        });
        running.max().unwrap_or(0)
    }
}
