//! What `infill.toml` says, once it has been checked.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use infill_wire::{Error, Result, spelled_enum, words};
use jiff::tz::TimeZone;

use super::{Builder, Command, Loop, Params, Scan};
use crate::partition::{KeyAxis, MAX_PARTITIONS, TimeAxis};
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
    pub loops: Vec<Loop>,
    pub subscriptions: Vec<Subscription>,
}

/// Which events a webhook wants. Its address and secret are no concern of the rules.
#[derive(Clone, Debug)]
pub struct Subscription {
    pub webhook: String,
    pub on: Vec<Occasion>,
}

spelled_enum! {
    /// What a webhook is told of. `Paused` is only a backfill that paused itself.
    Occasion { Succeeded = "succeeded", Failed = "failed", Cancelled = "cancelled", Paused = "paused" }
}

/// One entry of `code_files`.
#[derive(Clone, Debug)]
pub struct CodeFile {
    pub dir: PathBuf,
    pub pattern: String,
    pub place: String,
}

#[derive(Clone, Debug, Default)]
pub struct AssetSpec {
    pub name: String,
    /// The folder of the file that declares it, where its commands run.
    pub dir: PathBuf,
    pub description: Option<String>,
    pub tags: Vec<String>,
    pub time: Option<TimeAxis>,
    pub keys: Option<Arc<KeyAxis>>,
    pub keys_from: Option<Command>,
    pub depends_on: Vec<Dependency>,
    pub builder: Option<Builder>,
    pub scan: Option<Scan>,
    /// A source that nothing keeps track of, and that is taken to be there.
    pub never_blocks: bool,
    pub check: Option<Command>,
    pub env: BTreeMap<String, String>,
    pub params: Params,
    pub version: String,
    /// What the version is a hash of, unless it is stated.
    pub code_files: Option<Vec<CodeFile>>,
    pub batch: u32,
    pub pool: Option<String>,
    pub concurrency: Option<u32>,
    pub first_run_alone: bool,
    pub timeout: Option<Duration>,
    pub grace: Duration,
    pub retries: u32,
    pub retry_delay: Duration,
    pub cost_per_hour: Option<f64>,
}

#[derive(Clone, Debug)]
pub struct Dependency {
    pub asset: String,
    pub offsets: Offsets,
    pub all_keys: bool,
    pub stales: bool,
    /// Its file and line.
    pub place: String,
}

/// The first and last of a reader's own partitions, counted from the one being built, whose windows it
/// reads of an input. `[-6, 0]` is the last seven, and the default is the partition's own window.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Offsets {
    pub first: i64,
    pub last: i64,
}

impl AssetSpec {
    /// A source is marked, never run.
    pub fn is_source(&self) -> bool {
        self.builder.is_none()
    }

    /// The most partitions in one run, given what a request asks for.
    pub fn batch_size(&self, asked: Option<u32>) -> u32 {
        if matches!(self.builder, Some(Builder::Airflow(_))) {
            1
        } else {
            asked.unwrap_or(self.batch)
        }
    }

    pub fn is_partitioned(&self) -> bool {
        self.time.is_some() || self.keys.is_some() || self.keys_from.is_some()
    }
}

pub fn check_size(time: Option<&TimeAxis>, keys: usize, now: UnixSeconds) -> Result<()> {
    let total = time.map_or(1, |time| u64::from(time.len(now))) * keys as u64;
    if total > MAX_PARTITIONS {
        return Err(Error::invalid(format!(
            "that makes {} partitions, and the limit is {} per asset; start later, use a longer \
             period or split the asset",
            words::number(total),
            words::number(MAX_PARTITIONS)
        )));
    }
    Ok(())
}
