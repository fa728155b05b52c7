//! The project's state as metrics, in Prometheus' text format.

use infill_core::schedule::SchedulerState;
use infill_wire::{AssetStatus, BackfillState, Result, Status};

use super::Service;

/// The text of a response to a scrape, to which a server can add metrics of its own.
#[derive(Default)]
pub struct Metrics(pub String);

impl Metrics {
    /// Adds the metric `infill_{name}`, which is a counter if its name ends in `_total` and
    /// otherwise a gauge. Each sample is its labels, as in `asset="orders"`, and its value. Labels
    /// are not escaped, since an asset's name has no character that would need it.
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

    /// Adds a metric that has a single sample and no labels.
    pub fn add_unlabelled(&mut self, name: &str, help: &str, value: f64) {
        self.add(name, help, [(String::new(), value)]);
    }
}

impl Service {
    pub async fn metrics(&self) -> Result<Metrics> {
        let mut metrics = Metrics::default();
        let version = format!("version=\"{}\"", env!("CARGO_PKG_VERSION"));
        metrics.add("build_info", "The version of this server.", [(version, 1.0)]);
        let is_valid = self.config_error().is_none();
        metrics.add_unlabelled(
            "config_valid",
            "0 while the configuration on disk has an error.",
            f64::from(is_valid),
        );

        add_partition_metrics(&mut metrics, self.asset_statuses(&[], false).await?);
        self.with_mirror(|mirror| {
            add_open_backfill_metrics(&mut metrics, &mirror.scheduler);
            add_worker_metrics(&mut metrics, &mirror.scheduler);
        })
        .await?;
        self.add_stored_counts(&mut metrics).await?;
        Ok(metrics)
    }

    /// Adds the counts of what the mirror does not hold, such as backfills that have ended.
    async fn add_stored_counts(&self, metrics: &mut Metrics) -> Result<()> {
        let mut tx = self.store().read().await?;
        let mut states = Vec::new();
        for state in BackfillState::ALL {
            states.push((format!("state=\"{state}\""), tx.count_backfills(*state).await? as f64));
        }
        metrics.add("backfills", "Backfills by state.", states);
        metrics.add_unlabelled(
            "webhook_deliveries_pending",
            "Notifications that no receiver has accepted yet.",
            tx.count_deliveries().await? as f64,
        );
        Ok(())
    }
}

fn add_partition_metrics(metrics: &mut Metrics, assets: Vec<AssetStatus>) {
    let samples = assets.into_iter().flat_map(|AssetStatus { asset, counts, .. }| {
        // These are in the order of `Status::ALL`.
        let counts = [counts.materialized, counts.stale, counts.failed, counts.missing];
        Status::ALL.iter().zip(counts).map(move |(status, count)| {
            (format!("asset=\"{asset}\",status=\"{status}\""), count as f64)
        })
    });
    metrics.add("partitions", "Partitions by asset and status.", samples);
}

fn add_open_backfill_metrics(metrics: &mut Metrics, scheduler: &SchedulerState) {
    let phases = scheduler.backfills.values().flat_map(|backfill| {
        backfill.counts().by_phase().map(|(phase, count)| {
            (format!("backfill=\"{}\",stage=\"{phase}\"", backfill.id), count as f64)
        })
    });
    metrics.add("backfill_partitions", "The partitions of each open backfill.", phases);
    let spends = scheduler
        .backfills
        .values()
        .map(|backfill| (format!("backfill=\"{}\"", backfill.id), backfill.progress.spend));
    metrics.add("backfill_spend", "What each open backfill has cost so far.", spends);
}

fn add_worker_metrics(metrics: &mut Metrics, scheduler: &SchedulerState) {
    metrics.add_unlabelled("runs_running", "Runs in flight.", scheduler.runs.len() as f64);
    metrics.add_unlabelled(
        "runs_started_total",
        "Runs started by any worker.",
        scheduler.last_run.0 as f64,
    );
    metrics.add_unlabelled("workers", "Workers that hold a lease.", scheduler.workers.len() as f64);
    // The worker of an `infill run` is left out. It has as many slots as its one backfill may use,
    // which says nothing of the project's capacity.
    let general_workers = scheduler.workers.iter().filter(|worker| worker.only_backfill.is_none());
    metrics.add_unlabelled(
        "worker_slots",
        "The slots of workers that take any backfill.",
        general_workers.fold(0.0, |sum, worker| sum + f64::from(worker.slots)),
    );
}
