//! Outside runs: jobs that infill did not start, and the ways in which it is told of them.

use serde::{Deserialize, Serialize};

use super::spelled_enum;
use crate::{BackfillId, Metadata, RunId, words};

spelled_enum! {
    /// How infill heard of an outside run: from `infill track`, from imported results of `dbt`, from
    /// `openlineage` events, or by a scan of the runs of an `airflow` DAG. The publishing or undoing of a
    /// `stage` holds its partitions in the same way.
    OutsideSource { Track = "track", Dbt = "dbt", OpenLineage = "openlineage", Airflow = "airflow", Stage = "stage" }
}

spelled_enum! {
    /// A tracked job is `waiting` until the runs in its way have ended. One that was killed, or whose end was
    /// never reported, is `interrupted`.
    OutsideState {
        Waiting = "waiting",
        Running = "running",
        Succeeded = "succeeded",
        Failed = "failed",
        Interrupted = "interrupted",
    }
}

/// A job that infill did not start.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct OutsideRun {
    /// No run of a backfill has the same id.
    pub id: RunId,
    pub source: OutsideSource,
    /// Its command, or the name of its job or DAG.
    pub job: String,
    pub state: OutsideState,
    /// The assets that it holds or has written.
    pub assets: Vec<String>,
    /// How many partitions it has results for.
    pub partitions: u64,
    /// Who reported it.
    pub by: String,
    /// RFC 3339 in UTC.
    pub started_at: String,
    /// How long it took. Absent until its end is known.
    pub seconds: Option<f64>,
    pub error: Option<String>,
    /// Its page in the system that ran it.
    pub link: Option<String>,
}

/// An output in OpenLineage events that matched no asset, or no whole partition of one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct UnmatchedOutput {
    pub namespace: String,
    pub name: String,
    /// The job that last wrote it.
    pub job: String,
    pub reason: String,
    /// The line of configuration that would match it, with a comment that says where it goes.
    pub fix: String,
    /// RFC 3339 in UTC.
    pub last_seen: String,
}

/// What became of an OpenLineage event.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct LineageResult {
    /// Absent for an event that is about no run.
    pub run: Option<RunId>,
    /// How many partitions the event gave a new result.
    pub partitions: u64,
    pub unmatched: Vec<UnmatchedOutput>,
}

/// What one call of dbt left in its target folder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DbtArtifacts {
    /// What messages call it, such as the file's path.
    #[serde(default)]
    pub name: String,
    /// The contents of `run_results.json`.
    pub run_results: Metadata,
    /// The contents of the `manifest.json` of the same call.
    pub manifest: Metadata,
}

/// Results of dbt to record. Either all are recorded or none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct ImportRequest {
    pub calls: Vec<DbtArtifacts>,
    /// Another name for the project's target, such as dbt Cloud's `default`.
    pub allow_target: Option<String>,
    /// The page of the job in the system that ran it.
    pub link: Option<String>,
    /// Only says what would be recorded.
    pub dry_run: bool,
}

/// What an import recorded.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct ImportResult {
    /// How many calls of dbt were new to infill.
    pub runs: u64,
    /// How many partitions they built or failed.
    pub partitions: u64,
    /// How many results changed nothing: dbt skipped the model, it is no asset, or the call was known already.
    pub skipped: u64,
    pub warnings: Vec<String>,
    /// Nothing was recorded.
    pub dry_run: bool,
}

impl ImportResult {
    pub fn summary(&self) -> String {
        let (recorded, skipped) =
            if self.dry_run { ("Would record", "skip") } else { ("Recorded", "skipped") };
        format!(
            "{recorded} {} of dbt with {}, and {skipped} {}.",
            words::count(self.runs, "run"),
            words::count(self.partitions, "partition"),
            words::count(self.skipped, "result")
        )
    }
}

/// The assets that a tracked job writes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct TrackedAssets {
    /// Names, globs or `tag:NAME`.
    pub assets: Vec<String>,
    /// Assets to leave out, written in the same way.
    pub exclude: Vec<String>,
    /// The job is a call of dbt. With no `assets`, it holds every model.
    pub dbt: bool,
}

/// How a tracked job stands. It is sent before the job starts, every few seconds, and at its end. Each says all
/// that is needed to record the job, so any may be lost or repeated.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct TrackRequest {
    /// `infill-track-` and then up to 64 random letters and digits, the same in each request about one job.
    pub token: String,
    #[serde(flatten)]
    pub writes: TrackedAssets,
    /// The partitions that it writes. If this is empty, it vouches only for those that it reports.
    pub partitions: String,
    /// Its command line, for people to read.
    pub job: String,
    pub link: Option<String>,
    /// Another name for the target of the dbt project.
    pub allow_target: Option<String>,
    /// The job's `$INFILL_PARENT_RUN`.
    pub parent: Option<String>,
    /// The ids of the Airflow DAG and DAG run that the job is a task of.
    pub dag_run: Option<[String; 2]>,
    /// It has waited long enough, so the runs in its way are to stop.
    pub preempt: bool,
    /// How long ago it started. Absent until it has.
    pub seconds_running: Option<f64>,
    /// More of what it has printed, and how many bytes of that came before.
    pub log: String,
    pub log_position: u64,
    pub ending: Option<TrackEnding>,
}

spelled_enum! {
    /// How a tracked job's command ended.
    TrackExit { Succeeded = "succeeded", Failed = "failed", Killed = "killed", NotStarted = "not_started" }
}

/// The end of a tracked job.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TrackEnding {
    pub exit: TrackExit,
    #[serde(default)]
    pub error: Option<String>,
    /// What it wrote to `$INFILL_OUTPUT`.
    #[serde(default)]
    pub output: String,
    #[serde(default)]
    pub dbt: Option<DbtArtifacts>,
}

/// Whether a tracked job may start, and what has been recorded of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct TrackReply {
    /// Absent if all that the job writes belongs to a run that it is inside, which records it.
    pub run: Option<OutsideRun>,
    /// The runs in its way. It may start once there are none.
    pub waits_for: Vec<String>,
    /// Some of those are infill's own, which `preempt` stops.
    pub can_preempt: bool,
    pub warnings: Vec<String>,
}

/// Lets a backfill that a tracked job has launched run inside that job's locks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct TrackedGuest {
    /// The job's `$INFILL_PARENT_RUN`.
    pub token: String,
    pub backfill: BackfillId,
}

/// What every token of a tracked job starts with.
pub const TRACK_TOKEN_PREFIX: &str = "infill-track-";
