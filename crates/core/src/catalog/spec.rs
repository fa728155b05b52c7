//! What `infill.toml` says, once it has been checked.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use infill_wire::{Error, Result, spelled_enum, words};
use jiff::tz::TimeZone;

use super::{
    AssetLoop, Builder, Code, CodePart, Command, Dataset, KeyMapping, Params, Scan, TimeMapping,
};
use crate::partition::{KeyAxis, MAX_PARTITIONS, PartitionSpace, TimeAxis};
use crate::time::UnixSeconds;

/// The part of the configuration that the rules go by.
#[derive(Clone, Debug)]
pub struct ProjectSpec {
    /// What people see the project called: its `name`, or else its folder's.
    pub title: String,
    pub timezone: TimeZone,
    /// The most runs at once in each pool.
    pub pools: BTreeMap<String, u32>,
    /// The assets, in dependency order.
    pub specs: Vec<Arc<AssetSpec>>,
    /// The groups of assets that depend on each other.
    pub loops: Vec<AssetLoop>,
    pub subscriptions: Vec<Subscription>,
    /// How long the data that a publish has replaced is kept.
    pub keep_undo: Duration,
}

/// Which events a webhook wants. Its address and secret are no concern of the rules.
#[derive(Clone, Debug)]
pub struct Subscription {
    /// The webhook's name.
    pub webhook: String,
    pub on: Vec<WebhookEvent>,
}

spelled_enum! {
    /// A change of a backfill's state that a webhook can be told of. `Paused` is sent only when a
    /// backfill pauses itself.
    WebhookEvent { Succeeded = "succeeded", Failed = "failed", Cancelled = "cancelled", Paused = "paused", Staged = "staged", Published = "published", Undone = "undone" }
}

impl WebhookEvent {
    /// What a webhook gets unless it asks for others. A receiver may not expect the events of staging.
    pub const DEFAULTS: [Self; 4] = [Self::Succeeded, Self::Failed, Self::Cancelled, Self::Paused];
}

/// One entry of `code_files`.
#[derive(Clone, Debug)]
pub struct CodeFile {
    pub dir: PathBuf,
    /// A file, folder or glob, relative to `dir`.
    pub pattern: String,
    /// The file and line that configure it, for messages.
    pub place: String,
}

/// All that the configuration says of one asset, with the defaults filled in.
#[derive(Clone, Debug, Default)]
pub struct AssetSpec {
    pub name: String,
    /// The earlier names whose history it takes over.
    pub was: Vec<String>,
    /// The file and line that give it its partitions, for messages.
    pub place: String,
    /// The folder of the file that declares it, where its commands run.
    pub dir: PathBuf,
    pub description: Option<String>,
    pub tags: Vec<String>,
    pub time: Option<TimeAxis>,
    /// The keys, if the configuration lists them.
    pub keys: Option<Arc<KeyAxis>>,
    /// The command that prints the keys, if the configuration does not list them.
    pub keys_from: Option<KeysFrom>,
    /// How long after its window ends a partition becomes final. It needs a time axis.
    pub final_after: Option<Duration>,
    pub depends_on: Vec<Dependency>,
    /// How it is built. A source has no builder.
    pub builder: Option<Builder>,
    pub scan: Option<Scan>,
    /// The OpenLineage output that it is.
    pub dataset: Option<Dataset>,
    /// Where its data lies. Without that it cannot be staged.
    pub writes: Option<super::Writes>,
    /// It is a source that nothing keeps track of, so its readers take it to be there.
    pub never_blocks: bool,
    /// A command that must pass for each partition that was built.
    pub check: Option<Command>,
    /// Further environment variables for its runs. The values may be templates.
    pub env: BTreeMap<String, String>,
    pub params: Params,
    /// The code version. A partition that was built with another is stale.
    pub version: String,
    pub code: Code,
    /// The settings beside its builder that count as code, such as `env`, without their secrets.
    pub code_settings: Vec<CodePart>,
    /// The files that are hashed into `version`. It is `None` if the configuration states a
    /// version.
    pub code_files: Option<Vec<CodeFile>>,
    /// The most partitions in one run, unless a request says otherwise.
    pub batch: u32,
    /// The pool that its runs count against.
    pub pool: Option<String>,
    /// The most runs of it at once, across all backfills.
    pub concurrency: Option<u32>,
    /// It has one run at a time until the current code has built a partition, so that only one run
    /// creates its table.
    pub first_run_alone: bool,
    /// How long a run may take, checks included.
    pub timeout: Option<Duration>,
    /// How long a run has between SIGTERM and SIGKILL.
    pub grace: Duration,
    /// How many further attempts follow a failure.
    pub retries: u32,
    /// The wait before the first retry, which doubles for later ones.
    pub retry_delay: Duration,
    /// Prices a run that reports no cost of its own.
    pub cost_per_hour: Option<f64>,
}

