//! The commands and their arguments. The doc comments on commands and arguments are the text of `--help`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum};
use infill_wire::{BackfillId, BackfillState, Mark, Role, RunId, Status};

use super::options::{ExcludeArgs, PlanArgs, TuningArgs, selection};

const EXAMPLES: &str = "\
Examples:
  infill demo                                 see it on a year of weather data
  infill status                               what is there, stale, failed or missing
  infill plan daily_weather+ -p 2013-03       preview March, with all that depends on it
  infill run '*'                              build all that is not materialized
  infill why daily_weather '2013-02-12|EWR'   how a partition came to its status";

const PLAN_EXAMPLES: &str = "\
Examples:
  infill plan '*'                                 all that is not materialized
  infill plan orders+ -p 2024-03 --all            March again, with all that depends on it
  infill plan +report -p 'last 7d|EWR'            a week of one key, with the inputs that it lacks
  infill plan orders --trial 3 --budget 50        three runs first, and a ceiling on the cost";

/// The backfill console for data engineers.
#[derive(Parser)]
#[command(name = "infill", version, after_help = EXAMPLES)]
pub struct Cli {
    /// The project's file [default: the nearest infill.toml]
    #[arg(long, global = true, value_name = "FILE", display_order = 900)]
    pub config: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long, global = true, display_order = 901)]
    pub json: bool,
    /// Work through a server's API, with the token in INFILL_TOKEN, instead of on the store
    #[arg(long, global = true, value_name = "URL", display_order = 902)]
    pub server: Option<String>,
    /// How infill's own log is written to stderr
    #[arg(
        long,
        global = true,
        env = "INFILL_LOG_FORMAT",
        default_value = "text",
        value_name = "FORMAT",
        display_order = 903
    )]
    pub log_format: LogFormat,
    /// error, warn, info or debug
    #[arg(
        long,
        global = true,
        env = "INFILL_LOG_LEVEL",
        default_value = "info",
        value_name = "LEVEL",
        display_order = 904
    )]
    pub log_level: tracing::Level,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Subcommand)]
pub enum Command {
    /// Unpack the weather example, build part of it and serve it
    Demo(DemoArgs),
    /// Write an infill.toml that fits the dbt project or the dated files in this folder, or else a starter
    Init {
        /// Make assets of the models of the dbt project in this folder
        #[arg(long, value_name = "DIR")]
        dbt: Option<PathBuf>,
        /// Write the starter, whatever is in the folder
        #[arg(long, conflicts_with = "dbt")]
        starter: bool,
    },
    /// Try the store and every system and program that infill.toml names, without changing them
    Doctor,
    /// Validate infill.toml, and point out history whose asset is gone
    Check,
    /// Print the JSON Schema of infill.toml, for editors
    Schema,
    /// Print a script that completes infill's commands in a shell
    #[command(after_help = "Example:\n  source <(infill completions bash)")]
    Completions { shell: clap_complete::Shell },
    /// Serve the dashboard, and execute runs
    Serve(ServeArgs),
    /// Execute runs
    Worker(WorkerArgs),
    /// Run a job of your own under infill's locks, and record what it builds
    #[command(
        after_help = "Examples:\n  infill track orders -p yesterday -- ./load.sh\n  infill track --dbt -- dbt build"
    )]
    Track(TrackArgs),
    #[command(flatten)]
    StoreOrServer(StoreOrServerCommand),
    #[command(flatten)]
    Upkeep(UpkeepCommand),
    /// Give and take away access to the server
    #[command(subcommand)]
    Token(TokenCommand),
    /// Move or rename the store
    #[command(subcommand)]
    Store(StoreCommand),
}

/// The commands that also work with `--server`.
#[derive(Subcommand)]
pub enum StoreOrServerCommand {
    #[command(flatten)]
    Inspect(InspectCommand),
    #[command(flatten)]
    Launch(Box<LaunchCommand>),
    #[command(flatten)]
    Backfill(BackfillCommand),
    #[command(flatten)]
    Record(RecordCommand),
    #[command(flatten)]
    Outside(OutsideCommand),
    #[command(flatten)]
    Stage(StageCommand),
}

