//! The options that describe a backfill. The doc comments on them are the text of `--help`.

use clap::Args;
use infill_core::partition::selection::EMPTY_KEY;
use infill_wire::{Request, Status, Tuning, asset_patterns};

/// The option that every command has which takes assets.
#[derive(Args)]
pub struct ExcludeArgs {
    /// Leave out these assets, with commas between
    #[arg(long, value_name = "ASSETS")]
    pub exclude: Vec<String>,
}

impl ExcludeArgs {
    /// The patterns that choose `assets` without the excluded ones.
    pub fn taken_from(&self, assets: &[String]) -> Vec<String> {
        asset_patterns(assets, &self.exclude)
    }
}

#[derive(Args)]
pub struct PlanArgs {
    /// Names, globs or tag:NAME; +name adds --upstream, and name+ adds --downstream
    assets: Vec<String>,
    #[command(flatten)]
    excluded: ExcludeArgs,
    /// A selection, such as 2013-03, A..B, 'last 7d' or '|EWR' [default: all]
    #[arg(short, long, value_name = "SEL", value_parser = selection)]
    partitions: Vec<String>,
    /// Which of the selected partitions to build [default: missing,failed,stale]
    #[arg(long, value_delimiter = ',', value_name = "STATUSES")]
    only: Option<Vec<Status>>,
    /// Build the selected partitions even if they are materialized
    #[arg(long, conflicts_with = "only")]
    all: bool,
    /// Also build the inputs that are not materialized
    #[arg(long)]
    upstream: bool,
    /// Also rebuild all that depends on them
    #[arg(long)]
    downstream: bool,
    /// Build even on missing, failed or stale inputs
    #[arg(long)]
    ignore_upstream: bool,
    /// Do not count these builds as a change to what depends on them
    #[arg(long)]
    keep_downstream: bool,
    /// Rebuild dbt's ordinary incremental models from scratch
    #[arg(long)]
    full_refresh: bool,
    /// Include final partitions, which are otherwise left out
    #[arg(long)]
    reopen: bool,
    /// Build aside, so that you can review what changes before you publish it
    #[arg(long)]
    stage: bool,
    /// With --stage, publish as soon as all of it has succeeded
    #[arg(long, requires = "stage")]
    publish: bool,
    /// The most partitions in one run [default: each asset's `batch`]
    #[arg(long, value_name = "N")]
    batch: Option<u32>,
    /// Do N runs of each asset, then pause and show an estimate for the rest
    #[arg(long, value_name = "N")]
    trial: Option<u32>,
    /// Set a parameter
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = parameter)]
    params: Vec<(String, String)>,
    #[command(flatten)]
    pub tuning: TuningArgs,
    /// Refuse unless the plan still has this digest
    #[arg(long, value_name = "DIGEST")]
    expect: Option<String>,
    /// Do not ask before a large or costly backfill
    #[arg(short, long)]
    pub yes: bool,
}

#[derive(Args)]
pub struct TuningArgs {
    /// Runs at once [default: 4]
    #[arg(long, value_name = "N")]
    concurrency: Option<u32>,
    /// Start with the latest partitions
    #[arg(long, conflicts_with = "oldest_first")]
    newest_first: bool,
    /// Start with the earliest partitions, as is the default
    #[arg(long)]
    oldest_first: bool,
    /// A higher one takes free slots first [default: 0]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    priority: Option<i32>,
    /// The most runs started in a time, such as 30/min; or none
    #[arg(long, value_name = "N/min")]
    rate: Option<String>,
    /// Pause after this many failed runs in a row; 0 for never [default: 25]
    #[arg(long, value_name = "N")]
    max_failures: Option<u32>,
    /// Pause at this spend; or none
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    budget: Option<String>,
    /// Start runs only then, in the project's zone: 22:00-06:00, 'sat,sun; 22:00-06:00' or none
    #[arg(long, value_name = "HOURS")]
    hours: Option<String>,
    /// A name to know it by
    #[arg(long, value_name = "TEXT")]
    name: Option<String>,
}

impl PlanArgs {
    /// The arguments that cannot change after a launch, and that `run --backfill` therefore refuses.
    pub const FIXED_AT_LAUNCH: [&str; 17] = [
        "assets",
        "exclude",
        "partitions",
        "only",
        "all",
        "upstream",
        "downstream",
        "ignore_upstream",
        "keep_downstream",
        "full_refresh",
        "reopen",
        "stage",
        "publish",
        "batch",
        "trial",
        "params",
        "expect",
    ];

    pub fn request(&self) -> Request {
        Request {
            assets: self.assets.clone(),
            exclude: self.excluded.exclude.clone(),
            partitions: self.partitions.join(","),
            only: self.only.clone(),
            all: self.all,
            upstream: self.upstream,
            downstream: self.downstream,
            ignore_upstream: self.ignore_upstream,
            keep_downstream: self.keep_downstream,
            full_refresh: self.full_refresh,
            reopen: self.reopen,
            stage: self.stage,
            publish: self.publish,
            batch: self.batch,
            trial: self.trial,
            params: self.params.iter().cloned().collect(),
            tuning: self.tuning.tuning(),
            expect: self.expect.clone(),
            idempotency_key: None,
        }
    }
}

impl TuningArgs {
    pub fn tuning(&self) -> Tuning {
        Tuning {
            concurrency: self.concurrency,
            newest_first: (self.newest_first || self.oldest_first).then_some(self.newest_first),
            priority: self.priority,
            rate: self.rate.clone(),
            max_failures: self.max_failures,
            budget: self.budget.clone(),
            hours: self.hours.clone(),
            name: self.name.clone(),
        }
    }
}

/// Reads the value of `-p`. An empty value is usually a shell variable that was never set, so it must
/// not select everything, as leaving `-p` out does.
pub fn selection(text: &str) -> Result<String, std::convert::Infallible> {
    Ok(if text.trim().is_empty() { EMPTY_KEY } else { text }.to_owned())
}

fn parameter(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}
