//! How to find out which partitions of an asset are there, whoever built them.

use std::path::PathBuf;
use std::time::Duration;

use infill_wire::spelled_enum;

use super::dbt::DbtTable;
use super::{Command, Database};

/// An asset's `scan` setting.
#[derive(Clone, Debug)]
pub struct Scan {
    pub method: ScanMethod,
    /// How often it runs by itself. With `None`, it runs only when someone asks.
    pub every: Option<Duration>,
    pub timeout: Duration,
    /// Identifies the way in which fingerprints are taken, because those that were taken in
    /// different ways cannot be compared.
    pub identity: String,
    /// The file and line that configure it, for messages.
    pub place: String,
}

/// Where a scan looks.
#[derive(Clone, Debug)]
pub enum ScanMethod {
    /// At files.
    Path {
        /// The folder that the path is relative to.
        dir: PathBuf,
        /// The path of a partition's files, as a template that may hold wildcards.
        template: String,
        /// The fingerprint is taken from what the files hold, and not from their metadata.
        reads_content: bool,
        /// Several partitions have the same path, so a run of one changes the files of the others.
        is_shared: bool,
    },
    /// At the objects in a bucket. The template is like that of a path, and gives their keys.
    Objects { bucket: Bucket, template: String },
    /// At the rows that a query returns.
    Sql { database: Database, query: String },
    /// At the runs of the asset's own Airflow DAG.
    DagRuns,
    /// At what a command prints.
    Command(Command),
    /// At the table of a dbt model or source, through its project's connection.
    Dbt(DbtTable),
}

spelled_enum! {
    /// The kinds of object store, spelled as their addresses start.
    Cloud { Amazon = "s3", Google = "gs", Azure = "az" }
}

/// A bucket, or what Azure calls a container.
#[derive(Clone, Debug)]
pub struct Bucket {
    pub cloud: Cloud,
    pub name: String,
}

impl std::fmt::Display for Bucket {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}://{}", self.cloud, self.name)
    }
}