#[derive(Subcommand)]
pub enum StageCommand {
    /// Show how what a backfill has staged differs from the live data
    #[command(after_help = "Example:\n  infill diff 12 orders -p 2024-03-12")]
    Diff {
        id: BackfillId,
        /// Only these assets
        assets: Vec<String>,
        #[command(flatten)]
        excluded: ExcludeArgs,
        /// Only these partitions
        #[arg(short, long, value_name = "SEL", value_parser = selection)]
        partitions: Vec<String>,
    },
    /// Make a staged backfill's data live
    Publish {
        id: BackfillId,
        /// Refuse unless what is staged still has this digest, which `diff` prints
        #[arg(long, value_name = "DIGEST")]
        expect: Option<String>,
        /// Publish although inputs have changed since; what read them is then stale
        #[arg(long)]
        allow_stale: bool,
    },
    /// Give up a staged backfill, and drop what it has built
    Discard { id: BackfillId },
    /// Put back the data that a published backfill replaced
    Undo { id: BackfillId },
}

#[derive(Subcommand)]
pub enum OutsideCommand {
    /// Record what calls of dbt have built, from their run_results.json
    #[command(after_help = "Example:\n  infill import target/run_results.json")]
    Import {
        /// Each needs the manifest.json of the same call beside it
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        /// Only show what it would record
        #[arg(long)]
        dry_run: bool,
        /// Another name for the project's target, such as dbt Cloud's `default`
        #[arg(long, value_name = "NAME")]
        allow_target: Option<String>,
        /// The job's page in the system that ran it
        #[arg(long, value_name = "URL")]
        link: Option<String>,
    },
    /// List the jobs that infill did not start, or show one
    Outside {
        id: Option<RunId>,
        /// List the OpenLineage outputs that matched nothing, each with the line that would match it
        #[arg(long, conflicts_with = "id")]
        unmatched: bool,
        /// Give this run up, because its end will never be reported
        #[arg(long, requires = "id")]
        end: bool,
        /// Only the latest N
        #[arg(long, value_name = "N", default_value_t = 100, conflicts_with_all = ["id", "unmatched"])]
        limit: usize,
    },
}

#[derive(Args)]
pub struct TrackArgs {
    /// What the job writes: names, globs or tag:NAME
    #[arg(required_unless_present = "dbt")]
    pub assets: Vec<String>,
    #[command(flatten)]
    pub excluded: ExcludeArgs,
    /// The partitions that it writes [default: those that it reports in $INFILL_OUTPUT]
    #[arg(short, long, value_name = "SEL", value_parser = selection)]
    pub partitions: Vec<String>,
    /// The job is a call of dbt: hold its models, and read its results
    #[arg(long)]
    pub dbt: bool,
    /// How long to wait for the runs in its way before they are stopped and queued again
    #[arg(long, default_value = "10m", value_name = "DURATION", value_parser = duration)]
    pub wait: Duration,
    /// Do not run the job unless it has its locks
    #[arg(long)]
    pub strict: bool,
    /// Do not first scan the sources that it reads
    #[arg(long)]
    pub no_scan: bool,
    /// Another name for the target of the dbt project
    #[arg(long, value_name = "NAME", requires = "dbt")]
    pub allow_target: Option<String>,
    /// The job's page in the system that runs it
    #[arg(long, value_name = "URL")]
    pub link: Option<String>,
    /// The job, with its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    pub command: Vec<OsString>,
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let zero = (text.trim() == "0").then_some(Duration::ZERO);
    zero.or_else(|| infill_core::text::parse_duration(text))
        .ok_or("write a length of time, such as 90s or 10m")
}

#[derive(Subcommand)]
pub enum InspectCommand {
    /// Count each asset's partitions by status
    Status {
        /// Names, globs or tag:NAME [default: all]
        assets: Vec<String>,
        #[command(flatten)]
        excluded: ExcludeArgs,
    },
    /// List the root causes of what is failed, stale or held up, each with its repair
    Attention {
        /// Names, globs or tag:NAME [default: all]
        assets: Vec<String>,
        #[command(flatten)]
        excluded: ExcludeArgs,
        /// List at most this many
        #[arg(long, value_name = "N", default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..=10_000))]
        limit: u32,
    },
    /// List an asset's partitions, oldest first
    Partitions {
        asset: String,
        /// A selection, such as 2013-03, A..B, 'last 7d' or '|EWR' [default: all]
        #[arg(short, long, value_name = "SEL", value_parser = selection)]
        partitions: Vec<String>,
        /// Only those with these statuses
        #[arg(long, value_delimiter = ',', value_name = "STATUSES")]
        only: Vec<Status>,
    },
    /// Explain one partition's status, with its history, its neighbours and any change of code
    Why {
        asset: String,
        /// Left out for an unpartitioned asset
        key: Option<String>,
    },
    /// List who did what, newest first
    Activity {
        /// Only the latest N
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
        /// Print it as CSV
        #[arg(long, conflicts_with = "json")]
        csv: bool,
    },
}

