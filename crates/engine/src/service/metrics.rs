//! The project's state in Prometheus' text format.

use infill_wire::{BackfillState, Result, Status};

use super::Service;
use crate::Mirror;

#[derive(Default)]
pub struct Metrics(pub String);

impl Metrics {
    /// Each sample is its labels and its value. No label needs escaping: assets' names are plain.
    pub fn add(
        &mut self,
        name: &str,
        help: &str,
        samples: impl IntoIterator<Item = (String, f64)>,
    ) {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        self.0 += &format!("# HELP infill_{name} {help}\n# TYPE infill_{name} {kind}\n");
        for (labels, value) in samples {
            let labels = if labels.is_empty() { labels } else { format!("{{{labels}}}") };
            self.0 += &format!("infill_{name}{labels} {value}\n");
        }
    }

    pub fn add_one(&mut self, name: &str, help: &str, value: f64) {
        self.add(name, help, [(String::new(), value)]);
    }
}

impl Service {
    pub async fn metrics(&self) -> Result<Metrics> {
        let mut metrics = Metrics::default();
        let version = format!("version=\"{}\"", env!("CARGO_PKG_VERSION"));
        metrics.add("build_info", "The version of this server.", [(version, 1.0)]);
        let is_valid = self.config_error().is_none();
        metrics.add_one(
            "config_valid",
            "0 while the configuration on disk has an error.",
            f64::from(is_valid),
        );

        let statuses = self.status(&[], false).await?.into_iter().flat_map(|it| {
            let counts =
                [it.counts.materialized, it.counts.stale, it.counts.failed, it.counts.missing];
            Status::ALL.iter().zip(counts).map(move |(status, count)| {
                (format!("asset=\"{}\",status=\"{status}\"", it.asset), count as f64)
            })
        });
        metrics.add("partitions", "Partitions by asset and status.", statuses);

        self.read(|Mirror { board, .. }| {
            let stages = board.backfills.values().flat_map(|it| {
                it.counts().by_stage().map(|(stage, count)| {
                    (format!("backfill=\"{}\",stage=\"{stage}\"", it.id), count as f64)
                })
            });
            metrics.add("backfill_partitions", "The partitions of each open backfill.", stages);
            let spends = board
                .backfills
                .values()
                .map(|it| (format!("backfill=\"{}\"", it.id), it.standing.spend));
            metrics.add("backfill_spend", "What each open backfill has cost so far.", spends);
            metrics.add_one("runs_running", "Runs in flight.", board.runs.len() as f64);
            metrics.add_one(
                "runs_started_total",
                "Runs started by any worker.",
                board.last_run.0 as f64,
            );
            metrics.add_one("workers", "Workers that hold a lease.", board.workers.len() as f64);
            // `infill run` has as many as its backfill may use.
            let general = board.workers.iter().filter(|it| it.only_backfill.is_none());
            metrics.add_one(
                "worker_slots",
                "The slots of workers that take any backfill.",
                general.fold(0.0, |sum, it| sum + f64::from(it.slots)),
            );
        })
        .await?;

        let (mut tx, mut states) = (self.store().read().await?, Vec::new());
        for state in BackfillState::ALL {
            states.push((format!("state=\"{state}\""), tx.count_backfills(*state).await? as f64));
        }
        metrics.add("backfills", "Backfills by state.", states);
        metrics.add_one(
            "webhook_deliveries_pending",
            "Notifications that no receiver has accepted yet.",
            tx.count_deliveries().await? as f64,
        );
        Ok(metrics)
    }
}