/// A command that prints an asset's keys, and what its rows hold.
#[derive(Clone, Debug)]
pub struct KeysFrom {
    pub command: Command,
    /// The name of each column: that of an axis, or `key`, `start` or `end`. It is empty if each line is
    /// just a key.
    pub columns: Vec<String>,
    /// Those of the columns that are named axes.
    pub axes: Vec<String>,
}

/// One entry of an asset's `depends_on`.
#[derive(Clone, Debug, Default)]
pub struct Dependency {
    /// The name of the asset that is read.
    pub asset: String,
    pub time: TimeMapping,
    /// Each key reads every key of the input, and not just the one with the same name.
    pub all_keys: bool,
    pub key_mapping: KeyMapping,
    /// A change to the input makes its readers stale. Either way, the input is built first.
    pub stales: bool,
    /// The file and line that configure it, for messages.
    pub place: String,
}

impl AssetSpec {
    /// Whether it has no way to be built. A source is marked or scanned, and never run.
    pub fn is_source(&self) -> bool {
        self.builder.is_none()
    }

    /// The most partitions in one run, given what a request asks for. It is always 1 for Airflow,
    /// where a DAG run builds one partition.
    pub fn batch_size(&self, asked: Option<u32>) -> u32 {
        if matches!(self.builder, Some(Builder::Airflow(_))) {
            1
        } else {
            asked.unwrap_or(self.batch)
        }
    }

    /// Refuses the asset if, with `keys`, it has more than [`MAX_PARTITIONS`] at `now`.
    pub fn check_size(&self, keys: Option<Arc<KeyAxis>>, now: UnixSeconds) -> Result<()> {
        self.check_size_of(&PartitionSpace::new(self.time.clone(), keys), now)
    }

    pub(super) fn check_size_of(&self, space: &PartitionSpace, now: UnixSeconds) -> Result<()> {
        let total = space.count_across_lanes(space.existing_steps(now));
        if total > MAX_PARTITIONS {
            return Err(Error::invalid(format!(
                "{}: {} has {} partitions, and the limit is {} per asset; start later, use a longer \
                 period or split the asset",
                self.place,
                self.name,
                words::number(total),
                words::number(MAX_PARTITIONS)
            )));
        }
        Ok(())
    }

    pub fn is_partitioned(&self) -> bool {
        self.time.is_some() || self.has_keys()
    }

    /// The names of its key axes, even if its `keys_from` has not listed any keys yet.
    pub fn named_axes(&self) -> &[String] {
        match (&self.keys, &self.keys_from) {
            (Some(keys), _) => keys.axes(),
            (None, Some(keys_from)) => &keys_from.axes,
            (None, None) => &[],
        }
    }

    /// Whether it is partitioned by key, even if its `keys_from` has not listed any yet.
    pub fn has_keys(&self) -> bool {
        self.keys.is_some() || self.keys_from.is_some()
    }
}