#[derive(Subcommand)]
pub enum LaunchCommand {
    /// Preview a backfill
    #[command(mut_arg("assets", |assets| assets.required(true)), after_help = PLAN_EXAMPLES)]
    Plan(PlanArgs),
    /// Store a backfill for the workers, and return
    #[command(mut_arg("assets", |assets| assets.required(true)), after_help = PLAN_EXAMPLES.replace("plan", "launch"))]
    Launch(PlanArgs),
    /// Launch a backfill, execute it here, and wait until it ends or pauses
    #[command(mut_arg("assets", |assets| assets.required_unless_present("backfill")), after_help = PLAN_EXAMPLES.replace("plan", "run"))]
    Run(RunArgs),
    /// Wait until a backfill ends or pauses
    Wait { id: BackfillId },
}

#[derive(Subcommand)]
pub enum BackfillCommand {
    /// List the backfills, or show one
    Backfills {
        id: Option<BackfillId>,
        /// Only those in these states
        #[arg(long, value_delimiter = ',', value_name = "STATES", conflicts_with = "id")]
        state: Vec<BackfillState>,
        /// Only the latest N
        #[arg(long, value_name = "N", conflicts_with = "id")]
        limit: Option<usize>,
    },
    /// List a backfill's runs, newest first
    Runs {
        id: BackfillId,
        /// Only the latest N
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
    },
    /// Print a run's log
    Logs {
        run: RunId,
        /// Keep printing until the run ends
        #[arg(short, long)]
        follow: bool,
    },
    /// Stop a backfill and its runs
    Cancel { id: BackfillId },
    /// Take up a backfill's failed, blocked and cancelled partitions
    #[command(after_help = "Example:\n  infill retry 12 orders -p 2024-03")]
    Retry {
        id: BackfillId,
        /// Only those of these assets
        assets: Vec<String>,
        #[command(flatten)]
        excluded: ExcludeArgs,
        /// Only these, and what they block
        #[arg(short, long, value_name = "SEL", value_parser = selection)]
        partitions: Vec<String>,
    },
    /// Start no more runs of a backfill; those in flight finish
    Pause { id: BackfillId },
    /// Let a paused backfill go on, with the code as it is now
    Resume { id: BackfillId },
    /// Change a backfill's settings, even while it runs
    #[command(
        arg_required_else_help = true,
        after_help = "Example:\n  infill set 12 --concurrency 16 --budget 80"
    )]
    Set {
        id: BackfillId,
        #[command(flatten)]
        tuning: TuningArgs,
    },
}

#[derive(Subcommand)]
pub enum RecordCommand {
    /// Record that partitions were built, spoiled or wiped elsewhere
    #[command(after_help = "Example:\n  infill mark orders -p ..2023 --as materialized")]
    Mark {
        /// Names, globs or tag:NAME
        #[arg(required = true)]
        assets: Vec<String>,
        #[command(flatten)]
        excluded: ExcludeArgs,
        /// A selection, such as 2013-03, A..B, 'last 7d' or '|EWR' [default: all]
        #[arg(short, long, value_name = "SEL", value_parser = selection)]
        partitions: Vec<String>,
        /// materialized, empty, stale or missing
        #[arg(long = "as", value_name = "STATUS")]
        mark: Mark,
        /// Do not count this as a change to what depends on them
        #[arg(long)]
        keep_downstream: bool,
        /// Only those with these statuses [default: all]
        #[arg(long, value_delimiter = ',', value_name = "STATUSES")]
        only: Option<Vec<Status>>,
        /// Why, for their history and the audit trail
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
        /// Only show what it would do
        #[arg(long)]
        dry_run: bool,
    },
    /// Record that what is there is what today's code and inputs would build
    #[command(after_help = "It clears the causes `code` and `inputs`, and nothing else.\n\n\
        Example:\n  infill accept orders -p ..2023 --reason 'only the logging changed'")]
    Accept {
        /// Names, globs or tag:NAME
        #[arg(required = true)]
        assets: Vec<String>,
        #[command(flatten)]
        excluded: ExcludeArgs,
        /// A selection, such as 2013-03, A..B, 'last 7d' or '|EWR' [default: all]
        #[arg(short, long, value_name = "SEL", value_parser = selection)]
        partitions: Vec<String>,
        /// Why, for their history and the audit trail
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
        /// Only show what it would do
        #[arg(long)]
        dry_run: bool,
    },
    /// Look for the data that is there, and record what is new, changed or gone
    Scan {
        /// Names, globs or tag:NAME [default: all that have a `scan`]
        assets: Vec<String>,
        #[command(flatten)]
        excluded: ExcludeArgs,
        /// Look only at this selection, such as 2013-03 or 'last 7d' [default: all]
        #[arg(short, long, value_name = "SEL", value_parser = selection)]
        partitions: Vec<String>,
        /// Only show what it would record
        #[arg(long)]
        dry_run: bool,
        /// Refuse unless it still finds what the dry run with this digest did
        #[arg(long, value_name = "DIGEST", conflicts_with = "dry_run")]
        expect: Option<String>,
        /// Record the other assets even if the scans of some fail
        #[arg(long)]
        keep_going: bool,
        /// Do not ask first
        #[arg(short, long)]
        yes: bool,
    },
    /// List assets' keys
    Keys {
        /// Names, globs or tag:NAME [default: all]
        assets: Vec<String>,
        #[command(flatten)]
        excluded: ExcludeArgs,
        /// Run each `keys_from` again first
        #[arg(long)]
        refresh: bool,
    },
}

#[derive(Subcommand)]
pub enum UpkeepCommand {
    /// Prune old logs and runs, and data that `keep_undo` no longer keeps; no status changes
    Gc {
        #[arg(long, default_value = "30d", value_name = "DURATION")]
        older_than: String,
    },
    /// Copy the store to a new file, even while it is in use
    Backup { file: PathBuf },
}

#[derive(Subcommand)]
pub enum TokenCommand {
    /// Make a token and print it, once. From then on the server asks everyone for one
    Create {
        /// Recorded as the author of what is done with it
        name: String,
        /// viewer or operator
        #[arg(long)]
        role: Role,
    },
    /// List the tokens that have not been revoked
    List,
    /// End a token, with its sessions and streams
    Revoke { name: String },
    /// Remove every token, so that a server on loopback asks for none again
    Reset,
}

#[derive(Subcommand)]
pub enum StoreCommand {
    /// Copy the project's SQLite store into an empty PostgreSQL database, and verify the copy
    Copy {
        /// A postgres:// URL
        to: String,
    },
    /// Make the store that of this project, after a change of its `name`
    Adopt,
}

#[derive(Args)]
pub struct DemoArgs {
    #[arg(default_value = "infill-demo")]
    pub dir: PathBuf,
    #[command(flatten)]
    pub serve: ServeArgs,
}

#[derive(Args)]
pub struct ServeArgs {
    /// Loopback, unless access is set up; port 0 picks a free one
    #[arg(long, default_value = "127.0.0.1:3000", value_name = "ADDRESS")]
    pub listen: String,
    /// Runs at once; 0 for no worker
    #[arg(long, default_value_t = 8, value_name = "N")]
    pub slots: u32,
}

#[derive(Args)]
pub struct WorkerArgs {
    /// Runs at once
    #[arg(long, default_value_t = 8, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub slots: u32,
    /// Take only these assets: names, globs or tag:NAME
    #[arg(long, value_delimiter = ',', num_args = 1.., value_name = "ASSETS")]
    pub assets: Vec<String>,
    #[command(flatten)]
    pub excluded: ExcludeArgs,
    /// Take only the assets in these pools
    #[arg(long, value_delimiter = ',', num_args = 1.., value_name = "POOLS")]
    pub pools: Vec<String>,
    /// End when no backfill is running or cancelling
    #[arg(long)]
    pub until_idle: bool,
}

#[derive(Args)]
pub struct RunArgs {
    #[command(flatten)]
    pub plan: PlanArgs,
    /// Resume or retry this backfill instead of launching one
    #[arg(long, value_name = "ID", conflicts_with_all = PlanArgs::FIXED_AT_LAUNCH)]
    pub backfill: Option<BackfillId>,
    /// Runs at once in this process [default: the backfill's concurrency]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub slots: Option<u32>,
}
